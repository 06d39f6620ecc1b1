//! The inverse circular and hyperbolic functions, by Kahan's formulas, in which nothing cancels.

use core::f64::consts::{FRAC_PI_2, LN_2};

use super::exponential::ln_abs;
use super::{abs, epsilon, sqrt, swapped};
use crate::Complex;
use crate::math::is_infinite;
use crate::number::{Component, Element};

/// Whether 1 is nothing beside `z`.
#[inline(always)]
fn is_far<T: Component>(z: Complex<T>) -> bool {
    (z.re.abs() * epsilon() > T::ONE) | (z.im.abs() * epsilon() > T::ONE)
}

/// What `asin` and `acos` share: the magnitude of their imaginary parts, and a positive multiple of
/// the cosine of `asin`'s real part, of which `z.re` is that multiple of the sine.
#[inline(always)]
fn height_and_cosine<T: Component>(z: Complex<T>) -> (T, T) {
    if is_far(z) {
        return (ln_abs(z) + LN_2.cast(), z.im.abs());
    }
    let less = sqrt(Complex::new(T::ONE - z.re, z.im.abs()));
    let more = sqrt(Complex::new(T::ONE + z.re, z.im.abs()));
    let cosine = less.re.mul_add(more.re, less.im * more.im);
    // On the imaginary axis the angle is known even where the height is NaN.
    let cosine = if z.re == T::ZERO { T::ONE } else { cosine };
    (less.re.mul_add(more.im, less.im * more.re).asinh(), cosine)
}

/// The inverse sine, with a real part from -π/2 to π/2.
#[inline(always)]
pub fn asin<T: Component>(z: Complex<T>) -> Complex<T> {
    let (height, cosine) = height_and_cosine(z);
    Complex::new(z.re.atan2(cosine), height.copysign(z.im))
}

/// The inverse cosine, with a real part from 0 to π.
#[inline(always)]
pub fn acos<T: Component>(z: Complex<T>) -> Complex<T> {
    let (height, cosine) = height_and_cosine(z);
    Complex::new(cosine.atan2(z.re), height.copysign(-z.im))
}

/// The inverse hyperbolic sine, with an imaginary part from -π/2 to π/2.
#[inline(always)]
pub fn asinh<T: Component>(z: Complex<T>) -> Complex<T> {
    swapped(asin(swapped(z)))
}

/// The inverse hyperbolic cosine, with a real part that is not negative.
#[inline(always)]
pub fn acosh<T: Component>(z: Complex<T>) -> Complex<T> {
    let angle = acos(z);
    Complex::new(angle.im.abs(), angle.re.copysign(z.im))
}

/// The inverse hyperbolic tangent, with an imaginary part from -π/2 to π/2.
#[inline(always)]
pub fn atanh<T: Component>(z: Complex<T>) -> Complex<T> {
    let (x, y, half) = (z.re.abs(), z.im.abs(), 0.5f32.cast::<T>());
    let (re, im) = if is_far(z) {
        let length = abs(z * half);
        let re = if is_infinite(length) { T::ZERO } else { x * half / length * half / length };
        let is_unknown = y.is_nan() | x.is_nan() & !is_infinite(y);
        (re, if is_unknown { x + y } else { FRAC_PI_2.cast() })
    } else {
        let (gap, four) = (T::ONE - x, 4.0f32.cast::<T>());
        let re = match (gap == T::ZERO) & (y < epsilon()) {
            // Here the square of `y` could underflow.
            true => (LN_2.cast::<T>() - y.ln()) * half,
            false => (four * x / gap.mul_add(gap, y * y)).ln_1p() / four,
        };
        (if x == T::ZERO { x } else { re }, (y + y).atan2(gap * (T::ONE + x) - y * y) * half)
    };
    Complex::new(re.copysign(z.re), im.copysign(z.im))
}

/// The inverse tangent, with a real part from -π/2 to π/2.
#[inline(always)]
pub fn atan<T: Component>(z: Complex<T>) -> Complex<T> {
    swapped(atanh(swapped(z)))
}
