//! Functions on just the ranges that random numbers need, which halves their cost. For
//! `cuprum-kernels`: this is not an interface.

use super::real::by_width;
use super::{logarithm, quick_logarithm, trigonometry};
use crate::number::{Element, Float};

/// ln x, for 2^-125 ≤ x ≤ 1.
#[inline(always)]
pub fn ln_of_fraction<T: Float>(x: T) -> T {
    by_width!(T: quick_logarithm::ln_of_fraction, logarithm::ln; x)
}

/// The sine and the cosine, for |angle| ≤ π/4.
#[inline(always)]
pub fn sin_cos_near_zero<T: Float>(angle: T) -> (T, T) {
    if size_of::<T>() == 8 {
        let (sin, cos) = trigonometry::sin_cos_near_zero(angle.cast(), 0f64);
        (T::convert_f64(sin), T::convert_f64(cos))
    } else {
        let (sin, cos) = trigonometry::sin_cos_near_zero(angle.cast(), 0f32);
        (T::convert_f32(sin), T::convert_f32(cos))
    }
}

/// Runs `body` with the CPU's FMA instruction, as an elementwise function is run. In a `#[kernel]`,
/// each `mul_add` is otherwise a call.
#[inline(always)]
pub fn with_fma(body: impl FnOnce()) {
    per_target!(gpu: body(), cpu: crate::loops::runs::widened(body))
}
