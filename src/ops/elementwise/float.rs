//! Functions of floating-point numbers. Most that take one argument also take a complex one.

use cuprum_kernels::elementwise::wide;
use cuprum_kernels::float;

use super::forms::{call, methods};
use crate::{AnyFloat, Array, Float, Operand, Result};

methods! { AnyFloat, AnyOperand<Value>:
    /// The square roots; of floats, correctly rounded.
    sqrt() -> T, sqrt_into = float::sqrt;
    /// e to the power of each element; within 1 ULP in `f32`.
    exp() -> T, exp_into = float::exp;
    /// `exp(x) - 1`, accurate near zero; within 1.5 ULP in `f32`.
    exp_m1() -> T, exp_m1_into = float::exp_m1;
    /// The natural logarithms; within 1 ULP in `f32`.
    ln() -> T, ln_into = float::ln;
    /// `ln(1 + x)`, accurate near zero; within 1.5 ULP in `f32`.
    ln_1p() -> T, ln_1p_into = float::ln_1p;
    /// The sines of angles in radians; within 1.6 ULP in `f32`.
    sin() -> T, sin_into = float::sin;
    /// The cosines of angles in radians; within 1.6 ULP in `f32`.
    cos() -> T, cos_into = float::cos;
    /// The hyperbolic tangents; within 1.5 ULP in `f32`.
    tanh() -> T, tanh_into = float::tanh;
    /// The nearest integers. Halfway cases round to the even one, as in NumPy's `round`.
    round_ties_even() -> T, round_ties_even_into = float::round_ties_even;
    /// Whether each element, or either of its parts, is NaN.
    is_nan() -> bool, is_nan_into = float::is_nan;
    /// The logarithms to base 2; within 1 ULP in `f32`.
    log2() -> T, log2_into = wide::log2;
    /// The logarithms to base 10; within 1 ULP in `f32`.
    log10() -> T, log10_into = wide::log10;
    /// The tangents of angles in radians; within 2 ULP in `f32`.
    tan() -> T, tan_into = wide::tan;
    /// The inverse sines, in radians; within 2 ULP in `f32`.
    asin() -> T, asin_into = wide::asin;
    /// The inverse cosines, in radians; within 1.5 ULP in `f32`.
    acos() -> T, acos_into = wide::acos;
    /// The inverse tangents, in radians; within 2 ULP in `f32`.
    atan() -> T, atan_into = wide::atan;
    /// The hyperbolic sines; within 2 ULP in `f32`.
    sinh() -> T, sinh_into = wide::sinh;
    /// The hyperbolic cosines; within 2 ULP in `f32`.
    cosh() -> T, cosh_into = wide::cosh;
    /// The inverse hyperbolic sines; within 2 ULP in `f32`.
    asinh() -> T, asinh_into = wide::asinh;
    /// The inverse hyperbolic cosines; within 2.5 ULP in `f32`.
    acosh() -> T, acosh_into = wide::acosh;
    /// The inverse hyperbolic tangents; within 2 ULP in `f32`.
    atanh() -> T, atanh_into = wide::atanh;
}

methods! { Float:
    /// Each element rounded down to an integer.
    floor() -> T, floor_into = float::floor;
    /// Each element rounded up to an integer.
    ceil() -> T, ceil_into = float::ceil;
    /// The integer parts.
    trunc() -> T, trunc_into = float::trunc;
    /// The nearest integers. Halfway cases round away from zero, as in Rust.
    round() -> T, round_into = float::round;
    /// `1 / sqrt(x)`; within 1.5 ULP in `f32`.
    rsqrt() -> T, rsqrt_into = float::rsqrt;
    /// The logistic function, `1 / (1 + exp(-x))`; within 2 ULP in `f32`.
    sigmoid() -> T, sigmoid_into = float::sigmoid;
    /// The error function; within 1.5 ULP in `f32`.
    erf() -> T, erf_into = float::erf;
    /// `1 - erf(x)`, accurate for large `x`; within 3 ULP in `f32`.
    erfc() -> T, erfc_into = wide::erfc;
    /// The inverse of [`erf`](Array::erf), infinite at ±1 and NaN beyond; within 3 ULP in `f32`.
    erf_inv() -> T, erf_inv_into = wide::erf_inv;
    /// The natural logarithm of the gamma function's magnitude.
    ln_gamma() -> T, ln_gamma_into = wide::ln_gamma;
    /// The magnitudes of `self` with the signs of `sign`, with broadcasting.
    copysign(sign) -> T, copysign_into = float::copysign;
    /// The next float after each element in the direction of `toward`, with broadcasting.
    nextafter(toward) -> T, nextafter_into = float::nextafter;
    /// `sqrt(self² + other²)` with no overflow on the way, with broadcasting.
    hypot(other) -> T, hypot_into = float::hypot;
    /// The angles of the points (`other`, `self`) in radians, with broadcasting.
    atan2(other) -> T, atan2_into = float::atan2;
    /// `ln(exp(self) + exp(other))` with no overflow on the way, with broadcasting.
    logaddexp(other) -> T, logaddexp_into = float::logaddexp;
}

impl<T: Float> Array<T> {
    /// Each element to an integer power, by repeated squaring. It is quicker than
    /// [`pow`](Self::pow), and its error grows with the exponent.
    pub fn powi(&self, exponent: i32) -> Result<Self> {
        call!(float::powi, [self, exponent] -> T)
    }
}

/// [`powi`](Array::powi), into `out`.
pub fn powi_into<T: Float>(
    out: &mut Array<T>,
    x: impl Operand<Element = T>,
    exponent: i32,
) -> Result<()> {
    call!(float::powi, [x, exponent] => out)
}

/// Defines the functions whose operands do not commute, for a first operand that may be a scalar.
macro_rules! scalar_first {
    ($($name:ident($first:ident, $second:ident)),*) => {$(
        #[doc = concat!("[`Array::", stringify!($name), "`], for a first operand that may be a scalar.")]
        pub fn $name<T: Float>(
            $first: impl Operand<Element = T>,
            $second: impl Operand<Element = T>,
        ) -> Result<Array<T>> {
            call!(float::$name, [$first, $second] -> T)
        }
    )*};
}

scalar_first!(atan2(y, x), copysign(x, sign), nextafter(x, toward));
