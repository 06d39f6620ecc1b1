//! A stable radix sort of long rows, after Adinets and Merrill's Onesweep (arXiv 2206.01784).
//!
//! [`count_digits`] reads the rows once, and finds where each digit starts in each pass. Then
//! [`sweep`] is launched for each byte of the keys. A block ranks one tile, learns how many of each
//! digit precede it from the [`Board`], and writes runs.

use cuda_std::__private::Divisor;
use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::tensor::{opaque, opaque_pointer, opaque_word};
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::board::{Board, DIGITS, Link};
use super::key::{Order, Word};
use super::stretch::{self, COUNTERS, Stretches};
use super::{THREADS, held_items};

/// The elements of a thread, whose keys and ranks must fit its 80 registers.
const NARROW_ITEMS: usize = 24;
const WIDE_ITEMS: usize = 16;

/// The elements that a thread reads from the sorted tile before it writes any.
const BATCH: usize = 8;

/// The elements of a block.
pub const fn tile_len(width: usize) -> usize {
    THREADS as usize * if width == 8 { WIDE_ITEMS } else { NARROW_ITEMS }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Count {
    pub rows: Stretches,
    pub order: Order,
    pub board: Board,
}

/// # Safety
///
/// As for [`Stretches::read`], and the board must be as it describes itself.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = stretch::BLOCKS)]
pub unsafe fn count_digits<W: Word>(job: Count) {
    let (width, thread, row) = (size_of::<W>() as u32, thread::thread_idx_x(), job.rows.row());
    // With several copies of each counter, equal keys cost no more than random ones.
    let copies = (COUNTERS / DIGITS) as u32 / width;
    // SAFETY: the caller's promise. Between the barriers, counters are only updated atomically.
    unsafe {
        block::assume_threads(THREADS);
        let counters = stretch::counters();
        let first = job.order.key(*(job.rows.input as *const W).add(row * job.rows.row_len));
        let own_copy =
            opaque(counters.slice((thread % copies) as usize, COUNTERS - copies as usize + 1));
        let mut differing = W::ZERO;
        job.rows.read(
            #[inline(always)]
            |batch| {
                batch.each(
                    #[inline(always)]
                    |_, bits: W| {
                        let key = job.order.key(bits);
                        differing = differing | (key ^ first);
                        for byte in 0..width {
                            let bin = byte * THREADS + key.byte(byte);
                            own_copy.atomic_add((bin * copies) as usize, 1);
                        }
                    },
                );
            },
        );
        let differing = block::reduce(differing.nonzero_bytes(), |a, b| a | b);
        if thread == 0 {
            atomic::or(job.board.differing(), differing);
        }
        // The sum of the blocks' scans is the scan of their sums.
        for byte in 0..width {
            let count = stretch::total(counters, byte * THREADS + thread, copies.ilog2());
            let (before, _) = block::exclusive_scan(count, 0, |a, b| a + b);
            atomic::add(job.board.start::<W>(row, byte), before.into());
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sweep {
    pub input: u64,
    /// The passes write to these two in turn, and the last to the first.
    pub values: [u64; 2],
    /// Likewise. Between passes, each holds a plane of `u32`s for each half of the indices. The last
    /// pass writes `u64`s.
    pub indices: [u64; 2],
    pub order: Order,
    pub board: Board,
    pub len: usize,
    /// The elements of all rows.
    pub total: usize,
    pub tiles_per_row: Divisor,
    pub byte: u32,
    /// The 32-bit halves of an index that can differ from zero; none if no indices are wanted.
    pub index_halves: u32,
    pub wants_values: bool,
}

/// A pass's place among those that run. A byte that is the same in all of each row needs none.
#[derive(Clone, Copy)]
struct Turn {
    is_first: bool,
    /// The passes that follow.
    left: u32,
}

impl Turn {
    #[inline(always)]
    fn of(byte: u32, differing: u32) -> Option<Self> {
        let passes = differing.max(1);
        let (is_first, later) = (passes.trailing_zeros() == byte, passes >> byte);
        (later & 1 == 1).then_some(Self { is_first, left: (later >> 1).count_ones() })
    }

    /// Which of two buffers it reads, and which it writes.
    #[inline(always)]
    fn route(self, [last, other]: [u64; 2]) -> (u64, u64) {
        if self.left.is_multiple_of(2) { (other, last) } else { (last, other) }
    }

    /// The tag of a count that includes the portion's earlier tiles. A pass leaves it in every
    /// status word, and the next has the other, so the words need no clearing.
    #[inline(always)]
    fn inclusive(self) -> u32 {
        2 + self.left % 2
    }
}

/// One pass, if its byte needs one.
///
/// # Safety
///
/// [`count_digits`] and the passes of the lower bytes must have run, once, on the same board. `job`
/// must describe arrays that are apart, and the grid have a block of [`THREADS`] for each tile.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = 3)]
pub unsafe fn sweep<W: Word>(job: Sweep) {
    // SAFETY: the caller's promise.
    unsafe {
        block::assume_threads(THREADS);
        let Some(turn) = Turn::of(job.byte, *job.board.differing()) else { return };
        if const { size_of::<W>() == 8 } {
            sweep_tile::<W, WIDE_ITEMS>(&job, turn, shared![u64; tile_len(8)].cast());
        } else {
            sweep_tile::<W, NARROW_ITEMS>(&job, turn, shared![u32; tile_len(4)]);
        }
    }
}

/// Where a block's tile lies.
#[derive(Clone, Copy)]
struct Tile {
    row: usize,
    /// That of its first element.
    column: usize,
    count: u32,
}

impl Tile {
    /// This thread's `N` items, from an array of the rows' shape. Any past the tile's end are zero.
    ///
    /// # Safety
    ///
    /// The array must be readable.
    #[inline(always)]
    unsafe fn load<W: Word, const N: usize>(self, job: &Sweep, array: u64) -> [W; N] {
        let first = self.row * job.len + self.column + block::item_number::<N>(0);
        let (first, mut items) = ((array as *const W).wrapping_add(first), [W::ZERO; N]);
        // SAFETY: the caller's promise.
        let read = |i: usize| unsafe { *first.add(i * WARP_SIZE as usize) };
        if self.count == N as u32 * THREADS {
            (0..N).for_each(|i| items[i] = read(i));
        } else {
            let held = held_items::<N>(self.count);
            (0..N).for_each(|i| items[i] = if (i as u32) < held { read(i) } else { W::ZERO });
        }
        items
    }

    /// Writes the sorted tile's runs to the array at `to`, whose elements lie `step` bytes apart.
    /// `read` gives the item at a place and its digit, and `note` is told that digit.
    ///
    /// # Safety
    ///
    /// The shifts must have been written.
    #[inline(always)]
    unsafe fn scatter<W: Word>(
        self,
        shifts: Shared<u64>,
        read: impl Fn(usize) -> (W, u32),
        note: impl Fn(usize, u32),
        (to, step): (u64, usize),
        write: impl Fn(*mut u8, W),
    ) {
        let mut place = thread::thread_idx_x();
        while place < self.count {
            let (mut batch, mut moves) = ([(W::ZERO, 0); BATCH], [0; BATCH]);
            (0..BATCH).for_each(|i| batch[i] = read(place as usize + i * DIGITS));
            for i in 0..BATCH {
                // SAFETY: the caller's promise.
                moves[i] = unsafe { shifts.read(batch[i].1 as usize) } as usize;
            }
            (0..BATCH).for_each(|i| note(place as usize + i * DIGITS, batch[i].1));
            let to = opaque_pointer((to as *const u8).wrapping_add(place as usize * step));
            let left = opaque_word(self.count - place) as usize;
            for i in 0..BATCH {
                if i * DIGITS < left {
                    let offset = moves[i].wrapping_add(i * DIGITS).wrapping_mul(step);
                    write(to.cast_mut().wrapping_add(offset), batch[i].0);
                }
            }
            place += BATCH as u32 * THREADS;
        }
    }
}

/// # Safety
///
/// As for [`sweep`]. `buffer` must have room for a tile of `W`s, and for one of `u32`s.
#[inline(always)]
unsafe fn sweep_tile<W: Word, const N: usize>(job: &Sweep, turn: Turn, buffer: Shared<u32>) {
    const { assert!(N.is_multiple_of(BATCH)) };
    let counters = shared![u32; DIGITS * (THREADS / WARP_SIZE) as usize];
    // For each digit: its elements' positions in the output, less their places in the sorted tile.
    let shifts = shared![u64; DIGITS];
    let (thread, tile_len) = (thread::thread_idx_x(), N * DIGITS);
    let digit_of = |bits: W| job.order.key(bits).byte(job.byte);

    // SAFETY: the caller's promise. Ranks are a permutation, and so are the positions in a row.
    unsafe {
        let ticket = job.board.draw_ticket(job.byte);
        let (row, number) = job.tiles_per_row.divide(ticket.into());
        let column = number as usize * tile_len;
        let count = (job.len - column).min(tile_len) as u32;
        let tile = Tile { row: row as usize, column, count };

        // Rank the tile. What fills up a row's last one stays at its end.
        let (from, to) = turn.route(job.values);
        let values = tile.load::<W, N>(job, if turn.is_first { job.input } else { from });
        let mut digits = [0; N];
        (0..N).for_each(|i| digits[i] = digit_of(values[i]));
        if count < tile_len as u32 {
            let held = held_items::<N>(count);
            (0..N).for_each(|i| digits[i] |= if (i as u32) < held { 0 } else { THREADS - 1 });
        }
        let ranks = block::rank(digits, 8, counters);

        // Publish the count of this thread's digit, and sort the tile while the others' arrive.
        let first = counters.read(thread as usize);
        let end = if thread + 1 < THREADS { counters.read(thread as usize + 1) } else { count };
        let link = Link::publish(&job.board, ticket, number as u32, turn.inclusive(), end - first);
        let sorted = buffer.cast::<W>();
        (0..N).for_each(|i| sorted.write(ranks[i] as usize, values[i]));
        let starts = job.board.start::<W>(tile.row, job.byte);
        let start = (tile.row * job.len) as u64 + link.resolve(&job.board, starts);
        warp::sync_warp(FULL_MASK);
        shifts.write(thread as usize, start.wrapping_sub(first.into()));
        thread::sync_threads();

        // The indices will need the digits, which take the counters' place.
        let (digits, writes) = (counters.cast::<u8>(), job.wants_values || turn.left > 0);
        let read = |place| {
            let bits = sorted.read(place);
            (bits, digit_of(bits))
        };
        let note = |place, digit: u32| {
            if job.index_halves > 0 {
                digits.write(place, digit as u8);
            }
        };
        tile.scatter(shifts, read, note, (to, size_of::<W>()), |to, bits| {
            if writes {
                *to.cast() = bits;
            }
        });

        let (from, to) = turn.route(job.indices);
        let mut half = 0;
        while half < job.index_halves as usize {
            let plane = 4 * (half * job.total) as u64;
            let mut indices = [0; N];
            if turn.is_first {
                // A thread's items may straddle a multiple of 2³².
                let first = column + opaque_word(block::item_number::<N>(0) as u32) as usize;
                let index = |i: usize| (first + i * WARP_SIZE as usize) as u64 >> (32 * half);
                (0..N).for_each(|i| indices[i] = index(i) as u32);
            } else {
                indices = tile.load(job, from + plane);
            }
            thread::sync_threads();
            (0..N).for_each(|i| buffer.write(ranks[i] as usize, indices[i]));
            thread::sync_threads();

            // The last pass writes a low half as a whole `u64`, and then a high half over its top.
            let read = |place| (buffer.read(place), digits.read(place).into());
            let (is_last, ignore) = (turn.left == 0, |_, _| ());
            if is_last && half == 0 {
                tile.scatter(shifts, read, ignore, (to, 8), |to, it| *to.cast() = u64::from(it));
            } else {
                let array = if is_last { (to + 4, 8) } else { (to + plane, 4) };
                tile.scatter(shifts, read, ignore, array, |to, it: u32| *to.cast() = it);
            }
            half += 1;
        }
    }
}
