//! Reading and writing through index arrays and masks.
//!
//! Each `min_blocks` leaves enough registers to hold a batch without spilling.

pub mod walk;

use cuda_std::prelude::*;

use self::walk::{THREADS, Walk};

/// The parameter of [`resolve`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Resolve {
    /// Over the indices, their row-major positions, and the offsets to write.
    pub walk: Walk,
    /// The indexed axis's length, and its stride in bytes.
    pub len: i64,
    pub stride: i64,
    /// The address of a `u64` that is lowered to the position of each bad index.
    pub first_bad: u64,
}

/// Checks indices, and turns them into offsets in bytes.
///
/// # Safety
///
/// The addresses must be as [`Resolve`] describes them.
#[kernel(T = integers, max_threads = THREADS, min_blocks = 4)]
pub unsafe fn resolve<T: Integer>(job: Resolve) {
    job.walk.visit(
        // SAFETY: the caller's promise.
        |[index, ..]| unsafe { *(index as *const T) },
        |[_, position, offset], index| {
            // A huge `u64` turns negative here, but does not count from the end.
            let at = index.cast::<i64>() + if index < T::ZERO { job.len } else { 0 };
            // SAFETY: the caller's promise.
            unsafe {
                *(offset as *mut i64) = at.wrapping_mul(job.stride);
                if at < 0 || at >= job.len {
                    atomic::min(job.first_bad as *mut u64, position);
                }
            }
        },
    );
}

/// Copies displaced elements.
///
/// # Safety
///
/// The walk must be over the indexed array, offsets that stay inside it, and the output.
#[kernel(T = [u8, f16, u32, u64], max_threads = THREADS, min_blocks = 4)]
pub unsafe fn gather<T: Element>(walk: Walk) {
    walk.visit(
        // SAFETY: the caller's promise.
        |[from, offset, _]| unsafe {
            *(from as *const T).wrapping_byte_offset(*(offset as *const _))
        },
        // SAFETY: the caller's promise.
        |[.., to], value| unsafe { *(to as *mut T) = value },
    );
}

/// Adds values to displaced elements.
///
/// # Safety
///
/// The walk must be over the indexed array, offsets that stay inside it, and the values.
#[kernel(T = numbers, max_threads = THREADS, min_blocks = 3)]
pub unsafe fn scatter_add<T: Number>(walk: Walk) {
    walk.visit(
        // SAFETY: the caller's promise.
        |[_, offset, value]| unsafe { (*(offset as *const isize), *(value as *const T)) },
        |[to, ..], (offset, value)| {
            // SAFETY: the caller's promise, and every thread updates the array atomically.
            unsafe { atomic::add((to as *mut T).wrapping_byte_offset(offset), value) };
        },
    );
}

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

/// The parameter of [`compact`].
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

/// Copies what a mask selects into consecutive rows.
///
/// # Safety
///
/// The addresses must be as [`Compact`] describes them, with a row for each bit that is set.
#[kernel(T = [u8, f16, u32, u64], max_threads = THREADS, min_blocks = 2)]
pub unsafe fn compact<T: Element>(job: Compact) {
    job.walk.visit(
        |[from, position, _]| {
            let (word, bit) = (position as usize / WORD, position as usize % WORD);
            // SAFETY: the caller's promise.
            unsafe {
                let later = *(job.words as *const u32).add(word) >> bit;
                let row = *(job.counts as *const u64).add(word) - u64::from(later.count_ones());
                let selected = later & 1 == 1;
                // Loading something cached is cheaper than a branch, which would break the batch.
                (selected, row, *(if selected { from } else { job.walk.start[0] } as *const T))
            }
        },
        |[.., to], (selected, row, value)| {
            if selected {
                // SAFETY: the caller's promise.
                unsafe { *((to + row * job.row_bytes) as *mut T) = value };
            }
        },
    );
}
