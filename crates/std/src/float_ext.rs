//! The special functions that Rust-CUDA has on `f32` and `f64`.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use crate::math;
use crate::number::Element;

mod sealed {
    pub trait Sealed: crate::number::Float {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($order:ident)?) = $function:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        fn $name(self $(, $order: i32)?) -> Self {
            $function($($order,)? self.cast::<f64>()).cast()
        }
    )*};
}

/// Special functions, with the same bits on every device.
///
/// They compute in `f64` and branch. Where [`math`] has the same function, that is faster.
pub trait FloatExt: sealed::Sealed {
    methods! {
        /// sin(πx).
        sinpi() = |x| sin_cos_pi(x).0;
        /// cos(πx).
        cospi() = |x| sin_cos_pi(x).1;
        /// erf(x).
        error_function() = libm::erf;
        /// erfc(x), which is 1 − erf(x).
        complementary_error_function() = libm::erfc;
        /// The inverse of erfc, from 0 to 2.
        inv_complementary_error_function() = inverse_erfc;
        /// exp(x²)·erfc(x).
        scaled_complementary_error_function() = scaled_erfc;
        /// The distribution function of the standard normal distribution.
        norm_cdf() = normal_cdf;
        /// Its inverse, from 0 to 1.
        inv_norm_cdf() = |p| 0.0 - SQRT_2 * inverse_erfc(2.0 * p);
        /// Γ(x).
        gamma() = libm::tgamma;
        /// ln |Γ(x)|.
        log_gamma() = libm::lgamma;
        /// ln(1 + x).
        log1p() = libm::log1p;
        /// The reciprocal of the cube root.
        rcbrt() = |x| 1.0 / libm::cbrt(x);
        /// The nearest number from 0 to 1; 0 for NaN.
        saturate() = |x: f64| if x > 0.0 { x.min(1.0) } else { 0.0 };
        /// x·2^`exponent`.
        ldexp(exponent) = |exponent, x| libm::scalbn(x, exponent);
        /// The same as [`ldexp`](Self::ldexp).
        scale_by_n(exponent) = |exponent, x| libm::scalbn(x, exponent);
        /// The Bessel function J₀.
        j0() = libm::j0;
        /// The Bessel function J₁.
        j1() = libm::j1;
        /// The Bessel function of the first kind.
        jn(order) = libm::jn;
        /// The Bessel function Y₀.
        y0() = libm::y0;
        /// The Bessel function Y₁.
        y1() = libm::y1;
        /// The Bessel function of the second kind.
        yn(order) = libm::yn;
    }

    /// sin(πx) and cos(πx).
    #[inline]
    fn sincospi(self) -> (Self, Self) {
        let (sin, cos) = sin_cos_pi(self.cast());
        (sin.cast(), cos.cast())
    }

    /// A fraction, of magnitude from 0.5 up to 1 unless it is 0, and the power of two to scale it by.
    #[inline]
    fn frexp(self) -> (Self, i32) {
        let (fraction, exponent) = libm::frexp(self.cast());
        (fraction.cast(), exponent)
    }

    /// The floor of log₂|x|.
    #[inline]
    fn unbiased_exp(self) -> i32 {
        libm::ilogb(self.cast())
    }
}

impl FloatExt for f32 {}
impl FloatExt for f64 {}

fn sin_cos_pi(x: f64) -> (f64, f64) {
    // Both steps are exact.
    let within_a_turn = libm::fmod(x, 2.0);
    let quarters = math::round(2.0 * within_a_turn);
    let (sin, cos) = libm::sincos(PI * (within_a_turn - 0.5 * quarters));
    let (sin, cos) = match quarters as i32 & 3 {
        0 => (sin, cos),
        1 => (cos, -sin),
        2 => (-sin, -cos),
        _ => (-cos, sin),
    };
    (if sin == 0.0 { 0f64.copysign(x) } else { sin }, cos + 0.0)
}

/// exp(`factor`·x²), for a power of two as the factor, without the square's rounding error.
fn exp_of_square(factor: f64, x: f64) -> f64 {
    let (square, power) = (x * x, libm::exp(factor * x * x));
    let error = factor * math::mul_add(x, x, -square);
    if power == 0.0 || power.is_infinite() { power } else { math::mul_add(power, error, power) }
}

fn scaled_erfc(x: f64) -> f64 {
    /// erfc underflows soon after, and the asymptotic series has converged by its eighth term.
    const FAR: f64 = 26.0;
    if x < FAR {
        return exp_of_square(1.0, x) * libm::erfc(x);
    }
    let step = -0.5 / (x * x);
    let series = (0..8).rev().fold(1.0, |sum, k| 1.0 + f64::from(2 * k + 1) * step * sum);
    0.5 * FRAC_2_SQRT_PI * series / x
}

fn normal_cdf(x: f64) -> f64 {
    // In the lower tail erfc would magnify the rounding of its argument.
    match x < -1.0 {
        true => 0.5 * scaled_erfc(-x * FRAC_1_SQRT_2) * exp_of_square(-0.5, x),
        false => 0.5 * libm::erfc(-x * FRAC_1_SQRT_2),
    }
}

/// By Newton's method: on erf in the middle, and on ln erfc in the tails. Both are concave there, so
/// the steps close in from one side.
fn inverse_erfc(y: f64) -> f64 {
    const STEPS: usize = 7;
    let (tail, sign) = if y > 1.0 { (2.0 - y, -1.0) } else { (y, 1.0) };
    let root = if tail >= 0.5 {
        let slope = |x: f64| FRAC_2_SQRT_PI * libm::exp(-x * x);
        (0..STEPS).fold(0.0, |x, _| x - (libm::erf(x) - (1.0 - tail)) / slope(x))
    } else if tail == 0.0 {
        f64::INFINITY
    } else {
        let goal = libm::log(tail);
        (0..STEPS).fold(math::sqrt(-goal), |x, _| {
            let scaled = scaled_erfc(x);
            x + (libm::log(scaled) - math::mul_add(x, x, goal)) * scaled / FRAC_2_SQRT_PI
        })
    };
    sign * root
}
