//! What a failed driver call means, and what to do about it.

use crate::Error;
use crate::error::error;

/// Whether, says the driver's manual, the process must restart after this code.
pub fn ends_context(code: u32) -> bool {
    matches!(code, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
}

/// The advice for a failure that is not a bug in a kernel.
fn advice(code: u32) -> Option<&'static str> {
    Some(match code {
        214 => {
            "the card's memory has an uncorrectable ECC error; see `nvidia-smi -q -d ECC`, and have the card reset or replaced"
        }
        220 => {
            "an NVLink has failed; see `nvidia-smi nvlink --errorcounters` and the Xid lines of `dmesg`"
        }
        226 => {
            "the driver contained a hardware error, or an invalid peer access over NVLink; see the Xid lines of `dmesg`"
        }
        702 => {
            "the watchdog of a card that drives a display stopped a long kernel; give each kernel less work, or use a card with no display"
        }
        805..=807 => {
            "the MPS server cannot be reached or is not ready; check `nvidia-cuda-mps-control` and CUDA_MPS_PIPE_DIRECTORY"
        }
        808 | 809 => {
            "the MPS server has no room for another client; end one, or lower CUDA_DEVICE_MAX_CONNECTIONS"
        }
        810 => "the MPS server has terminated this client; its log says why",
        911 => {
            "a device outside the GPU, such as a GPUDirect network card, reported an error; see `dmesg`"
        }
        _ => return None,
    })
}

/// The error of the call `what` on a GPU. `cause` describes `code`, and `panic` says where a kernel
/// panicked, if one has said so.
pub fn explain(what: &str, ordinal: usize, code: u32, cause: &str, panic: Option<String>) -> Error {
    let error = match (ends_context(code), advice(code), panic) {
        (true, Some(advice), _) => error!(Fault, "cuda:{ordinal} has stopped: {cause}; {advice}"),
        (true, None, Some(report)) => error!(
            Fault,
            "a kernel on cuda:{ordinal} panicked {report}; run with CUPRUM_DEVICE=cpu for the message"
        ),
        (true, None, None) => error!(
            Fault,
            "a kernel on cuda:{ordinal} panicked or faulted: {cause}; to learn where, run with CUPRUM_DEVICE=cpu or build with CudaBuilder::panic_locations(true)"
        ),
        (false, Some(advice), _) => {
            error!(Driver, "{what} failed on cuda:{ordinal}: {cause}; {advice}")
        }
        _ if code == 2 => error!(OutOfMemory, "{what} failed on cuda:{ordinal}: {cause}"),
        _ => error!(Driver, "{what} failed on cuda:{ordinal}: {cause}"),
    };
    error.with_driver_code(code)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind::{Driver, Fault, OutOfMemory};

    #[test]
    fn only_a_kernels_own_faults_are_blamed_on_it() {
        for (code, kind, words) in [
            (214, Fault, "ECC"),
            (220, Fault, "NVLink"),
            (226, Fault, "Xid"),
            (702, Fault, "watchdog"),
            (805, Driver, "MPS"),
            (808, Driver, "MPS"),
            (810, Fault, "MPS"),
            (911, Fault, "outside the GPU"),
            (700, Fault, "panicked or faulted"),
            (719, Fault, "panicked or faulted"),
            (2, OutOfMemory, "waiting failed"),
            (1, Driver, "waiting failed"),
        ] {
            let error = explain("waiting", 3, code, "CAUSE", None);
            let text = error.to_string();
            assert_eq!((error.kind(), error.driver_code()), (kind, Some(code)));
            assert!([words, "cuda:3", "CAUSE"].iter().all(|part| text.contains(part)), "{text}");
            assert_eq!(text.contains("panic"), words.contains("panic"), "{text}");
        }
    }

    #[test]
    fn a_panic_says_where() {
        let error = explain("waiting", 0, 719, "CAUSE", Some("at lib.rs:7".into()));
        assert!(error.to_string().contains("panicked at lib.rs:7"), "{error}");
    }
}
