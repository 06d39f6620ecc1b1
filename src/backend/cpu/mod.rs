//! Runs kernels on the CPU, in the calling thread and a pool of others.

mod buffer;
mod cgroup;
pub mod fft;
mod fused;
mod launch;
mod map;
pub mod matmul;
pub mod memory;
#[cfg(all(windows, target_env = "gnu"))]
mod mingw;
pub mod post;
mod reduce;
mod tiles;
mod uncached;
pub mod workers;

use cuda_std::__private::Fault;

pub use fused::fused;
pub use launch::{CHECKED, RESIDENT_BLOCKS, SHARED_LIMIT, launch};
pub use map::map;
pub use reduce::reduce;

use crate::Error;
use crate::error::error;

fn fault_in(kernel: &str, Fault { message, place, culprit }: Fault) -> Error {
    let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
    let culprit = culprit
        .map(|(block, thread)| format!(" in block {block:?}, thread {thread:?}"))
        .unwrap_or_default();
    error!(Fault, "kernel `{kernel}` failed{place}{culprit}: {message}")
}
