//! Integers and `bool`.

use core::ops::{BitAnd, BitOr, BitXor, Not};

use super::arithmetic::Operators;
use super::{Element, Number};

/// An [`Element`] with `&`, `|`, `^` and `!`: `bool` and the integers.
pub trait Bits:
    Element + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// A signed or unsigned integer of 8, 16, 32 or 64 bits.
pub trait Integer: Number + Bits {
    /// `self << count`. A count that is negative, or at least the type's width, gives 0.
    fn shift_left(self, count: Self) -> Self;

    /// `self >> count`. A count that is negative, or at least the type's width, gives -1 for a
    /// negative `self` and 0 otherwise.
    fn shift_right(self, count: Self) -> Self;
}

impl Bits for bool {}

/// `value < 0`, in a form that unsigned types accept without a warning.
#[inline(always)]
fn is_negative<T: Element>(value: T) -> bool {
    value < T::ZERO
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Operators for $type {
            #[inline(always)]
            fn portable_add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn portable_sub(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn portable_mul(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn portable_div(self, other: Self) -> Self {
                if other == 0 { 0 } else { self.wrapping_div(other) }
            }

            #[inline(always)]
            fn portable_rem(self, other: Self) -> Self {
                if other == 0 { 0 } else { self.wrapping_rem(other) }
            }
        }

        impl Number for $type {
            type Wide = Self;

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                self.wrapping_mul(factor).wrapping_add(addend)
            }

            #[inline(always)]
            fn floor_div(self, divisor: Self) -> Self {
                let inexact = self.portable_rem(divisor) != 0;
                let rounded_up = inexact & is_negative(self ^ divisor);
                self.portable_div(divisor).wrapping_sub(rounded_up.into())
            }

            #[inline(always)]
            fn pow(self, exponent: Self) -> Self {
                if is_negative(exponent) {
                    let is_unit = Number::abs(self) == 1;
                    return if !is_unit { 0 } else if exponent & 1 == 1 { self } else { 1 };
                }
                // Not `wrapping_pow`, whose exponent has only 32 bits.
                let (mut power, mut square, mut bits): (Self, _, _) = (1, self, exponent);
                while bits != 0 {
                    if bits & 1 == 1 {
                        power = power.wrapping_mul(square);
                    }
                    square = square.wrapping_mul(square);
                    bits >>= 1;
                }
                power
            }

            #[inline(always)]
            fn abs(self) -> Self {
                if is_negative(self) { self.wrapping_neg() } else { self }
            }

            #[inline(always)]
            fn negate(self) -> Self {
                self.wrapping_neg()
            }
        }

        impl Bits for $type {}

        impl Integer for $type {
            #[inline(always)]
            fn shift_left(self, count: Self) -> Self {
                self.unbounded_shl(u32::try_from(count).unwrap_or(u32::MAX))
            }

            #[inline(always)]
            fn shift_right(self, count: Self) -> Self {
                self.unbounded_shr(u32::try_from(count).unwrap_or(u32::MAX))
            }
        }
    )*};
}

integers!(u8, i8, u16, i16, i32, u32, i64, u64);
