//! Fourier transforms and convolutions.

mod against_numpy;
mod convolve;
mod errors;
mod lengths;
mod tables;

use cuprum::fft::Transform;
use cuprum::{AnyElement, Array, Complex, Result};

type Wide = Complex<f64>;

/// What does the work.
#[derive(Clone, Copy, Debug)]
enum Means {
    /// The device's own choice, which on the CPU is a library.
    Default,
    /// The GPU's kernels, on the CPU too.
    Kernels,
    /// Those, as on a card with 64 KiB of shared memory.
    SmallCard,
    /// With blocks so small that short lines take many passes, and few lines several launches.
    TinyBlocks,
}

impl Means {
    fn of(self, transform: Transform) -> Transform {
        match self {
            Self::Default => transform,
            Self::Kernels => transform.__with_kernels(usize::MAX, usize::MAX),
            Self::SmallCard => transform.__with_kernels(64 << 10, usize::MAX),
            Self::TinyBlocks => transform.__with_kernels(1200, 700),
        }
    }
}

fn widened<T: AnyElement>(array: &Array<T>) -> Result<Vec<Wide>> {
    array.cast::<Wide>()?.to_vec()
}

/// The norm of the difference over that of `expected`.
fn relative_error(found: &[Wide], expected: &[Wide]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).norm_sqr()).sum();
    (error / expected.iter().map(Wide::norm_sqr).sum::<f64>()).sqrt()
}
