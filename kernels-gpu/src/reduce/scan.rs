//! Running sums or products along the middle axis of a contiguous `[outer, len, inner]` array.
//!
//! The axis is cut into short chunks, which threads add up from left to right. A first pass writes
//! each chunk's total, the host has those scanned in the same way into *carries*, which leave out
//! the chunk's own total, and a second pass adds each chunk's carry to its running sums. Both kernels
//! keep that order, so they give the same bits; they differ in how they reach memory.

use cuda_std::__private::Divisor;
use cuda_std::prelude::*;

use crate::walk::{BATCH, thread_number};

pub const THREADS: u32 = 128;

/// The longest chunk: a tile of them, in 64-bit totals, leaves room for six blocks on Hopper.
pub const CHUNK: usize = 32;

/// The elements that a block of [`scan_staged`] holds.
pub const TILE: usize = THREADS as usize * CHUNK;

const BANKS: usize = 32;

/// One pass. A *group* is the `inner` chunks that lie interleaved in one stretch of memory; groups
/// follow one another without gaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scan {
    pub input: u64,
    /// Where the running sums go; 0 in the first pass.
    pub output: u64,
    /// A `[groups, inner]` array of totals, which the first pass writes, or of the carries that the
    /// second reads. A single chunk needs neither, and has 0.
    pub totals: u64,
    pub len: usize,
    pub inner: Divisor,
    /// The number of chunks along the axis, and the length of all but the last.
    pub chunks: Divisor,
    pub chunk_len: usize,
    pub groups: usize,
    /// For [`scan_staged`]: as many as fit a tile.
    pub groups_per_block: usize,
    /// Whether to multiply rather than add.
    pub multiplies: bool,
    /// Whether each sum leaves out its own element, as a carry does.
    pub is_exclusive: bool,
}

/// What one thread adds up.
#[derive(Clone, Copy)]
struct Chunk {
    /// Its place among the totals.
    number: usize,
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
            number,
            start: (line as usize * self.len + skipped) * self.inner() + column as usize,
            len: self.chunk_len.min(self.len - skipped),
        }
    }

    /// Adds up or multiplies a chunk. `load` and `store` take a distance from its first element.
    ///
    /// # Safety
    ///
    /// The chunk must exist, and the totals must be `A`s.
    #[inline(always)]
    unsafe fn accumulate<A: Number>(
        &self,
        chunk: Chunk,
        load: impl Fn(usize) -> A,
        store: impl Fn(usize, A),
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.multiplies {
                true => self.fold(chunk, A::ONE, |a, b| a * b, load, store),
                // Adding this changes nothing, not even the sign of a zero.
                false => self.fold(chunk, (-0.0f32).cast(), |a, b| a + b, load, store),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`accumulate`](Self::accumulate).
    #[inline(always)]
    unsafe fn fold<A: Number>(
        &self,
        chunk: Chunk,
        identity: A,
        combine: impl Fn(A, A) -> A,
        load: impl Fn(usize) -> A,
        store: impl Fn(usize, A),
    ) {
        let (inner, first_pass) = (self.inner(), self.output == 0);
        let total = (self.totals as *mut A).wrapping_add(chunk.number);
        let carry = match first_pass || self.totals == 0 {
            true => identity,
            // SAFETY: the caller's promise.
            false => unsafe { *total },
        };
        let (mut sum, mut done) = (identity, 0);
        let mut absorb = |at: usize, value: A| {
            let before = sum;
            sum = combine(sum, value);
            if !first_pass {
                store(at * inner, combine(carry, if self.is_exclusive { before } else { sum }));
            }
        };
        while done + BATCH <= chunk.len {
            let values: [A; BATCH] = core::array::from_fn(|i| load((done + i) * inner));
            (0..BATCH).for_each(|i| absorb(done + i, values[i]));
            done += BATCH;
        }
        (done..chunk.len).for_each(|at| absorb(at, load(at * inner)));
        if first_pass {
            // SAFETY: the caller's promise.
            unsafe { *total = sum };
        }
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
        let chunk = job.chunk(number);
        // SAFETY: the caller's promise; chunks share no element.
        unsafe {
            job.accumulate::<T::Total>(
                chunk,
                |at| (*(job.input as *const T).add(chunk.start + at)).cast(),
                |at, sum| *(job.output as *mut T::Sum).add(chunk.start + at) = sum.cast(),
            );
        }
    }
}

/// A block for each run of groups, which passes through shared memory: coalesced for any `inner`.
///
/// # Safety
///
/// As for [`scan_direct`]; blocks must have [`THREADS`] threads, and each at least one group.
#[kernel(T = all, max_threads = THREADS, min_blocks = 6)]
pub unsafe fn scan_staged<T: Element>(job: Scan) {
    const STEP: usize = THREADS as usize;
    let tile = shared![T::Total; TILE + TILE / BANKS];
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

        let mut number = first + thread;
        while number < end {
            let chunk = job.chunk(number);
            let slot = |at: usize| slot(chunk.start - start + at);
            job.accumulate(chunk, |at| tile.read(slot(at)), |at, sum| tile.write(slot(at), sum));
            number += STEP;
        }
        if job.output == 0 {
            return;
        }
        thread::sync_threads();

        let output = (job.output as *mut T::Sum).add(start);
        let mut at = thread;
        while at < len {
            *output.add(at) = tile.read(slot(at)).cast();
            at += STEP;
        }
    }
}

const _: () = assert!(TILE.is_multiple_of(BATCH * THREADS as usize));
