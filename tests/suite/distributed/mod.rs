//! Ranks that compute together: as threads on the CPU, on the mock NCCL, and as processes on a GPU.

mod failures;
#[cfg(target_os = "linux")]
mod mock;
#[cfg(target_os = "linux")]
mod processes;
mod results;

use cuprum::{Communicator, Device, Result};

/// Runs `test` as each of `size` ranks on the CPU.
fn on_cpu(size: usize, test: impl Fn(&Communicator) -> Result<()> + Sync) {
    Communicator::on_threads(&vec![Device::cpu(); size], test).unwrap();
}
