//! Exactly specified operations that the GPU does in one instruction, and that `core` lacks.

macro_rules! instructions {
    ($($name:ident($x:ident $(, $rest:ident)*): $type:ty = $intrinsic:literal, $method:ident;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name($x: $type $(, $rest: $type)*) -> $type {
            #[cfg(target_arch = "nvptx64")]
            {
                // SAFETY: this is the intrinsic's signature, and it is defined for every input.
                unsafe extern "C" {
                    #[link_name = $intrinsic]
                    safe fn intrinsic($x: $type $(, $rest: $type)*) -> $type;
                }
                intrinsic($x $(, $rest)*)
            }
            #[cfg(not(target_arch = "nvptx64"))]
            $x.$method($($rest),*)
        }
    )*};
}

instructions! {
    fma_f32(x, y, z): f32 = "llvm.fma.f32", mul_add;
    fma_f64(x, y, z): f64 = "llvm.fma.f64", mul_add;
    sqrt_f32(x): f32 = "llvm.sqrt.f32", sqrt;
    sqrt_f64(x): f64 = "llvm.sqrt.f64", sqrt;
    floor_f32(x): f32 = "llvm.floor.f32", floor;
    floor_f64(x): f64 = "llvm.floor.f64", floor;
    ceil_f32(x): f32 = "llvm.ceil.f32", ceil;
    ceil_f64(x): f64 = "llvm.ceil.f64", ceil;
    trunc_f32(x): f32 = "llvm.trunc.f32", trunc;
    trunc_f64(x): f64 = "llvm.trunc.f64", trunc;
    round_ties_even_f32(x): f32 = "llvm.roundeven.f32", round_ties_even;
    round_ties_even_f64(x): f64 = "llvm.roundeven.f64", round_ties_even;
}

pub(crate) use half_precision::{f16_to_f32, f32_to_f16};

#[cfg(target_arch = "nvptx64")]
mod half_precision {
    use core::arch::asm;

    #[inline(always)]
    pub(crate) fn f16_to_f32(bits: u16) -> f32 {
        let value;
        // SAFETY: the instruction touches only its two registers.
        unsafe {
            asm!("cvt.f32.f16 {}, {};", out(reg32) value, in(reg16) bits, options(pure, nomem, nostack));
        }
        value
    }

    #[inline(always)]
    pub(crate) fn f32_to_f16(value: f32) -> u16 {
        let bits;
        // SAFETY: the instruction touches only its two registers.
        unsafe {
            asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) value, options(pure, nomem, nostack));
        }
        bits
    }
}

/// Unlike those of `half`, these conversions only select and never branch, so loops vectorise.
#[cfg(not(target_arch = "nvptx64"))]
mod half_precision {
    /// The difference of the two exponent biases, in the exponent field of an f32.
    const REBIAS: u32 = (127 - 15) << 23;
    /// The fraction bits that f32 has and f16 lacks.
    const EXTRA_BITS: u32 = 13;
    /// The floats from this one up to 1 are 2^-24 apart, as the subnormals of f16 are.
    const SUBNORMAL_BASE: f32 = 0.5;
    const LEAST_NORMAL: u32 = 0x0400;
    const INFINITY: u32 = 0x7c00;
    const NAN: u32 = 0x7fff;
    const SIGN: u32 = 0x8000;

    #[inline(always)]
    pub(crate) fn f16_to_f32(bits: u16) -> f32 {
        let (sign, magnitude) = (u32::from(bits) & SIGN, u32::from(bits) & !SIGN);
        let subnormal = f32::from_bits(SUBNORMAL_BASE.to_bits() + magnitude) - SUBNORMAL_BASE;
        let rebias = if magnitude < INFINITY { REBIAS } else { 2 * REBIAS };
        let normal = (magnitude << EXTRA_BITS) + rebias;
        let widened = if magnitude < LEAST_NORMAL { subnormal.to_bits() } else { normal };
        f32::from_bits(sign << 16 | widened)
    }

    #[inline(always)]
    pub(crate) fn f32_to_f16(value: f32) -> u16 {
        let (sign, magnitude) = (value.to_bits() >> 16 & SIGN, value.abs().to_bits());
        let subnormal =
            (value.abs() + SUBNORMAL_BASE).to_bits().wrapping_sub(SUBNORMAL_BASE.to_bits());
        // The lowest bit that is kept decides whether a tie carries, which rounds it to even.
        let rounded = magnitude + 0xfff + (magnitude >> EXTRA_BITS & 1);
        let normal = (rounded.wrapping_sub(REBIAS) >> EXTRA_BITS).min(INFINITY);
        let is_subnormal = magnitude < REBIAS + (LEAST_NORMAL << EXTRA_BITS);
        let narrowed = if is_subnormal { subnormal } else { normal };
        (sign | if value.is_nan() { NAN } else { narrowed }) as u16
    }
}
