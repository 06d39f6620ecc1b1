//! `sin`, `cos` and `tan`. They branch only for huge arguments.

use core::f32::consts::FRAC_PI_2;
use core::f64::consts::FRAC_2_PI;

use super::fitted::{double, single};
use super::outlined;
use super::real::{Real, by_width, exact_sum, fma, horner, of, per_width, polynomial};
use crate::number::Element;

/// Three parts that add up to π/2. All are positive, so that reducing -0 gives -0.
const QUARTER_TURN: [(f32, f64); 3] = [
    (FRAC_PI_2.next_down(), core::f64::consts::FRAC_PI_2),
    (7.5497894e-8, 6.123233995736765e-17),
    (5.390303e-15, 1.082856673921914e-32),
];

/// (sin(r) - r) / r³ in r², for |r| ≤ 0.79.
const SIN: [f32; 3] = [-0.16666654, 0.008332106, -0.00019507846];
/// cos(r) in r², for |r| ≤ 0.79.
const COS: [f32; 5] = [1.0, -0.5, 0.041666646, -0.0013887304, 2.4431201e-5];

/// Whether the error of `FRAC_2_PI` could put the reduced angle outside the polynomials' range.
#[inline(always)]
fn is_huge<T: Real>(x: T) -> bool {
    x.abs() > per_width(65_536.0, 1e9)
}

/// An angle, as a number of quarter turns and what is left.
struct Reduced<T> {
    /// Only the low bits count.
    quarter_turns: u32,
    angle: T,
    /// The rounding error of `angle`.
    rest: T,
}

#[inline(always)]
fn reduce<T: Real>(x: T) -> Reduced<T> {
    let rounded = fma(x, of(FRAC_2_PI), T::ROUNDER);
    let n = rounded - T::ROUNDER;
    let part = |i: usize| -per_width::<T>(QUARTER_TURN[i].0, QUARTER_TURN[i].1);
    let exact = fma(n, part(0), x);
    let angle = fma(n, part(2), fma(n, part(1), exact));
    // `exact` has no bits below those of `product`, so the error of their sum is exact too.
    let product = n * part(1);
    let (sum, error) = exact_sum(exact, product);
    let rest = (sum - angle) + (error + fma(n, part(2), fma(n, part(1), -product)));
    Reduced { quarter_turns: super::bits::to_bits(rounded) as u32, angle, rest }
}

/// The sine and the cosine of `r + rest`, for |r| ≤ 0.79. `f32` does without `rest`, for speed.
#[inline(always)]
pub(super) fn sin_cos_near_zero<T: Real>(r: T, rest: T) -> (T, T) {
    let square = r * r;
    // Adding 0 makes the cube of -0 positive, and so its sine -0.
    let (cube, tail) = (fma(r, square, T::ZERO), polynomial(square, SIN, double::SIN));
    if !T::IS_DOUBLE {
        return (fma(cube, tail, r), horner(square.cast(), COS).cast());
    }
    let cos_tail = horner(square.cast(), double::COS).cast();
    (r - fma(cube, -tail, -rest + T::ZERO), T::ONE + fma(square, cos_tail, -r * rest))
}

/// sin(x + `quarter_turns` × π/2).
#[inline(always)]
fn shifted_sin<T: Real>(x: T, quarter_turns: u32) -> T {
    let reduced = reduce(x);
    let (sin, cos) = sin_cos_near_zero(reduced.angle, reduced.rest);
    let quadrant = reduced.quarter_turns.wrapping_add(quarter_turns);
    let unsigned = if quadrant & 1 == 0 { sin } else { cos };
    super::bits::flip_sign(unsigned, quadrant >> 1)
}

#[inline(always)]
pub(crate) fn sin<T: Real>(x: T) -> T {
    if is_huge(x) { by_width!(T: outlined::sinf, outlined::sin; x) } else { shifted_sin(x, 0) }
}

#[inline(always)]
pub(crate) fn cos<T: Real>(x: T) -> T {
    if is_huge(x) { by_width!(T: outlined::cosf, outlined::cos; x) } else { shifted_sin(x, 1) }
}

#[inline(always)]
pub(crate) fn tan<T: Real>(x: T) -> T {
    if is_huge(x) {
        return by_width!(T: outlined::tanf, outlined::tan; x);
    }
    let Reduced { quarter_turns, angle, rest } = reduce(x);
    let square = angle * angle;
    let tail = polynomial(square, single::TAN, double::TAN);
    let excess = fma(angle * square, tail, fma(rest, square, rest));
    let tan = (angle + excess).copysign(angle);
    // One Newton step takes the rounding error of that sum out of its reciprocal.
    let rough = -T::ONE / tan;
    let odd = fma(fma(rough, excess, fma(rough, angle, T::ONE)), rough, rough);
    if quarter_turns & 1 == 0 { tan } else { odd }
}
