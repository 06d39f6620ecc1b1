//! What the functions are built from. Most are written once, for both `f32` and `f64`.
//!
//! Their polynomials are minimax fits, weighted by the error that they cause in the function's
//! result. Each coefficient was rounded before the higher ones were fitted again.

use core::f64::consts::FRAC_1_SQRT_2;

use crate::number::{DType, Element, Float};

/// Calls a function on `f64` arguments if `$type` is `f64`, and otherwise on `f32` ones. Either one
/// generic function is given, or one for each width.
macro_rules! by_width {
    ($type:ty: $generic:path; $($argument:expr),+) => {
        $crate::math::real::by_width!($type: $generic, $generic; $($argument),+)
    };
    ($type:ty: $single:path, $double:path; $($argument:expr),+) => {
        if const { matches!(<$type>::DTYPE, $crate::number::DType::F64) } {
            $double($($argument.cast::<f64>()),+).cast::<$type>()
        } else {
            $single($($argument.cast::<f32>()),+).cast::<$type>()
        }
    };
}

pub(crate) use by_width;

/// `f32` or `f64`.
pub(crate) trait Real: Float {
    const IS_DOUBLE: bool = matches!(Self::DTYPE, DType::F64);
    const EPSILON: Self;
    const MIN_POSITIVE: Self;
    const NAN: Self;
    /// The exponent field of 1.
    const BIAS: Self;
    /// The floats near this one are the integers. Adding it therefore rounds to an integer and
    /// leaves that in the low bits, with no conversion instruction.
    const ROUNDER: Self;

    /// 2^n, where `self` is `ROUNDER + BIAS + n`.
    fn power_of_two(self) -> Self;

    /// Two factors of 2^n, where `self` is `ROUNDER + 2 BIAS + n`. They are normal floats even
    /// where 2^n is not.
    fn factors_of_power(self) -> [Self; 2];

    /// Writes a positive, normal float as 2^k m with √½ ≤ m < √2, and returns k and m.
    fn exponent_and_mantissa(self) -> (Self, Self);
}

macro_rules! reals {
    ($($type:ident),*) => {$(
        impl Real for $type {
            const EPSILON: Self = $type::EPSILON;
            const MIN_POSITIVE: Self = $type::MIN_POSITIVE;
            const NAN: Self = $type::NAN;
            const BIAS: Self = ($type::MAX_EXP - 1) as Self;
            const ROUNDER: Self = 1.5 / $type::EPSILON;

            #[inline(always)]
            fn power_of_two(self) -> Self {
                Self::from_bits(self.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn factors_of_power(self) -> [Self; 2] {
                let shift = Self::MANTISSA_DIGITS - 1;
                let first = (self.to_bits() >> 1) << shift;
                let second = (self.to_bits() << shift).wrapping_sub(first);
                [Self::from_bits(first), Self::from_bits(second)]
            }

            #[inline(always)]
            fn exponent_and_mantissa(self) -> (Self, Self) {
                // Only the upper word takes part, which keeps `f64` to 32-bit integer instructions.
                let lower = 8 * size_of::<Self>() as u32 - 32;
                let shift = Self::MANTISSA_DIGITS - 1;
                let upper = |x: Self| (x.to_bits() >> lower) as i32;
                let k = upper(self).wrapping_sub(upper(FRAC_1_SQRT_2 as Self)) >> (shift - lower);
                let mantissa = self.to_bits().wrapping_sub((i64::from(k) << shift) as _);
                (k as Self, Self::from_bits(mantissa))
            }
        }
    )*};
}

reals!(f32, f64);

/// A constant, rounded to `T`.
#[inline(always)]
pub(super) fn of<T: Real>(value: f64) -> T {
    per_width(value as f32, value)
}

#[inline(always)]
pub(super) fn per_width<T: Real>(single: f32, double: f64) -> T {
    if T::IS_DOUBLE { T::convert_f64(double) } else { T::convert_f32(single) }
}

/// A constant as the sum of two `T`s, given as the sum of two `f64`s.
#[inline(always)]
pub(super) fn in_two_parts<T: Real>(high: f64, low: f64) -> [T; 2] {
    [of(high), per_width((high - f64::from(high as f32)) as f32, low)]
}

#[inline(always)]
pub(super) fn fma<T: Real>(x: T, y: T, z: T) -> T {
    x.mul_add(y, z)
}

/// The lesser of the two, or NaN if `x` is.
#[inline(always)]
pub(super) fn at_most<T: Real>(x: T, limit: T) -> T {
    if x > limit { limit } else { x }
}

/// The greater of the two, or NaN if `x` is.
#[inline(always)]
pub(super) fn at_least<T: Real>(x: T, limit: T) -> T {
    if x < limit { limit } else { x }
}

/// `a + b` and its rounding error, where `a` is zero or the larger.
#[inline(always)]
pub(super) fn exact_sum<T: Real>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    (sum, (a - sum) + b)
}

/// Evaluates the polynomial whose coefficients are given from the constant term up.
#[inline(always)]
pub(super) fn horner<T: Real, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let mut sum = coefficients[N - 1];
    // One loop would be too long for the compiler to unroll, and its caller would not vectorise.
    for i in 2..N / 2 + 2 {
        sum = fma(sum, x, coefficients[N - i]);
    }
    for i in N / 2 + 2..N + 1 {
        sum = fma(sum, x, coefficients[N - i]);
    }
    sum
}

/// [`horner`] on the even and on the odd terms, which a CPU works on side by side.
#[inline(always)]
pub(super) fn interleaved<T: Real, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let mut sums = [coefficients[(N - 1) / 2 * 2], coefficients[N / 2 * 2 - 1]];
    for i in 3..N + 1 {
        sums[(N - i) % 2] = fma(sums[(N - i) % 2], x * x, coefficients[N - i]);
    }
    fma(sums[1], x, sums[0])
}

/// Evaluates the polynomial for the width of `x`.
#[inline(always)]
pub(super) fn polynomial<T: Real, const N: usize, const M: usize>(
    x: T,
    single: [f32; N],
    double: [f64; M],
) -> T {
    if T::IS_DOUBLE { horner(x.cast(), double).cast() } else { horner(x.cast(), single).cast() }
}
