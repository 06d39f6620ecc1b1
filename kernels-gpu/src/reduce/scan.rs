//! Running sums or products along the middle axis of a contiguous `[outer, len, inner]` array.
//!
//! The axis is cut into short chunks, which threads add up from left to right. The chunks' totals are
//! scanned in the same way into *carries*, which leave out the chunk's own total, and each chunk's carry
//! is added to its running sums. Every kernel keeps that order, so all give the same bits.
//!
//! A GPU takes one pass: the kernels here serve short lines, and [`chained_scan`](super::chained_scan)
//! and [`column_scan`](super::column_scan) all others. The CPU pays dearly for a barrier, so it runs
//! [`scan_direct`] twice, for the totals and for the sums.

use cuda_std::__private::Divisor;
use cuda_std::prelude::*;

use crate::walk::{BATCH, thread_number};

pub const THREADS: u32 = 128;

/// The longest chunk: a tile of them, in 64-bit totals, leaves room for six blocks on Hopper.
pub const CHUNK: usize = 32;

/// The elements that a block of [`scan_staged`] holds.
pub const TILE: usize = THREADS as usize * CHUNK;

const BANKS: usize = 32;

/// How a scan joins two values.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    Sum,
    Product,
}

impl Join {
    /// Joining this changes nothing, not even the sign of a zero.
    #[inline(always)]
    pub fn identity<A: Number>(self) -> A {
        if self == Self::Product { A::ONE } else { (-0.0f32).cast() }
    }

    #[inline(always)]
    pub fn of<A: Number>(self, a: A, b: A) -> A {
        if self == Self::Product { a * b } else { a + b }
    }

    /// Calls `body` with `self` as a constant, so that its loops do not choose.
    #[inline(always)]
    pub fn fixed<R>(self, body: impl Fn(Self) -> R) -> R {
        if self == Self::Product { body(Self::Product) } else { body(Self::Sum) }
    }
}

/// One pass. A *group* is the `inner` chunks that lie interleaved in one stretch of memory; groups
/// follow one another without gaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scan {
    pub input: u64,
    /// Where the running sums go; 0 in the first pass.
    pub output: u64,
    /// For [`scan_direct`]: a `[groups, inner]` array of totals, which the first pass writes, or of the
    /// carries that the second reads. A single chunk needs neither, and has 0.
    pub totals: u64,
    pub len: usize,
    pub inner: Divisor,
    /// The number of chunks along the axis, and the length of all but the last.
    pub chunks: Divisor,
    pub chunk_len: usize,
    pub groups: usize,
    /// For [`scan_staged`]: those of as many whole lines as fit a tile.
    pub groups_per_block: usize,
    pub join: Join,
    /// Whether each sum leaves out its own element, as a carry does.
    pub is_exclusive: bool,
}

/// What one thread adds up.
#[derive(Clone, Copy)]
struct Chunk {
    /// How many precede it in its line.
    along: usize,
    /// The position of its first element.
    start: usize,
    len: usize,
}

impl Scan {
    #[inline(always)]
    fn inner(&self) -> usize {
        self.inner.value as usize
    }

    #[inline(always)]
    fn chunk(&self, number: usize) -> Chunk {
        let (group, column) = self.inner.divide(number as u64);
        let (line, along) = self.chunks.divide(group);
        let skipped = along as usize * self.chunk_len;
        Chunk {
            along: along as usize,
            start: (line as usize * self.len + skipped) * self.inner() + column as usize,
            len: self.chunk_len.min(self.len - skipped),
        }
    }

    /// A chunk's total. With a carry, its running results are stored too. `load` and `store` take a
    /// distance from its first element.
    #[inline(always)]
    fn accumulate<A: Number>(
        &self,
        chunk: Chunk,
        carry: Option<A>,
        load: impl Fn(usize) -> A,
        store: impl Fn(usize, A),
    ) -> A {
        self.join.fixed(
            #[inline(always)]
            |join| self.fold(join, chunk, carry, &load, &store),
        )
    }

    /// [`accumulate`](Self::accumulate), for a constant `join`.
    #[inline(always)]
    fn fold<A: Number>(
        &self,
        join: Join,
        chunk: Chunk,
        carry: Option<A>,
        load: impl Fn(usize) -> A,
        store: impl Fn(usize, A),
    ) -> A {
        let (inner, mut sum, mut done) = (self.inner(), join.identity(), 0);
        let mut absorb = |at: usize, value: A| {
            let before = sum;
            sum = join.of(sum, value);
            if let Some(carry) = carry {
                store(at * inner, join.of(carry, if self.is_exclusive { before } else { sum }));
            }
        };
        while done + BATCH <= chunk.len {
            let values: [A; BATCH] = core::array::from_fn(|i| load((done + i) * inner));
            (0..BATCH).for_each(|i| absorb(done + i, values[i]));
            done += BATCH;
        }
        (done..chunk.len).for_each(|at| absorb(at, load(at * inner)));
        sum
    }
}

/// A thread for each chunk, straight from memory: coalesced where `inner` spans a warp.
///
/// # Safety
///
/// `job` must describe an input of `T`, an output of `T::Sum` and totals of `T::Total`, all apart.
#[kernel(T = all, max_threads = THREADS)]
pub unsafe fn scan_direct<T: Element>(job: Scan) {
    let number = thread_number() as usize;
    if number < job.groups * job.inner() {
        let (chunk, slot) = (job.chunk(number), (job.totals as *mut T::Total).wrapping_add(number));
        // SAFETY: the caller's promise; chunks share no element.
        unsafe {
            let carry = (job.output != 0)
                .then(|| if job.totals == 0 { job.join.identity() } else { *slot });
            let total = job.accumulate(
                chunk,
                carry,
                |at| (*(job.input as *const T).add(chunk.start + at)).cast(),
                |at, sum| *(job.output as *mut T::Sum).add(chunk.start + at) = sum.cast(),
            );
            if carry.is_none() {
                *slot = total;
            }
        }
    }
}

/// A block for each run of whole lines, which passes through shared memory: coalesced for any `inner`.
///
/// # Safety
///
/// As for [`scan_direct`]; blocks must have [`THREADS`] threads, and each at least one line. A line has
/// at most [`CHUNK`] chunks.
#[kernel(T = all, max_threads = THREADS, min_blocks = 6)]
pub unsafe fn scan_staged<T: Element>(job: Scan) {
    const STEP: usize = THREADS as usize;
    let tile = shared![T::Total; TILE + TILE / BANKS];
    // Where a line has several chunks, they are more than half full on average.
    let totals = shared![T::Total; 2 * TILE / CHUNK];
    // Chunks of odd length start in different banks as they are; even ones need a gap.
    let gaps = u32::from(job.chunk_len.is_multiple_of(2));
    let slot = |at: usize| (at as u32 + at as u32 / BANKS as u32 * gaps) as usize;

    let thread = thread::thread_idx_x() as usize;
    let group = thread::block_idx_x() as usize * job.groups_per_block;
    let (first, end) =
        (group * job.inner(), job.groups.min(group + job.groups_per_block) * job.inner());
    let start = job.chunk(first).start;
    let len = job.chunk(end).start - start;

    // SAFETY: the caller's promise. Between barriers, each slot has one thread.
    unsafe {
        let input = (job.input as *const T).add(start);
        let mut at = thread;
        while at < len {
            let values: [T; BATCH] =
                core::array::from_fn(|i| *input.add((at + i * STEP).min(len - 1)));
            // Slots past `len` exist, since batches divide the tile.
            (0..BATCH).for_each(|i| tile.write(slot(at + i * STEP), values[i].cast()));
            at += BATCH * STEP;
        }
        thread::sync_threads();

        // A line of several chunks takes a round for their totals first.
        let mut has_totals = job.chunks.value == 1;
        loop {
            let mut number = first + thread;
            while number < end {
                let (chunk, own) = (job.chunk(number), number - first);
                let carry = has_totals.then(|| {
                    let earlier = (1..chunk.along + 1).rev().map(|back| own - back * job.inner());
                    earlier.fold(job.join.identity(), |sum, at| job.join.of(sum, totals.read(at)))
                });
                let slot = |at: usize| slot(chunk.start - start + at);
                let store = |at, sum| tile.write(slot(at), sum);
                let total = job.accumulate(chunk, carry, |at| tile.read(slot(at)), store);
                if !has_totals {
                    totals.write(own, total);
                }
                number += STEP;
            }
            thread::sync_threads();
            if core::mem::replace(&mut has_totals, true) {
                break;
            }
        }

        let output = (job.output as *mut T::Sum).add(start);
        let mut at = thread;
        while at < len {
            *output.add(at) = tile.read(slot(at)).cast();
            at += STEP;
        }
    }
}

const _: () = assert!(TILE.is_multiple_of(BATCH * THREADS as usize));
