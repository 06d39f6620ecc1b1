//! Fourier transforms and convolutions.

mod against_numpy;
mod convolve;
mod errors;
mod lengths;
mod tables;

use cuprum::{AnyElement, Array, Complex, Result};

type Wide = Complex<f64>;

fn widened<T: AnyElement>(array: &Array<T>) -> Result<Vec<Wide>> {
    array.cast::<Wide>()?.to_vec()
}

/// The norm of the difference over that of `expected`.
fn relative_error(found: &[Wide], expected: &[Wide]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).norm_sqr()).sum();
    (error / expected.iter().map(Wide::norm_sqr).sum::<f64>()).sqrt()
}
