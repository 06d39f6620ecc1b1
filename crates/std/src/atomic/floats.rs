//! Atomic floats, in the three scopes of CUDA.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, fence};

/// Gives a relaxed read-modify-write another ordering.
#[inline(always)]
fn ordered<T>(order: Ordering, update: impl FnOnce() -> T) -> T {
    if matches!(order, Release | AcqRel | SeqCst) {
        fence(order);
    }
    let old = update();
    if matches!(order, Acquire | AcqRel | SeqCst) {
        fence(order);
    }
    old
}

/// The GPU's addition flushes subnormal `f32` values to zero. With a term at least this large, none
/// can be the sum or change it.
#[cfg(target_arch = "nvptx64")]
const NEVER_FLUSHED: f32 = f32::from_bits((127 - 100) << 23);

macro_rules! atomic_floats {
    ($($name:ident($float:ident in $cell:ident, $register:ident), $scope:literal, $threads:literal $(, $unsafe:tt)?;)*) => {$(
        #[doc = concat!("An `", stringify!($float), "` that ", $threads, " may update at once.")]
        ///
        /// It has the float's size and alignment. Each update returns the value that was there before.
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name($cell);

        #[allow(clippy::missing_safety_doc, reason = "the type names the threads that may share it")]
        impl $name {
            /// One that holds `value`.
            pub const fn new(value: $float) -> Self {
                Self($cell::new(value.to_bits()))
            }

            /// The value, once nothing shares it.
            pub fn into_inner(self) -> $float {
                $float::from_bits(self.0.into_inner())
            }

            /// Reads the value. Panics for `Release` and `AcqRel`.
            #[inline(always)]
            pub $($unsafe)? fn load(&self, order: Ordering) -> $float {
                $float::from_bits(self.0.load(order))
            }

            /// Replaces the value. Panics for `Acquire` and `AcqRel`.
            #[inline(always)]
            pub $($unsafe)? fn store(&self, value: $float, order: Ordering) {
                self.0.store(value.to_bits(), order);
            }

            /// Adds `value`. The order of the additions, and so their rounding, varies.
            #[inline(always)]
            pub $($unsafe)? fn fetch_add(&self, value: $float, order: Ordering) -> $float {
                ordered(order, || self.add(value))
            }

            /// Subtracts `value`.
            #[inline(always)]
            pub $($unsafe)? fn fetch_sub(&self, value: $float, order: Ordering) -> $float {
                ordered(order, || self.add(-value))
            }

            /// Keeps the bits that are set in both.
            #[inline(always)]
            pub $($unsafe)? fn fetch_and(&self, value: $float, order: Ordering) -> $float {
                $float::from_bits(self.0.fetch_and(value.to_bits(), order))
            }

            /// Keeps the bits that are set in either.
            #[inline(always)]
            pub $($unsafe)? fn fetch_or(&self, value: $float, order: Ordering) -> $float {
                $float::from_bits(self.0.fetch_or(value.to_bits(), order))
            }

            /// Keeps the bits that are set in just one.
            #[inline(always)]
            pub $($unsafe)? fn fetch_xor(&self, value: $float, order: Ordering) -> $float {
                $float::from_bits(self.0.fetch_xor(value.to_bits(), order))
            }

            #[inline(always)]
            fn add(&self, value: $float) -> $float {
                #[cfg(target_arch = "nvptx64")]
                if size_of::<$float>() == 8 || value.abs() >= NEVER_FLUSHED.into() {
                    let old;
                    // SAFETY: a live cell, which the threads of this scope share.
                    unsafe {
                        core::arch::asm!(
                            concat!("atom.relaxed.", $scope, ".add.", stringify!($float), " {}, [{}], {};"),
                            out($register) old, in(reg64) self.0.as_ptr(), in($register) value,
                        );
                    }
                    return old;
                }
                let sum = |bits| ($float::from_bits(bits) + value).to_bits();
                $float::from_bits(self.0.update(Relaxed, Relaxed, sum))
            }
        }
    )*};
}

atomic_floats! {
    AtomicF32(f32 in AtomicU32, reg32), "gpu", "all threads of a device";
    AtomicF64(f64 in AtomicU64, reg64), "gpu", "all threads of a device";
    BlockAtomicF32(f32 in AtomicU32, reg32), "cta", "only the threads of one block", unsafe;
    BlockAtomicF64(f64 in AtomicU64, reg64), "cta", "only the threads of one block", unsafe;
    SystemAtomicF32(f32 in AtomicU32, reg32), "sys", "all devices and the host";
    SystemAtomicF64(f64 in AtomicU64, reg64), "sys", "all devices and the host";
}
