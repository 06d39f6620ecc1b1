//! The NCCL backend, against the mock whose other ranks are mirror images of this one.

use std::collections::HashSet;
use std::time::Duration;

use cuprum::ErrorKind::{Communication, DeviceMismatch, InvalidInput, OutOfMemory, Unsupported};
use cuprum::{Array, Communicator, Complex, Device, Event, Graph, Result, Stream, s};

use crate::isolated::{Settings, on_mock};
use crate::refusal::assert_fails;
use crate::runtime::mock::{calls, queued};

const NCCL: (&str, &str) = ("CUPRUM_NCCL", "libcuda.so.1");

const SOON: Duration = Duration::from_millis(50);

/// Runs `test` as rank 1 of 3 under torchrun, and returns what it printed.
fn launched(settings: Settings<'_>, test: impl FnOnce() -> Result<()>) -> Option<String> {
    let ranks =
        [("RANK", "1"), ("LOCAL_RANK", "1"), ("WORLD_SIZE", "3"), ("LOCAL_WORLD_SIZE", "3")];
    on_mock(&[&[NCCL, ("MASTER_PORT", "29500")], &ranks[..], settings].concat(), test)
}

#[track_caller]
fn assert_prints(output: Option<String>, lines: &[&str]) {
    for (output, line) in
        output.iter().flat_map(|output| lines.iter().map(move |line| (output, line)))
    {
        assert!(output.contains(line), "{line:?} is not in:\n{output}");
    }
}

#[test]
fn a_rank_takes_its_gpu_and_each_communicator_a_port() {
    let output = launched(&[("MOCK_CARDS", "2")], || {
        let (world, _second) = (Communicator::from_env()?, Communicator::from_env()?);
        assert_eq!((world.rank(), world.size(), world.device()), (1, 3, Device::cuda(1)?));
        assert_eq!((Device::current()?, std::env::var_os("NCCL_COMM_ID")), (world.device(), None));
        let mut elsewhere = Device::cuda(0)?.scope(|| Array::<f32>::ones([1]))?;
        assert_fails(world.all_sum(&mut elsewhere), DeviceMismatch, &["cuda:0", "cuda:1"]);
        Ok(())
    });
    let joins =
        output.iter().flat_map(|output| output.lines()).filter(|line| line.contains("joins"));
    let joins = HashSet::<&str>::from_iter(joins);
    assert!(output.is_none() || joins.len() == 2, "{joins:?}");
    assert_prints(output, &["1 of 3 joins at '127.0.0.1:1", "' on card 1", "rank 1 leaves"]);
    for settings in [
        [("MOCK_CARDS", "1"), ("CUPRUM_DEVICE", "")],
        [("MOCK_CARDS", "2"), ("CUPRUM_DEVICE", "0")],
    ] {
        let settings = [&settings[..], &[("NCCL_COMM_ID", "127.0.0.1:7")]].concat();
        let output = launched(&settings, || Communicator::from_env().map(drop));
        assert_prints(output, &["'127.0.0.1:7' on card 0"]);
    }
}

#[test]
fn a_missing_or_old_nccl_is_explained() {
    for (setting, words) in [
        (("CUPRUM_NCCL", "libnothing.so"), ["libnothing.so", "pip install"]),
        (("MOCK_NCCL_VERSION", "21805"), ["2.18", "too old"]),
    ] {
        launched(&[setting], || {
            assert_fails(Communicator::from_env(), Unsupported, &words);
            Ok(())
        });
    }
}

#[test]
fn each_call_and_type_reaches_nccl() {
    launched(&[], || {
        let world = Communicator::from_env()?;
        let table = Array::<f32>::arange(6)?.reshape([3, 2])?;
        world.all_prod(&mut table.slice(s![.., 1])?)?;
        assert_eq!(table.to_vec()?, [0.0, 1.0, 2.0, 27.0, 4.0, 125.0]);
        assert_eq!(world.reduce_scatter_sum(&table)?.to_vec()?, [6.0, 81.0]);
        assert_eq!(world.all_gather(&table.slice(s![2, ..])?)?.to_vec()?, [4.0, 125.0].repeat(3));

        let mut mapped = Array::<f64>::mapped([1])?;
        mapped.host_mut()?[0] = 0.5;
        let (mut narrow, mut flag) = (Array::from_slice(&[30_000i16, -2])?, Array::full([], true)?);
        world.all_sum(&mut mapped).and(world.all_sum(&mut narrow)).and(world.all_min(&mut flag))?;
        assert_eq!((mapped.item()?, narrow.to_vec()?, flag.item()?), (1.5, vec![24_464, -6], true));

        let z = Complex::new(1.0f32, 2.0);
        let (mut sum, mut product) = (Array::full([], z)?, Array::full([], z)?);
        world.all_sum(&mut sum).and(world.all_prod(&mut product))?;
        assert_eq!([sum.item()?, product.item()?], [z * 3.0, z * z * z]);

        let bytes = Array::from_slice(&[9u8, 8, 7, 6])?;
        world.broadcast(&mut bytes.clone(), 1)?;
        world.broadcast(&mut bytes.slice(s![..1])?, 2)?;
        world.group(|group| {
            group.send(&bytes.slice(s![1..2])?, 0);
            group.receive(&mut bytes.slice(s![3..])?, 0);
            group.receive(&mut bytes.slice(s![1..2])?, 2);
            Ok(())
        })?;
        assert_eq!(bytes.to_vec()?, [2, 2, 7, 8]);

        let before = calls("collective");
        world.all_sum(&mut Array::<f32>::zeros([0])?)?;
        assert_eq!(calls("collective"), before);
        world.barrier()
    });
}

/// The mock runs only what is waited for, and ends the process if calls overtake each other.
#[test]
fn calls_keep_their_order_and_hold_up_no_other_stream() {
    launched(&[], || {
        let (world, first, second) = (Communicator::from_env()?, Stream::new()?, Stream::new()?);
        let x = Array::<f32>::ones([4])?;
        let (mut a, mut b) = (&x * 2.0 + 1.0, &x * 5.0);
        first.scope(|| world.all_sum(&mut a))?;
        second.scope(|| world.all_sum(&mut b))?;
        assert_eq!((&x + &x).to_vec()?, [2.0; 4]);
        assert!(queued() >= 2);
        assert_eq!([(&b + &x).to_vec()?, a.to_vec()?], [[16.0; 4], [9.0; 4]]);
        // The drop has to wait for this one.
        first.scope(|| world.all_sum(&mut a))
    });
}

#[test]
fn a_graph_holds_collectives_and_outlives_the_communicator() {
    let output = launched(&[("CUPRUM_CHECK", "1")], || {
        let (world, side) = (Communicator::from_env()?, Stream::new()?);
        let mut x = Array::<f32>::ones([4])?;
        let (graph, total) = Graph::capture(|| {
            let mut sum = &x * 2.0;
            side.scope(|| world.all_sum(&mut sum))?;
            let all = world.all_gather(&(&x + 1.0))?;
            world.barrier()?;
            Ok(all.sum_axis(0)? + sum)
        })?;
        drop(world);
        let before = calls("collective");
        for value in [1.0, 2.0] {
            x.assign(value)?;
            graph.launch()?;
            assert_eq!(total.to_vec()?, [9.0 * value + 3.0; 4]);
        }
        assert_eq!((calls("collective"), calls("cuGraphLaunch")), (before, 2));
        Ok(())
    });
    assert_prints(output, &["rank 1 leaves"]);
}

#[test]
fn the_checked_mode_compares_through_nccl() {
    launched(&[("MOCK_OTHERS", "different")], || {
        let (world, mut x) = (Communicator::from_env()?, Array::<f32>::ones([2])?);
        world.set_checked(true);
        assert_fails(
            world.all_sum(&mut x),
            InvalidInput,
            &["rank 1 has `all_sum` of f32 [2]", "rank 0"],
        );
        assert_fails(world.send(&x, 2), InvalidInput, &["f32 [2] from rank 1 to 2", "rank 2 has"]);
        world.set_checked(false);
        world.all_sum(&mut x)?;
        assert_eq!(x.to_vec()?, [3.0; 2]);
        Ok(())
    });
}

#[test]
fn a_rank_that_never_joins_leaves_the_gpu_usable() {
    let output = launched(&[("MOCK_OTHERS", "absent"), ("CUPRUM_TIMEOUT", "0.05")], || {
        assert_fails(
            Communicator::from_env(),
            Communication,
            &["rank 1 of 3", "127.0.0.1:1", "50ms"],
        );
        assert_eq!(Array::<f32>::ones([1])?.item()?, 1.0);
        Ok(())
    });
    assert_prints(output, &["rank 1 aborts"]);
}

#[test]
fn a_rank_that_never_connects_fails_the_call_or_the_capture() {
    for captured in ["no", "yes"] {
        let output = launched(&[("MOCK_OTHERS", "unconnected"), ("CAPTURED", captured)], || {
            let (world, x) = (Communicator::from_env()?, Array::<f32>::ones([2])?);
            world.set_timeout(SOON)?;
            let call = || world.all_sum(&mut x.clone());
            let outcome = if captured == "yes" { Graph::capture(call).map(drop) } else { call() };
            assert_fails(outcome, Communication, &["`all_sum`", "rank 1", "50ms"]);
            assert_fails(x.to_vec(), Communication, &["`all_sum`"]);
            Ok(())
        });
        assert_prints(output, &["rank 1 aborts"]);
    }
}

#[test]
fn no_wait_ever_returns_what_an_aborted_call_left() {
    type Wait = fn(&Array<f32>) -> Result<()>;
    let waits: [(&str, Wait); 5] = [
        ("read", |x| (x + 1.0).to_vec().map(drop)),
        ("other card", |x| x.to(&Device::cuda(0)?)?.to_vec().map(drop)),
        ("stream", |_| Stream::current()?.synchronize()),
        ("event", |_| Event::record()?.synchronize()),
        ("device", |x| x.device().synchronize()),
    ];
    for (name, wait) in waits {
        launched(&[("MOCK_OTHERS", "stalled"), ("MOCK_CARDS", "2"), ("WAIT", name)], || {
            let (world, mut x) = (Communicator::from_env()?, Array::<f32>::ones([2])?);
            world.set_timeout(SOON)?;
            world.all_sum(&mut x)?;
            // That is only for later calls.
            world.set_timeout(Duration::MAX)?;
            assert_fails(wait(&x), Communication, &["`all_sum`", "50ms", "restarts"]);
            assert_fails(x.to_vec(), Communication, &["`all_sum`"]);
            assert_fails(world.barrier(), Communication, &["`all_sum`"]);
            assert_eq!(Device::cpu().scope(|| Array::<f32>::pinned([1]))?.item()?, 0.0);
            Ok(())
        });
    }
}

#[test]
fn a_death_that_nccl_notices_ends_a_replay_before_the_limit() {
    let output = launched(&[("MOCK_OTHERS", "dead")], || {
        let (world, mut x) = (Communicator::from_env()?, Array::<f32>::ones([2])?);
        let (graph, ()) = Graph::capture(|| world.all_sum(&mut x))?;
        graph.launch()?;
        assert_fails(x.to_vec(), Communication, &["`Graph::launch`", "closed by remote peer"]);
        assert_fails(graph.launch(), Communication, &["remote process exited"]);
        Ok(())
    });
    assert_prints(output, &["rank 1 aborts"]);
}

#[test]
fn a_drop_does_not_outwait_the_limit() {
    let output = launched(&[("MOCK_OTHERS", "stalled")], || {
        let world = Communicator::from_env()?;
        world.set_timeout(SOON)?;
        world.all_sum(&mut Array::<f32>::ones([2])?)
    });
    assert_prints(output, &["rank 1 aborts"]);
}

#[test]
fn threads_drive_several_gpus() {
    let output = on_mock(&[NCCL, ("MOCK_CARDS", "2"), ("NCCL_COMM_ID", "127.0.0.1:7")], || {
        let [first, second] = [Device::cuda(0)?, Device::cuda(1)?];
        for devices in [[first, first], [first, Device::cpu()]] {
            assert_fails(
                Communicator::on_threads(&devices, |_| Ok(())),
                InvalidInput,
                &["different GPUs"],
            );
        }
        let sums = Communicator::on_threads(&[second, first], |world| {
            let mut x = Array::<f32>::ones([world.rank() + 1])?;
            assert_fails(world.all_sum(&mut x), InvalidInput, &["f32 [1]", "f32 [2]"]);
            let mut x = x.slice(s![0])?;
            world.all_sum(&mut x)?;
            if world.rank() == 0 {
                assert_fails(world.barrier(), Communication, &["rank 1 has ended"]);
            }
            Ok((x.device(), x.item()?))
        })?;
        assert_eq!(sums, [(second, 2.0), (first, 2.0)]);
        Ok(())
    });
    assert_prints(
        output,
        &["rank 0 of 2 joins at '' on card 1", "rank 1 of 2 joins at '' on card 0"],
    );
}

#[test]
fn a_thread_that_cannot_join_does_not_keep_the_others_waiting() {
    let settings =
        [NCCL, ("MOCK_CARDS", "2"), ("MOCK_OTHERS", "absent"), ("MOCK_FAIL", "cuEventCreate:2")];
    on_mock(&settings, || {
        let devices = [Device::cuda(0)?, Device::cuda(1)?];
        assert_fails(Communicator::on_threads(&devices, |_| Ok(())), OutOfMemory, &["event"]);
        Ok(())
    });
}

#[test]
fn one_checked_rank_makes_all_checked() {
    for (others, calls_made) in [("mirrors", 2), ("checked", 3)] {
        launched(&[("MOCK_OTHERS", others), ("CUPRUM_CHECK", "0")], || {
            Communicator::from_env()?.barrier()?;
            assert_eq!(calls("collective"), calls_made);
            Ok(())
        });
    }
}

/// The mock fills what rank 2 broadcasts or sends with the byte 2.
#[test]
fn any_byte_that_arrives_becomes_a_valid_bool() {
    launched(&[], || {
        let world = Communicator::from_env()?;
        let [mut shared, mut received] = [Array::<bool>::zeros([2])?, Array::zeros([2])?];
        world.broadcast(&mut shared, 2)?;
        world.receive(&mut received, 2)?;
        for array in [world.all_gather(&shared)?, shared, received] {
            let mut bytes = vec![0u8; array.len()];
            // SAFETY: room for that many; nothing reads them as `bool`s.
            let flags =
                unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) };
            array.copy_to_slice(flags)?;
            assert_eq!(bytes, vec![1; array.len()]);
        }
        Ok(())
    });
}

#[test]
fn a_process_in_which_nccl_is_stuck_exits_with_its_status() {
    for when in ["after the abort", "with a call queued"] {
        let run = || {
            launched(&[("MOCK_OTHERS", "vanished"), ("WHEN", when)], || {
                let (world, mut x) = (Communicator::from_env()?, Array::<f32>::ones([2])?);
                world.set_timeout(SOON).and(world.all_sum(&mut x))?;
                if when == "after the abort" {
                    assert_fails(x.to_vec(), Communication, &["50ms"]);
                    drop(world);
                }
                std::process::exit(7)
            })
        };
        match std::panic::catch_unwind(run) {
            Ok(output) => assert_eq!(output, None),
            Err(report) => assert_prints(report.downcast().ok().map(|it| *it), &["exit status: 7"]),
        }
    }
    let idle = launched(&[], || Communicator::from_env().map(std::mem::forget));
    assert_prints(idle, &["its exit handler runs"]);
}
