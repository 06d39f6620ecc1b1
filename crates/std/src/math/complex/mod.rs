//! Functions of complex numbers, with the same bits on the CPU and on the GPU.
//!
//! Branch cuts, signed zeros, infinities and NaN are as in the Python array API standard and in C. The
//! sign of a zero picks the side of a cut. Nothing overflows unless the result does, which is not so
//! for [`Complex`]'s own `/` and methods.
//!
//! ```
//! use cuprum_std::{Complex, math::complex};
//!
//! assert_eq!(complex::sqrt(Complex::new(-4.0, -0.0)), Complex::new(0.0, -2.0));
//! let huge = Complex::new(3e38f32, 3e38);
//! assert_eq!(complex::div(huge, huge), Complex::new(1.0, 0.0));
//! ```

mod exponential;
mod inverse;

pub use exponential::*;
pub use inverse::*;

use super::is_infinite;
use crate::Complex;
use crate::number::{Component, Element};

/// The distance from 1 to the next float.
#[inline(always)]
fn epsilon<T: Component>() -> T {
    if size_of::<T>() == 8 { f64::EPSILON.cast() } else { f32::EPSILON.cast() }
}

/// With the parts exchanged: `i` times the conjugate. Around an odd function, that turns a hyperbolic
/// one into its circular twin, and back.
#[inline(always)]
fn swapped<T>(z: Complex<T>) -> Complex<T> {
    Complex::new(z.im, z.re)
}

/// The greater of the parts' magnitudes, or NaN if either is.
#[inline(always)]
fn longer_part<T: Component>(z: Complex<T>) -> T {
    z.re.abs().maximum(z.im.abs())
}

/// A power of two whose square takes `z` well away from both ends of the range, if it is near one.
#[inline(always)]
fn moderator<T: Component>(z: Complex<T>) -> T {
    let limit: T = if size_of::<T>() == 8 { 1e290.cast() } else { 1e30.cast() };
    let (long, down) = (longer_part(z), if longer_part(z) > limit { 0.5 } else { 1.0f32 });
    if long < T::ONE / limit { T::ONE / epsilon() } else { down.cast() }
}

/// The magnitude.
#[inline(always)]
pub fn abs<T: Component>(z: Complex<T>) -> T {
    z.re.hypot(z.im)
}

/// The angle from the positive real axis, from -π to π.
#[inline(always)]
pub fn arg<T: Component>(z: Complex<T>) -> T {
    z.im.atan2(z.re)
}

/// `z / abs(z)`, or 0 for 0.
#[inline(always)]
pub fn sign<T: Component>(z: Complex<T>) -> Complex<T> {
    let long = longer_part(z);
    let shrunk = |part: T| if part.abs() == long { T::ONE.copysign(part) } else { part / long };
    let (x, y) = (shrunk(z.re), shrunk(z.im));
    let length = x.mul_add(x, y * y).sqrt();
    if long == T::ZERO { Complex::default() } else { Complex::new(x / length, y / length) }
}

/// `z / divisor`, by Smith's method. A divisor of zero divides each part by zero.
#[inline(always)]
pub fn div<T: Component>(z: Complex<T>, divisor: Complex<T>) -> Complex<T> {
    let (above, below) = (moderator(z), moderator(divisor));
    let (z, w) = (z * (above * above), divisor * (below * below));
    // Turning both by a quarter makes the divisor's real part its longer one.
    let turned = |z: Complex<T>| Complex::new(z.im, -z.re);
    let (z, w) = if w.im.abs() > w.re.abs() { (turned(z), turned(w)) } else { (z, w) };
    // Two zeros, or two infinities, have no quotient.
    let tie = if w.re == T::ZERO { w.im } else { w.re.signum() * w.im.signum() };
    let slope = if w.re.abs() == w.im.abs() { tie } else { w.im / w.re };
    let (length, back) =
        (if slope == T::ZERO { w.re } else { w.im.mul_add(slope, w.re) }, below / above);
    // An infinite part must not meet a slope of zero.
    let leaning =
        |part: T, other: T| if slope == T::ZERO { part } else { other.mul_add(slope, part) };
    Complex::new(leaning(z.re, z.im), leaning(z.im, -z.re)) / length * (back * back)
}

/// The square root whose real part is not negative.
#[inline(always)]
pub fn sqrt<T: Component>(z: Complex<T>) -> Complex<T> {
    let (scale, half) = (moderator(z), 0.5f32.cast::<T>());
    let scaled = z * (scale * scale);
    let long = ((scaled.re.abs() + abs(scaled)) * half).sqrt() / scale;
    let short = if long == T::ZERO { T::ZERO } else { z.im.abs() / (long + long) };
    let (long, short) = if is_infinite(z.im) { (T::HIGHEST, T::HIGHEST) } else { (long, short) };
    let (re, im) = if z.re < T::ZERO { (short, long) } else { (long, short) };
    Complex::new(re, im.copysign(z.im))
}

/// `z` to the power `exponent`: `exp(exponent * ln(z))`, or by multiplying for an integer up to 100.
#[inline(always)]
pub fn pow<T: Component>(z: Complex<T>, exponent: Complex<T>) -> Complex<T> {
    let (one, count) = (Complex::new(T::ONE, T::ZERO), exponent.re.abs().cast::<u32>());
    if exponent.im != T::ZERO || count > 100 || count.cast::<T>() != exponent.re.abs() {
        let vanishes = z == Complex::default() && exponent.re > T::ZERO;
        return if vanishes { Complex::default() } else { exp(exponent * ln(z)) };
    }
    if count == 0 {
        return one;
    }
    let base = if exponent.re < T::ZERO { div(one, z) } else { z };
    let step = |power: Complex<T>, bit: u32| {
        if count >> bit & 1 == 1 { power * power * base } else { power * power }
    };
    (0..count.ilog2()).rev().fold(base, step)
}
