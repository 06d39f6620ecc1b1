//! A graph's temporaries share their memory, and long captures replay what was recorded.

use cuprum::{Array, Device, Graph, Result, Stream, s, unfused};

use super::invisible::raw_copy;
use crate::isolated::{on_mock, on_mock_and_devices};

const SIDE: usize = 32;
const BYTES: usize = SIDE * SIDE * size_of::<u32>();
const STEPS: u32 = 100;

/// Captures many of `step`, which adds 1 to each element of a matrix and takes the memory of
/// `eager_peak` such matrices when each of its operations is started at once.
fn assert_reuses(
    eager_peak: usize,
    step: impl Fn(&Array<u32>) -> Result<Array<u32>>,
) -> Result<()> {
    let in_use = || Device::current()?.memory_usage().map(|usage| usage.in_use);
    let mut start = Array::<u32>::zeros([SIDE, SIDE])?;
    let before = in_use()?;
    let (graph, end) = Graph::capture(|| (0..STEPS).try_fold(start.clone(), |x, _| step(&x)))?;
    let held = in_use()? - before;
    assert!(held <= 2 * eager_peak * BYTES, "the graph holds {} matrices", held / BYTES);

    for (round, stream) in (0..).zip([Stream::current()?, Stream::new()?]) {
        let values = Vec::from_iter(round..round + (SIDE * SIDE) as u32);
        start.copy_from_slice(&values)?;
        stream.scope(|| graph.launch())?;
        assert!(end.to_vec()?.into_iter().eq(values.iter().map(|value| value + STEPS)));
    }
    Ok(())
}

/// The old state, a temporary and the new state are alive at once.
fn elementwise(x: &Array<u32>) -> Result<Array<u32>> {
    x.try_add(3)?.try_sub(2)
}

#[test]
fn elementwise_steps_fused_or_not() {
    on_mock_and_devices(&[], || {
        assert_reuses(3, elementwise)?;
        assert_reuses(3, |x| unfused(|| elementwise(x)))
    });
}

#[test]
fn steps_with_a_matmul() {
    // The mock computes no product on tensor cores, which this target does not use for `f32`.
    on_mock_and_devices(&[("CUPRUM_ARCH", "sm_70")], || {
        let identity = Array::<f32>::eye(SIDE)?;
        assert_reuses(4, |x| (x.cast::<f32>()?.matmul(&identity)? + 1.0).cast())
    });
}

#[test]
fn steps_with_a_raw_kernel_that_fills_an_empty_array() {
    on_mock_and_devices(&[], || {
        assert_reuses(3, |x| {
            let (mut copy, mut half) = (Array::empty([SIDE, SIDE])?, Array::empty([SIDE, SIDE])?);
            raw_copy(&mut copy, x)?;
            // The rest must be zeros, whatever the memory held before.
            raw_copy(&mut half.slice(s![..SIDE / 2, ..])?, &x.slice(s![..SIDE / 2, ..])?)?;
            half.slice(s![..SIDE / 2, ..])?.assign(0)?;
            half += &copy;
            half += 1;
            Ok(half)
        })
    });
}

#[test]
fn steps_that_fork_to_other_streams() {
    on_mock_and_devices(&[], || {
        let streams = [Stream::new()?, Stream::new()?];
        // The old state, both branches and the new state.
        assert_reuses(4, |x| {
            let twice = streams[0].scope(|| x.try_mul(2).map(|twice| twice + 1))?;
            let once = streams[1].scope(|| x.copy())?;
            twice.try_sub(&once)
        })
    });
}

#[test]
fn an_input_that_another_thread_fills_during_the_capture_is_no_temporary() {
    on_mock_and_devices(&[], || {
        let body = || {
            let mut input = Array::<u32>::empty([2])?;
            let fill = || input.copy_from_slice(&[1, 2]);
            std::thread::scope(|scope| scope.spawn(fill).join().unwrap())?;
            Ok((input + 1) * 10)
        };
        let (graph, result) = Graph::capture(|| unfused(body))?;
        for _ in 0..2 {
            graph.launch()?;
            assert_eq!(result.to_vec()?, [20, 30]);
        }
        Ok(())
    });
}

#[test]
fn the_scratch_of_products_is_shared_too() {
    // Hopper's `f32` product first splits its operands into scratch arrays.
    on_mock(&[], || {
        let square = Array::<f32>::empty([1024, 1024])?;
        let held_by = |steps: usize| {
            let product = |x: Array<f32>, _| x.matmul(&square);
            let _graph = Graph::capture(|| (0..steps).try_fold(square.clone(), product))?;
            square.device().memory_usage().map(|usage| usage.in_use)
        };
        let (one, many) = (held_by(1)?, held_by(100)?);
        assert!(one > 2 * square.len() * size_of::<f32>() && many <= 2 * one, "{one}, {many}");
        Ok(())
    });
}

#[test]
fn many_assignments_to_the_rows_of_one_array() {
    on_mock_and_devices(&[], || {
        let rows = if Device::current()?.is_cpu() { 20_000 } else { 1000 };
        let (table, streams) = (Array::<u32>::zeros([rows, 4])?, [Stream::new()?, Stream::new()?]);
        let assign = |row: usize| {
            let mut line = table.slice(s![row, ..])?;
            streams[row / 300 % 2].scope(|| line.assign(row as u32))
        };
        let (graph, doubled) =
            Graph::capture(|| (0..rows).try_for_each(assign).map(|()| &table * 2))?;
        assert_eq!(graph.node_count(), rows + 1);
        graph.launch()?;
        assert!(doubled.to_vec()?.into_iter().eq((0..4 * rows as u32).map(|i| i / 4 * 2)));
        Ok(())
    });
}
