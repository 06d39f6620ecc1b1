//! `exp`, `exp_m1` and `tanh` of `f32`, with no branch and no division.

use core::f32::consts::{LN_2, LOG2_E};

use super::instruction::fma_f32 as fma;
use super::polynomial::{EXPONENT_BIAS, EXPONENT_SHIFT, ROUNDER, horner};

/// ln 2 - `LN_2`.
const LN_2_REST: f32 = -1.9046542e-9;

/// e^x has overflowed here.
const OVERFLOW: f32 = 89.0;
/// e^x rounds to zero here.
const UNDERFLOW: f32 = -104.0;
/// e^x is lost beside 1 here.
const NEGLIGIBLE: f32 = -20.0;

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

/// Writes `x` as n ln 2 + r with |r| ≤ ln(2) / 2. Returns a word whose low bits are `n + bias`, and r.
#[inline(always)]
fn reduce(x: f32, bias: u32) -> (u32, f32) {
    let rounder = ROUNDER + bias as f32;
    let rounded = fma(x, LOG2_E, rounder);
    let n = rounded - rounder;
    (rounded.to_bits(), fma(n, -LN_2_REST, fma(n, -LN_2, x)))
}

#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    let (exponents, r) = reduce(x.clamp(UNDERFLOW, OVERFLOW), 2 * EXPONENT_BIAS);
    // 2^n need not be a normal float, so it is applied as two factors that are.
    let first = (exponents >> 1) << EXPONENT_SHIFT;
    let second = (exponents << EXPONENT_SHIFT).wrapping_sub(first);
    horner(r, EXP) * f32::from_bits(first) * f32::from_bits(second)
}

#[inline(always)]
pub(crate) fn exp_m1(x: f32) -> f32 {
    // The result is 2^n (e^r - 1) + (2^n - 1). It is computed halved, because n may be 128.
    let (exponent, r) = reduce(x.clamp(NEGLIGIBLE, OVERFLOW), EXPONENT_BIAS - 1);
    let scale = f32::from_bits(exponent << EXPONENT_SHIFT);
    let halved = fma(scale, fma(r * r, horner(r, EXP_M1), r), scale - 0.5);
    // That would lose the sign of a zero and the last bit of a subnormal.
    if x.abs() < f32::EPSILON / 4.0 { x } else { halved + halved }
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    let magnitude = x.abs();
    let square = x * x;
    let near = fma(magnitude, square * horner(square, TANH_NEAR), magnitude);

    let (exponent, r) = reduce((-2.0 * magnitude).max(NEGLIGIBLE), EXPONENT_BIAS);
    let far = horner(horner(r, EXP) * f32::from_bits(exponent << EXPONENT_SHIFT), TANH_FAR);

    // `max` drops a NaN, so it has to take the near side.
    if magnitude >= TANH_SPLIT { far } else { near }.copysign(x)
}
