//! Selection by a mask.

use cuda_std::Complex;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;

use super::walk::{Addresses, THREADS, Visitor, Walk, advanced, thread_number};

/// The elements of a mask that share a word.
pub const WORD: usize = 32;

/// One word of a mask as bits, and how many of them are set.
#[elementwise]
pub fn pack_mask(mask: &[bool], word: Index) -> (u32, u8) {
    let flags = mask.chunks(WORD).nth(word.get()).unwrap_or_default();
    // SAFETY: any eight bools are a valid `u64`.
    let bits = match unsafe { flags.align_to::<u64>() } {
        // The product gathers the low bit of each byte in its top byte.
        ([], &[a, b, c, d], []) => u32::from_le_bytes(
            [a, b, c, d].map(|eight| (eight.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8),
        ),
        _ => flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u32::from(flag)),
    };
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
