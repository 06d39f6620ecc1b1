//! Discrete Fourier transforms of any length along any axes, and convolutions.
//!
//! ```
//! use cuprum::{Array, Complex, fft};
//!
//! let x = Array::from_slice(&[1.0f32, 2.0, 3.0, 4.0])?;
//! let spectrum = fft::rfft(&x, 0)?;
//! let bins = [Complex::new(10.0, 0.0), Complex::new(-2.0, 2.0), Complex::new(-2.0, 0.0)];
//! assert!(spectrum.allclose(&Array::from_slice(&bins)?, 1e-6, 1e-6)?);
//! assert!(fft::irfft(&spectrum, 0)?.allclose(&x, 1e-6, 1e-6)?);
//! # Ok::<(), cuprum::Error>(())
//! ```
//!
//! The results are NumPy's. Each transform takes [`Axes`](crate::Axes) as a reduction does, so it is
//! also NumPy's `fft2` and `fftn`; a [`Transform`] in their place adds lengths and a [`Norm`]. None
//! needs a plan, changes its input or waits for the device, and a graph can capture them all.

mod axis;
mod convolve;
mod frequencies;
mod passes;
mod route;
mod tables;
#[cfg(test)]
mod tests;
mod tile;
mod transform;

pub use convolve::{Mode, convolve, correlate};
pub use frequencies::{fftfreq, fftshift, ifftshift, rfftfreq};
pub use transform::{Norm, Transform};

use self::axis::{Direction, Kind};
use crate::{Array, Complex, Component, Result};

macro_rules! transforms {
    ($($(#[$doc:meta])* $name:ident($input:ident: $from:ty) -> $to:ty = $kind:ident, $direction:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Component>($input: &Array<$from>, along: impl Into<Transform>) -> Result<Array<$to>> {
            let (kind, direction) = (Kind::$kind, Direction::$direction);
            along.into().apply(stringify!($name), kind, direction, &$input.raw).map(Array::from_raw)
        }
    )*};
}

transforms! {
    /// The discrete Fourier transform: along each axis, bin `k` is the sum of `z[j]·exp(−2πi·jk/n)`.
    #[doc(alias = "fft2", alias = "fftn")]
    fft(z: Complex<T>) -> Complex<T> = Complex, Forward;
    /// The inverse of [`fft()`].
    #[doc(alias = "ifft2", alias = "ifftn")]
    ifft(z: Complex<T>) -> Complex<T> = Complex, Inverse;
    /// The transform of real numbers. The axis that is named last keeps only its first `n / 2 + 1`
    /// bins, since the others are conjugates of those.
    #[doc(alias = "rfft2", alias = "rfftn")]
    rfft(x: T) -> Complex<T> = FromReal, Forward;
    /// The inverse of [`rfft`]. From `m` bins, the axis that is named last gets the length
    /// `2·(m − 1)`, so an odd one must be given in [`Transform::lengths`]. The imaginary parts of
    /// the bins that are their own conjugates are ignored.
    #[doc(alias = "irfft2", alias = "irfftn")]
    irfft(z: Complex<T>) -> T = ToReal, Inverse;
    /// The transform, which is real, of a Hermitian signal of which `z` is the first half. Its
    /// lengths are those of [`irfft`].
    hfft(z: Complex<T>) -> T = ToReal, Forward;
    /// The inverse of [`hfft`].
    ihfft(x: T) -> Complex<T> = FromReal, Inverse;
}
