//! Fusion loses no panic, no printed line and no failed launch.

use cuprum::ErrorKind::{Driver, Fault};
use cuprum::{Array, Device, Graph, Result, Stream, map, reduce, s};

use super::invisible::{RESULT, input_and_result};
use crate::isolated::{FUSE, FUSE_ALWAYS, on_mock, on_mock_and_devices, on_mock_and_gpus};
use crate::kernels::faults::{announce, positive, sum_of_positive};
use crate::refusal::assert_fails;

#[test]
fn a_panic_is_not_lost_with_the_element_that_causes_it() {
    type Program = fn(&Array<f32>) -> Result<Array<f32>>;
    let programs: [(&str, Program); 5] = [
        ("dropped", |x| map(positive, &(x * 2.0)).map(|_| x + 1.0)),
        ("read by a dropped result", |x| map(positive, x)?.exp().map(|_| x + 1.0)),
        ("sliced", |x| Ok(map(positive, x)?.slice(s![..50])? + 1.0)),
        ("overwritten", |x| {
            let mut y = map(positive, x)?;
            y.assign(0.0).map(|()| y)
        }),
        ("reduced", |x| reduce(sum_of_positive, &(x * 2.0), ..).map(|_| x + 1.0)),
    ];
    for (name, program) in programs {
        // A GPU does not recover, so each program has processes of its own, told apart by name.
        on_mock_and_devices(&[FUSE_ALWAYS, ("PROGRAM", name)], || {
            let mut values = [1.0; 100];
            values[70] = -1.0;
            let x = Array::from_slice(&values)?;
            // The CPU fuses only in a capture.
            let outcome = match x.device().is_cpu() {
                true => Graph::capture(|| program(&x))?.0.launch(),
                false => program(&x).and_then(|_result| Stream::current()?.synchronize()),
            };
            assert_fails(outcome, Fault, &[]);
            Ok(())
        });
    }
}

#[test]
fn a_panic_on_the_cpu_names_its_own_function() {
    let launch = || {
        let x = Array::from_slice(&[1.0f32, -1.0])?;
        Graph::capture(|| Ok(map(positive, &(&x * 2.0))? + 1.0))?.0.launch()
    };
    assert_fails(Device::cpu().scope(launch), Fault, &["kernel `positive`"]);
}

#[test]
fn a_function_that_prints_keeps_a_kernel_of_its_own() {
    on_mock_and_gpus(&[], || {
        let x = Array::from_slice(&[1u32, 2])?;
        let (graph, _y) = Graph::capture(|| Ok(map(announce, &(&x + 1))? * 2))?;
        assert_eq!(graph.kernel_count(), 3, "{}", graph.explain());
        assert!(graph.explain().contains("an effect besides its result"), "{}", graph.explain());
        Ok(())
    });
}

#[test]
fn a_launch_that_fails_later_spoils_what_depends_on_it() {
    for policy in [FUSE, FUSE_ALWAYS] {
        on_mock(&[policy, ("MOCK_FAIL", "cuLaunchKernelEx:1")], || {
            let (x, mut y) = input_and_result()?;
            let failure = ["CUDA_ERROR_INVALID_VALUE"];
            assert_fails(Stream::current()?.flush(), Driver, &failure);
            assert_fails(y.to_vec(), Driver, &failure);
            assert_fails(y.to(&Device::cpu()), Driver, &failure);
            assert_fails(y.try_add(1), Driver, &failure);
            assert_fails(y.slice(s![..2])?.assign(0), Driver, &failure);

            y.assign((&x + 1) * 10)?;
            assert_eq!([x.to_vec()?, y.to_vec()?], [[1, 2, 3, 4], RESULT]);
            Ok(())
        });
    }
}

#[test]
fn a_launch_that_fails_later_is_not_the_error_of_an_allocation() {
    on_mock(&[("MOCK_FAIL", "cuLaunchKernelEx:1")], || {
        let (_x, y) = input_and_result()?;
        // It is large enough to start the work of every stream.
        Stream::new()?.scope(|| Array::<u8>::empty([100 << 20]))?;
        assert_fails(y.to_vec(), Driver, &["CUDA_ERROR_INVALID_VALUE"]);
        Ok(())
    });
}
