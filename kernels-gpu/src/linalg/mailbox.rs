//! How running blocks hand values to each other.
//!
//! A slot holds one value, in 64-bit words that each carry half their bits as payload and half as
//! the number of a *round*. So a word says by itself that it is ready: there is no fence and no
//! separate flag, and a value travels in one store and one load. It orders no other memory.
//!
//! Even and odd rounds have separate slots. A block may post in round `r + 2` only once every
//! reader of that slot is done with round `r`. That holds by itself if, in each round, each block
//! receives something from every other, and posts only after all its threads have finished
//! receiving the round before.
//!
//! A block may wait only for blocks that are sure to run: any of a cooperative launch, or those that
//! drew an earlier ticket.

use cuda_std::prelude::*;
use cuda_std::tensor::relaxed;

/// The bytes of a slot, for both of its rounds and the widest value.
pub const SLOT_BYTES: usize = 32;

/// A wait of this many polls, which is several seconds, is a bug. It ends in a panic, not a hang.
const PATIENCE: u32 = 1 << 24;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Mailbox {
    /// Memory that starts as zeros.
    pub address: u64,
    pub slots: u32,
    /// The launch's round 0. Those of earlier launches are lower, and none is zero.
    pub first_round: u32,
}

impl Mailbox {
    #[inline(always)]
    fn words<T>(&self, round: u32, slot: u32) -> *mut u64 {
        const { assert!(size_of::<T>() == 4 || size_of::<T>() == 8) };
        let slot = (round & 1) * self.slots + slot;
        (self.address as *mut u64).wrapping_add(slot as usize * (size_of::<T>() / 4))
    }

    /// Publishes a value of four or eight bytes. All values of a launch must have one size.
    #[inline(always)]
    pub unsafe fn post<T: Number>(&self, round: u32, slot: u32, value: T) {
        let (to, tag) = (self.words::<T>(round, slot), u64::from(self.first_round + round) << 32);
        // SAFETY: the job's promise; the value has the size that it is read as.
        unsafe {
            if size_of::<T>() == 4 {
                relaxed::store(to, tag | u64::from(core::mem::transmute_copy::<T, u32>(&value)));
            } else {
                let bits = core::mem::transmute_copy::<T, u64>(&value);
                relaxed::store_pair(to, [tag | bits & 0xffff_ffff, tag | bits >> 32]);
            }
        }
    }

    /// What the slot holds, and whether that was posted in this round.
    #[inline(always)]
    unsafe fn peek<T: Number>(&self, round: u32, slot: u32) -> (T, bool) {
        let from = self.words::<T>(round, slot);
        let is_current = |word: u64| (word >> 32) as u32 == self.first_round + round;
        // SAFETY: the job's promise; any bits are a number.
        unsafe {
            if size_of::<T>() == 4 {
                let word = relaxed::load(from);
                (core::mem::transmute_copy(&(word as u32)), is_current(word))
            } else {
                let [low, high] = relaxed::load_pair(from);
                let bits = high << 32 | low & 0xffff_ffff;
                (core::mem::transmute_copy(&bits), is_current(low) & is_current(high))
            }
        }
    }

    /// Waits until all these slots have been posted in this round. Their loads travel together. A
    /// lane with fewer to read repeats one.
    ///
    /// Lanes leave at different times, so a `sync_warp` should follow.
    #[inline(always)]
    pub unsafe fn receive<T: Number, const N: usize>(&self, round: u32, slots: [u32; N]) -> [T; N] {
        let mut polls = 0;
        loop {
            let (mut values, mut are_ready) = ([T::ZERO; N], true);
            for i in 0..N {
                // SAFETY: the job's promise.
                let (value, is_ready) = unsafe { self.peek(round, slots[i]) };
                (values[i], are_ready) = (value, are_ready & is_ready);
            }
            if are_ready {
                return values;
            }
            polls += 1;
            assert!(polls < PATIENCE, "a block waits for a value that no other block posts");
            relaxed::spin();
        }
    }
}
