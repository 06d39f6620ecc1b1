//! Which code reaches the driver.

use std::sync::Barrier;
use std::thread;

use cuprum::ErrorKind::{Compile, Unsupported};
use cuprum::{Array, Device, Module, Result, map};

use super::{calls, with_mock};
use crate::kernels::functions;
use crate::refusal::assert_fails;
use crate::runtime::fill;
use crate::support::skip;

/// The build script compiles functions of these names, but not these.
mod namesakes {
    type Real = f32;

    /// The same types, and another body.
    #[cuda_std::elementwise]
    pub fn pipeline(a: f32, b: f32, c: f32) -> f32 {
        a + b + c
    }

    /// The same text, and other types.
    #[cuda_std::elementwise]
    pub fn square(x: Real) -> Real {
        x * x
    }
}

#[test]
fn a_function_never_runs_as_its_namesake() {
    with_mock(&[], || {
        let x = Array::<f32>::ones([4])?;
        map(functions::pipeline, (&x, &x, &x))?;
        map(functions::square, (1.0,))?;
        for result in [map(namesakes::pipeline, (&x, &x, &x)), map(namesakes::square, &x)] {
            assert_fails(result, Compile, &["another function of that name"]);
        }
        assert_eq!(Device::cpu().scope(|| map(namesakes::square, (3.0,)))?.item()?, 9.0);
        Ok(())
    });
}

#[test]
fn threads_that_race_load_a_kernel_once() {
    with_mock(&[("MOCK_LOAD_MS", "100")], || {
        let start = Barrier::new(8);
        let first_use = || {
            let x = Array::empty([4]);
            start.wait();
            fill(&x?, 1, 0)
        };
        thread::scope(|scope| {
            let threads = [(); 8].map(|()| scope.spawn(first_use));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!((calls("cuLibraryLoadData"), calls("cuCtxSynchronize")), (1, 0));
        Ok(())
    });
}

const SOURCE: &str = r#"extern "C" __global__ void clear(float* x) { *x = 0; }"#;

/// Runs `test` on the mock with the real NVRTC, whose major version it gets.
fn with_nvrtc(setting: (&str, &str), test: impl FnOnce(u32) -> Result<()>) {
    with_mock(&[setting], || match Module::nvrtc_version() {
        Ok((major, _)) => test(major),
        Err(absent) => {
            skip(&absent.to_string());
            Ok(())
        }
    });
}

#[test]
fn cuda_c_is_compiled_for_a_card_that_is_newer_than_nvrtc() {
    with_nvrtc(("MOCK_CAPABILITY", "990"), |_| {
        assert_eq!(Module::from_cuda(SOURCE, &[])?.device(), Device::cuda(0)?);
        Module::from_cuda(SOURCE, &["-arch=compute_80"])?.kernel("clear").map(drop)
    });
}

#[test]
fn volta_needs_the_older_nvrtc() {
    with_nvrtc(("MOCK_CAPABILITY", "70"), |major| {
        let module = Module::from_cuda(SOURCE, &[]);
        if major == 12 {
            return module?.kernel("clear").map(drop);
        }
        assert_fails(module, Unsupported, &["7.0", "nvidia-cuda-nvrtc-cu12"]);
        Ok(())
    });
}

#[test]
fn a_driver_that_is_older_than_nvrtc_gets_machine_code() {
    with_nvrtc(("MOCK_FAIL", "cuLibraryLoadData:222"), |_| {
        Module::from_cuda(SOURCE, &[])?;
        assert_eq!((calls("cuLibraryLoadData"), calls("cubin")), (2, 1));
        Ok(())
    });
}
