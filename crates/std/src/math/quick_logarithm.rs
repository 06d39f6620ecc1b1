//! `ln` and `ln_1p` of `f32`, with no branch and no division.
//!
//! Both write their argument as 2^k (1 + f) with -1/4 ≤ f < 1/2, and return k ln 2 + ln(1 + f).

use core::f32::consts::LN_2;

use super::real::{fma, horner};

const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// (ln(1 + f) - f) / f² for -1/4 ≤ f ≤ 1/2. The last coefficient is positive, which lets an
/// infinite argument through with no test for it.
const LN_1P: [f32; 10] = [
    -0.49999997,
    0.3333333,
    -0.2500044,
    0.20000732,
    -0.16649322,
    0.14240439,
    -0.12726781,
    0.119993,
    -0.097467594,
    0.041713342,
];

/// The least argument that `normalise` takes: below it, 4 × 2^-k may overflow.
const LEAST: f32 = 2.0 * f32::MIN_POSITIVE;
/// Multiplying by 2 to this power lifts every positive float to `LEAST` or above.
const LIFT: u32 = 24;

/// Returns -k and 2^-k for `x` from `LEAST` to infinity.
#[inline(always)]
fn normalise(x: f32) -> (f32, f32) {
    let below_limit = const { 1.5f32.next_down().to_bits() }.wrapping_sub(x.to_bits());
    let field = below_limit >> FRACTION_BITS << FRACTION_BITS;
    // 2^-k is subnormal for the largest arguments; four times it never is.
    let scale = f32::from_bits(4f32.to_bits().wrapping_add(field)) * 0.25;
    (field.cast_signed() as f32 * ((1 << FRACTION_BITS) as f32).recip(), scale)
}

/// Returns ln(`argument`), given -k and f. It takes -k because 0 × -ln 2 keeps the sign of a zero f.
#[inline(always)]
fn assemble(argument: f32, minus_k: f32, f: f32) -> f32 {
    let logarithm = fma(minus_k, -LN_2, fma(f * f, horner(f, LN_1P), f));
    let undefined = if argument == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if argument > 0.0 { logarithm } else { undefined }
}

#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    let is_tiny = x < LEAST;
    let lifted = if is_tiny { x * (1 << LIFT) as f32 } else { x };
    let (minus_k, scale) = normalise(lifted);
    let minus_k = if is_tiny { minus_k + LIFT as f32 } else { minus_k };
    assemble(x, minus_k, fma(lifted, scale, -1.0))
}

#[inline(always)]
pub(crate) fn ln_1p(x: f32) -> f32 {
    // The rounded sum only chooses k; f comes from `x` itself.
    let sum = 1.0 + x;
    let (minus_k, scale) = normalise(sum);
    assemble(sum, minus_k, fma(x, scale, -(1.0 - scale)))
}

/// [`ln`] of an `x` from 2^-125 to 1.
#[inline(always)]
pub(super) fn ln_of_fraction(x: f32) -> f32 {
    let field = x.to_bits().wrapping_sub(0.75f32.to_bits()) >> FRACTION_BITS << FRACTION_BITS;
    let f = f32::from_bits(x.to_bits().wrapping_sub(field)) - 1.0;
    let ln_2 = LN_2 / (1 << FRACTION_BITS) as f32;
    fma(field.cast_signed() as f32, ln_2, fma(f * f, horner(f, LN_1P), f))
}
