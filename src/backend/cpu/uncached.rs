//! Stores that pass the caches by, which spares reading the memory that they overwrite.

/// Makes such stores, and orders them before whatever its thread does once it is dropped.
#[derive(Default)]
pub struct UncachedStores(std::marker::PhantomData<*const ()>);

impl UncachedStores {
    /// Whether this processor has them. Where it does not, they are ordinary stores.
    pub const EXIST: bool = cfg!(target_arch = "x86_64");

    /// # Safety
    ///
    /// As for [`std::ptr::copy_nonoverlapping`]. Nothing may touch `to` until this is dropped.
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        if (to.addr() | bytes).is_multiple_of(16) {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
            for at in (0..bytes).step_by(16) {
                // SAFETY: the caller's promise, and the target is aligned.
                unsafe {
                    _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()))
                };
            }
            return;
        }
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
    }
}

impl Drop for UncachedStores {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every such processor has the instruction.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}
