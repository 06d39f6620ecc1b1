//! `pow` of `f32`, with no division, and a branch only for rare arguments.
//!
//! An error in y ln x becomes the result's relative error, and y ln x can be 88. So the logarithm is
//! carried as the sum of two floats. `f64` would be simpler, and most cards are very slow at it.

use core::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::exponential::EXP_M1;
use super::instruction::fma_f32 as fma;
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

/// Beyond this e^x is zero or infinite.
const EXTREME: f32 = 105.0;

/// Beyond this exponent `libm` returns zero or infinity for some bases just below 1 that give neither.
const HUGE_EXPONENT: f32 = (1 << 27) as f32;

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

/// y ln x as a sum, for a positive, normal x.
#[inline(always)]
fn log_of_power(x: f32, y: f32) -> (f32, f32) {
    let (high, low) = logarithm(x);
    let product = y * high;
    (product, fma(y, low, fma(y, high, -product)))
}

/// e to the power of a sum, as 2^n times a number near 1. Returns that number, and n + [`ROUNDER`].
#[inline(always)]
fn exponential((high, low): (f32, f32)) -> (f32, f32) {
    let rounded = fma(high + low, LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let (r_high, r_low) = (fma(n, -LN_2[0], high), fma(n, -LN_2[1], low));
    let r = r_high + r_low;
    // The 1 goes to the exact part first, so that only the last addition rounds much.
    let (one_more, error) = exact_sum(1.0, r_high);
    (one_more + fma(r * r, horner(r, EXP_M1), r_low + error), rounded)
}

#[inline(always)]
pub(crate) fn pow(x: f32, y: f32) -> f32 {
    let log = log_of_power(x, y);
    // NaN and the infinities fail one of these too.
    if !((f32::MIN_POSITIVE..=f32::MAX).contains(&x) && (log.0 + log.1).abs() <= MODERATE) {
        return rare_pow(x, y);
    }
    let (scaled, rounded) = exponential(log);
    f32::from_bits(scaled.to_bits().wrapping_add(rounded.to_bits() << EXPONENT_SHIFT))
}

#[inline(never)]
fn rare_pow(x: f32, y: f32) -> f32 {
    if y.abs() > HUGE_EXPONENT && x.is_normal() {
        // Such an exponent is an even integer.
        let log = log_of_power(x.abs(), y);
        if log.0.abs() <= EXTREME {
            let (scaled, rounded) = exponential(log);
            return libm::scalbnf(scaled, (rounded - ROUNDER) as i32);
        }
    }
    libm::powf(x, y)
}
