//! Factorisations and solves.

mod orthogonal;
mod samples;
mod solver_api;
mod solves;
mod spectral_api;

use cuprum::{Result, linalg};

use crate::support::on_each_device;

/// What does the work.
#[derive(Clone, Copy, Debug)]
enum Means {
    /// The device's own choice, which on the CPU is plain loops.
    Default,
    /// The GPU's kernels, on the CPU too.
    Kernels,
    /// Those, as on a card with two multiprocessors and 64 KiB of shared memory.
    SmallCard,
}

impl Means {
    fn run<R>(self, body: impl FnOnce() -> R) -> R {
        match self {
            Self::Default => body(),
            Self::Kernels => linalg::__with_kernels(usize::MAX, usize::MAX, body),
            Self::SmallCard => linalg::__with_kernels(2, 64 << 10, body),
        }
    }
}

/// Runs `test` on each device by each of these means.
fn by_each(means: &[Means], test: &dyn Fn() -> Result<()>) {
    on_each_device(|| {
        means.iter().try_for_each(|means| {
            println!("by {means:?}");
            means.run(test)
        })
    });
}
