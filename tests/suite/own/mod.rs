//! Kernels of the user's own.

/// Runs each case on every device, in the CPU's checked mode, and as PTX on the mock driver, which
/// also looks for races.
macro_rules! everywhere {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            fn sanitize_on_each_device() {
                crate::support::on_each_device(super::$case);
            }

            #[test]
            fn in_the_checked_mode() {
                crate::child::with_variables(&[("CUPRUM_CHECK", "1")], || {
                    cuprum::Device::cpu().scope(super::$case).unwrap();
                });
            }

            #[cfg(target_os = "linux")]
            #[test]
            fn on_the_mock() {
                use crate::runtime::mock::{EXECUTE, with_mock};
                with_mock(&[EXECUTE], super::$case);
            }
        }
    )*};
}

mod blocks;
mod buffer_memory;
mod buffers;
mod checked;
mod convergence;
mod cooperation;
#[cfg(target_os = "linux")]
mod embedding;
mod foreign;
mod functions;
mod limits;
mod located;
mod panics;
mod raw;
mod rows;
mod rust_cuda;
mod signatures;

use cuprum_archive::Archive;

use crate::support::{devices, rust_src_was_missing, skip, skip_for_gpu};

/// Whether there is a GPU. If not, says that the running test is skipped.
fn has_gpu() -> bool {
    let found = devices().iter().any(|device| !device.is_cpu());
    if !found {
        skip_for_gpu("there is no GPU");
    }
    found
}

/// The PTX of one of the suite's kernels. Without it, says that the running test is skipped.
fn ptx_of(kernel: &str) -> Option<String> {
    let archive = Archive::parse(include_bytes!(env!("CUPRUM_KERNEL_ARCHIVE"))).unwrap();
    if let Some(reason) = archive.unavailable() {
        assert!(rust_src_was_missing(), "{reason}");
        skip(reason);
        return None;
    }
    Some(archive.kernel(env!("CARGO_PKG_NAME"), kernel).unwrap().expect(kernel).ptx)
}
