//! The inverse trigonometric functions, with no branch.

use core::f64::consts::FRAC_PI_2;

use super::fitted::{double, single};
use super::real::{Real, fma, in_two_parts, of, polynomial};

/// Beyond this, `asin` and `acos` work with half the angle.
const SPLIT: f64 = 0.57;

/// `quarter_turns` × π/2 + `angle`, where `quarter_turns` is 0, 1 or 2.
#[inline(always)]
fn turned<T: Real>(quarter_turns: T, angle: T) -> T {
    let [high, low] = in_two_parts(FRAC_PI_2, 6.123233995736766e-17);
    fma(quarter_turns, high, fma(quarter_turns, low, angle))
}

/// Whether |x| is beyond [`SPLIT`]; and acos |x| if so, or else asin |x|.
#[inline(always)]
fn nearer_angle<T: Real>(x: T) -> (bool, T) {
    let is_far = x.abs() > of(SPLIT);
    let square = if is_far { fma(x.abs(), of(-0.5), of(0.5)) } else { x * x };
    let sine = if is_far { square.sqrt() * of(2.0) } else { x.abs() };
    (is_far, fma(sine * square, polynomial(square, single::ASIN, double::ASIN), sine))
}

#[inline(always)]
pub(crate) fn asin<T: Real>(x: T) -> T {
    let (is_far, angle) = nearer_angle(x);
    if is_far { turned(T::ONE, -angle) } else { angle }.copysign(x)
}

#[inline(always)]
pub(crate) fn acos<T: Real>(x: T) -> T {
    let (is_far, angle) = nearer_angle(x);
    let signed = angle.copysign(x);
    let quarter_turns = if x < T::ZERO { of(2.0) } else { T::ZERO };
    turned(if is_far { quarter_turns } else { T::ONE }, if is_far { signed } else { -signed })
}

/// atan x for 0 ≤ x ≤ 1.
#[inline(always)]
fn shallow_angle<T: Real>(x: T) -> T {
    let square = x * x;
    fma(x * square, polynomial(square, single::ATAN, double::ATAN), x)
}

#[inline(always)]
pub(crate) fn atan<T: Real>(x: T) -> T {
    let is_steep = x.abs() > T::ONE;
    let angle = shallow_angle(if is_steep { T::ONE / x.abs() } else { x.abs() });
    if is_steep { turned(T::ONE, -angle) } else { angle }.copysign(x)
}

#[inline(always)]
pub(crate) fn atan2<T: Real>(y: T, x: T) -> T {
    let (is_steep, is_left) = (y.abs() > x.abs(), T::ONE.copysign(x) < T::ZERO);
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros, or two infinities, have no quotient.
    let tie = if long == T::ZERO { T::ZERO } else { T::ONE };
    let angle = shallow_angle(if short == long { tie } else { short / long });
    let quarter_turns = if is_left { of(2.0) } else { T::ZERO };
    let signed = if is_steep == is_left { angle } else { -angle };
    turned(if is_steep { T::ONE } else { quarter_turns }, signed).copysign(y)
}
