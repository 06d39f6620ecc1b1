//! The exponential, the logarithm, and the hyperbolic and circular functions.

use core::f64::consts::{LOG2_E, LOG10_E};

use super::{arg, longer_part, swapped};
use crate::Complex;
use crate::math::is_infinite;
use crate::number::{Component, Element};

/// Whether e^`x` is near overflow, where its product with a sine need not be.
#[inline(always)]
fn is_steep<T: Component>(x: T) -> bool {
    x > if size_of::<T>() == 8 { 700.0f32 } else { 80.0 }.cast()
}

/// `a * b * factor`, in which a zero wins against an infinity or NaN. `factor` is at least 1.
#[inline(always)]
fn product<T: Component>(a: T, b: T, factor: T) -> T {
    let zero = T::ZERO.copysign(T::ONE.copysign(a) * T::ONE.copysign(b));
    if (a == T::ZERO) | (b == T::ZERO) { zero } else { a * b * factor }
}

/// (`along` cos y + i `across` sin y) × `factor`, for the imaginary part y of `z`.
#[inline(always)]
fn wave<T: Component>(z: Complex<T>, along: T, across: T, factor: T) -> Complex<T> {
    let (sine, cosine) = z.im.sin_cos();
    // An infinite magnitude stays infinite where the angle is unknown.
    let cosine = if is_infinite(z.re) & cosine.is_nan() { T::ONE } else { cosine };
    Complex::new(product(along, cosine, factor), product(across, sine, factor))
}

/// e to the power `z`.
#[inline(always)]
pub fn exp<T: Component>(z: Complex<T>) -> Complex<T> {
    let power = if is_steep(z.re) { z.re * 0.5f32.cast() } else { z.re }.exp();
    // What has only underflowed is no zero beside NaN.
    let power = if z.re.is_finite() & !z.im.is_finite() { T::ONE } else { power };
    wave(z, power, power, if is_steep(z.re) { power } else { T::ONE })
}

/// `exp(z) - 1`, accurate near zero.
#[inline(always)]
pub fn exp_m1<T: Component>(z: Complex<T>) -> Complex<T> {
    let (power, (sine, cosine)) = (exp(z), z.im.sin_cos());
    let near = z.re.exp_m1().mul_add(cosine, -(sine * sine / (T::ONE + cosine)));
    let is_near = (z.re.abs() < T::ONE) & (cosine > T::ZERO);
    Complex::new(if is_near { near + T::ZERO } else { power.re - T::ONE }, power.im)
}

/// The logarithm of the magnitude, which itself may overflow.
#[inline(always)]
pub(super) fn ln_abs<T: Component>(z: Complex<T>) -> T {
    let (long, short) = (longer_part(z), z.re.abs().minimum(z.im.abs()));
    let ratio = if long == T::ZERO { T::ZERO } else { short / long };
    let sum = (ratio * ratio).ln_1p().mul_add(0.5f32.cast(), long.ln());
    if is_infinite(z.re) | is_infinite(z.im) { T::HIGHEST } else { sum }
}

/// The natural logarithm, with an imaginary part from -π to π.
#[inline(always)]
pub fn ln<T: Component>(z: Complex<T>) -> Complex<T> {
    Complex::new(ln_abs(z), arg(z))
}

/// `ln(1 + z)`, accurate near zero.
#[inline(always)]
pub fn ln_1p<T: Component>(z: Complex<T>) -> Complex<T> {
    let (sum, half) = (Complex::new(z.re + T::ONE, z.im), 0.5f32.cast::<T>());
    let near = z.im.mul_add(z.im, z.re.mul_add(z.re, z.re + z.re)).ln_1p() * half;
    Complex::new(if longer_part(z) < half { near } else { ln_abs(sum) }, arg(sum))
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2<T: Component>(z: Complex<T>) -> Complex<T> {
    ln(z) * LOG2_E.cast::<T>()
}

/// The logarithm to base 10.
#[inline(always)]
pub fn log10<T: Component>(z: Complex<T>) -> Complex<T> {
    ln(z) * LOG10_E.cast::<T>()
}

/// sinh x and cosh x, each divided by the factor that comes third.
#[inline(always)]
fn hyperbolic<T: Component>(x: T) -> (T, T, T) {
    let is_halved = is_steep(x.abs());
    let x = if is_halved { x * 0.5f32.cast() } else { x };
    let cosh = x.cosh();
    (x.sinh(), cosh, if is_halved { cosh + cosh } else { T::ONE })
}

/// The hyperbolic sine.
#[inline(always)]
pub fn sinh<T: Component>(z: Complex<T>) -> Complex<T> {
    let (sinh, cosh, factor) = hyperbolic(z.re);
    wave(z, sinh, cosh, factor)
}

/// The hyperbolic cosine.
#[inline(always)]
pub fn cosh<T: Component>(z: Complex<T>) -> Complex<T> {
    let (sinh, cosh, factor) = hyperbolic(z.re);
    wave(z, cosh, sinh, factor)
}

/// The hyperbolic tangent, by Kahan's formula, in which nothing cancels.
#[inline(always)]
pub fn tanh<T: Component>(z: Complex<T>) -> Complex<T> {
    if is_infinite(z.re) {
        return Complex::new(z.re.signum(), T::ZERO.copysign(z.im));
    }
    // Beyond this the real part rounds to 1, and the squares below could overflow.
    let x = z.re.abs().minimum(20.0f32.cast());
    let (tangent, sinh) = (z.im.tan(), x.sinh());
    let secant_squared = tangent.mul_add(tangent, T::ONE);
    let divisor = (secant_squared * sinh).mul_add(sinh, T::ONE);
    let re = secant_squared * sinh.mul_add(sinh, T::ONE).sqrt() * sinh / divisor;
    let decay = (x - z.re.abs()).exp();
    Complex::new(
        if z.re == T::ZERO { z.re } else { re.copysign(z.re) },
        if z.im == T::ZERO { z.im } else { tangent / divisor * decay * decay },
    )
}

/// The sine.
#[inline(always)]
pub fn sin<T: Component>(z: Complex<T>) -> Complex<T> {
    swapped(sinh(swapped(z)))
}

/// The cosine.
#[inline(always)]
pub fn cos<T: Component>(z: Complex<T>) -> Complex<T> {
    cosh(Complex::new(-z.im, z.re))
}

/// The tangent.
#[inline(always)]
pub fn tan<T: Component>(z: Complex<T>) -> Complex<T> {
    swapped(tanh(swapped(z)))
}
