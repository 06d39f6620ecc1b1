//! What every element type can do.

use core::fmt::{Debug, Display};

use half::{bf16, f16};

use super::convert::Convert;
use super::{DType, Float, Number};

/// An ordered type that an array can hold: `bool`, an integer of 8 to 64 bits, `f16`, `bf16`, `f32`
/// or `f64`. [`AnyElement`](super::AnyElement) adds the complex types. The trait is sealed.
pub trait Element:
    Convert + Copy + Default + PartialEq + PartialOrd + Debug + Display + Send + Sync + 'static
{
    /// This type as a value.
    const DTYPE: DType;
    /// Zero, or `false`.
    const ZERO: Self;
    /// One, or `true`.
    const ONE: Self;
    /// The least value: negative infinity for floats.
    const LOWEST: Self;
    /// The greatest value: infinity for floats.
    const HIGHEST: Self;

    /// The result of a sum or product: a 64-bit integer for integers and `bool`, else `Self`.
    type Sum: Number;
    /// What a sum or product accumulates in: `f32` for the half types, else [`Sum`](Self::Sum).
    type Total: Number;
    /// The result of a mean: `f64` for integers and `bool`, else `Self`.
    type Mean: Float;

    /// Converts as `as` does: integers wrap, a float saturates to an integer (NaN gives 0), and
    /// a float result is rounded once, to nearest. A `bool` result is `self != 0`.
    #[inline(always)]
    fn cast<U: Element>(self) -> U {
        if const { Self::DTYPE as u8 == U::DTYPE as u8 } {
            // SAFETY: the trait is sealed, and types that share a `DTYPE` differ only by
            // `Portable`, which is `repr(transparent)`.
            unsafe { core::mem::transmute_copy(&self) }
        } else {
            U::convert_from(self)
        }
    }

    /// Whether this is NaN. Integers and `bool` never are.
    #[inline(always)]
    fn is_nan(self) -> bool {
        self.widened().partial_cmp(&self.widened()).is_none()
    }

    /// The lesser of the two, or NaN if either is NaN. A tie, such as 0.0 and -0.0, gives `self`.
    #[inline(always)]
    fn minimum(self, other: Self) -> Self {
        if (self.widened() <= other.widened()) | self.is_nan() { self } else { other }
    }

    /// The greater of the two, or NaN if either is NaN. A tie, such as 0.0 and -0.0, gives `self`.
    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        if (self.widened() >= other.widened()) | self.is_nan() { self } else { other }
    }
}

macro_rules! elements {
    ($($type:ty: $dtype:ident, [$zero:expr, $one:expr, $lowest:expr, $highest:expr],
        $sum:ty, $total:ty, $mean:ty;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const LOWEST: Self = $lowest;
            const HIGHEST: Self = $highest;
            type Sum = $sum;
            type Total = $total;
            type Mean = $mean;
        }
    )*};
}

elements! {
    bool: Bool, [false, true, false, true], i64, i64, f64;
    u8: U8, [0, 1, u8::MIN, u8::MAX], u64, u64, f64;
    i8: I8, [0, 1, i8::MIN, i8::MAX], i64, i64, f64;
    u16: U16, [0, 1, u16::MIN, u16::MAX], u64, u64, f64;
    i16: I16, [0, 1, i16::MIN, i16::MAX], i64, i64, f64;
    i32: I32, [0, 1, i32::MIN, i32::MAX], i64, i64, f64;
    u32: U32, [0, 1, u32::MIN, u32::MAX], u64, u64, f64;
    i64: I64, [0, 1, i64::MIN, i64::MAX], i64, i64, f64;
    u64: U64, [0, 1, u64::MIN, u64::MAX], u64, u64, f64;
    f16: F16, [f16::ZERO, f16::ONE, f16::NEG_INFINITY, f16::INFINITY], f16, f32, f16;
    bf16: BF16, [bf16::ZERO, bf16::ONE, bf16::NEG_INFINITY, bf16::INFINITY], bf16, f32, bf16;
    f32: F32, [0.0, 1.0, f32::NEG_INFINITY, f32::INFINITY], f32, f32, f32;
    f64: F64, [0.0, 1.0, f64::NEG_INFINITY, f64::INFINITY], f64, f64, f64;
}
