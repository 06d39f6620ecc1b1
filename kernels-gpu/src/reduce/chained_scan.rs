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
const PAUSE: u32 = 20;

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

impl ChainedScan {
    #[inline(always)]
    fn identity<A: Number>(&self) -> A {
        if self.multiplies { A::ONE } else { (-0.0f32).cast() }
    }

    #[inline(always)]
    fn join<A: Number>(&self, a: A, b: A) -> A {
        if self.multiplies { a * b } else { a + b }
    }

    /// Joins the values of the first `lanes` lanes from left to right. Returns the result before this
    /// lane's value, and the last.
    ///
    /// # Safety
    ///
    /// The whole warp must make this call, with the same `lanes`.
    #[inline(always)]
    unsafe fn across_lanes<A: Number>(&self, value: A, lanes: u32) -> (A, A) {
        let (mut before, mut total) = (self.identity(), self.identity());
        for lane in 0..lanes {
            before = if lane == warp::lane_id() { total } else { before };
            // SAFETY: the caller's promise.
            total = self.join(total, unsafe { warp::broadcast(FULL_MASK, value, lane) });
        }
        (before, total)
    }

    /// Publishes a span's `total`, and returns what all before it in its row join to.
    ///
    /// # Safety
    ///
    /// The whole warp must make this call, for its own span.
    #[inline(always)]
    unsafe fn carry<A: Number>(&self, row: usize, span: usize, mut total: A) -> A {
        let (lane, mut level) = (warp::lane_id(), row * self.totals_per_row);
        let (mut node, mut nodes) = (span, self.spans_per_row.value as usize);
        // Lane `i` keeps the earlier siblings' total at level `i`.
        let (mut kept, mut levels, mut is_last) = (self.identity(), 0, true);
        // SAFETY: the caller's promise. The loop depends on the span alone.
        unsafe {
            while nodes > 1 {
                let place = (node % LANES) as u32;
                if is_last && lane == 0 {
                    self.publish(level + node, total);
                }
                let mut sibling = self.identity();
                if lane < place {
                    sibling = self.await_total(level + node - place as usize + lane as usize);
                }
                warp::sync_warp(FULL_MASK);
                let (_, before) = self.across_lanes(sibling, place);
                kept = if lane == levels { before } else { kept };
                (total, is_last) = (self.join(before, total), is_last && place == WARP_SIZE - 1);
                (level, node, nodes) = (level + nodes, node / LANES, nodes.div_ceil(LANES));
                levels += 1;
            }
            let from_the_top = warp::broadcast(FULL_MASK, kept, levels.wrapping_sub(lane + 1));
            self.across_lanes(from_the_top, levels).1
        }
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
    if total_bytes == 4 { 8 } else { 6 }
}

/// # Safety
///
/// `job` must describe an input of `T`, an output of `T::Sum` and a board for totals of `T::Total`,
/// all apart. Blocks must have [`THREADS`] threads, and cover the spans.
#[kernel(T = all, max_threads = THREADS, min_blocks = resident_blocks(size_of::<T::Total>()))]
pub unsafe fn scan_chained<T: Element>(job: ChainedScan) {
    // A gap after each chunk starts the next in another bank.
    const PITCH: usize = CHUNK + 1;
    // The loads in flight, in 32 registers.
    let batch = CHUNK.min(128 / size_of::<T>());
    let (lane, warp) = (warp::lane_id() as usize, thread::thread_idx_x() as usize / LANES);
    let chunks =
        shared![T::Total; WARPS * LANES * PITCH].slice(warp * LANES * PITCH, LANES * PITCH);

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
            (0..batch).for_each(|i| chunks.write((start + i) * PITCH + lane, values[i].cast()));
        }
        warp::sync_warp(FULL_MASK);

        let (own, identity) = (chunks.slice(lane * PITCH, CHUNK), job.identity());
        let total = (0..CHUNK).fold(identity, |sum, i| job.join(sum, own.read(i)));
        let (before, total) = job.across_lanes(total, WARP_SIZE);
        let (carry, mut sum) = (job.join(job.carry(row, span, total), before), identity);
        for i in 0..CHUNK {
            sum = job.join(sum, own.read(i));
            own.write(i, job.join(carry, sum));
        }
        warp::sync_warp(FULL_MASK);

        let (output, stored) = ((job.output as *mut T::Sum).wrapping_add(first), held());
        for start in (0..CHUNK).step_by(8) {
            let mut sums = [identity; 8];
            (0..8).for_each(|i| sums[i] = chunks.read((start + i) * PITCH + lane));
            for (i, sum) in sums.iter().enumerate() {
                if start + i < stored {
                    *output.add((start + i) * CHUNK) = sum.cast();
                }
            }
        }
    }
}

const _: () = assert!(CHUNK == LANES, "a warp loads one chunk at a time, and joins as many");
