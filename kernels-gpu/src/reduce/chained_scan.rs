//! Running sums or products of long contiguous rows in one pass, with the bits of [`scan`](super::scan).
//!
//! A lane adds up a chunk, and a warp a span of 32 chunks, whose total joins the [`Chain`].

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::chain::{Chain, Four, LANES, SPAN, WARPS, accumulate, across_lanes};
use super::scan::{CHUNK, Join, THREADS};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChainedScan {
    pub input: u64,
    pub output: u64,
    pub chain: Chain,
    pub rows: usize,
    pub len: usize,
    pub join: Join,
}

/// The elements from one of a warp's chunks to the next. The gap starts it in other banks.
const fn pitch(total_bytes: usize) -> usize {
    CHUNK + size_of::<u128>() / total_bytes
}

/// A block's dynamic shared memory: each warp has its chunks, and one more for their totals.
pub const fn shared_bytes(total_bytes: usize) -> usize {
    WARPS * (LANES + 1) * pitch(total_bytes) * total_bytes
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
    let (join, pitch) = (job.join, pitch(size_of::<T::Total>()));
    // The loads in flight, in 32 registers.
    let batch = CHUNK.min(128 / size_of::<T>());
    let (lane, warp) = (warp::lane_id() as usize, thread::thread_idx_x() as usize / LANES);
    let chunks =
        Shared::<T::Total>::dynamic().slice(warp * (LANES + 1) * pitch, (LANES + 1) * pitch);
    let spare = chunks.slice(LANES * pitch, CHUNK);

    // SAFETY: the caller's promise. Between the warp's meetings, each slot has one lane.
    unsafe {
        let (row, span) = job.chain.draw_span();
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

        let total = accumulate(join, chunks.slice(lane * pitch, CHUNK));
        let (before, total) = across_lanes(join, spare, total);
        spare.write(lane, join.of(job.chain.carry(join, spare, (row, span), total), before));
        warp::sync_warp(FULL_MASK);

        let (output, stored) = ((job.output as *mut T::Sum).wrapping_add(first), held());
        for start in (0..CHUNK).step_by(4) {
            let mut sums = spare.cast::<Four<T::Total>>().read(start / 4).0;
            (0..4)
                .for_each(|i| sums[i] = join.of(sums[i], chunks.read((start + i) * pitch + lane)));
            for (i, sum) in sums.iter().enumerate() {
                if start + i < stored {
                    *output.add((start + i) * CHUNK) = sum.cast();
                }
            }
        }
    }
}
