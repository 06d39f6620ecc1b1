//! Fetching the input of later blocks into the L2 cache.

use crate::thread;

/// The bytes that one prefetch brings.
pub const CACHE_LINE: usize = 128;

/// For a kernel whose blocks read consecutive stretches of an array, and then compute or wait for
/// too long to keep memory busy. Each block asks for the stretch of one that will start soon after.
///
/// The default fetches nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Prefetch {
    /// The address of the stretch that block 0 asks for, and that of the array's end.
    pub first: u64,
    pub end: u64,
    pub block_bytes: u32,
}

impl Prefetch {
    /// Does this thread's part for the `block`th block of a one-dimensional launch.
    #[inline(always)]
    pub fn start(&self, block: u32) {
        let first = self.first + u64::from(block) * u64::from(self.block_bytes);
        let bytes = self.end.saturating_sub(first).min(self.block_bytes.into()) as u32;
        let mut at = thread::thread_idx_x() * CACHE_LINE as u32;
        while at < bytes {
            // SAFETY: it is only a hint.
            #[cfg(target_arch = "nvptx64")]
            unsafe {
                core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) first + u64::from(at), options(nostack));
            }
            at = crate::tensor::opaque_word(at + thread::block_dim_x() * CACHE_LINE as u32);
        }
    }
}
