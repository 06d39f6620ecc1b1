//! Atomic updates of global or shared memory. Each returns the value that was there before.
//!
//! The functions are relaxed: add a fence from [`crate::thread`] to order other accesses around them. Every
//! function is unsafe for one reason: `target` must be valid and aligned, and every concurrent
//! access to it must be atomic too.
//!
//! The types, such as [`AtomicF32`], take an ordering as `core`'s atomics do.

mod floats;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub use floats::{
    AtomicF32, AtomicF64, BlockAtomicF32, BlockAtomicF64, SystemAtomicF32, SystemAtomicF64,
};

use crate::number::{DType, Element, Integer, Number, Portable};

/// Evaluates `$body` with `$cell` as the unsigned atomic at `$target` and `$word` as its integer.
macro_rules! with_cell {
    ($target:ident: $type:ty, |$cell:ident, $word:ident| $body:expr) => {
        match size_of::<$type>() {
            1 => with_cell!(@ $target, AtomicU8, u8, $cell, $word, $body),
            2 => with_cell!(@ $target, AtomicU16, u16, $cell, $word, $body),
            4 => with_cell!(@ $target, AtomicU32, u32, $cell, $word, $body),
            _ => with_cell!(@ $target, AtomicU64, u64, $cell, $word, $body),
        }
    };
    (@ $target:ident, $atomic:ty, $integer:ty, $cell:ident, $word:ident, $body:expr) => {{
        type $word = $integer;
        let $cell = <$atomic>::from_ptr($target.cast());
        $body
    }};
}

/// # Safety
///
/// `A` and `B` must have one size, and the bits must be a valid `B`.
#[inline(always)]
unsafe fn recast<A: Copy, B: Copy>(value: A) -> B {
    // SAFETY: the caller's promise.
    unsafe { (&raw const value).cast::<B>().read() }
}

/// Stores `new` if `target` holds the bits of `current`.
///
/// # Safety
///
/// See the [module](self).
#[inline(always)]
pub unsafe fn compare_exchange<T: Element>(target: *mut T, current: T, new: T) -> Result<T, T> {
    // SAFETY: the caller's promise; the cell has `T`'s size and only ever holds a `T`.
    unsafe {
        with_cell!(target: T, |cell, Word| {
            match cell.compare_exchange(recast::<T, Word>(current), recast(new), Relaxed, Relaxed) {
                Ok(old) => Ok(recast(old)),
                Err(old) => Err(recast(old)),
            }
        })
    }
}

/// Stores `value`.
///
/// # Safety
///
/// See the [module](self).
#[inline(always)]
pub unsafe fn exchange<T: Element>(target: *mut T, value: T) -> T {
    // SAFETY: as in `compare_exchange`.
    unsafe {
        with_cell!(target: T, |cell, Word| recast(cell.swap(recast::<T, Word>(value), Relaxed)))
    }
}

/// Replaces the value by `change` of it, trying again if another thread got there first.
///
/// # Safety
///
/// See the [module](self).
#[inline(always)]
pub unsafe fn update<T: Element>(target: *mut T, change: impl Fn(T) -> T) -> T {
    // SAFETY: as in `compare_exchange`.
    unsafe {
        let mut seen = with_cell!(target: T, |cell, Word| recast::<Word, T>(cell.load(Relaxed)));
        while let Err(now) = compare_exchange(target, seen, change(seen)) {
            seen = now;
        }
        seen
    }
}

/// Adds `value`. Integers wrap. The order of float additions, and so their rounding, varies from
/// run to run, and a GPU flushes subnormal `f32` values to zero.
///
/// # Safety
///
/// See the [module](self).
#[inline(always)]
pub unsafe fn add<T: Number>(target: *mut T, value: T) -> T {
    // SAFETY: the caller's promise; each arm names `T`'s own width.
    unsafe {
        match T::DTYPE {
            DType::U8
            | DType::I8
            | DType::U16
            | DType::I16
            | DType::I32
            | DType::U32
            | DType::I64
            | DType::U64 => {
                with_cell!(target: T, |cell, Word| {
                    recast(cell.fetch_add(recast::<T, Word>(value), Relaxed))
                })
            }
            #[cfg(target_arch = "nvptx64")]
            DType::F32 => {
                let old: f32;
                core::arch::asm!(
                    "atom.add.f32 {}, [{}], {};",
                    out(reg32) old, in(reg64) target, in(reg32) value.cast::<f32>(),
                );
                old.cast()
            }
            #[cfg(target_arch = "nvptx64")]
            DType::F64 => {
                let old: f64;
                core::arch::asm!(
                    "atom.add.f64 {}, [{}], {};",
                    out(reg64) old, in(reg64) target, in(reg64) value.cast::<f64>(),
                );
                old.cast()
            }
            _ => {
                update(target, |old| (Portable(old.cast::<f64>()) + Portable(value.cast())).cast())
            }
        }
    }
}

macro_rules! extremum {
    ($doc:literal, $name:ident, $fetch:ident, $fallback:ident) => {
        #[doc = $doc]
        ///
        /// # Safety
        ///
        /// See the [module](self).
        #[inline(always)]
        pub unsafe fn $name<T: Number>(target: *mut T, value: T) -> T {
            // SAFETY: the caller's promise; each arm names `T`'s own type.
            unsafe {
                match T::DTYPE {
                    DType::I32 => {
                        AtomicI32::from_ptr(target.cast()).$fetch(value.cast(), Relaxed).cast()
                    }
                    DType::U32 => {
                        AtomicU32::from_ptr(target.cast()).$fetch(value.cast(), Relaxed).cast()
                    }
                    DType::I64 => {
                        AtomicI64::from_ptr(target.cast()).$fetch(value.cast(), Relaxed).cast()
                    }
                    DType::U64 => {
                        AtomicU64::from_ptr(target.cast()).$fetch(value.cast(), Relaxed).cast()
                    }
                    _ => update(target, |old| Element::$fallback(old, value)),
                }
            }
        }
    };
}

extremum!("Keeps the smaller of the two values; NaN wins.", min, fetch_min, minimum);
extremum!("Keeps the larger of the two values; NaN wins.", max, fetch_max, maximum);

macro_rules! bitwise {
    ($($name:ident = $fetch:ident),*) => {$(
        #[doc = concat!("Keeps the bitwise `", stringify!($name), "` of the two values.")]
        ///
        /// # Safety
        ///
        /// See the [module](self).
        #[inline(always)]
        pub unsafe fn $name<T: Integer>(target: *mut T, value: T) -> T {
            // SAFETY: as in `compare_exchange`.
            unsafe {
                with_cell!(target: T, |cell, Word| {
                    recast(cell.$fetch(recast::<T, Word>(value), Relaxed))
                })
            }
        }
    )*};
}

bitwise!(and = fetch_and, or = fetch_or, xor = fetch_xor);
