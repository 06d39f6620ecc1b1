//! `pow` and `hypot`. The one branch is a GPU's, around the rare cases of `pow`.
//!
//! An error in y ln x becomes the relative error of x^y, and y ln x can be 88 in `f32`. So the
//! logarithm is carried as the sum of two floats. `f64` would be simpler there, and most cards are
//! very slow at it.

use core::f64::consts::LOG2_E;
use core::hint::select_unpredictable;

use super::exponential::{EXP_M1, extreme};
use super::fitted::{double, single};
use super::logarithm::{normalise, short_ln_2, unless_special};
use super::real::{Real, exact_sum, fma, horner, in_two_parts, interleaved, of, per_width};
use crate::number::Element;

/// What follows u + u³/12 in the series of 2 atanh(u/2), over u⁵, in u².
const ATANH: [f32; 4] = [1.0 / 80.0, 1.0 / 448.0, 1.0 / 2304.0, 1.0 / 10_700.0];

/// ln x as a sum, for a positive, finite x. That is 2^k (1 + f), and 1 + f is (2 + u) / (2 - u).
#[inline(always)]
fn logarithm<T: Real>(x: T) -> (T, T) {
    let (k, f) = normalise(x);
    let reciprocal = if T::IS_DOUBLE {
        T::ONE / fma(f, of(0.5), T::ONE)
    } else {
        // The GPU's reciprocal has a branch, across which elements would not share their constants.
        let guess: T = interleaved(f.cast(), single::RECIPROCAL).cast();
        fma(guess, fma(-guess, fma(f, of(0.5), T::ONE), T::ONE), guess)
    };
    let u = f * reciprocal;
    let u_rest = fma(-u, f * of(0.5), f - u) * reciprocal;

    let [twelfth, twelfth_rest] = in_two_parts::<T>(1.0 / 12.0, 4.625929269271485e-18);
    let square = u * u;
    let cube = u * square;
    let cube_rest = fma(u, fma(u, u, -square), fma(u, square, -cube));
    let term = cube * twelfth;
    let term_rest = fma(cube_rest, twelfth, fma(cube, twelfth_rest, fma(cube, twelfth, -term)));
    let slope = horner(square, [T::ONE, of(0.25), of(0.0625)]);
    let series: T = match T::IS_DOUBLE {
        true => interleaved(square.cast(), double::POWER_ATANH).cast(),
        false => interleaved(square.cast(), ATANH).cast(),
    };
    let rest = fma(cube * square, series, fma(u_rest, slope, term_rest));

    let [high, low] = short_ln_2::<T>();
    let (near, near_rest) = exact_sum(u, term);
    let (sum, sum_rest) = exact_sum(k * high, near);
    (sum, (fma(k, low, near_rest) + sum_rest) + rest)
}

/// e^(`high` + `low`), for |`high`| ≤ [`extreme`].
#[inline(always)]
fn exponential<T: Real>(high: T, low: T) -> T {
    let (rounder, ln_2) = (T::ROUNDER + T::BIAS + T::BIAS, short_ln_2::<T>());
    // Only in `f64` can `low` take r out of the polynomial's range.
    let rounded = fma(if T::IS_DOUBLE { high + low } else { high }, of(LOG2_E), rounder);
    let n = rounded - rounder;
    let (r_high, r_low) = (fma(n, -ln_2[0], high), fma(n, -ln_2[1], low));
    let r = r_high + r_low;
    // The 1 goes to the exact part first, so that only the last addition rounds much.
    let (one_more, error) = exact_sum(T::ONE, r_high);
    let [first, second] = rounded.factors_of_power();
    let tail: T = match T::IS_DOUBLE {
        true => interleaved(r.cast(), double::EXP_M1).cast(),
        false => interleaved(r.cast(), EXP_M1).cast(),
    };
    let rest = fma(r * r, tail, r_low + error);
    fma(rest, first, one_more * first) * second
}

#[inline(always)]
pub(crate) fn pow<T: Real>(x: T, y: T) -> T {
    let (high, low) = logarithm(x.abs());
    let product = y * high;
    let power = exponential(product, fma(y, low, fma(y, high, -product)));
    per_target! {
        // The first test holds just for a positive, finite `x`. The rest is a third of the instructions.
        gpu: if (x + x > x) & (product.abs() <= extreme()) {
            power
        } else {
            core::hint::cold_path();
            in_any_case(x, y, high, power)
        },
        // A branch would keep the loop from being vectorised.
        cpu: in_any_case(x, y, high, power),
    }
}

/// x^y, from ln |x| and |x|^y. Those need to be right only where they are finite.
#[inline(always)]
fn in_any_case<T: Real>(x: T, y: T, logarithm: T, power: T) -> T {
    // |y| mod 2. It is NaN for an infinite y, which counts as even.
    let parity = fma((y * of(0.5)).trunc(), of(-2.0), y).abs();
    let is_complex = (x + x < x) & (parity > T::ZERO);
    let sign = if is_complex { T::NAN } else { T::ONE };
    let sign = if parity == T::ONE { T::ONE.copysign(x) } else { sign };

    let base = x.abs();
    let exponent = y * unless_special(base, logarithm);
    let is_one = (y == T::ZERO) | (x == T::ONE) | (base == T::ONE) & (y.abs() == T::HIGHEST);
    let limit = sign * if exponent < T::ZERO { T::ZERO } else { exponent * T::HIGHEST };
    let beyond = if is_one { T::ONE } else { limit };
    select_unpredictable(exponent.abs() <= extreme(), power * sign, beyond)
}

#[inline(always)]
pub(crate) fn hypot<T: Real>(x: T, y: T) -> T {
    let (x, y) = (x.abs(), y.abs());
    let (long, short) = if x > y { (x, y) } else { (y, x) };
    // Powers of two: the squares are safe between `limit` and its reciprocal, and `step` brings any
    // other float there.
    let limit: T = per_width((1u64 << 50) as f32, f64::from_bits((1023 + 400) << 52));
    let step: T = per_width((1u128 << 100) as f32, f64::from_bits((1023 + 700) << 52));
    let (scale, back) = match (long > limit, long < T::ONE / limit) {
        (true, _) => (T::ONE / step, step),
        (_, true) => (step, T::ONE / step),
        _ => (T::ONE, T::ONE),
    };
    let (long, short) = (long * scale, short * scale);
    let length = fma(long, long, short * short).sqrt() * back;
    if (x == T::HIGHEST) | (y == T::HIGHEST) { T::HIGHEST } else { length }
}
