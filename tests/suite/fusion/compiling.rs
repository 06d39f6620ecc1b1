//! When a chain is compiled, and that a program never depends on that.

use cuprum::{__await_compiles as await_compiles, Array, Graph, Result};

use super::invisible::{RESULT, input_and_result};
use crate::hang::until;
use crate::isolated::{FUSE_ALWAYS, on_mock};
use crate::runtime::mock::{HeldCompiler, blocked, calls, launches};
use crate::support::skip;

/// The compiles so far, once those in the background are done.
fn compiles() -> usize {
    await_compiles();
    calls("cuLibraryGetModule")
}

/// Runs an expression that differs for each `number` below 4096, and checks its value.
fn run_expression(x: &Array<u32>, number: u32) -> Result<()> {
    let (mut y, mut expected) = (x.clone(), 5);
    for digit in 0..6 {
        (y, expected) = match number >> (2 * digit) & 3 {
            0 => (y + 7, expected + 7),
            1 => (y * 3, expected * 3),
            2 => (y / 2, expected / 2),
            _ => (y.maximum(4)?, expected.max(4)),
        };
    }
    assert_eq!(y.item()?, expected, "expression {number}");
    Ok(())
}

/// The input of the expressions, with their unfused kernels loaded.
fn five() -> Result<Array<u32>> {
    let x = Array::from_slice(&[5])?;
    cuprum::unfused(|| run_expression(&x, 0b11_10_01_00)).map(|()| x)
}

#[test]
fn a_chain_is_compiled_when_it_comes_again_and_is_never_waited_for() {
    on_mock(&[], || {
        let x = five()?;
        let (before, held) = (compiles(), HeldCompiler::hold());
        run_expression(&x, 1234)?;
        assert_eq!(compiles(), before);

        run_expression(&x, 1234)?;
        until(|| blocked() == 1);
        (0..10).try_for_each(|_| run_expression(&x, 1234))?;
        assert_eq!(launches("fused"), 0);

        drop(held);
        assert_eq!(compiles(), before + 1);
        run_expression(&x, 1234)?;
        assert_eq!(launches("fused"), 1);
        Ok(())
    });
}

#[test]
fn two_thousand_expressions_that_come_once_compile_nothing() {
    on_mock(&[], || {
        let (x, before) = (five()?, compiles());
        (0..2000).try_for_each(|number| run_expression(&x, number))?;
        assert_eq!(compiles(), before);
        Ok(())
    });
}

#[test]
fn a_loop_with_changing_sizes_and_scalars_compiles_once() {
    on_mock(&[], || {
        five()?;
        let before = compiles();
        for round in 0..60 {
            let values = Vec::from_iter(0..100 + 37 * round);
            let y = (Array::from_slice(&values)? + round) * (round + 2);
            let expected = values.iter().map(|value| (value + round) * (round + 2));
            assert!(y.to_vec()?.into_iter().eq(expected), "round {round}");
            await_compiles();
        }
        assert_eq!(compiles() - before, 1);
        // The second round may or may not find the kernel that it has just asked for.
        assert!(launches("fused") >= 58);
        Ok(())
    });
}

#[test]
fn a_long_loop_is_cut_at_one_point_of_its_body() {
    on_mock(&[FUSE_ALWAYS], || {
        let (x, before) = (five()?, compiles());
        let (mut y, mut expected) = (x.clone(), 5u32);
        // Seven operations a step, and no multiple of seven fills a list.
        for _ in 0..500 {
            y = (((y * 3 + 7) / 2).maximum(4)? + 1) * 5 / 3;
            expected =
                ((expected.wrapping_mul(3).wrapping_add(7) / 2).max(4) + 1).wrapping_mul(5) / 3;
        }
        assert_eq!(y.item()?, expected);
        // The start, the middle and the end, of which each may fill more than one kernel.
        let (kernels, launches) = (compiles() - before, launches("fused"));
        assert!(launches >= 14 && 14 * kernels <= 3 * launches, "{kernels} for {launches}");
        Ok(())
    });
}

#[test]
fn a_captured_loop_compiles_its_kernels_side_by_side() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return skip("there is one processor");
    }
    on_mock(&[], || {
        let (x, held) = (five()?, HeldCompiler::hold());
        let capture =
            move || Graph::capture(|| (0..200).try_fold(x, |y, _| ((y * 3 + 7) / 2).maximum(4)));
        let capturing = std::thread::spawn(capture);
        until(|| blocked() >= 2);
        drop(held);
        let (graph, y) = capturing.join().unwrap()?;
        graph.launch()?;
        let step = |y: u32, _| (y.wrapping_mul(3).wrapping_add(7) / 2).max(4);
        assert_eq!((y.item()?, graph.node_count()), ((0..200).fold(5, step), 800));
        Ok(())
    });
}

#[test]
fn the_cache_is_bounded_and_a_graph_keeps_what_leaves_it() {
    const CHAINS: u32 = 700;
    on_mock(&[FUSE_ALWAYS], || {
        let x = five()?;
        let (graph, y) = Graph::capture(|| Ok((&x + 1) * 10))?;
        (0..CHAINS).try_for_each(|number| run_expression(&x, number))?;
        await_compiles();
        let loaded = calls("cuLibraryLoadData") - calls("cuLibraryUnload");
        assert!(launches("fused") == CHAINS as usize && loaded < 550, "{loaded} modules");

        run_expression(&x, 0)?;
        graph.launch()?;
        assert_eq!((y.item()?, launches("fused")), (60, CHAINS as usize + 2));
        Ok(())
    });
}

#[test]
fn a_refused_compile_falls_back_and_says_so_once() {
    for policy in ["1", "always"] {
        let printed = on_mock(&[("CUPRUM_FUSE", policy), ("MOCK_REFUSE", ".entry fused(")], || {
            for _ in 0..5 {
                assert_eq!(input_and_result()?.1.to_vec()?, RESULT);
                await_compiles();
            }
            let x = Array::from_slice(&[1u32, 2, 3, 4])?;
            let (graph, y) = Graph::capture(|| Ok((&x + 1) * 10))?;
            graph.launch()?;
            assert_eq!((y.to_vec()?, graph.kernel_count()), (RESULT.into(), 2));
            Ok(())
        });
        if let Some(printed) = printed {
            assert_eq!(printed.matches("add, mul run unfused").count(), 1, "{printed}");
            assert!(printed.contains("the mock refuses"), "{printed}");
        }
    }
}
