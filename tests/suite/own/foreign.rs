//! Existing kernels: PTX, and CUDA C through NVRTC.

use cuprum::{Array, Device, ErrorKind, Grid, Module};

use crate::child::{alone, with_variables};
use crate::isolated::{on_mock, on_mock_and_gpus};
use crate::refusal::assert_fails;
use crate::support::{on_each_gpu, skip, skip_for_gpu};

/// Stores `base` plus the thread's index.
const COUNT_FROM: &str = "
.version 7.0
.target sm_70
.address_size 64
.visible .entry count_from(.param .u32 base, .param .u64 out) {
    .reg .b32 %thread, %value;
    .reg .b64 %address;
    mov.u32 %thread, %tid.x;
    ld.param.u32 %value, [base];
    ld.param.u64 %address, [out];
    add.u32 %value, %value, %thread;
    mad.wide.u32 %address, %thread, 4, %address;
    st.u32 [%address], %value;
    ret;
}";

#[test]
fn ptx_runs_on_arrays_sanitize() {
    on_each_gpu(|| {
        let kernel = Module::from_ptx(COUNT_FROM)?.kernel("count_from")?;
        let mut out = Array::<u32>::zeros([4])?;
        // SAFETY: the kernel's types, and an element for each thread.
        unsafe { kernel.launch(Grid::new(1, 4), (7u32, &mut out))? };
        drop(kernel);
        assert_eq!(out.to_vec()?, [7, 8, 9, 10]);
        Ok(())
    });
}

#[test]
fn wrong_names_and_arguments_are_refused() {
    on_each_gpu(|| {
        let module = Module::from_ptx(COUNT_FROM)?;
        assert_fails(module.kernel("count_to"), ErrorKind::Compile, &["`count_to`"]);

        let (kernel, grid) = (module.kernel("count_from")?, Grid::new(1, 4));
        let mut elsewhere = Device::cpu().scope(|| Array::<u32>::zeros([4]))?;
        // SAFETY: refused before it runs.
        let result = unsafe { kernel.launch(grid, (7u32, &mut elsewhere)) };
        assert_fails(result, ErrorKind::DeviceMismatch, &["`count_from`", "cpu"]);

        if Device::current()?.properties().cuda_version < Some((12, 4)) {
            skip_for_gpu("the driver does not tell a kernel's parameters");
            return Ok(());
        }
        // SAFETY: refused before it runs.
        let result = unsafe { kernel.launch(grid, (7u32,)) };
        assert_fails(result, ErrorKind::InvalidInput, &["[4, 8]", "[4]"]);
        Ok(())
    });
}

#[test]
fn broken_ptx_comes_back_with_the_cause_and_the_log() {
    on_each_gpu(|| {
        let future = Module::from_ptx(&COUNT_FROM.replace(".version 7.0", ".version 99.0"));
        assert_fails(future, ErrorKind::Compile, &["CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "99.0"]);
        let misspelt = Module::from_ptx(&COUNT_FROM.replace("add.u32", "plus.u32"));
        assert_fails(misspelt, ErrorKind::Compile, &["CUDA_ERROR_INVALID_PTX", "plus"]);
        Ok(())
    });
}

#[test]
fn text_that_could_pass_for_a_binary_image_is_refused() {
    on_mock_and_gpus(&[], || {
        for text in ["\x7fELF\x02\x01\x01", "\x7fTileIR", "!<arch>\n", "P\u{ed}U\u{ba}"] {
            assert_fails(Module::from_ptx(text), ErrorKind::Compile, &["`from_ptx`", "`.version`"]);
        }
        Module::from_ptx(&format!("\n// A comment.{COUNT_FROM}"))?.kernel("count_from").map(drop)
    });
}

#[test]
fn an_error_of_cust_has_a_text_with_or_without_a_driver() {
    use cust::error::CudaError::{IllegalAddress, NoDevice, UnknownError};
    alone(|| {
        for (error, word) in
            [(NoDevice, "device"), (IllegalAddress, "illegal"), (UnknownError, "unknown")]
        {
            assert!(error.to_string().to_lowercase().contains(word), "{error}");
        }
    });
    on_mock(&[("MOCK_FAIL", "cuGetErrorString:34")], || {
        assert_eq!(UnknownError.to_string(), r#""CUDA_ERROR_UNKNOWN""#);
        assert!(
            UnknownError.to_string().contains("explanation"),
            "a driver's own text comes first"
        );
        Ok(())
    });
}

#[test]
fn cuda_c_runs_on_arrays_and_its_errors_carry_the_log() {
    if let Err(absent) = Module::nvrtc_version() {
        return skip(&absent.to_string());
    }
    on_each_gpu(|| {
        let source = r#"extern "C" __global__ void scale(const float* x, float* y, int n) {
            if (threadIdx.x < n) y[threadIdx.x] = FACTOR * x[threadIdx.x];
        }"#;
        let kernel = Module::from_cuda(source, &["-DFACTOR=3"])?.kernel("scale")?;
        let (x, mut y) = (Array::from_slice(&[1.0f32, 2.0])?, Array::<f32>::zeros([2])?);
        // SAFETY: the kernel's types, and `n` elements.
        unsafe { kernel.launch(Grid::new(1, 32), (&x, &mut y, 2))? };
        assert_eq!(y.to_vec()?, [3.0, 6.0]);

        assert_fails(
            Module::from_cuda(source, &[]),
            ErrorKind::Compile,
            &["kernel.cu(2)", "FACTOR"],
        );
        Ok(())
    });
}

#[test]
fn an_absent_nvrtc_says_how_to_get_it() {
    with_variables(&[("CUPRUM_NVRTC", "absent/libnvrtc.so")], || {
        let parts = ["absent/libnvrtc.so", "install", "CUPRUM_NVRTC"];
        assert_fails(Module::nvrtc_version(), ErrorKind::Unsupported, &parts);
    });
}

#[test]
fn the_cpu_refuses_foreign_code() {
    Device::cpu().scope(|| {
        assert_fails(Module::from_ptx(COUNT_FROM), ErrorKind::Unsupported, &["only on a GPU"]);
        assert_fails(Module::from_cuda("", &[]), ErrorKind::Unsupported, &["only on a GPU"]);
    });
}
