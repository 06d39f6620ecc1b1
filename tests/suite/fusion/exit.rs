//! A process may end while the driver compiles for it in the background.

use std::time::Duration;

use cuprum::{Array, Result};

use crate::child::in_child;
use crate::support::on_each_gpu;

/// Runs a chain of `steps` twice, which has it compiled, and gives the compile a head start.
fn run_and_linger(steps: u32, linger: Duration) -> Result<()> {
    let x = Array::from_slice(&[1u32])?;
    for _ in 0..2 {
        let y = (0..steps).fold(x.clone(), |y, _| y * 3 + 1);
        assert_eq!(y.item()?, (0..steps).fold(1u32, |y, _| y.wrapping_mul(3).wrapping_add(1)));
    }
    std::thread::sleep(linger);
    Ok(())
}

#[test]
fn a_process_ends_cleanly_at_any_point_of_a_compile() {
    // After the first child the unfused kernels are in this cache, so the background compile is the
    // first in its process, and the one that loads the driver's compiler.
    let cache = tempfile::tempdir().unwrap();
    for (steps, milliseconds) in (40..).zip([0, 0, 2, 5, 10, 20, 40, 80]) {
        in_child(
            &format!("{steps} steps"),
            |command| _ = command.env("CUDA_CACHE_PATH", cache.path()).env("CUPRUM_FUSE", "1"),
            || on_each_gpu(|| run_and_linger(steps, Duration::from_millis(milliseconds))),
        );
    }
}
