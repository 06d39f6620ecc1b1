//! Not a module of the builder: `supplement.rs` compiles this file into the GPU's `core`, as `core::supplement`.
//!
//! It holds what LLVM's PTX back end lacks or gets wrong. An exported function is reached either because
//! `supplement.rs` has renamed another to it, or because `ptx/remainder.rs` writes a call.

use crate::arch::asm;
use crate::sync::atomic::{Ordering, fence};

/// Gives a relaxed read-modify-write an ordering, by a fence before it and another when this is dropped. The back
/// end writes an `atom` with no ordering, whichever was asked for.
pub(crate) struct Fences(Ordering);

impl Fences {
    #[inline(always)]
    pub(crate) fn around(order: Ordering) -> Self {
        match order {
            Ordering::Release | Ordering::AcqRel => fence(Ordering::Release),
            Ordering::SeqCst => fence(Ordering::SeqCst),
            Ordering::Relaxed | Ordering::Acquire => {}
        }
        Self(order)
    }
}

impl Drop for Fences {
    #[inline(always)]
    fn drop(&mut self) {
        if matches!(self.0, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst) {
            fence(Ordering::Acquire);
        }
    }
}

/// The back end has no fence for one thread alone.
#[inline(always)]
pub(crate) fn compiler_fence() {
    // SAFETY: no instruction.
    unsafe { asm!("", options(nostack)) }
}

/// For `CStr::from_ptr`. Under its own name it would clash with a crate that defines it.
#[unsafe(no_mangle)]
unsafe extern "C" fn __core_strlen(text: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: the text is terminated. Volatile, so that LLVM cannot turn the loop into `strlen`.
    while unsafe { text.add(len).read_volatile() } != 0 {
        len += 1;
    }
    len
}

// The "unadjusted" ABI gives each function exactly the type of the intrinsic that it stands in for.
macro_rules! float_functions {
    ($float:ident, $register:ident, $fma:ident => $trunc:ident, $rem:ident, $to_u128:ident, $to_i128:ident) => {
        /// With this in place of the intrinsic, a truncation that the compiler writes is always part of a `%`.
        #[unsafe(no_mangle)]
        #[inline(always)]
        extern "unadjusted" fn $trunc(x: $float) -> $float {
            let whole;
            // SAFETY: the instruction touches only its two registers.
            unsafe {
                asm!(
                    concat!("cvt.rzi.", stringify!($float), ".", stringify!($float), " {}, {};"),
                    out($register) whole, in($register) x,
                    options(pure, nomem, nostack),
                );
            }
            whole
        }

        /// Long division, with digits so wide that the usual case takes one step. Every step is exact.
        #[unsafe(no_mangle)]
        extern "unadjusted" fn $rem(x: $float, y: $float) -> $float {
            const DIGIT: $float = (1u64 << ($float::MANTISSA_DIGITS - 1)) as $float;
            let (mut rest, divisor) = (x.abs(), y.abs());
            if !(rest < $float::INFINITY && divisor > 0.0) {
                return $float::NAN;
            }
            let mut scaled = divisor;
            while scaled * DIGIT <= rest {
                scaled *= DIGIT;
            }
            while rest >= divisor {
                // The quotient may have been rounded up to the next integer.
                rest = crate::intrinsics::$fma(-$trunc(rest / scaled), scaled, rest);
                if rest < 0.0 {
                    rest += scaled;
                }
                scaled *= 1.0 / DIGIT;
            }
            rest.copysign(x)
        }

        #[unsafe(no_mangle)]
        extern "unadjusted" fn $to_u128(x: $float) -> u128 {
            to_u128(x as f64)
        }

        #[unsafe(no_mangle)]
        extern "unadjusted" fn $to_i128(x: $float) -> i128 {
            let magnitude = to_u128(x.abs() as f64);
            if x < 0.0 {
                0i128.saturating_sub_unsigned(magnitude)
            } else {
                0i128.saturating_add_unsigned(magnitude)
            }
        }
    };
}

float_functions!(f32, reg32, fmaf32 => __core_trunc_f32, __core_rem_f32, __core_f32_to_u128, __core_f32_to_i128);
float_functions!(f64, reg64, fmaf64 => __core_trunc_f64, __core_rem_f64, __core_f64_to_u128, __core_f64_to_i128);

/// The casts to `u64` saturate, and so deal with negative numbers, NaN and overflow.
#[inline(always)]
fn to_u128(x: f64) -> u128 {
    const HALF: f64 = (1u128 << 64) as f64;
    if x >= HALF * HALF {
        return u128::MAX;
    }
    let high = (x / HALF) as u64;
    (high as u128) << 64 | (x - high as f64 * HALF) as u64 as u128
}
