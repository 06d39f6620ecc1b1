//! How the blocks of a single-pass scan learn what precedes them: by *looking back* at the totals
//! that earlier blocks have published.
//!
//! The totals of a line form a tree with 32 branches. Whoever has the last of 32 siblings also
//! publishes their total, and so on up. At each level a block then needs only its earlier siblings'
//! totals, so no long chain of waits forms, and no sum depends on timing.
//!
//! Blocks take their work by an atomic ticket, and wait only for earlier work. Its blocks are running
//! or done, so the earliest unfinished one never waits. Each published word also says that it is
//! ready, so relaxed atomics need no fence.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::block;
use cuda_std::prelude::*;

/// A published word is this bit and 32 bits of a total.
const READY: u64 = 1 << 32;

/// The nanoseconds between two looks at a word that is not ready.
const PAUSE: u32 = 100;

/// The address of `u64`s that start as zero: the next ticket, and then the totals.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Board(pub u64);

impl Board {
    /// The `u64`s of a board for so many totals, of so many bytes each.
    pub const fn len(totals: usize, total_bytes: usize) -> usize {
        1 + totals * (total_bytes / size_of::<u32>())
    }

    /// This block's number, in the order in which the blocks started.
    ///
    /// # Safety
    ///
    /// Every thread of the block must make this call, once.
    #[inline(always)]
    pub unsafe fn draw_ticket(self) -> u32 {
        let draws = thread::thread_idx_x() == 0;
        // SAFETY: the caller's promise.
        unsafe { block::broadcast(if draws { atomic::add(self.0 as *mut u32, 1) } else { 0 }, 0) }
    }

    #[inline(always)]
    unsafe fn words<A>(&self, number: usize) -> &[AtomicU64] {
        let first = (self.0 as *const AtomicU64).wrapping_add(Self::len(number, size_of::<A>()));
        // SAFETY: the caller's promise.
        unsafe { core::slice::from_raw_parts(first, size_of::<A>() / size_of::<u32>()) }
    }

    /// # Safety
    ///
    /// The board must have a total of this type and number.
    #[inline(always)]
    pub unsafe fn publish<A: Number>(self, number: usize, total: A) {
        let mut bits = 0u64;
        // SAFETY: the caller's promise, and a total has four or eight bytes.
        unsafe {
            (&raw mut bits).cast::<A>().write(total);
            for (half, word) in self.words::<A>(number).iter().enumerate() {
                word.store(READY | u64::from((bits >> (32 * half)) as u32), Relaxed);
            }
        }
    }

    /// Waits until the numbered totals are published, and returns them, with `absent` for each `None`.
    ///
    /// # Safety
    ///
    /// As for [`publish`](Self::publish).
    #[inline(always)]
    pub unsafe fn await_totals<A: Number, const N: usize>(
        self,
        numbers: [Option<usize>; N],
        absent: A,
    ) -> [A; N] {
        loop {
            let (mut totals, mut ready) = ([absent; N], READY);
            for i in 0..N {
                let Some(number) = numbers[i] else { continue };
                let mut bits = 0u64;
                // SAFETY: the caller's promise.
                for (half, word) in unsafe { self.words::<A>(number) }.iter().enumerate() {
                    let word = word.load(Relaxed);
                    (bits, ready) = (bits | u64::from(word as u32) << (32 * half), ready & word);
                }
                // SAFETY: any bits are a valid total.
                totals[i] = unsafe { (&raw const bits).cast::<A>().read() };
            }
            if ready != 0 {
                return totals;
            }
            thread::nanosleep(PAUSE);
        }
    }
}
