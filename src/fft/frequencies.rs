//! The frequencies of a transform's bins, and putting those in order.

use crate::error::ensure;
use crate::{AnyElement, Array, Axes, Float, Result};

/// The frequency of each of the `n` bins of [`fft`](super::fft()), for samples `spacing` apart, on
/// the current device: zero, the positive ones, and then the negative ones.
///
/// ```
/// use cuprum::fft;
///
/// let frequencies = fft::fftfreq::<f32>(4, 0.25)?;
/// assert_eq!(frequencies.to_vec()?, [0.0, 1.0, -2.0, -1.0]);
/// assert_eq!(fft::fftshift(&frequencies, 0)?.to_vec()?, [-2.0, -1.0, 0.0, 1.0]);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn fftfreq<T: Float>(n: usize, spacing: f64) -> Result<Array<T>> {
    let (step, bins) = (step("fftfreq", n, spacing)?, Array::<f64>::arange(n)?);
    let signed = bins.lt(n.div_ceil(2) as f64)?.select(&bins, &bins.try_sub(n as f64)?)?;
    signed.try_mul(step)?.cast()
}

/// Like [`fftfreq`], for the `n / 2 + 1` bins of [`rfft`](super::rfft), none of which is negative.
pub fn rfftfreq<T: Float>(n: usize, spacing: f64) -> Result<Array<T>> {
    let step = step("rfftfreq", n, spacing)?;
    Array::<f64>::arange(n / 2 + 1)?.try_mul(step)?.cast()
}

fn step(operation: &str, n: usize, spacing: f64) -> Result<f64> {
    ensure!(
        n > 0 && spacing != 0.0,
        InvalidInput,
        "`{operation}` needs a length and a spacing other than zero, and got {n} and {spacing}"
    );
    Ok((n as f64 * spacing).recip())
}

/// A copy with the bins along `axes` in order of frequency, so that zero is in the middle.
pub fn fftshift<T: AnyElement>(x: &Array<T>, axes: impl Into<Axes>) -> Result<Array<T>> {
    shift("fftshift", x, &axes.into(), 1)
}

/// The inverse of [`fftshift`], from which it differs for odd lengths.
pub fn ifftshift<T: AnyElement>(x: &Array<T>, axes: impl Into<Axes>) -> Result<Array<T>> {
    shift("ifftshift", x, &axes.into(), -1)
}

fn shift<T: AnyElement>(
    operation: &str,
    x: &Array<T>,
    axes: &Axes,
    sign: isize,
) -> Result<Array<T>> {
    let axes = axes.places(operation, x.shape())?;
    if axes.is_empty() {
        return x.copy();
    }
    axes.iter().try_fold(x.clone(), |x, &axis| x.roll(sign * (x.shape()[axis] / 2) as isize, axis))
}
