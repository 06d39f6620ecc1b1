//! Stable sorts of rows that fit a block. A block takes as many whole rows as it has room for.

use core::num::NonZeroU32;

use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::tensor::{opaque, opaque_pointer};

use super::key::{Order, Word};
use super::{THREADS, held_items};

/// The neighbours in a row that a thread of [`sort_short`] places.
pub const CHUNK: usize = 4;

/// The longest row for [`sort_short`]. From here on, a radix sort takes fewer instructions.
pub const SHORT: usize = 96;

/// The elements of a thread of [`sort_medium`], and of a block.
const ITEMS: usize = 16;
pub const TILE: usize = ITEMS * THREADS as usize;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    pub input: u64,
    /// Where the sorted elements go, or 0.
    pub values: u64,
    /// Where the `u64` places that they had in their rows go, or 0.
    pub indices: u64,
    pub order: Order,
    /// The elements of all rows.
    pub total: usize,
    pub len: NonZeroU32,
    /// The elements of a block's rows.
    pub per_block: u32,
}

impl Rows {
    /// The position of this block's first element, and how many it has.
    #[inline(always)]
    pub(super) fn share(&self) -> (usize, u32) {
        let start = thread::block_idx_x() as usize * self.per_block as usize;
        (start, (self.total - start).min(self.per_block as usize) as u32)
    }
}

#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Chunk<W>([W; CHUNK]);

/// Finds each element's place by counting those of its row that precede it.
///
/// # Safety
///
/// `job` must describe arrays that are apart, with elements as wide as `W` and rows of at most
/// [`SHORT`]. A block must have [`THREADS`] threads, and at least one row but no more chunks.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = 4)]
pub unsafe fn sort_short<W: Word>(job: Rows) {
    const ROOM: usize = CHUNK * THREADS as usize;
    let table = shared![Chunk<W>; THREADS as usize];
    let (sorted, origins) = (shared![W; ROOM], shared![u8; ROOM]);
    let ((start, count), len, thread) = (job.share(), job.len.get(), thread::thread_idx_x());
    let chunks = job.len.div_ceil(const { NonZeroU32::new(CHUNK as u32).unwrap() });
    let (row_start, own) = (thread / chunks * len, thread % chunks);
    let column = own * CHUNK as u32;
    let held = if row_start < count { (len - column) as usize } else { 0 };

    // SAFETY: the caller's promise. The places of a row's elements are a permutation.
    unsafe {
        let input = (job.input as *const W).wrapping_add(start + (row_start + column) as usize);
        let (mut values, mut keys) = ([W::ZERO; CHUNK], [W::MAX; CHUNK]);
        for i in 0..CHUNK {
            if i < held {
                values[i] = *input.add(i);
            }
        }
        for i in 0..CHUNK {
            if i < held {
                keys[i] = job.order.key(values[i]);
            }
        }
        table.write(thread as usize, Chunk(keys));
        thread::sync_threads();

        if held > 0 {
            let mut places = [row_start; CHUNK];
            for other in 0..chunks.get() {
                let Chunk(theirs) = table.read((thread - own + other) as usize);
                for i in 0..CHUNK {
                    // In an earlier chunk, an equal key precedes too.
                    let bound = keys[i].wrapping_add(W::cut((other < own).into()));
                    theirs.iter().for_each(|&key| places[i] += u32::from(key < bound));
                }
            }
            for i in 0..CHUNK {
                if i < held {
                    // The greatest key's bound wrapped around, and missed all of the earlier chunks.
                    let missed = if keys[i] == W::MAX { column } else { 0 };
                    let ties: u32 = (0..i).map(|j| u32::from(keys[j] == keys[i])).sum();
                    let place = (places[i] + missed + ties) as usize;
                    sorted.write(place, values[i]);
                    origins.write(place, column as u8 + i as u8);
                }
            }
        }
        thread::sync_threads();

        for i in 0..CHUNK as u32 {
            let at = (i * THREADS + thread) as usize;
            if at < count as usize && job.values != 0 {
                *(job.values as *mut W).add(start + at) = sorted.read(at);
            }
            if at < count as usize && job.indices != 0 {
                *(job.indices as *mut u64).add(start + at) = origins.read(at).into();
            }
        }
    }
}

/// This thread's items of a tile, of which `held` exist. The others are zero.
///
/// # Safety
///
/// So many elements must be readable.
#[inline(always)]
unsafe fn load<W: Word>(tile: *const W, held: usize) -> [W; ITEMS] {
    let own = tile.wrapping_add(block::item_number::<ITEMS>(0));
    // SAFETY: the caller's promise.
    unsafe {
        let mut values = [W::ZERO; ITEMS];
        for i in 0..ITEMS {
            if i < held {
                values[i] = *own.add(i * warp::WARP_SIZE as usize);
            }
        }
        values
    }
}

/// A radix sort of the whole tile: by each byte in which its keys differ, and last by row. The keys
/// stay where they are in shared memory, and only their positions move.
///
/// # Safety
///
/// `job` must describe arrays that are apart, with elements as wide as `W` and rows of more than
/// [`SHORT`]. A block must have [`THREADS`] threads, from one row to [`TILE`] elements, and dynamic
/// shared memory for a tile.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = if size_of::<W>() == 8 { 3 } else { 4 })]
pub unsafe fn sort_medium<W: Word>(job: Rows) {
    let (tile, moved) = (Shared::<W>::dynamic(), shared![u16; TILE]);
    let counters = shared![u32; 256 * (THREADS / warp::WARP_SIZE) as usize];
    let ((start, count), width) = (job.share(), size_of::<W>() as u32);

    // SAFETY: the caller's promise. Ranks are a permutation, and each call of `block` is a barrier.
    unsafe {
        block::assume_threads(THREADS);
        let input = (job.input as *const W).add(start);
        let held = held_items::<ITEMS>(count) as usize;

        let (first, mut differing) = (job.order.key(*input), W::ZERO);
        let (values, mut origins) = (load(input, held), [0; ITEMS]);
        for i in 0..ITEMS {
            let key = job.order.key(values[i]);
            differing = differing | if i < held { key ^ first } else { W::ZERO };
            origins[i] = block::item_number::<ITEMS>(i) as u32;
            // What fills the tile up stays at its end.
            tile.write(origins[i] as usize, if i < held { key } else { W::MAX });
        }
        let mut passes = block::reduce(differing.nonzero_bytes(), |a, b| a | b);
        passes |= u32::from(passes != 0 && count > job.len.get()) << width;

        while passes != 0 {
            let (byte, mut digits) = (passes.trailing_zeros(), [0; ITEMS]);
            if byte < width {
                let digit = |at: u32| tile.cast::<u8>().read((at * width + byte) as usize);
                (0..ITEMS).for_each(|i| digits[i] = digit(origins[i]).into());
            } else {
                (0..ITEMS).for_each(|i| digits[i] = origins[i] / job.len);
            }
            let ranks = block::rank(digits, 8, counters);
            (0..ITEMS).for_each(|i| moved.write(ranks[i] as usize, origins[i] as u16));
            thread::sync_threads();
            (0..ITEMS).for_each(|i| origins[i] = moved.read(block::item_number::<ITEMS>(i)).into());
            passes &= passes - 1;
        }

        // Working these out again is cheaper than keeping all that came of them.
        let (input, held) = (opaque_pointer(input), held_items::<ITEMS>(count) as usize);
        let tile = opaque(tile);
        let place =
            |i: usize| start + block::item_number::<ITEMS>(0) + i * warp::WARP_SIZE as usize;
        if job.indices != 0 {
            for i in 0..ITEMS {
                if i < held {
                    *(job.indices as *mut u64).add(place(i)) = (origins[i] % job.len).into();
                }
            }
        }
        if job.values != 0 {
            // A key does not tell the sign of a zero, or one NaN from another.
            let mut values = load(input, held);
            (0..ITEMS).for_each(|i| tile.write(block::item_number::<ITEMS>(i), values[i]));
            thread::sync_threads();
            (0..ITEMS).for_each(|i| values[i] = tile.read(origins[i] as usize));
            for i in 0..ITEMS {
                if i < held {
                    *(job.values as *mut W).add(place(i)) = values[i];
                }
            }
        }
    }
}

const _: () = assert!(SHORT <= 256 && TILE / SHORT < 256, "a column, or a row, is one byte");
