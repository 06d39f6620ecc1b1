//! `erf`, `erfc` and `erf_inv`, with no branch.

use core::hint::select_unpredictable;

use super::exponential::scaled_exp;
use super::fitted::{double, single};
use super::real::{Real, at_most, fma, of, per_width, polynomial};

/// erf x for |x| ≤ 1.
#[inline(always)]
fn erf_near_zero<T: Real>(x: T) -> T {
    fma(x, polynomial(x * x, single::ERF_NEAR, double::ERF_NEAR), x)
}

#[inline(always)]
pub(crate) fn erf<T: Real>(x: T) -> T {
    // From this limit on the result rounds to 1.
    let beyond_one = at_most(x.abs(), per_width(4.0, 6.0)) - T::ONE;
    let exponent = polynomial(beyond_one, single::ERF_FAR, double::ERF_FAR);
    let rounder = T::ROUNDER + T::BIAS;
    let rounded = exponent + rounder;
    let fraction = polynomial(exponent - (rounded - rounder), single::ERF_EXP2, double::ERF_EXP2);
    let far = fma(-fraction, rounded.power_of_two(), T::ONE);
    select_unpredictable(x.abs() > T::ONE, far, erf_near_zero(x)).copysign(x)
}

/// Away from zero it takes the variables of Shepherd and Laframboise (1981).
#[inline(always)]
pub(crate) fn erfc<T: Real>(x: T) -> T {
    // From this limit on the result rounds to 0.
    let magnitude = at_most(x.abs(), per_width(10.1, 27.3));
    let twice = magnitude + magnitude;
    let ratio = fma(twice, T::ONE / (magnitude + of(3.0)), -T::ONE);
    let excess = polynomial(ratio, single::ERFC, double::ERFC);
    // The rounding error of the square would be a large one in its exponential.
    let square = magnitude * magnitude;
    let error = fma(-magnitude, magnitude, square);
    let excess = excess + fma(excess, error, error);

    let reciprocal = T::ONE / (twice + T::ONE);
    let rough = fma(excess, reciprocal, reciprocal);
    let scaled = fma((fma(-rough, twice, T::ONE) - rough) + excess, reciprocal, rough);
    let tail = scaled * scaled_exp(-square, 0.0);
    let far = if x < T::ZERO { of::<T>(2.0) - tail } else { tail };
    if magnitude < of(0.5) { T::ONE - erf_near_zero(x) } else { far }
}

/// It takes the variables of Giles (2010).
#[inline(always)]
pub(crate) fn erf_inv<T: Real>(x: T) -> T {
    let w = -fma(-x, x, T::ONE).ln();
    let near = polynomial(w - of(2.0), single::ERF_INV_NEAR, double::ERF_INV_NEAR);
    let centred = w.sqrt() - per_width(3.0, 4.0);
    let far = polynomial(centred, single::ERF_INV_FAR, double::ERF_INV_FAR);
    let ratio = if w < of(4.0) { near } else { far };
    x * if w == T::HIGHEST { w } else { ratio }
}
