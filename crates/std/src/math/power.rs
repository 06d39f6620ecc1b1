//! `pow` of `f32`, with no division, and a branch only for rare arguments.
//!
//! An error in y ln x becomes the result's relative error, and y ln x can be 88. So the logarithm is
//! carried as the sum of two floats. `f64` would be simpler, and most cards are very slow at it.

use core::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::exponential::EXP_M1;
use super::instruction::fma_f32 as fma;
use super::outlined;
use super::polynomial::{EXPONENT_SHIFT, ROUNDER, horner};

/// ln 2 in two parts. The first is so short that its product with any exponent is exact.
const LN_2: [f32; 2] = [45_426.0 / 65_536.0, 1.428_606_8e-6];

const TWELFTH: [f32; 2] = [1.0 / 12.0, (1.0 / 12.0 - (1.0f32 / 12.0) as f64) as f32];

/// What follows u + u³/12 in the series of 2 atanh(u/2), over u⁵, in u².
const ATANH: [f32; 4] = [1.0 / 80.0, 1.0 / 448.0, 1.0 / 2304.0, 1.0 / 10_700.0];

/// A first guess at 1 / (1 + f/2) for the f of [`logarithm`].
const RECIPROCAL: [f32; 3] = [1.000_2, -0.504_9, 0.232_8];

/// Up to here e^x is a normal float.
const MODERATE: f32 = 87.0;

/// `a + b` and its rounding error, where `a` is zero or the larger.
#[inline(always)]
fn exact_sum(a: f32, b: f32) -> (f32, f32) {
    let sum = a + b;
    (sum, (a - sum) + b)
}

/// ln x as a sum, for a positive, normal x. That is 2^k (1 + f), and 1 + f is (2 + u) / (2 - u).
#[inline(always)]
fn logarithm(x: f32) -> (f32, f32) {
    let k = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> EXPONENT_SHIFT;
    let f = f32::from_bits(x.to_bits().wrapping_sub(k.cast_unsigned() << EXPONENT_SHIFT)) - 1.0;

    let (half, guess) = (0.5 * f, horner(f, RECIPROCAL));
    let reciprocal = fma(guess, fma(-guess, 1.0 + half, 1.0), guess);
    let rough = f * reciprocal;
    let (u, u_rest) = exact_sum(rough, fma(-rough, half, f - rough) * reciprocal);

    let square = u * u;
    let cube = u * square;
    let cube_rest = fma(u, fma(u, u, -square), fma(u, square, -cube));
    let term = cube * TWELFTH[0];
    let mut rest = fma(cube, TWELFTH[0], -term);
    rest = fma(cube_rest, TWELFTH[0], fma(u_rest, fma(square, 0.25, 1.0), rest));
    rest = fma(cube, fma(square, horner(square, ATANH), TWELFTH[1]), rest);

    let (near, near_rest) = exact_sum(u, term);
    let (sum, sum_rest) = exact_sum(k as f32 * LN_2[0], near);
    (sum, fma(k as f32, LN_2[1], sum_rest) + (near_rest + rest))
}

#[inline(always)]
pub(crate) fn pow(x: f32, y: f32) -> f32 {
    let (high, low) = logarithm(x);
    let product = y * high;
    let rest = fma(y, low, fma(y, high, -product));
    let power = product + rest;
    // NaN and the infinities fail one of these too.
    if !((f32::MIN_POSITIVE..=f32::MAX).contains(&x) && power.abs() <= MODERATE) {
        return outlined::powf(x, y);
    }
    let rounded = fma(power, LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let (r_high, r_low) = (fma(n, -LN_2[0], product), fma(n, -LN_2[1], rest));
    let r = r_high + r_low;
    // The 1 goes to the exact part first, so that only the last addition rounds much.
    let (one_more, error) = exact_sum(1.0, r_high);
    let scaled = one_more + fma(r * r, horner(r, EXP_M1), r_low + error);
    f32::from_bits(scaled.to_bits().wrapping_add(rounded.to_bits() << EXPONENT_SHIFT))
}
