//! How the blocks of [`onesweep`](super::onesweep) learn what precedes their tiles: by *looking back*
//! at the counts that earlier tiles have published. Each thread does so for one digit.
//!
//! A block takes its tile by an atomic ticket, and waits only for tiles with earlier tickets. Their
//! blocks are running or done, so the earliest unfinished one never waits. Whatever is published is
//! a single word that also says that it is ready, so relaxed atomics need no fence.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use cuda_std::block;
use cuda_std::prelude::*;

use super::THREADS;
use super::onesweep::tile_len;

pub const DIGITS: usize = THREADS as usize;

/// The tiles that a thread looks back at in one go. On Hopper a dozen tiles start in the time of one
/// load, so one at a time would take most of a block's life.
pub const WINDOW: usize = 8;

/// The nanoseconds between two looks at a word that is not ready.
const PAUSE: u32 = 20;

/// A status word is a count below a tag. The tag 0 means that nothing has been published.
const COUNT_BITS: u32 = 30;
/// The tag of a count of the tile alone.
const OWN: u32 = 1;

/// The base-2 logarithm of the most tiles in a *portion*, over which a status word counts.
pub const PORTION_BITS: u32 = 17;

const _: () = assert!(tile_len(4) << PORTION_BITS < 1 << COUNT_BITS);

/// What the blocks of a sort tell each other. All starts as zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Board {
    /// `u32`s: the next ticket of each of eight passes, then a bit for each byte in which the keys
    /// of some row differ.
    pub tickets: u64,
    /// `u64`s, `[row, byte, portion, digit]`. For a row's first portion: where the digit starts.
    /// For a later one: one more than the digit's count in those before it.
    pub starts: u64,
    /// `u32`s, `[tile, digit]`. [`WINDOW`] further tiles precede the first.
    pub statuses: u64,
    /// A row's portions, and the base-2 logarithm of their tiles.
    pub portions: usize,
    pub portion_bits: u32,
}

impl Board {
    /// The number of this block's tile among those of all rows.
    ///
    /// # Safety
    ///
    /// Every thread of the block must make this call, once.
    #[inline(always)]
    pub unsafe fn draw_ticket(&self, byte: u32) -> u32 {
        let (tickets, draws) = (self.tickets as *mut u32, thread::thread_idx_x() == 0);
        // SAFETY: the caller's promise.
        unsafe {
            block::broadcast(if draws { atomic::add(tickets.add(byte as usize), 1) } else { 0 }, 0)
        }
    }

    #[inline(always)]
    pub fn differing(&self) -> *mut u32 {
        (self.tickets as *mut u32).wrapping_add(8)
    }

    #[inline(always)]
    fn begins_portion(&self, tile: u32) -> bool {
        tile & ((1 << self.portion_bits) - 1) == 0
    }

    /// The first portion's entry for this thread's digit.
    #[inline(always)]
    pub fn start<W>(&self, row: usize, byte: u32) -> *mut u64 {
        let list = (row * size_of::<W>() + byte as usize) * self.portions;
        (self.starts as *mut u64).wrapping_add(list * DIGITS + thread::thread_idx_x() as usize)
    }
}

/// A tile's part in the chain of counts of this thread's digit.
pub struct Link {
    status: *mut u32,
    /// The tile's number in its row.
    tile: u32,
    /// The tag of a count that includes the portion's earlier tiles.
    inclusive: u32,
    count: u32,
}

impl Link {
    /// Publishes the tile's own `count`.
    ///
    /// # Safety
    ///
    /// The ticket must be this block's. `inclusive` must be 2 or 3, the same in all of a pass, and
    /// the other in the next.
    #[inline(always)]
    pub unsafe fn publish(
        board: &Board,
        ticket: u32,
        tile: u32,
        inclusive: u32,
        count: u32,
    ) -> Self {
        let at = ticket as usize * DIGITS + thread::thread_idx_x() as usize;
        let link =
            Self { status: (board.statuses as *mut u32).wrapping_add(at), tile, inclusive, count };
        link.store(if board.begins_portion(tile) { inclusive } else { OWN }, count);
        link
    }

    #[inline(always)]
    fn store(&self, tag: u32, count: u32) {
        // SAFETY: the promise made to `publish`.
        unsafe { AtomicU32::from_ptr(self.status) }.store(tag << COUNT_BITS | count, Relaxed);
    }

    /// Waits for the earlier tiles, and returns where in its row the tile's run of the digit starts.
    ///
    /// # Safety
    ///
    /// `starts` must be the [`Board::start`] of the tile's row and the pass's byte.
    #[inline(always)]
    pub unsafe fn resolve(self, board: &Board, starts: *mut u64) -> u64 {
        let portion = (self.tile >> board.portion_bits) as usize;
        // SAFETY: the caller's promise. The first portion's entries no longer change.
        unsafe {
            let (start, mut before) = (*starts, 0);
            if !board.begins_portion(self.tile) {
                let count = look_back(self.status, self.inclusive);
                self.store(self.inclusive, count + self.count);
                before = count.into();
            }
            let carry = |portion: usize| AtomicU64::from_ptr(starts.add(portion * DIGITS));
            if portion > 0 {
                while carry(portion).load(Relaxed) == 0 {
                    thread::nanosleep(PAUSE);
                }
                before += carry(portion).load(Relaxed) - 1;
            }
            if board.begins_portion(self.tile + 1) && portion + 1 < board.portions {
                carry(portion + 1).store(before + u64::from(self.count) + 1, Relaxed);
            }
            start + before
        }
    }
}

/// The count of this thread's digit in the portion's tiles before the one with this status word.
///
/// # Safety
///
/// It must not be the portion's first tile.
#[inline(always)]
unsafe fn look_back(mut status: *mut u32, inclusive: u32) -> u32 {
    let mut sum = 0u32;
    loop {
        let mut words = [0; WINDOW];
        for (i, word) in words.iter_mut().enumerate() {
            // SAFETY: a portion's first tile ends the search, and a window precedes every tile.
            *word = unsafe { AtomicU32::from_ptr(status.sub((i + 1) * DIGITS)) }.load(Relaxed);
        }
        let (mut passed, mut goes_on, mut is_done) = (0, true, false);
        for &word in &words {
            is_done |= goes_on & (word >> COUNT_BITS == inclusive);
            let is_own = goes_on & (word >> COUNT_BITS == OWN);
            let counts = is_own | goes_on & is_done;
            sum = sum.wrapping_add(if counts { word } else { 0 });
            (passed, goes_on) = (passed + u32::from(is_own), is_own);
        }
        if is_done {
            // The tags have added up above the count, which cannot overflow into them.
            return sum % (1 << COUNT_BITS);
        } else if !goes_on {
            thread::nanosleep(PAUSE);
        }
        status = status.wrapping_sub(passed as usize * DIGITS);
    }
}
