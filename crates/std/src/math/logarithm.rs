//! The logarithms and what is made of them, with no branch.

use core::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::fitted::{double, single};
use super::real::{Real, exact_sum, fma, in_two_parts, of, per_width, polynomial};

/// ln 2 in two parts. The first is so short that its product with any exponent is exact.
#[inline(always)]
pub(super) fn short_ln_2<T: Real>() -> [T; 2] {
    [
        per_width(45_426.0 / 65_536.0, 2_977_044_471.0 / 4_294_967_296.0),
        per_width(1.428_606_8e-6, 1.908_214_929_270_587_7e-10),
    ]
}

/// Writes a positive, finite `x` as 2^k (1 + f) with √½ ≤ 1 + f < √2, and returns k and f.
#[inline(always)]
pub(super) fn normalise<T: Real>(x: T) -> (T, T) {
    let is_subnormal = x < T::MIN_POSITIVE;
    let (k, mantissa) = if is_subnormal { x / T::EPSILON } else { x }.exponent_and_mantissa();
    (if is_subnormal { k - per_width(23.0, 52.0) } else { k }, mantissa - T::ONE)
}

/// `logarithm` if `x` is positive and finite, and otherwise what every logarithm of `x` is.
#[inline(always)]
pub(super) fn unless_special<T: Real>(x: T, logarithm: T) -> T {
    let undefined = if x == T::ZERO { T::LOWEST } else { T::NAN };
    let unbounded = if x == T::HIGHEST { x } else { logarithm };
    if x > T::ZERO { unbounded } else { undefined }
}

/// ln x as a sum, for a positive, finite x. With s = f / (2 + f), ln(1 + f) is 2 atanh(s), which is
/// f - f²/2 + s (f²/2 + 2 s²/3 + …).
#[inline(always)]
fn ln_as_sum<T: Real>(x: T) -> (T, T) {
    let (k, f) = normalise(x);
    let (s, half) = (f * (T::ONE / (f + of(2.0))), f * of(0.5));
    let square = s * s;
    let series = (square + square) * polynomial(square, single::ATANH, double::ATANH);
    let near = fma(-half, f, f);
    let rest = fma(s, fma(half, f, series), fma(-half, f, f - near));
    let [high, low] = short_ln_2::<T>();
    let (sum, sum_rest) = exact_sum(k * high, near);
    (sum, fma(k, low, sum_rest) + rest)
}

#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    let (high, low) = ln_as_sum(x);
    unless_special(x, high + low)
}

#[inline(always)]
pub(crate) fn ln_1p(x: f64) -> f64 {
    // Where `x` is too large for the error to be exact, it is also too large for it to count.
    let (sum, error) = exact_sum(1.0, x);
    let (high, low) = ln_as_sum(sum);
    unless_special(sum, (high + fma(error, 1.0 / sum, low)).copysign(x))
}

/// ln x times a constant in two parts. An exact power of the base gives an exact result.
#[inline(always)]
fn scaled_ln<T: Real>(x: T, [factor, rest]: [T; 2]) -> T {
    let (high, low) = ln_as_sum(x);
    unless_special(x, fma(high, factor, fma(low, factor, high * rest)))
}

#[inline(always)]
pub(crate) fn log2<T: Real>(x: T) -> T {
    scaled_ln(x, in_two_parts(LOG2_E, 2.0355273740931033e-17))
}

#[inline(always)]
pub(crate) fn log10<T: Real>(x: T) -> T {
    scaled_ln(x, in_two_parts(LOG10_E, 1.098319650216765e-17))
}

/// ln(1 + `excess`), which for a huge `x` is ln 2x, and whose `excess` may then have overflowed.
#[inline(always)]
fn inverse_hyperbolic<T: Real>(x: T, excess: T) -> T {
    let is_huge = x > T::ONE / T::EPSILON;
    if is_huge { x } else { excess }.ln_1p() + if is_huge { of(LN_2) } else { T::ZERO }
}

#[inline(always)]
pub(crate) fn asinh<T: Real>(x: T) -> T {
    let magnitude = x.abs();
    let ratio = magnitude / (T::ONE + fma(x, x, T::ONE).sqrt());
    inverse_hyperbolic(magnitude, fma(magnitude, ratio, magnitude)).copysign(x)
}

#[inline(always)]
pub(crate) fn acosh<T: Real>(x: T) -> T {
    let excess = (x - T::ONE) + fma(x, x, -T::ONE).sqrt();
    inverse_hyperbolic(x, if x < T::ONE { T::NAN } else { excess })
}

#[inline(always)]
pub(crate) fn atanh<T: Real>(x: T) -> T {
    let (magnitude, twice) = (x.abs(), x.abs() + x.abs());
    let excess = fma(twice, magnitude / (T::ONE - magnitude), twice);
    (if magnitude > T::ONE { T::NAN } else { excess }.ln_1p() * of(0.5)).copysign(x)
}

#[inline(always)]
pub(crate) fn logaddexp<T: Real>(x: T, y: T) -> T {
    // Equal infinities are no distance apart.
    let distance = if x == y { T::ZERO } else { (x - y).abs() };
    (if x > y { x } else { y }) + (-distance).exp().ln_1p()
}
