//! A mock of the CUDA driver. The suite's build script compiles it as `libcuda.so.1`.
//!
//! It is as lazy as the driver's manual allows: work runs only when something waits for it, so a
//! missing wait gives a wrong result every time. Misuse, such as touching freed memory or a handle
//! of another context, ends the process with a message. Copies and the kernels in [`stand_ins`] are
//! carried out. Any other kernel is checked and does nothing, unless `MOCK_EXECUTE` has [`ptx`] run it.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `MOCK_CARDS` | the number of cards | 1 |
//! | `MOCK_PEERS` | 1 if they can reach each other's memory | 1 |
//! | `MOCK_VERSION` | the driver's CUDA version | 13000 |
//! | `MOCK_CAPABILITY` | the first card's compute capability; the others have 9.0 | 90 |
//! | `MOCK_F64_SLOWDOWN` | how many times slower the cards say that `f64` is than `f32` | 2 |
//! | `MOCK_MEMORY` | each card's memory, in bytes | 256 MiB |
//! | `MOCK_WAITS` | 0 makes streams ignore events, to show that a test would notice | 1 |
//! | `MOCK_LOAD_MS` | the milliseconds that loading a library takes, while other calls go on | 0 |
//! | `MOCK_KEEP` | a folder that gets all PTX that is compiled, as `0.ptx`, `1.ptx` and so on | |
//! | `MOCK_REFUSE` | PTX that contains this text does not compile | |
//! | `MOCK_STREAM_BYTES` | the card's memory that each stream takes | 0 |
//! | `MOCK_EXECUTE` | 1 interprets each kernel but the matmuls for sm_80 and Hopper | 0 |
//! | `MOCK_OTHERS` | how the other ranks of the mock [`nccl`] misbehave | |
//! | `MOCK_NCCL_VERSION` | its version | 22809 |
//! | `MOCK_FAIL` | `function:code`: the first call of that function returns that code | |

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the driver's signatures")]

/// Ends the process: the caller broke one of the driver's rules.
macro_rules! misuse {
    ($($message:tt)*) => {{
        eprintln!("mock driver: {}", format_args!($($message)*));
        std::process::exit(70)
    }};
}

/// Exports functions whose bodies get the [`Machine`](machine::Machine) and return a
/// [`Status`](machine::Status). The caller vouches for their pointers, as it would to the driver.
macro_rules! export {
    ($(fn $name:ident($machine:tt $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_mut, reason = "only an optional result needs it")]
        extern "C" fn $name($(mut $argument: $type),*) -> u32 {
            crate::machine::call(stringify!($name), |$machine| $body)
        }
    )*};
}

mod captures;
mod devices;
mod graphs;
mod launches;
mod machine;
mod memory;
mod modules;
mod nccl;
mod probes;
mod ptx;
mod signature;
mod stand_ins;
mod streams;
mod tensor_maps;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

/// Where a function leaves a result.
type Out<'a, T> = &'a mut MaybeUninit<T>;

fn give<T>(out: Out<'_, T>, value: T) -> machine::Status {
    out.write(value);
    Ok(())
}

/// A C string from the caller.
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn get(&self) -> String {
        // SAFETY: only a caller makes one, and it passes terminated text.
        unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned()
    }
}

/// An array from the caller, which lives until the call returns.
fn list<'a, T>(first: *const T, len: usize) -> &'a [T] {
    // SAFETY: only a caller's pointers come here, each with the length that the caller promises.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, len) } }
}
