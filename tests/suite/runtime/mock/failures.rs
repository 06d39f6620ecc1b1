//! Drivers and cards that cannot be used, and calls that fail.

use cuprum::ErrorKind::{Compile, ContextLost, Driver, Fault, NoDevice, Unsupported};
use cuprum::{Array, Device, Graph, Module, Stream};

use super::{calls, with_mock};
use crate::refusal::assert_fails;
use crate::runtime::{copied, faults, fill, filled, pick};

#[test]
fn a_driver_that_is_too_old_is_an_error() {
    with_mock(&[("MOCK_VERSION", "11080")], || {
        assert_fails(Device::current(), Unsupported, &["too old", "11.8", "12.0", "525"]);
        Ok(())
    });
}

#[test]
fn a_driver_that_fails_to_start_is_an_error() {
    with_mock(&[("MOCK_FAIL", "cuInit:803")], || {
        let words = ["starting", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)"];
        assert_fails(Array::<f32>::empty([1]), Driver, &words);
        assert_fails(Device::all(), Driver, &words);
        Ok(())
    });
}

#[test]
fn a_card_that_is_too_old_is_an_error_and_the_next_one_works() {
    with_mock(&[("MOCK_CAPABILITY", "61"), ("MOCK_CARDS", "2")], || {
        assert_fails(Device::current(), Unsupported, &["cuda:0", "6.1", "7.0", "CUPRUM_DEVICE"]);
        assert_eq!(Device::all()?, [Device::cuda(1)?, Device::cpu()]);
        Ok(())
    });
}

#[test]
fn each_card_gets_the_best_kernels_that_it_runs() {
    let targets =
        [("70", "sm_70"), ("75", "sm_70"), ("89", "sm_80"), ("90", "sm_90a"), ("120", "sm_80")];
    for (capability, target) in targets {
        with_mock(&[("MOCK_CAPABILITY", capability)], || {
            assert_eq!(Device::current()?.properties().kernel_target, Some(target));
            Ok(())
        });
    }
}

#[test]
fn no_gpu_selects_the_cpu_and_says_why() {
    let cases = [
        (("CUDA_VISIBLE_DEVICES", ""), "CUDA_VISIBLE_DEVICES is empty"),
        (("MOCK_CARDS", "0"), "finds no GPU"),
        (("MOCK_FAIL", "cuInit:34"), "the toolkit's stub"),
    ];
    for (setting, reason) in cases {
        let stderr = with_mock(&[setting], || {
            assert_fails(Device::cuda(0), NoDevice, &[reason]);
            assert!(Device::current()?.is_cpu());
            Ok(())
        });
        assert!(
            stderr.is_none_or(|text| text.contains("running on the CPU") && text.contains(reason))
        );
    }
}

#[test]
fn codes_newer_than_cust_keep_their_name_and_number() {
    let cases = [
        (914, Driver, "CUDA_ERROR_INVALID_RESOURCE_TYPE (914)"),
        (226, Fault, "CUDA_ERROR_CONTAINED (226)"),
        (4321, Driver, "CUDA error (4321)"),
    ];
    for (code, kind, name) in cases {
        with_mock(&[("MOCK_FAIL", &format!("cuStreamSynchronize:{code}"))], || {
            let stream = Stream::new()?;
            assert_eq!(assert_fails(stream.synchronize(), kind, &[name]).driver_code(), Some(code));
            assert_eq!(stream.synchronize().is_ok(), kind == Driver);
            Ok(())
        });
    }
}

#[test]
fn a_call_that_fails_once_works_the_next_time() {
    let functions = [
        ("cuDevicePrimaryCtxRetain", Driver),
        ("cuStreamCreateWithPriority", Driver),
        ("cuMemAlloc_v2", Driver),
        ("cuMemHostGetDevicePointer_v2", Driver),
        ("cuLibraryLoadData", Compile),
        ("cuMemsetD8Async", Driver),
        ("cuLaunchKernelEx", Driver),
        ("cuEventCreate", Driver),
        ("cuStreamWaitEvent", Driver),
        ("cuGraphAddKernelNode", Driver),
        ("cuGraphInstantiateWithFlags", Driver),
        ("cuGraphLaunch", Driver),
        ("cuMemcpyAsync", Driver),
    ];
    let work = || {
        let x = filled(4, 5, 0)?;
        let (graph, copy) = Graph::capture(|| copied(&x, 0))?;
        Stream::new()?.scope(|| graph.launch())?;
        copy.to_vec()
    };
    for (function, kind) in functions {
        with_mock(&[("MOCK_FAIL", &format!("{function}:999"))], || {
            let first = work();
            assert_eq!(work()?, [5; 4]);
            assert_fails(first, kind, &["CUDA_ERROR_UNKNOWN (999)"]);
            assert_eq!(calls("cuGraphCreate"), calls("cuGraphDestroy"));
            assert_eq!(Device::current()?.memory_usage()?.in_use, 0);
            Ok(())
        });
    }
}

#[test]
fn a_fault_gives_its_cause_and_then_a_lost_context() {
    with_mock(&[], faults::an_index_out_of_range_is_an_error);
}

#[test]
fn a_fault_that_a_destructor_sees_goes_to_the_next_caller() {
    with_mock(&[], || {
        let (module, x) = (Module::from_ptx("")?, filled(4, 1, 0)?);
        pick(&x, 4)?;
        drop(module);
        let cause = assert_fails(fill(&x, 2, 0), Fault, &["CUDA_ERROR_LAUNCH_FAILED (719)"]);
        assert_eq!(cause.driver_code(), Some(719));
        assert_fails(fill(&x, 2, 0), ContextLost, &["CUDA_ERROR_LAUNCH_FAILED (719)"]);
        Ok(())
    });
}
