//! Floating-point types.

use core::ops::Neg;

use half::{bf16, f16};

use super::arithmetic::Operators;
use super::{DType, Element, Number};
use crate::math::{exponential, instruction, logarithm, outlined, power, trigonometry};

/// Calls the second function if `Self` is `f64`, and otherwise the first, on `f32` arguments.
macro_rules! by_width {
    ($single:path, $double:path; $($argument:expr),+) => {
        if const { matches!(Self::DTYPE, DType::F64) } {
            $double($($argument.cast::<f64>()),+).cast::<Self>()
        } else {
            $single($($argument.cast::<f32>()),+).cast::<Self>()
        }
    };
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $single:path, $double:path;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            by_width!($single, $double; self $(, $argument)*)
        }
    )*};
}

/// `f16`, `bf16`, `f32` or `f64`, with the methods that `std` gives floats and `core` does not.
///
/// The half types compute in `f32` and round the result. `abs` and `mul_add` belong to [`Number`].
pub trait Float: Number<Sum = Self, Mean = Self> + Neg<Output = Self> {
    methods! {
        /// The greatest integer that is not above `self`.
        floor() = instruction::floor_f32, instruction::floor_f64;
        /// The least integer that is not below `self`.
        ceil() = instruction::ceil_f32, instruction::ceil_f64;
        /// The integer part.
        trunc() = instruction::trunc_f32, instruction::trunc_f64;
        /// The nearest integer. Halfway cases round away from zero.
        round() = round_f32, round_f64;
        /// 1 with the sign of `self`, or NaN.
        signum() = f32::signum, f64::signum;
        /// The magnitude of `self` with the sign of `sign`.
        copysign(sign) = f32::copysign, f64::copysign;
        /// The square root, correctly rounded.
        sqrt() = instruction::sqrt_f32, instruction::sqrt_f64;
        /// The cube root.
        cbrt() = outlined::cbrtf, outlined::cbrt;
        /// `sqrt(self² + other²)`, with no overflow on the way.
        hypot(other) = outlined::hypotf, outlined::hypot;
        /// `self` to the power `exponent`.
        powf(exponent) = power::pow, outlined::pow;
        /// e to the power `self`.
        exp() = exponential::exp, outlined::exp;
        /// 2 to the power `self`.
        exp2() = outlined::exp2f, outlined::exp2;
        /// `exp(self) - 1`, accurate near zero.
        exp_m1() = exponential::exp_m1, outlined::expm1;
        /// The natural logarithm.
        ln() = logarithm::ln, outlined::log;
        /// `ln(1 + self)`, accurate near zero.
        ln_1p() = logarithm::ln_1p, outlined::log1p;
        /// The logarithm to base 2.
        log2() = outlined::log2f, outlined::log2;
        /// The logarithm to base 10.
        log10() = outlined::log10f, outlined::log10;
        /// The logarithm to base `base`.
        log(base) = log, log;
        /// The sine of an angle in radians.
        sin() = trigonometry::sin, outlined::sin;
        /// The cosine of an angle in radians.
        cos() = trigonometry::cos, outlined::cos;
        /// The tangent of an angle in radians.
        tan() = outlined::tanf, outlined::tan;
        /// The inverse sine, in radians.
        asin() = outlined::asinf, outlined::asin;
        /// The inverse cosine, in radians.
        acos() = outlined::acosf, outlined::acos;
        /// The inverse tangent, in radians.
        atan() = outlined::atanf, outlined::atan;
        /// The angle of the point (`x`, `self`), in radians.
        atan2(x) = outlined::atan2f, outlined::atan2;
        /// The hyperbolic sine.
        sinh() = outlined::sinhf, outlined::sinh;
        /// The hyperbolic cosine.
        cosh() = outlined::coshf, outlined::cosh;
        /// The hyperbolic tangent.
        tanh() = exponential::tanh, outlined::tanh;
        /// The inverse hyperbolic sine.
        asinh() = outlined::asinhf, outlined::asinh;
        /// The inverse hyperbolic cosine.
        acosh() = outlined::acoshf, outlined::acosh;
        /// The inverse hyperbolic tangent.
        atanh() = outlined::atanhf, outlined::atanh;
        /// The integer `n` for which `self = n * divisor + self.rem_euclid(divisor)`.
        div_euclid(divisor) = div_euclid, div_euclid;
        /// The least remainder of `self / divisor` that is not negative.
        rem_euclid(divisor) = rem_euclid, rem_euclid;
    }

    /// Whether this is neither infinite nor NaN.
    #[inline(always)]
    fn is_finite(self) -> bool {
        self.abs().widened() < Self::HIGHEST.widened()
    }

    /// `self - self.trunc()`.
    #[inline(always)]
    fn fract(self) -> Self {
        self.portable_sub(self.trunc())
    }

    /// The sine and the cosine.
    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// `self` to an integer power, by repeated squaring.
    #[inline(always)]
    fn powi(self, exponent: i32) -> Self {
        let (mut power, mut square) = (Self::Wide::ONE, self.cast::<Self::Wide>());
        let mut bits = exponent.unsigned_abs();
        while bits != 0 {
            if bits & 1 == 1 {
                power *= square;
            }
            square *= square;
            bits >>= 1;
        }
        if exponent < 0 { Self::Wide::ONE / power } else { power }.cast()
    }
}

// Adding a full half would round the float just below one half up to 1.
#[inline(always)]
fn round_f32(x: f32) -> f32 {
    instruction::trunc_f32(x + const { 0.5f32.next_down() }.copysign(x))
}

#[inline(always)]
fn round_f64(x: f64) -> f64 {
    instruction::trunc_f64(x + const { 0.5f64.next_down() }.copysign(x))
}

#[inline(always)]
fn log<T: Float>(x: T, base: T) -> T {
    x.ln() / base.ln()
}

#[inline(always)]
fn div_euclid<T: Float>(x: T, y: T) -> T {
    let quotient = (x / y).trunc();
    if x.portable_rem(y) < T::ZERO { quotient - y.signum() } else { quotient }
}

#[inline(always)]
fn rem_euclid<T: Float>(x: T, y: T) -> T {
    let remainder = x.portable_rem(y);
    if remainder < T::ZERO { remainder + y.abs() } else { remainder }
}

/// Not `(x / y).floor()`, which is one too high when the quotient rounds up to an integer.
#[inline(always)]
fn floor_div<T: Float>(x: T, y: T) -> T {
    if y == T::ZERO {
        return x / y;
    }
    let remainder = x.portable_rem(y);
    let mut quotient = (x - remainder) / y;
    if remainder != T::ZERO && (remainder < T::ZERO) != (y < T::ZERO) {
        quotient -= T::ONE;
    }
    if quotient == T::ZERO {
        return T::ZERO.copysign(x / y);
    }
    // The quotient is an integer, apart from rounding errors.
    let floor = quotient.floor();
    if quotient - floor > 0.5f32.cast() { floor + T::ONE } else { floor }
}

// f32 has over twice the precision of either half type, so rounding its sum, difference, product or
// quotient again still gives the correctly rounded one.
macro_rules! floats {
    ($($type:ty => $wide:ty),*) => {$(
        impl Operators for $type {
            #[inline(always)]
            fn portable_add(self, other: Self) -> Self {
                (self.cast::<$wide>() + other.cast::<$wide>()).cast()
            }

            #[inline(always)]
            fn portable_sub(self, other: Self) -> Self {
                (self.cast::<$wide>() - other.cast::<$wide>()).cast()
            }

            #[inline(always)]
            fn portable_mul(self, other: Self) -> Self {
                (self.cast::<$wide>() * other.cast::<$wide>()).cast()
            }

            #[inline(always)]
            fn portable_div(self, other: Self) -> Self {
                (self.cast::<$wide>() / other.cast::<$wide>()).cast()
            }

            // On the GPU `%` becomes `x - trunc(x / y) * y`, which is wrong for large quotients.
            #[inline(always)]
            fn portable_rem(self, other: Self) -> Self {
                by_width!(outlined::fmodf, outlined::fmod; self, other)
            }
        }

        impl Number for $type {
            type Wide = $wide;

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                by_width!(instruction::fma_f32, instruction::fma_f64; self, factor, addend)
            }

            #[inline(always)]
            fn floor_div(self, divisor: Self) -> Self {
                by_width!(floor_div, floor_div; self, divisor)
            }

            #[inline(always)]
            fn pow(self, exponent: Self) -> Self {
                Float::powf(self, exponent)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                self.copysign(Self::ONE)
            }

            #[inline(always)]
            fn negate(self) -> Self {
                -self
            }
        }

        impl Float for $type {}
    )*};
}

floats!(f16 => f32, bf16 => f32, f32 => f32, f64 => f64);
