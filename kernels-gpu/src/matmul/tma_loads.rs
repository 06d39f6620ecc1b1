//! The boxes that TMA loads from the matrices, and how they make slabs.

use cuda_std::prelude::*;
use cuda_std::tensor::barrier::Barrier;
use cuda_std::tensor::opaque_word;
use cuda_std::tensor::tma::{ROW_BYTES, TensorMap};
use cuda_std::tensor::wgmma::SLAB_ROWS;

/// The matrices' tensor maps. An operand's second map is for its [`Edge`].
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TensorMaps {
    pub a: [TensorMap; 2],
    pub b: [TensorMap; 2],
    pub c: TensorMap,
}

// SAFETY: plain bits.
unsafe impl DeviceCopy for TensorMaps {}

/// How an operand avoids TMA's out-of-bounds fill, which is slow, where its last slab is part empty.
/// The sums of lines outside the matrix are dropped, so anything may stand in for those.
#[repr(C)]
#[derive(Clone, Copy, Default, DeviceCopy)]
pub struct Edge {
    /// If it is K-major: the lines that the second map, which is for the last slab, leaves out.
    pub missing: u32,
    /// If not, the first map's rows are whole slabs long, and run on into the next rows. This is the
    /// K from which that would leave the matrix, and the second map, which is exact, takes over.
    pub exact_from: u32,
}

/// What the host has chosen about the maps.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Boxes {
    pub edges: [Edge; 2],
    /// Whether there is a map of C.
    pub has_c: bool,
}

/// Where the producer gets an operand's slabs.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    maps: &'a [TensorMap; 2],
    k_major: bool,
    /// The line at which the operand's last slab starts, and the lines that this slab leaves out.
    last: u32,
    missing: u32,
    exact_from: u32,
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub(super) fn new(maps: &'a [TensorMap; 2], k_major: bool, lines: usize, edge: Edge) -> Self {
        let last = ((lines - 1) / SLAB_ROWS * SLAB_ROWS) as u32;
        Self {
            maps,
            k_major,
            last,
            missing: if k_major { edge.missing } else { 0 },
            exact_from: edge.exact_from,
        }
    }

    /// The bytes that `slabs` slabs from `line` on leave out.
    #[inline(always)]
    pub(super) fn missing_bytes(self, line: usize, slabs: usize) -> u32 {
        let whole = self.last.saturating_sub(line as u32) / SLAB_ROWS as u32;
        (slabs as u32).saturating_sub(whole) * self.missing * ROW_BYTES as u32
    }

    /// Loads the slab at `to` from `[line, k, matrix]` on; in place of a slab outside the matrix,
    /// whichever slab is quickest. A slab that is not K-major is made of square boxes.
    #[inline(always)]
    pub(super) unsafe fn load<T>(
        self,
        to: usize,
        [line, k, matrix]: [u32; 3],
        filled: Barrier,
        blocks: u32,
    ) {
        let into = |first: usize, lines: usize| {
            Shared::<u8>::dynamic().slice(to + first * ROW_BYTES, lines * ROW_BYTES)
        };
        // SAFETY: the caller's promise.
        unsafe {
            if self.k_major {
                // The producer has too few registers to keep each slab's map.
                let line = opaque_word(line);
                let map = &self.maps[usize::from(line >= self.last)];
                // On a GPU the missing lines hold leftovers. NaNs stand in for those, and show if one
                // reaches C.
                if cfg!(not(target_arch = "nvptx64")) && line >= self.last {
                    let missing = self.missing as usize;
                    let rest = into(SLAB_ROWS - missing, missing).cast::<u128>();
                    (0..rest.len()).for_each(|i| rest.write(i, u128::MAX));
                }
                return map.load(
                    into(0, SLAB_ROWS),
                    [k, line.min(self.last), matrix],
                    filled,
                    blocks,
                );
            }
            let (side, line) =
                (ROW_BYTES / size_of::<T>(), if line > self.last { 0 } else { line });
            let map = &self.maps[usize::from(k >= self.exact_from)];
            for first in (0..SLAB_ROWS / side).map(|i| i * side) {
                map.load(into(first, side), [line + first as u32, k, matrix], filled, blocks);
            }
        }
    }
}
