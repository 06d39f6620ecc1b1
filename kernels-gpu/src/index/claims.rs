//! Shares a block's few slots of shared memory among many bins. The first bin to ask for a slot
//! keeps it, so a frequent one is likely to have one.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::prelude::*;

/// For each of `SLOTS` slots, a power of two: 0, or one more than the bin that has it.
#[derive(Clone, Copy)]
pub struct Claims<const SLOTS: u32>(pub Shared<u32>);

impl<const SLOTS: u32> Claims<SLOTS> {
    /// The slot of `bin`, unless another bin has taken it.
    ///
    /// # Safety
    ///
    /// The words must have been cleared, and be used only by this since. `bin` is below `u32::MAX`.
    #[inline(always)]
    pub unsafe fn claim(self, bin: u32) -> Option<u32> {
        let slot = bin.wrapping_mul(0x9e37_79b9) >> (32 - SLOTS.ilog2());
        // SAFETY: the caller's promise.
        let owner = unsafe { AtomicU32::from_ptr(self.0.as_ptr().add(slot as usize)) };
        let owner = match owner.load(Relaxed) {
            0 => owner.compare_exchange(0, bin + 1, Relaxed, Relaxed).err().unwrap_or(bin + 1),
            known => known,
        };
        (owner == bin + 1).then_some(slot)
    }

    /// The bin that has `slot`.
    ///
    /// # Safety
    ///
    /// Some bin must have claimed it, and a barrier must follow the last claim.
    #[inline(always)]
    pub unsafe fn owner(self, slot: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.0.read(slot as usize) - 1 }
    }
}
