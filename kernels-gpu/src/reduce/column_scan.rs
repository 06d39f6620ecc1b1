//! Running sums or products along a strided axis in one pass, with the bits of [`scan`](super::scan).
//!
//! A thread holds one chunk in registers. A *strip* is up to [`STRIP`] consecutive chunks of one line,
//! and a block takes 32 neighbouring strips: a lane for each, and a warp for each of their chunks.
//! The leaves of the [`Board`] are the chunks' totals.

use cuda_std::__private::Divisor;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::WARP_SIZE;

use super::board::Board;
use super::chain::LANES;
use super::scan::{CHUNK, Join};

/// The most chunks in a strip. Longer strips would look back less, but leave room for one block only.
pub const STRIP: u32 = 8;

const BRANCHES: u32 = CHUNK as u32;

/// The levels of the tree over 2³² chunks.
const MOST_LEVELS: usize = 7;

/// A scan along the middle axis of a contiguous `[outer, len, inner]` array.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ColumnScan {
    pub input: u64,
    pub output: u64,
    /// Its totals are `[outer, totals_per_line, inner]`, level by level.
    pub board: Board,
    /// 0 where a line is one strip, which has nobody to tell.
    pub totals_per_line: usize,
    pub outer: usize,
    pub len: usize,
    pub inner: Divisor,
    /// The number of chunks in a line, and the length of all but the last.
    pub chunks: u32,
    pub chunk_len: usize,
    pub strips_per_line: Divisor,
    pub join: Join,
}

/// A lane's strip. Chunks and totals are counted in 32 bits, which saves registers.
#[derive(Clone, Copy)]
struct Strip {
    /// Whether it lies within the array.
    exists: bool,
    first_chunk: u32,
    /// The number of its line's first total.
    first_total: usize,
}

impl ColumnScan {
    /// Publishes a chunk's `total`, and returns what all before it in its line join to.
    ///
    /// # Safety
    ///
    /// The whole block must make this call, each thread for its own strip.
    #[inline(always)]
    unsafe fn carry<A: Number>(&self, strip: Strip, mut total: A) -> A {
        let warp = thread::thread_idx_x() / WARP_SIZE;
        let (join, identity) = (self.join, self.join.identity());
        // For each lane: the siblings at one level, and what precedes its ancestor at each.
        let (siblings, befores) = (shared![A; CHUNK * LANES], shared![A; MOST_LEVELS * LANES]);
        let slot = |row: u32| (row * WARP_SIZE + warp::lane_id()) as usize;
        let number = |node: u32| strip.first_total + node as usize * self.inner.value as usize;

        // At each level: its first total on the board, and the ancestors of the line's last chunk,
        // of the strip's first, and of this thread's.
        let (mut first, mut last, mut start) = (0, self.chunks - 1, strip.first_chunk);
        let mut node = start + warp;
        let mut publishes = strip.exists && start + STRIP < self.chunks;
        let (mut level, mut before_chunk) = (0, identity);
        // SAFETY: the caller's promise. Between barriers, a slot that is written has one thread.
        unsafe {
            while last > 0 {
                if publishes {
                    self.board.publish(number(first + node), total);
                }
                // The warps share the siblings that earlier strips have.
                let earlier = if strip.exists { start % BRANCHES } else { 0 };
                let mut numbers = [None; (BRANCHES / STRIP) as usize];
                for (i, wanted) in numbers.iter_mut().enumerate() {
                    let sibling = i as u32 * STRIP + warp;
                    *wanted =
                        (sibling < earlier).then(|| number(first + start - earlier + sibling));
                }
                for (i, &found) in self.board.await_totals(numbers, identity).iter().enumerate() {
                    siblings.write(slot(i as u32 * STRIP + warp), found);
                }
                if level == 0 {
                    siblings.write(slot(node % BRANCHES), total);
                }
                thread::sync_threads();

                // Above the chunks all warps have the same ancestors, and only the last can publish.
                if level == 0 || warp == STRIP - 1 {
                    // Unrolled any further, the loads would push the chunk out of the registers.
                    let (mut before, mut at, count) = (identity, 0, node % BRANCHES);
                    while at < count {
                        for sibling in (0..4).map(|i| at + i) {
                            let value = siblings.read(slot(sibling.min(count - 1)));
                            before =
                                join.of(before, if sibling < count { value } else { identity });
                        }
                        at = opaque_word(at + 4);
                    }
                    match level {
                        0 => before_chunk = before,
                        _ => befores.write(slot(level), before),
                    }
                    total = join.of(before, total);
                }
                thread::sync_threads();
                publishes &= node % BRANCHES == BRANCHES - 1;
                (first, level) = (first + last + 1, level + 1);
                (last, start, node) = (last / BRANCHES, start / BRANCHES, node / BRANCHES);
            }
            let mut before_span = identity;
            while level > 1 {
                level = opaque_word(level - 1);
                before_span = join.of(before_span, befores.read(slot(level)));
            }
            join.of(before_span, before_chunk)
        }
    }
}

/// The blocks on a multiprocessor, as the registers for a chunk and for such totals bound them.
const fn resident_blocks(total_bytes: usize) -> u32 {
    if total_bytes == 8 { 2 } else { 3 }
}

/// # Safety
///
/// `job` must describe an input of `T`, an output of `T::Sum` and a board for totals of `T::Total`,
/// all apart. Blocks must have a warp for each chunk of a line, up to [`STRIP`], and cover the strips.
#[kernel(T = all, max_threads = STRIP * WARP_SIZE, min_blocks = resident_blocks(size_of::<T::Total>()))]
pub unsafe fn scan_columns<T: Element>(job: ColumnScan) {
    // SAFETY: the whole block is here.
    let ticket = unsafe { job.board.draw_ticket() };
    let (row, column) =
        job.inner.divide(u64::from(ticket) * LANES as u64 + u64::from(warp::lane_id()));
    let (outer, along) = job.strips_per_line.divide(row);
    let (outer, column, inner) = (outer as usize, column as usize, job.inner.value as usize);
    let strip = Strip {
        exists: outer < job.outer,
        first_chunk: along as u32 * STRIP,
        first_total: outer * job.totals_per_line * inner + column,
    };

    let skipped = (strip.first_chunk + thread::thread_idx_x() / WARP_SIZE) as usize * job.chunk_len;
    let first = (outer * job.len + skipped) * inner + column;
    let left = if strip.exists { job.len.saturating_sub(skipped) } else { 0 };
    // Opaque, it is compared with constants.
    let held = || opaque_word(left.min(job.chunk_len) as u32) as usize;
    let identity = job.join.identity::<T::Total>();

    let (input, loaded) = ((job.input as *const T).wrapping_add(first), held());
    let mut values = [identity.cast::<T>(); CHUNK];
    for (i, value) in values.iter_mut().enumerate() {
        if i < loaded {
            // SAFETY: the caller's promise.
            *value = unsafe { *input.add(i * inner) };
        }
    }
    let total = job.join.fixed(
        #[inline(always)]
        |join| values.iter().fold(identity, |sum, value| join.of(sum, value.cast())),
    );
    // SAFETY: the whole block is here.
    let carry = unsafe { job.carry(strip, total) };

    // Adding the chunk up again takes fewer registers than keeping its wider sums.
    let (output, stored) = ((job.output as *mut T::Sum).wrapping_add(first), held());
    job.join.fixed(
        #[inline(always)]
        |join| {
            let mut sum = identity;
            for (i, value) in values.iter().enumerate() {
                sum = join.of(sum, value.cast());
                if i < stored {
                    // SAFETY: the caller's promise; chunks share no element.
                    unsafe { *output.add(i * inner) = join.of(carry, sum).cast() };
                }
            }
        },
    );
}
