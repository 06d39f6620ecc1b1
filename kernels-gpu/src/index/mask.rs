//! Selection by a mask.

use cuda_std::Complex;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::FULL_MASK;

use super::walk::{Addresses, THREADS, Visitor, Walk, advanced, thread_number};
use crate::reduce::chain::{Chain, Four, LANES, WARPS};
use crate::scan::{self, CHUNK, Join};

/// The elements of a mask that share a word.
pub const WORD: usize = 32;

/// One word of a mask as bits. Past the mask's end they are 0.
#[inline(always)]
fn bits_of(mask: &[bool], word: usize) -> u32 {
    let flags = mask.chunks(WORD).nth(word).unwrap_or_default();
    // SAFETY: any eight bools are a valid `u64`.
    match unsafe { flags.align_to::<u64>() } {
        // The product gathers the low bit of each byte in its top byte.
        ([], &[a, b, c, d], []) => u32::from_le_bytes(
            [a, b, c, d].map(|eight| (eight.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8),
        ),
        _ => flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u32::from(flag)),
    }
}

/// One word of a mask as bits, and how many of them are set.
#[elementwise]
pub fn pack_mask(mask: &[bool], word: Index) -> (u32, u8) {
    let bits = bits_of(mask, word.get());
    (bits, bits.count_ones() as u8)
}

/// The parameter of [`compact`] and [`compact_positions`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Compact {
    /// Over the input, its row-major position in the mask, and the output's first row.
    pub walk: Walk,
    /// The address of the mask's words, from [`pack_mask`].
    pub words: u64,
    /// The address of a `u64` for each word: the bits set in it and in those before it.
    pub counts: u64,
    pub row_bytes: u64,
}

/// A [`Compact`] that writes what its function gives for an input's address and position.
struct Compacting<'a, F>(&'a Compact, F);

impl<T: AnyElement, F: Fn(u64, u64) -> T> Visitor for Compacting<'_, F> {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&self, first: Addresses, step: Addresses) {
        let Self(job, value) = self;
        let (mut batch, mut at) = ([(false, 0, T::default()); N], first);
        for item in &mut batch {
            let [from, position, _] = at;
            let (word, bit) = (position as usize / WORD, position as usize % WORD);
            // SAFETY: the kernel's promise.
            let (later, count) = unsafe {
                (*(job.words as *const u32).add(word) >> bit, *(job.counts as *const u64).add(word))
            };
            let selected = later & 1 == 1;
            // Loading something cached is cheaper than a branch, which would break the batch.
            let from = if selected { from } else { job.walk.start[0] };
            *item = (selected, count - u64::from(later.count_ones()), value(from, position));
            at = advanced(at, step, 1);
        }
        let mut to = first[2];
        for &(selected, row, value) in &batch {
            if selected {
                // SAFETY: the kernel's promise.
                unsafe { *((to + row * job.row_bytes) as *mut T) = value };
            }
            to = to.wrapping_add(step[2]);
        }
    }
}

/// Copies what a mask selects into consecutive rows.
///
/// # Safety
///
/// The addresses must be as [`Compact`] describes them, with a row for each bit that is set.
#[kernel(T = [u8, u16, u32, u64, Complex<f64>], max_threads = THREADS, min_blocks = 2)]
pub unsafe fn compact<T: AnyElement>(job: Compact) {
    // SAFETY: the caller's promise.
    unsafe { job.walk.run(thread_number(), &Compacting(&job, |from, _| *(from as *const T))) }
}

/// Lists the positions that a mask selects.
///
/// # Safety
///
/// As for [`compact`], with an output of `u64`. No input is read.
#[kernel(max_threads = THREADS, min_blocks = 2)]
pub unsafe fn compact_positions(job: Compact) {
    // SAFETY: the caller's promise.
    unsafe { job.walk.run(thread_number(), &Compacting(&job, |_, position: u64| position)) }
}

/// The parameter of [`compact_chained`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChainedCompact {
    pub input: u64,
    pub mask: u64,
    pub len: usize,
    /// It has room for `len` elements.
    pub output: u64,
    /// The address of a `u64`, for the number of elements that were selected.
    pub count: u64,
    /// One row, with totals of `u64`.
    pub chain: Chain,
}

/// The words that a lane of [`compact_chained`] packs. The more there are, the rarer its look-back.
const OWN_WORDS: usize = 4;

/// The elements of a warp's span.
pub const SPAN: usize = OWN_WORDS * LANES * WORD;

/// The words for which a warp has loads in flight.
const BATCH: usize = 16;

/// Counts and copies what a contiguous mask selects from a contiguous input, in one pass. A warp packs
/// its span of the mask and looks back; then each lane moves one element of each word.
///
/// # Safety
///
/// The addresses must be as [`ChainedCompact`] describes them, and what is written must be apart from
/// all else. Blocks must have [`scan::THREADS`] threads, and cover the spans.
#[kernel(T = [u8, u16, u32, u64], max_threads = scan::THREADS, min_blocks = 8)]
pub unsafe fn compact_chained<T: Element>(job: ChainedCompact) {
    const WORDS: usize = SPAN / WORD;
    let (lane, warp) = (warp::lane_id() as usize, thread::thread_idx_x() as usize / LANES);
    let spare = shared![Four<u64>; WARPS * CHUNK / 4].cast::<u64>().slice(warp * CHUNK, CHUNK);
    let words = shared![u32; WARPS * WORDS].slice(warp * WORDS, WORDS);
    // SAFETY: the caller's promise. A warp stays together, and reads only where the mask is set.
    unsafe {
        let (row, span) = job.chain.draw_span();
        if row > 0 {
            return;
        }
        let mask = core::slice::from_raw_parts(job.mask as *const bool, job.len);
        let (mut ones, mut word) = (0, lane);
        while word < WORDS {
            let bits = bits_of(mask, span * WORDS + word);
            words.write(word, bits);
            (ones, word) = (ones + bits.count_ones(), opaque_word((word + LANES) as u32) as usize);
        }
        warp::sync_warp(FULL_MASK);
        let total = u64::from(warp::reduce(FULL_MASK, ones, |a, b| a + b));
        let before = job.chain.carry(Join::Sum, spare, (row, span), total);
        if (span + 1) * SPAN >= job.len && lane == 0 {
            *(job.count as *mut u64) = before + total;
        }

        let output = (job.output as *mut T).add(before as usize);
        let (mut first, mut kept) = (0, 0);
        while kept < total as u32 {
            let input = (job.input as *const T).wrapping_add(span * SPAN + first * WORD + lane);
            let mut values = [T::ZERO; BATCH];
            for (i, value) in values.iter_mut().enumerate() {
                if words.read(first + i) & 1 << lane != 0 {
                    *value = *input.add(i * WORD);
                }
            }
            for (i, &value) in values.iter().enumerate() {
                let word = words.read(first + i);
                if word & 1 << lane != 0 {
                    *output.add((kept + (word & ((1 << lane) - 1)).count_ones()) as usize) = value;
                }
                kept += word.count_ones();
            }
            first += BATCH;
        }
    }
}
