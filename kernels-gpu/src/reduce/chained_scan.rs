//! Running sums or products of long contiguous rows in one pass, with the bits of [`scan`](super::scan).
//!
//! That order is a tree with 32 branches. Here a lane adds up a chunk, and a warp a *span* of 32
//! chunks, whose total it publishes. The last of 32 spans also publishes their total, and so on up.
//! At each level a warp then needs only its earlier siblings' totals, so no long chain of waits forms,
//! and no sum depends on timing.
//!
//! Blocks take their spans by an atomic ticket, and a warp waits only for earlier spans. Their warps
//! are running or done, so the earliest unfinished one never waits. Each published word also says
//! that it is ready, so relaxed atomics need no fence.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::__private::Divisor;
use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::scan::{CHUNK, THREADS};

const LANES: usize = WARP_SIZE as usize;
pub const SPAN: usize = LANES * CHUNK;

/// The spans of a block.
pub const WARPS: usize = THREADS as usize / LANES;

/// A published word is this bit and 32 bits of a total.
const READY: u64 = 1 << 32;

/// The nanoseconds between two looks at a word that is not ready.
const PAUSE: u32 = 100;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChainedScan {
    pub input: u64,
    pub output: u64,
    /// `u64`s that start as zero: the next ticket, and then each row's totals, level by level.
    pub board: u64,
    pub rows: usize,
    pub len: usize,
    pub spans_per_row: Divisor,
    pub totals_per_row: usize,
    pub multiplies: bool,
}

/// The elements from one of a warp's chunks to the next. The gap starts it in other banks.
const fn pitch(total_bytes: usize) -> usize {
    CHUNK + size_of::<u128>() / total_bytes
}

/// A block's dynamic shared memory: each warp has its chunks, and one more for their totals.
pub const fn shared_bytes(total_bytes: usize) -> usize {
    WARPS * (LANES + 1) * pitch(total_bytes) * total_bytes
}

/// Moves in 16-byte words.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Four<A>([A; 4]);

impl ChainedScan {
    #[inline(always)]
    fn identity<A: Number>(&self) -> A {
        if self.multiplies { A::ONE } else { (-0.0f32).cast() }
    }

    #[inline(always)]
    fn join<A: Number>(&self, a: A, b: A) -> A {
        if self.multiplies { a * b } else { a + b }
    }

    /// Replaces a chunk by its running results, and returns the last.
    ///
    /// # Safety
    ///
    /// The chunk must be written, and this lane's alone.
    #[inline(always)]
    unsafe fn accumulate<A: Number>(&self, chunk: Shared<A>) -> A {
        #[inline(always)]
        unsafe fn by<A: Number>(
            chunk: Shared<Four<A>>,
            mut total: A,
            join: impl Fn(A, A) -> A,
        ) -> A {
            for i in 0..CHUNK / 4 {
                // SAFETY: the caller's promise.
                unsafe {
                    let mut four = chunk.read(i);
                    for value in &mut four.0 {
                        total = join(total, *value);
                        *value = total;
                    }
                    chunk.write(i, four);
                }
            }
            total
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self.multiplies {
                true => by(chunk.cast(), self.identity(), |a, b| a * b),
                false => by(chunk.cast(), self.identity(), |a, b| a + b),
            }
        }
    }

    /// Joins the lanes' values from left to right in `spare`. Returns the result before this lane's
    /// value, and the last.
    ///
    /// # Safety
    ///
    /// The whole warp must make this call, with its spare chunk.
    #[inline(always)]
    unsafe fn across_lanes<A: Number>(&self, spare: Shared<A>, value: A) -> (A, A) {
        let lane = warp::lane_id() as usize;
        // SAFETY: the caller's promise. The warp meets between each write and read of a slot.
        unsafe {
            spare.write(lane, value);
            warp::sync_warp(FULL_MASK);
            if lane == 0 {
                self.accumulate(spare);
            }
            warp::sync_warp(FULL_MASK);
            let before = if lane == 0 { self.identity() } else { spare.read(lane - 1) };
            let total = spare.read(LANES - 1);
            warp::sync_warp(FULL_MASK);
            (before, total)
        }
    }

    /// Publishes a span's `total`, and returns what all before it in its row join to.
    ///
    /// # Safety
    ///
    /// The whole warp must make this call, for its own span and with its spare chunk.
    #[inline(always)]
    unsafe fn carry<A: Number>(
        &self,
        spare: Shared<A>,
        row: usize,
        span: usize,
        mut total: A,
    ) -> A {
        let (lane, last_span) = (warp::lane_id() as usize, self.spans_per_row.value as usize - 1);
        let node = |span: usize, level: u32| span >> (level * LANES.ilog2());
        // The totals before this span's ancestor among its siblings, in the level that starts there.
        let siblings = |first: usize, level: u32| {
            let (node, mut sibling) = (node(span, level), self.identity());
            // SAFETY: the caller's promise.
            unsafe {
                if lane < node % LANES {
                    sibling = self.await_total(first + node / LANES * LANES + lane);
                }
                self.across_lanes(spare, sibling).1
            }
        };
        let (mut first, mut level, mut is_last) = (row * self.totals_per_row, 0, true);
        while node(last_span, level) > 0 {
            if is_last && lane == 0 {
                // SAFETY: the caller's promise.
                unsafe { self.publish(first + node(span, level), total) };
            }
            is_last &= node(span, level) % LANES == LANES - 1;
            if is_last {
                total = self.join(siblings(first, level), total);
            }
            (first, level) = (first + node(last_span, level) + 1, level + 1);
        }
        // The upper levels are the likeliest to be ready.
        let mut carry = self.identity();
        while level > 0 {
            level -= 1;
            first -= node(last_span, level) + 1;
            if node(span, level) % LANES > 0 {
                carry = self.join(carry, siblings(first, level));
            }
        }
        carry
    }

    /// The words of total `number`.
    #[inline(always)]
    unsafe fn words<A>(&self, number: usize) -> &[AtomicU64] {
        let count = size_of::<A>() / 4;
        let first = (self.board as *const AtomicU64).wrapping_add(1 + number * count);
        // SAFETY: the kernel's promise.
        unsafe { core::slice::from_raw_parts(first, count) }
    }

    #[inline(always)]
    unsafe fn publish<A: Number>(&self, number: usize, total: A) {
        let mut bits = 0u64;
        // SAFETY: the kernel's promise, and a total has four or eight bytes.
        unsafe {
            (&raw mut bits).cast::<A>().write(total);
            for (half, word) in self.words::<A>(number).iter().enumerate() {
                word.store(READY | u64::from((bits >> (32 * half)) as u32), Relaxed);
            }
        }
    }

    #[inline(always)]
    unsafe fn await_total<A: Number>(&self, number: usize) -> A {
        loop {
            let (mut bits, mut ready) = (0u64, READY);
            // SAFETY: the kernel's promise.
            for (half, word) in unsafe { self.words::<A>(number) }.iter().enumerate() {
                let word = word.load(Relaxed);
                (bits, ready) = (bits | u64::from(word as u32) << (32 * half), ready & word);
            }
            if ready != 0 {
                // SAFETY: these are the bits that `publish` took from an `A`.
                return unsafe { (&raw const bits).cast::<A>().read() };
            }
            thread::nanosleep(PAUSE);
        }
    }
}

/// The blocks on one of Hopper's multiprocessors: registers bound them, or else shared memory.
const fn resident_blocks(total_bytes: usize) -> u32 {
    if total_bytes == 4 { 9 } else { 6 }
}

/// # Safety
///
/// `job` must describe an input of `T`, an output of `T::Sum` and a board for totals of `T::Total`,
/// all apart. Blocks must have [`THREADS`] threads and [`shared_bytes`], and cover the spans.
#[kernel(T = all, max_threads = THREADS, min_blocks = resident_blocks(size_of::<T::Total>()))]
pub unsafe fn scan_chained<T: Element>(job: ChainedScan) {
    let pitch = pitch(size_of::<T::Total>());
    // The loads in flight, in 32 registers.
    let batch = CHUNK.min(128 / size_of::<T>());
    let (lane, warp) = (warp::lane_id() as usize, thread::thread_idx_x() as usize / LANES);
    let chunks =
        Shared::<T::Total>::dynamic().slice(warp * (LANES + 1) * pitch, (LANES + 1) * pitch);
    let spare = chunks.slice(LANES * pitch, CHUNK);

    // SAFETY: the caller's promise. Between the warp's meetings, each slot has one lane.
    unsafe {
        block::assume_threads(THREADS);
        let draws = thread::thread_idx_x() == 0;
        let ticket =
            block::broadcast(if draws { atomic::add(job.board as *mut u32, 1) } else { 0 }, 0);
        let (row, span) = job.spans_per_row.divide(u64::from(ticket) * WARPS as u64 + warp as u64);
        let (row, span) = (row as usize, span as usize);
        if row >= job.rows {
            return;
        }
        let first = row * job.len + span * SPAN + lane;
        let count = (job.len - span * SPAN).min(SPAN) as u32;
        // The chunks that have an element for this lane. Opaque, it is compared with constants.
        let held = || opaque_word(count.saturating_sub(lane as u32).div_ceil(WARP_SIZE)) as usize;

        let (input, loaded) = ((job.input as *const T).wrapping_add(first), held());
        for start in (0..CHUNK / batch).map(|turn| turn * batch) {
            // What lies past a row's end reaches no sum that is stored.
            let mut values = [T::ZERO; CHUNK];
            for (i, value) in values[..batch].iter_mut().enumerate() {
                if start + i < loaded {
                    *value = *input.add((start + i) * CHUNK);
                }
            }
            (0..batch).for_each(|i| chunks.write((start + i) * pitch + lane, values[i].cast()));
        }
        warp::sync_warp(FULL_MASK);

        let total = job.accumulate(chunks.slice(lane * pitch, CHUNK));
        let (before, total) = job.across_lanes(spare, total);
        spare.write(lane, job.join(job.carry(spare, row, span, total), before));
        warp::sync_warp(FULL_MASK);

        let (output, stored) = ((job.output as *mut T::Sum).wrapping_add(first), held());
        for start in (0..CHUNK).step_by(4) {
            let mut sums = spare.cast::<Four<T::Total>>().read(start / 4).0;
            (0..4)
                .for_each(|i| sums[i] = job.join(sums[i], chunks.read((start + i) * pitch + lane)));
            for (i, sum) in sums.iter().enumerate() {
                if start + i < stored {
                    *output.add((start + i) * CHUNK) = sum.cast();
                }
            }
        }
    }
}

const _: () = assert!(CHUNK == LANES, "a warp loads one chunk at a time, and joins as many");
