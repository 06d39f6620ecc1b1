//! How the blocks of an LU panel agree on a column's pivot row.
//!
//! Each block posts its best row's merit, and then that row. One of its warps reads all the merits,
//! and then the winning row, which has arrived meanwhile. Ties go to the first thread of the first
//! block.

use cuda_std::prelude::*;
use cuda_std::warp::FULL_MASK;

use super::Mailbox;
use super::line::WIDTH;
use super::pivot::greatest;

pub const MOST_THREADS: usize = 256;
const WARPS: usize = MOST_THREADS / 32;

/// The merits that a lane reads.
const MERITS: usize = 4;
pub const MOST_BLOCKS: usize = 32 * MERITS;

/// A row travels with its position behind it, as the first bits of one more element.
const POSITION: usize = WIDTH;

/// The slots of a block's row, which starts a sector.
const ROW_SLOTS: u32 = WIDTH as u32 + 4;

/// The mailbox's slots for the blocks of one matrix.
#[inline(always)]
pub const fn slots(blocks: u32) -> u32 {
    MOST_BLOCKS as u32 + blocks * ROW_SLOTS
}

pub struct Election<T> {
    mailbox: Mailbox,
    first_slot: u32,
    block: u32,
    blocks: u32,
    merits: Shared<T>,
    /// The pivot row, from the pivot on.
    pub row: Shared<T>,
}

impl<T: Float> Election<T> {
    /// Every thread of the block must make this call, and each of [`hold`](Self::hold).
    #[inline(always)]
    pub unsafe fn new(mailbox: Mailbox, batch: u32, block: u32, blocks: u32) -> Self {
        let (merits, row) = (shared![T; WARPS], shared![T; WIDTH + 1]);
        let id = thread::thread_idx_x() as usize;
        // SAFETY: each element has one writer, and a barrier follows.
        unsafe {
            if id < WARPS {
                merits.write(id, -T::ONE);
            }
            if id < 32 {
                row.write(id, T::ZERO);
                row.write(id + 32, T::ZERO);
            }
            if id == 0 {
                row.write(POSITION, T::ZERO);
            }
        }
        thread::sync_threads();
        Self { mailbox, first_slot: batch * slots(blocks), block, blocks, merits, row }
    }

    /// Leaves the row of the greatest merit in [`row`](Self::row), and returns its position. One
    /// thread of the block is asked to `share` its row there, and to tell its position.
    #[inline(always)]
    pub unsafe fn hold(&self, step: u32, merit: T, share: impl FnOnce(Shared<T>) -> u32) -> u32 {
        let (id, lane) = (thread::thread_idx_x(), warp::lane_id());
        let position = self.row.slice(POSITION, 1).cast::<u32>();
        // SAFETY: the job's promise. Barriers separate each write to shared memory from its reads.
        unsafe {
            let (best, holders) = greatest(merit, 32);
            if lane == 0 {
                self.merits.write(id as usize / 32, best);
            }
            thread::sync_threads();
            let (best, warp) = first_greatest(self.merits.cast::<Merits<T>>().read(0).0);
            if self.blocks > 1 && id == 0 {
                self.mailbox.post(step, self.first_slot + self.block, best);
            }
            if id == 32 * warp + holders.trailing_zeros() {
                position.write(0, share(self.row));
            }
            thread::sync_threads();
            if self.blocks > 1 {
                if id < 32 {
                    self.exchange(step);
                }
                thread::sync_threads();
            }
            position.read(0)
        }
    }

    /// Replaces the block's best row with the best of all.
    #[inline(always)]
    unsafe fn exchange(&self, step: u32) {
        let (lane, last) = (warp::lane_id(), self.blocks - 1);
        let places = [lane, lane + 32, POSITION as u32];
        let slots_of = |block: u32| {
            let first = self.first_slot + MOST_BLOCKS as u32 + block * ROW_SLOTS;
            [first + places[0], first + places[1], first + places[2]]
        };
        // SAFETY: as in `hold`; each element of the row belongs to one lane.
        unsafe {
            for i in 0..3 {
                if i < 2 || lane == 0 {
                    self.mailbox.post(
                        step,
                        slots_of(self.block)[i],
                        self.row.read(places[i] as usize),
                    );
                }
            }
            let mut slots = [0; MERITS];
            for i in 0..MERITS {
                slots[i] = self.first_slot + last.min(lane * MERITS as u32 + i as u32);
            }
            let merits = self.mailbox.receive::<T, MERITS>(step, slots);
            warp::sync_warp(FULL_MASK);
            let (merit, which) = first_greatest(merits);
            let holder = greatest(merit, 32).1.trailing_zeros();
            let winner = warp::broadcast(FULL_MASK, lane * MERITS as u32 + which, holder).min(last);
            let values = self.mailbox.receive::<T, 3>(step, slots_of(winner));
            warp::sync_warp(FULL_MASK);
            for i in 0..3 {
                if i < 2 || lane == 0 {
                    self.row.write(places[i] as usize, values[i]);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Merits<T>([T; WARPS]);

/// The greatest of a power of two of merits, and where it is first.
#[inline(always)]
fn first_greatest<T: Float, const N: usize>(mut merits: [T; N]) -> (T, u32) {
    let mut places = [0; N];
    for level in 0..N.ilog2() {
        for i in 0..N >> (level + 1) {
            let is_right = merits[2 * i + 1] > merits[2 * i];
            merits[i] = if is_right { merits[2 * i + 1] } else { merits[2 * i] };
            places[i] = if is_right { places[2 * i + 1] + (1 << level) } else { places[2 * i] };
        }
    }
    (merits[0], places[0])
}
