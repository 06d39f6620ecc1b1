//! Maths that gives the same bits on the CPU and on the GPU, NaN payloads aside.
//!
//! On the CPU, `x.exp()` on a concrete `f32` is `std`'s own method, whose last bit depends on the
//! platform. `math::exp(x)` is the same everywhere, and so is `x.exp()` on a type parameter.
//!
//! ```
//! use cuprum_std::math;
//!
//! fn softplus(x: f32) -> f32 {
//!     math::maximum(x, 0.0) + math::ln_1p(math::exp(-math::abs(x)))
//! }
//! assert_eq!(softplus(0.0), core::f32::consts::LN_2);
//! ```

pub(crate) mod angles;
pub(crate) mod bits;
pub mod complex;
mod error_function;
pub(crate) mod exponential;
mod fitted;
pub(crate) mod instruction;
pub(crate) mod logarithm;
pub(crate) mod outlined;
pub(crate) mod power;
pub(crate) mod quick_logarithm;
pub(crate) mod real;
#[doc(hidden)]
pub mod sampling;
pub(crate) mod trigonometry;

pub use bits::{is_sign_negative, nextafter};

use self::real::by_width;
use crate::number::{Element, Float, Number};

macro_rules! functions {
    ($trait:ident: $($name:ident($($argument:ident),+)),+) => {$(
        #[doc = concat!("[`", stringify!($trait), "::", stringify!($name), "`] as a function.")]
        #[inline(always)]
        pub fn $name<T: $trait>($($argument: T),+) -> T {
            T::$name($($argument),+)
        }
    )+};
}

functions!(Element: minimum(x, y), maximum(x, y));
functions!(Number: abs(x), mul_add(x, factor, addend), floor_div(x, divisor), pow(x, exponent));
functions!(Float: floor(x), ceil(x), round(x), trunc(x), sqrt(x), cbrt(x), hypot(x, y));
functions!(Float: copysign(x, sign));
functions!(Float: exp(x), exp2(x), exp_m1(x), ln(x), ln_1p(x), log2(x), log10(x));
functions!(Float: sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), atan2(y, x));
functions!(Float: sinh(x), cosh(x), tanh(x), asinh(x), acosh(x), atanh(x));

/// The exact remainder of `x / divisor`, with the sign of `x`. An integer divisor of zero gives 0.
#[inline(always)]
pub fn fmod<T: Number>(x: T, divisor: T) -> T {
    x.portable_rem(divisor)
}

// What follows is not also a method. A new method of `Float` would be ambiguous in a program that
// has its own, or another crate's, trait with a method of that name.

macro_rules! float_functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),+) = $($function:path),+;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<T: Float>($($argument: T),+) -> T {
            by_width!(T: $($function),+; $($argument),+)
        }
    )*};
}

float_functions! {
    /// The nearest integer. Halfway cases round to the even one, as in NumPy.
    round_ties_even(x) = instruction::round_ties_even_f32, instruction::round_ties_even_f64;
    /// `1 / x`.
    recip(x) = f32::recip, f64::recip;
    /// `1 / sqrt(x)`.
    rsqrt(x) = reciprocal_root;
    /// The logistic function, `1 / (1 + exp(-x))`.
    sigmoid(x) = exponential::sigmoid;
    /// `ln(exp(x) + exp(y))`, with no overflow on the way.
    logaddexp(x, y) = logarithm::logaddexp;
    /// The error function.
    erf(x) = error_function::erf;
    /// `1 - erf(x)`, accurate for large `x`.
    erfc(x) = error_function::erfc;
    /// The inverse of [`erf`]: infinite at ±1, and NaN beyond.
    erf_inv(x) = error_function::erf_inv;
    /// The natural logarithm of the gamma function's magnitude.
    ln_gamma(x) = outlined::lgammaf, outlined::lgamma;
}

#[inline(always)]
fn reciprocal_root<T: Float>(x: T) -> T {
    T::ONE / x.sqrt()
}

/// [`Float::powi`] as a function.
#[inline(always)]
pub fn powi<T: Float>(x: T, exponent: i32) -> T {
    x.powi(exponent)
}

/// `x * x`. Integers wrap.
#[doc(alias = "square")]
#[inline(always)]
pub fn pow2<T: Number>(x: T) -> T {
    x.portable_mul(x)
}

/// -1, 0 or 1, as NumPy gives it: either zero gives 0, and NaN gives NaN.
#[inline(always)]
pub fn sign<T: Number>(x: T) -> T {
    let (wide, zero) = (x.widened(), T::ZERO.widened());
    let rest = if wide < zero { T::ONE.negate() } else { x.abs() };
    if wide > zero { T::ONE } else { rest }
}

/// The remainder of [`floor_div`], as NumPy's `%` gives it: it has the sign of `divisor`. An integer
/// divisor of zero gives 0.
#[inline(always)]
pub fn remainder<T: Number>(x: T, divisor: T) -> T {
    let (rest, zero) = (fmod(x, divisor), T::ZERO.widened());
    let is_negative = divisor.widened() < zero;
    if rest.widened() == zero {
        return if is_negative { T::ZERO.negate() } else { T::ZERO };
    }
    if (rest.widened() < zero) == is_negative { rest } else { rest.portable_add(divisor) }
}

/// [`Element::is_nan`] as a function.
#[inline(always)]
pub fn is_nan<T: Element>(x: T) -> bool {
    x.is_nan()
}

/// [`Float::is_finite`] as a function.
#[inline(always)]
pub fn is_finite<T: Float>(x: T) -> bool {
    x.is_finite()
}

/// Whether `x` is either infinity.
#[inline(always)]
pub fn is_infinite<T: Float>(x: T) -> bool {
    x.abs().widened() == T::HIGHEST.widened()
}
