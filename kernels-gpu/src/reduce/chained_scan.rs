//! Running sums or products of long lines in one pass, with the bits of [`scan`](super::scan). The
//! lines are contiguous rows, or a few that are interleaved.
//!
//! A lane adds up a chunk, and a warp a span of 32 chunks, whose total joins the [`Chain`]. The
//! elements pass through shared memory, so that loads and stores coalesce.

use core::num::NonZeroU32;

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::chain::{Chain, Four, LANES, accumulate, across_lanes};
use super::scan::{CHUNK, Join, THREADS};

/// The elements of a span.
pub const SPAN: usize = LANES * CHUNK;

/// A scan along the middle axis of a contiguous `[outer, len, inner]` array. A line is a row of the chain.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChainedScan {
    pub input: u64,
    pub output: u64,
    pub chain: Chain,
    pub outer: usize,
    pub len: usize,
    pub inner: NonZeroU32,
    pub join: Join,
}

/// The elements from one of a warp's chunks to the next. The gap starts it in other banks.
const fn pitch(total_bytes: usize) -> usize {
    CHUNK + size_of::<u128>() / total_bytes
}

/// A warp's dynamic shared memory: its chunks, and one more for their totals.
pub const fn warp_bytes(total_bytes: usize) -> usize {
    (LANES + 1) * pitch(total_bytes) * total_bytes
}

/// The most lines that [`scan_interleaved`] takes. Turing gives a block 64 KiB, and the ticket takes one.
pub const fn most_interleaved(total_bytes: usize) -> usize {
    (63 << 10) / warp_bytes(total_bytes)
}

/// Scans one span of `inner` interleaved lines, with a warp for each line. Those warps move the
/// elements together, and `meet` is their barrier.
///
/// # Safety
///
/// As for the kernels. All threads of those warps must make this call.
#[inline(always)]
unsafe fn scan_span<T: Element>(
    job: &ChainedScan,
    (outer, span): (usize, usize),
    inner: u32,
    meet: impl Fn(),
) {
    let (join, pitch) = (job.join, pitch(size_of::<T::Total>()));
    // The loads in flight, in 32 registers.
    let batch = CHUNK.min(128 / size_of::<T>());
    let (lane, warp) = (warp::lane_id(), thread::thread_idx_x() / WARP_SIZE);
    let chunks_of = |warp: u32| {
        let len = (LANES + 1) * pitch;
        let chunks = Shared::<T::Total>::dynamic().slice(warp as usize * len, len);
        (chunks, chunks.slice(LANES * pitch, CHUNK))
    };

    // A thread moves the element at one position in every chunk of one line.
    let (line, mover) = (warp % inner, warp % inner * WARP_SIZE + lane);
    let ((chunks, carries), position) = (chunks_of(warp - line + mover % inner), mover / inner);
    let first = (outer * job.len + span * SPAN) * inner as usize + mover as usize;
    let (step, slot) = (CHUNK as u32 * inner, |chunk: usize| chunk * pitch + position as usize);
    let count = (job.len - span * SPAN).min(SPAN) as u32;
    // The chunks that have an element there. Opaque, it is compared with constants.
    let held = || opaque_word(count.saturating_sub(position).div_ceil(WARP_SIZE)) as usize;

    // SAFETY: the caller's promise. Between meetings, each slot has one thread.
    unsafe {
        let (input, loaded) = ((job.input as *const T).wrapping_add(first), held());
        for start in (0..CHUNK / batch).map(|turn| turn * batch) {
            // What lies past a line's end reaches no sum that is stored.
            let mut values = [T::ZERO; CHUNK];
            for (i, value) in values[..batch].iter_mut().enumerate() {
                if start + i < loaded {
                    *value = *input.add((start + i) * step as usize);
                }
            }
            (0..batch).for_each(|i| chunks.write(slot(start + i), values[i].cast()));
        }
        meet();

        let (own, spare) = chunks_of(warp);
        let total = accumulate(join, own.slice(lane as usize * pitch, CHUNK));
        let (before, total) = across_lanes(join, spare, total);
        let row = outer * inner as usize + line as usize;
        spare.write(
            lane as usize,
            join.of(job.chain.carry(join, spare, (row, span), total), before),
        );
        meet();

        let (output, stored) = ((job.output as *mut T::Sum).wrapping_add(first), held());
        for start in (0..CHUNK).step_by(4) {
            let mut sums = carries.cast::<Four<T::Total>>().read(start / 4).0;
            (0..4).for_each(|i| sums[i] = join.of(sums[i], chunks.read(slot(start + i))));
            for (i, sum) in sums.iter().enumerate() {
                if start + i < stored {
                    *output.add((start + i) * step as usize) = sum.cast();
                }
            }
        }
    }
}

/// The blocks on one of Hopper's multiprocessors: registers bound them, or else shared memory.
const fn resident_blocks(total_bytes: usize) -> u32 {
    if total_bytes == 4 { 9 } else { 6 }
}

/// For an `inner` of 1. Each warp has a span of its own.
///
/// # Safety
///
/// `job` must describe an input of `T`, an output of `T::Sum` and a board for totals of `T::Total`,
/// all apart. Blocks must have [`THREADS`] threads and [`warp_bytes`] for each warp, and cover the spans.
#[kernel(T = all, max_threads = THREADS, min_blocks = resident_blocks(size_of::<T::Total>()))]
pub unsafe fn scan_chained<T: Element>(job: ChainedScan) {
    // SAFETY: the caller's promise.
    unsafe {
        let (row, span) = job.chain.draw_span();
        if row < job.outer {
            scan_span::<T>(&job, (row, span), 1, || warp::sync_warp(FULL_MASK));
        }
    }
}

/// For an `inner` up to [`most_interleaved`]. A block has one span of all those lines.
///
/// # Safety
///
/// As for [`scan_chained`], but blocks must have `inner` warps, and be exactly as many as the spans.
#[kernel(T = all, max_threads = most_interleaved(size_of::<T::Total>()) as u32 * WARP_SIZE, min_blocks = 2)]
pub unsafe fn scan_interleaved<T: Element>(job: ChainedScan) {
    // SAFETY: the caller's promise.
    unsafe {
        let (outer, span) = job.chain.spans_per_row.divide(job.chain.board.draw_ticket().into());
        scan_span::<T>(
            &job,
            (outer as usize, span as usize),
            job.inner.get(),
            thread::sync_threads,
        );
    }
}
