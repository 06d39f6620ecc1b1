//! The exponentials and what is made of them, with no branch.

use core::f64::consts::{LN_2, LOG2_E};

use super::fitted::{double, single};
use super::real::{Real, at_least, at_most, fma, horner, in_two_parts, of, per_width, polynomial};
use crate::number::Element;

/// ln 2 - `LN_2`.
const LN_2_REST: f64 = 2.3190468138462996e-17;

/// e^r for |r| ≤ ln(2) / 2.
const EXP: [f32; 7] = [1.0, 1.0, 0.49999994, 0.16666521, 0.041668262, 0.008368673, 0.0013820995];

/// (e^r - 1 - r) / r² for |r| ≤ ln(2) / 2.
pub(super) const EXP_M1: [f32; 6] =
    [0.5, 0.16666666, 0.041666493, 0.008333545, 0.0013932327, 0.00019762486];

/// Where `tanh` changes polynomials: their errors are about equal here.
const TANH_SPLIT: f32 = 0.6875;
/// (tanh(x) - x) / x³ in x², below the split.
const TANH_NEAR: [f32; 5] = [-0.33333212, 0.13329625, -0.05359535, 0.02019273, -0.005233587];
/// tanh(x) = (1 - t) / (1 + t) in t = e^(-2x), above the split.
const TANH_FAR: [f32; 7] =
    [1.0, -1.9999982, 1.9998571, -1.9961736, 1.9521699, -1.6871821, 0.90388453];

/// Beyond this, e^x / 2 has overflowed and e^-x rounds to zero.
#[inline(always)]
pub(super) fn extreme<T: Real>() -> T {
    per_width(105.0, 750.0)
}

/// e^-x is lost beside 1 here.
#[inline(always)]
fn negligible<T: Real>() -> T {
    per_width(20.0, 40.0)
}

/// Writes `x` as n ln 2 + r with |r| ≤ ln(2) / 2. Returns `ROUNDER + bias + n`, and r.
#[inline(always)]
fn reduce<T: Real>(x: T, bias: T) -> (T, T) {
    let rounder = T::ROUNDER + bias;
    let rounded = fma(x, of(LOG2_E), rounder);
    let (n, [high, low]) = (rounded - rounder, in_two_parts::<T>(LN_2, LN_2_REST));
    (rounded, fma(n, -low, fma(n, -high, x)))
}

/// (e^r - 1 - r) / r² for a reduced r.
#[inline(always)]
fn tail<T: Real>(r: T) -> T {
    polynomial(r, EXP_M1, double::EXP_M1)
}

/// e^r for a reduced r.
#[inline(always)]
fn near_one<T: Real>(r: T) -> T {
    match T::IS_DOUBLE {
        true => fma(fma(tail(r), r, T::ONE), r, T::ONE),
        false => horner(r.cast(), EXP).cast(),
    }
}

/// 2^`doublings` e^x, for |x| ≤ [`extreme`].
#[inline(always)]
pub(super) fn scaled_exp<T: Real>(x: T, doublings: f64) -> T {
    let (rounded, r) = reduce(x, T::BIAS + T::BIAS + of(doublings));
    let [first, second] = rounded.factors_of_power();
    near_one(r) * first * second
}

#[inline(always)]
pub(crate) fn exp<T: Real>(x: T) -> T {
    scaled_exp(at_most(at_least(x, -extreme::<T>()), extreme()), 0.0)
}

#[inline(always)]
pub(crate) fn exp2<T: Real>(x: T) -> T {
    let limit = extreme::<T>() * of(LOG2_E);
    let (x, rounder) = (at_most(at_least(x, -limit), limit), T::ROUNDER + T::BIAS + T::BIAS);
    let rounded = x + rounder;
    let (fraction, [high, low]) = (x - (rounded - rounder), in_two_parts(LN_2, LN_2_REST));
    let [first, second] = rounded.factors_of_power();
    near_one(fma(fraction, high, fraction * low)) * first * second
}

/// (e^x - 1) / 2, as 2^(n-1) (e^r - 1) + (2^(n-1) - 1/2). It is halved because 2^n may overflow.
#[inline(always)]
fn half_exp_m1<T: Real>(x: T) -> T {
    let (rounded, r) = reduce(x, T::BIAS - T::ONE);
    let scale = rounded.power_of_two();
    if !T::IS_DOUBLE {
        return fma(scale, fma(r * r, tail(r), r), scale - of(0.5));
    }
    // The two parts of r go in separately, which saves the error of rounding their sum.
    let n = rounded - (T::ROUNDER + T::BIAS - T::ONE);
    let linear = fma(scale, fma(n, of(-LN_2), x), scale - of(0.5));
    fma(scale, fma(r * r, tail(r), n * of(-LN_2_REST)), linear)
}

#[inline(always)]
pub(crate) fn exp_m1<T: Real>(x: T) -> T {
    let overflow = per_width(89.0, 710.0);
    let halved = half_exp_m1(at_most(at_least(x, -negligible::<T>()), overflow));
    // Halving would lose the sign of a zero and the last bit of a subnormal.
    if x.abs() < T::EPSILON / of(4.0) { x } else { halved + halved }
}

/// `numerator / (1 + x)`, without the error of rounding that sum. The GPU's division takes a slow
/// path for a numerator near zero, and its reciprocal does not.
#[inline(always)]
fn over_one_plus<T: Real>(numerator: T, x: T) -> T {
    let reciprocal = T::ONE / (T::ONE + x);
    let rough = numerator * reciprocal;
    fma(fma(-rough, x, numerator - rough), reciprocal, rough)
}

#[inline(always)]
pub(crate) fn sigmoid<T: Real>(x: T) -> T {
    let small = scaled_exp(-at_most(x.abs(), extreme()), 0.0);
    over_one_plus(if x < T::ZERO { small } else { T::ONE }, small)
}

#[inline(always)]
pub(crate) fn sinh<T: Real>(x: T) -> T {
    let (magnitude, square) = (at_most(x.abs(), extreme()), x * x);
    let near = fma(magnitude * square, polynomial(square, single::SINH, double::SINH), magnitude);
    let half = scaled_exp(magnitude, -1.0);
    let far = fma(T::ONE / half, of(-0.25), half);
    if magnitude < T::ONE { near } else { far }.copysign(x)
}

#[inline(always)]
pub(crate) fn cosh<T: Real>(x: T) -> T {
    let half = scaled_exp(at_most(x.abs(), extreme()), -1.0);
    fma(T::ONE / half, of(0.25), half)
}

/// With no division.
#[inline(always)]
pub(crate) fn tanh_f32(x: f32) -> f32 {
    let magnitude = x.abs();
    let square = x * x;
    let near = fma(magnitude, square * horner(square, TANH_NEAR), magnitude);

    let (rounded, r) = reduce((-2.0 * magnitude).max(-negligible::<f32>()), f32::BIAS);
    let far = horner(near_one(r) * rounded.power_of_two(), TANH_FAR);

    // `max` drops a NaN, so it has to take the near side.
    if magnitude >= TANH_SPLIT { far } else { near }.copysign(x)
}

#[inline(always)]
pub(crate) fn tanh_f64(x: f64) -> f64 {
    let half = half_exp_m1(at_most(2.0 * x.abs(), negligible()));
    over_one_plus(half, half).copysign(x)
}
