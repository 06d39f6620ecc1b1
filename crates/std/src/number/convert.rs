//! Conversions between element types.
//!
//! Every type widens exactly to one of six primitives and can be made from each of them, so any
//! pair converts with one rounding.

use half::{bf16, f16};

use crate::math::instruction::{f16_to_f32, f32_to_f16};

/// Seals [`Element`](super::Element): it cannot be named outside this crate.
pub trait Convert: Sized {
    /// A primitive that holds every value of this type, and that the hardware compares.
    type Widened: Primitive;

    fn widened(self) -> Self::Widened;
    fn convert_i32(value: i32) -> Self;
    fn convert_u32(value: u32) -> Self;
    fn convert_i64(value: i64) -> Self;
    fn convert_u64(value: u64) -> Self;
    fn convert_f32(value: f32) -> Self;
    fn convert_f64(value: f64) -> Self;

    #[inline(always)]
    fn convert_from<T: Convert>(value: T) -> Self {
        value.widened().convert()
    }
}

/// One of the six types that [`Convert`] goes through.
pub trait Primitive: Copy + PartialOrd {
    fn convert<U: Convert>(self) -> U;
}

macro_rules! primitives {
    ($($type:ty => $method:ident),*) => {$(
        impl Primitive for $type {
            #[inline(always)]
            fn convert<U: Convert>(self) -> U {
                U::$method(self)
            }
        }
    )*};
}

primitives! {
    i32 => convert_i32, u32 => convert_u32, i64 => convert_i64, u64 => convert_u64,
    f32 => convert_f32, f64 => convert_f64
}

/// Implements `Convert` with one expression for all six sources.
macro_rules! convert {
    ($type:ty => $widened:ty, |$value:ident| $body:expr) => {
        convert!($type => $widened, |$value| $body; convert_i32 i32, convert_u32 u32,
            convert_i64 i64, convert_u64 u64, convert_f32 f32, convert_f64 f64);
    };
    ($type:ty => $widened:ty, |$value:ident| $body:expr; $($method:ident $source:ty),*) => {
        impl Convert for $type {
            type Widened = $widened;

            #[inline(always)]
            fn widened(self) -> $widened {
                self.into()
            }

            $(#[inline(always)]
            fn $method($value: $source) -> Self {
                $body
            })*
        }
    };
}

convert!(bool => u32, |value| value != 0 as _);
convert!(u8 => u32, |value| value as _);
convert!(i8 => i32, |value| value as _);
convert!(u16 => u32, |value| value as _);
convert!(i16 => i32, |value| value as _);
convert!(i32 => i32, |value| value as _);
convert!(u32 => u32, |value| value as _);
convert!(i64 => i64, |value| value as _);
convert!(u64 => u64, |value| value as _);
convert!(f32 => f32, |value| value as _);
convert!(f64 => f64, |value| value as _);

impl Convert for f16 {
    type Widened = f32;

    #[inline(always)]
    fn widened(self) -> f32 {
        f16_to_f32(self.to_bits())
    }

    // An integer that f32 has to round is far beyond the range of f16, so only one rounding counts.
    #[inline(always)]
    fn convert_i32(value: i32) -> Self {
        Self::convert_f32(value as f32)
    }

    #[inline(always)]
    fn convert_u32(value: u32) -> Self {
        Self::convert_f32(value as f32)
    }

    #[inline(always)]
    fn convert_i64(value: i64) -> Self {
        Self::convert_f32(value as f32)
    }

    #[inline(always)]
    fn convert_u64(value: u64) -> Self {
        Self::convert_f32(value as f32)
    }

    #[inline(always)]
    fn convert_f32(value: f32) -> Self {
        Self::from_bits(f32_to_f16(value))
    }

    #[inline(always)]
    fn convert_f64(value: f64) -> Self {
        Self::convert_f32(round_to_odd(value))
    }
}

impl Convert for bf16 {
    type Widened = f32;

    #[inline(always)]
    fn widened(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn convert_i32(value: i32) -> Self {
        let magnitude = Self::convert_u32(value.unsigned_abs());
        if value < 0 { -magnitude } else { magnitude }
    }

    #[inline(always)]
    fn convert_u32(value: u32) -> Self {
        // Folding the low 8 bits into the ninth leaves a number that f32 holds exactly.
        let odd = (value | ((value & 0xff) + 0xff)) & !0xff;
        Self::convert_f32(if value < 1 << 24 { value } else { odd } as f32)
    }

    #[inline(always)]
    fn convert_i64(value: i64) -> Self {
        let magnitude = Self::convert_u64(value.unsigned_abs());
        if value < 0 { -magnitude } else { magnitude }
    }

    #[inline(always)]
    fn convert_u64(value: u64) -> Self {
        // Folding the low 11 bits into the twelfth leaves a number that f64 holds exactly.
        let odd = (value | ((value & 0x7ff) + 0x7ff)) & !0x7ff;
        Self::convert_f64(if value < 1 << 53 { value } else { odd } as f64)
    }

    #[inline(always)]
    fn convert_f32(value: f32) -> Self {
        let bits = value.to_bits();
        // The lowest bit that is kept decides whether a tie carries, which rounds it to even.
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
        Self::from_bits((if value.is_nan() { 0x7fff_0000 } else { rounded } >> 16) as u16)
    }

    #[inline(always)]
    fn convert_f64(value: f64) -> Self {
        Self::convert_f32(round_to_odd(value))
    }
}

/// Truncates to f32, and sets the lowest bit if anything was lost. Rounding that to a narrower type
/// gives what rounding `value` would; rounding to nearest twice does not.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | u32::from(f64::from(nearest) != value))
}
