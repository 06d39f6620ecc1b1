//! Bad input, ranks that disagree, and ranks that drop out, on the CPU.

use std::panic::catch_unwind;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use cuprum::ErrorKind::{Capture, Communication, InvalidInput, Shape, Unsupported};
use cuprum::{Array, Communicator, Device, Graph, Result};

use super::on_cpu;
use crate::child::{in_child, with_variables};
use crate::refusal::assert_fails;

#[test]
fn bad_arguments_are_refused_before_anything_is_sent() {
    assert_fails(Communicator::on_threads(&[], |_| Ok(())), InvalidInput, &["[]"]);
    on_cpu(2, |world| {
        let (mut x, rank) = (Array::<i32>::ones([3])?, world.rank());
        let mut repeated = x.broadcast_to([2, 3])?;
        assert_fails(world.broadcast(&mut x, 2), InvalidInput, &["`broadcast`", "rank 2"]);
        assert_fails(world.send(&x, 9), InvalidInput, &["`send`", "rank 9"]);
        assert_fails(world.send(&x, rank), InvalidInput, &["itself i32 [3]", "`group`"]);
        assert_fails(world.all_sum(&mut repeated), InvalidInput, &["`all_sum`", "broadcast"]);
        assert_fails(world.receive(&mut repeated, 1 - rank), InvalidInput, &["`receive`"]);
        assert_fails(world.reduce_scatter_sum(&x), Shape, &["length 2", "[3]"]);
        assert_fails(world.set_timeout(Duration::ZERO), InvalidInput, &["zero"]);
        assert_fails(Communicator::from_env_timeout(Duration::ZERO), InvalidInput, &["zero"]);
        assert_fails(Graph::capture(Communicator::from_env), Capture, &["communicator"]);
        world.all_sum(&mut x)?;
        assert_eq!(x.to_vec()?, [2; 3]);
        Ok(())
    });
}

/// Rank 0 differs from the rest, in a world of three.
pub fn disagreements(world: &Communicator) -> Result<()> {
    world.set_checked(true);
    let is_first = world.rank() == 0;
    let mut x = Array::<i32>::ones(if is_first { [2, 3] } else { [3, 2] })?;
    assert_fails(world.all_sum(&mut x), InvalidInput, &["rank 0", "i32 [2, 3]", "i32 [3, 2]"]);
    assert_eq!(x.to_vec()?, [1; 6]);

    let (mut x, mut floats) = (Array::<i32>::ones([2])?, Array::<f32>::ones([2])?);
    let types = if is_first { world.all_sum(&mut x) } else { world.all_sum(&mut floats) };
    assert_fails(types, InvalidInput, &["i32 [2]", "f32 [2]"]);
    let calls = if is_first { world.all_max(&mut x) } else { world.barrier() };
    assert_fails(calls, InvalidInput, &["`all_max`", "`barrier`"]);
    let roots = world.broadcast(&mut x, usize::from(is_first));
    assert_fails(roots, InvalidInput, &["from rank 0", "from rank 1"]);

    if world.rank() < 2 {
        let pair = if is_first { world.send(&x, 1) } else { world.receive(&mut floats, 0) };
        assert_fails(pair, InvalidInput, &["i32 [2] from rank 0 to 1", "f32 [2] from rank 0 to 1"]);
        // These notes are cut short before they differ.
        let long = world.group(|group| {
            (0..40 + world.rank()).for_each(|_| match is_first {
                true => group.send(&x, 1),
                false => group.receive(&mut x, 0),
            });
            Ok(())
        });
        assert_fails(long, InvalidInput, &["disagree", "..."]);
    }

    // Rank 1 disagrees with rank 0, and still serves rank 2.
    let mut served = Array::full([], world.rank() as i32)?;
    let outcome = match world.rank() {
        0 => world.receive(&mut floats, 1),
        1 => world.group(|group| {
            [0, 2].into_iter().for_each(|peer| group.send(&served, peer));
            Ok(())
        }),
        _ => world.receive(&mut served, 1),
    };
    assert_eq!(
        (outcome.is_ok(), served.item()?),
        [(false, 0), (false, 1), (true, 1)][world.rank()]
    );

    world.all_sum(&mut x)?;
    assert_eq!(x.to_vec()?, [world.size() as i32; 2]);
    Ok(())
}

#[test]
fn ranks_that_disagree_are_all_told_and_can_go_on() {
    on_cpu(3, disagreements);
}

#[test]
fn a_rank_that_returns_early_fails_the_others_for_good() {
    on_cpu(3, |world| {
        let mut x = Array::<i32>::ones([2])?;
        let (graph, ()) = Graph::capture(|| world.all_sum(&mut x))?;
        if world.rank() != 2 {
            assert_fails(graph.launch(), Communication, &["`all_sum`", "rank 2 has ended"]);
            assert_fails(world.send(&x, 1 - world.rank()), Communication, &["rank 2 has ended"]);
        }
        Ok(())
    });
}

#[test]
fn the_first_error_or_panic_is_passed_on() {
    let told = AtomicUsize::new(0);
    let run = |fail: fn() -> Result<()>| {
        Communicator::on_threads(&[Device::cpu(); 3], |world| match world.rank() {
            1 => fail(),
            _ => world.barrier().inspect_err(|_| _ = told.fetch_add(1, Relaxed)),
        })
    };
    assert_fails(run(|| Array::<i32>::ones([2])?.reshape([3]).map(drop)), Shape, &["[3]"]);
    let panic = catch_unwind(|| run(|| panic!("rank 1 is broken"))).unwrap_err();
    assert_eq!((panic.downcast_ref(), told.load(Relaxed)), (Some(&"rank 1 is broken"), 4));
}

#[test]
fn a_rank_that_stalls_is_given_up() {
    let given_up = Barrier::new(2);
    on_cpu(2, |world| {
        if world.rank() == 0 {
            world.set_timeout(Duration::from_millis(20))?;
            assert_fails(world.barrier(), Communication, &["rank 1 has not", "20ms"]);
        }
        given_up.wait();
        assert_fails(world.barrier(), Communication, &["on rank 0", "20ms"]);
        Ok(())
    });
}

#[test]
fn sends_that_wait_for_each_other_are_reported() {
    on_cpu(2, |world| {
        let crossed = world.send(&Array::<i32>::ones([1])?, 1 - world.rank());
        assert_fails(crossed, InvalidInput, &["nothing from rank 0", "nothing from rank 1"]);
        Ok(())
    });
}

#[test]
fn a_collective_that_meets_a_send_is_reported() {
    on_cpu(2, collective_against_send);
}

/// For a world of two.
pub fn collective_against_send(world: &Communicator) -> Result<()> {
    world.set_checked(true);
    let mut x = Array::<i32>::ones([1])?;
    let outcome = if world.rank() == 0 { world.all_sum(&mut x) } else { world.send(&x, 0) };
    assert_fails(outcome, InvalidInput, &["`all_sum`", "from rank 1 to 0"]);
    world.barrier()
}

#[test]
fn ranks_that_launch_unlike_graphs_fail() {
    on_cpu(2, |world| {
        let (mut flags, mut bytes) = (Array::<bool>::ones([1])?, Array::full([1], 7u8)?);
        let (first, ()) = Graph::capture(|| world.all_max(&mut flags))?;
        let (second, ()) = Graph::capture(|| world.all_max(&mut bytes))?;
        assert_fails(
            [first, second][world.rank()].launch(),
            Communication,
            &["[1] instead", "same order"],
        );
        Ok(())
    });
}

#[test]
fn bad_settings_are_named() {
    for bad in ["soon", "0", "-1", "nan"] {
        in_child(
            bad,
            |command| _ = command.env("CUPRUM_TIMEOUT", bad),
            || _ = assert_fails(Communicator::from_env(), InvalidInput, &["CUPRUM_TIMEOUT", bad]),
        );
    }
    with_variables(&[("RANK", "1"), ("WORLD_SIZE", "2"), ("CUPRUM_DEVICE", "cpu")], || {
        assert_fails(
            Communicator::from_env(),
            Unsupported,
            &["rank 1 of 2", "`Communicator::on_threads`"],
        );
    });
}
