//! Floating-point types.

use core::ops::Neg;

use half::{bf16, f16};

use super::arithmetic::Operators;
use super::{Element, Number};
use crate::math::real::{Real, by_width};
use crate::math::{
    angles, bits, exponential, instruction, logarithm, outlined, power, quick_logarithm,
    trigonometry,
};

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $($function:path),+;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            by_width!(Self: $($function),+; self $(, $argument)*)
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
        /// The square root, correctly rounded.
        sqrt() = instruction::sqrt_f32, instruction::sqrt_f64;
        /// The cube root.
        cbrt() = outlined::cbrtf, outlined::cbrt;
        /// `sqrt(self² + other²)`, with no overflow on the way.
        hypot(other) = power::hypot;
        /// `self` to the power `exponent`.
        powf(exponent) = power::pow;
        /// e to the power `self`.
        exp() = exponential::exp;
        /// 2 to the power `self`.
        exp2() = exponential::exp2;
        /// `exp(self) - 1`, accurate near zero.
        exp_m1() = exponential::exp_m1;
        /// The natural logarithm.
        ln() = quick_logarithm::ln, logarithm::ln;
        /// `ln(1 + self)`, accurate near zero.
        ln_1p() = quick_logarithm::ln_1p, logarithm::ln_1p;
        /// The logarithm to base 2.
        log2() = logarithm::log2;
        /// The logarithm to base 10.
        log10() = logarithm::log10;
        /// The logarithm to base `base`.
        log(base) = log;
        /// The sine of an angle in radians.
        sin() = trigonometry::sin;
        /// The cosine of an angle in radians.
        cos() = trigonometry::cos;
        /// The tangent of an angle in radians.
        tan() = trigonometry::tan;
        /// The inverse sine, in radians.
        asin() = angles::asin;
        /// The inverse cosine, in radians.
        acos() = angles::acos;
        /// The inverse tangent, in radians.
        atan() = angles::atan;
        /// The angle of the point (`x`, `self`), in radians.
        atan2(x) = angles::atan2;
        /// The hyperbolic sine.
        sinh() = exponential::sinh;
        /// The hyperbolic cosine.
        cosh() = exponential::cosh;
        /// The hyperbolic tangent.
        tanh() = exponential::tanh_f32, exponential::tanh_f64;
        /// The inverse hyperbolic sine.
        asinh() = logarithm::asinh;
        /// The inverse hyperbolic cosine.
        acosh() = logarithm::acosh;
        /// The inverse hyperbolic tangent.
        atanh() = logarithm::atanh;
        /// The integer `n` for which `self = n * divisor + self.rem_euclid(divisor)`.
        div_euclid(divisor) = div_euclid;
        /// The least remainder of `self / divisor` that is not negative.
        rem_euclid(divisor) = rem_euclid;
    }

    /// The magnitude of `self` with the sign of `sign`.
    #[inline(always)]
    fn copysign(self, sign: Self) -> Self {
        bits::copysign(self, sign)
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

/// The exact remainder. Only a quotient too large to be exact, or no number at all, takes `libm`'s loop.
#[inline(always)]
fn fmod<T: Real>(x: T, y: T) -> T {
    // This is right or one too high, and the product's remainder is exact either way.
    let quotient = (x.abs() / y.abs()).trunc();
    if !((quotient < T::ONE / T::EPSILON) & y.is_finite()) {
        return by_width!(T: outlined::fmodf, outlined::fmod; x, y);
    }
    let rest = (-quotient).mul_add(y.abs(), x.abs());
    if rest < T::ZERO { rest + y.abs() } else { rest }.copysign(x)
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
                by_width!(Self: fmod; self, other)
            }
        }

        impl Number for $type {
            type Wide = $wide;

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                by_width!(Self: instruction::fma_f32, instruction::fma_f64; self, factor, addend)
            }

            #[inline(always)]
            fn floor_div(self, divisor: Self) -> Self {
                by_width!(Self: floor_div; self, divisor)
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
