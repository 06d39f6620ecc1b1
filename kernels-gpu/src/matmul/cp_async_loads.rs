//! A *panel*, which is one stage of one operand in shared memory, and the `cp.async` loop that
//! fills it.

use cuda_std::prelude::*;
use cuda_std::tensor::{copy, opaque, opaque_pointer, swizzle, toggled};

use super::problem::Matrix;

/// The geometry of a panel: `lines` lines, each with 128 bytes of K. In memory its rows run along
/// whichever of the two is contiguous in the operand.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub lines: usize,
    pub k_major: bool,
    pub element_bytes: usize,
}

impl Geometry {
    pub const fn depth(self) -> usize {
        128 / self.element_bytes
    }

    /// The rows in memory, and the elements in each.
    const fn extent(self) -> (usize, usize) {
        if self.k_major { (self.lines, self.depth()) } else { (self.depth(), self.lines) }
    }

    /// The elements of a swizzled row. Longer rows are cut into slabs of this width.
    const SWIZZLED: usize = 64;

    /// Swizzling needs no padding, so more stages fit, but an address for each place in a row. That
    /// pays for `ldmatrix`, which has only four.
    const fn is_swizzled(self) -> bool {
        self.element_bytes == 2 && self.extent().1 >= Self::SWIZZLED
    }

    /// Rows that are not swizzled are padded, so that a warp's reads of a fragment fall in different
    /// banks.
    const fn pitch(self) -> usize {
        let padding = match (self.element_bytes, self.k_major) {
            _ if self.is_swizzled() => 0,
            (8, _) | (4, true) => 4,
            _ => 8,
        };
        self.extent().1 + padding
    }

    /// The elements that the panel takes.
    pub const fn size(self) -> usize {
        self.extent().0 * self.pitch()
    }

    const fn index_in_memory(self, row: usize, column: usize) -> usize {
        if !self.is_swizzled() {
            return row * self.pitch() + column;
        }
        let row = column / Self::SWIZZLED * self.extent().0 + row;
        swizzle((row * Self::SWIZZLED + column % Self::SWIZZLED) * 2) / 2
    }

    pub const fn index(self, line: usize, k: usize) -> usize {
        if self.k_major { self.index_in_memory(line, k) } else { self.index_in_memory(k, line) }
    }

    /// Where to find the element that lies as far from the start of `from` as that at `index` does
    /// from the panel's. Adding the two places must carry no bit that the swizzle uses.
    #[inline(always)]
    pub fn beyond<T: Copy>(self, from: Shared<T>, index: usize) -> (Shared<T>, usize) {
        let within = if self.is_swizzled() { index % Self::SWIZZLED } else { 0 };
        (toggled(from, within), index - within)
    }
}

/// A panel in shared memory, from the element that one lane's first fragment starts at.
#[derive(Clone, Copy)]
pub struct Panel<T> {
    pub elements: Shared<T>,
    pub geometry: Geometry,
}

impl<T: Copy> Panel<T> {
    #[inline(always)]
    pub fn new(whole: Shared<T>, geometry: Geometry, (line, k): (usize, usize)) -> Self {
        let start = geometry.index(line, k);
        Self { elements: opaque(whole.slice(start, whole.len() - start)), geometry }
    }
}

/// What a loop may assume of the operands that it copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// Aligned, and every panel lies inside the matrix.
    Whole,
    Aligned,
    Unaligned,
}

/// One thread's share of copying an operand's panels, one after another along K. It takes the same
/// piece of every few rows. What lies outside the matrix becomes zeros.
pub struct Loader<T> {
    geometry: Geometry,
    threads: usize,
    fit: Fit,
    from: *const T,
    /// The elements between the operand's rows.
    pitch: isize,
    to: usize,
    /// What is left of the matrix from this thread's first piece on.
    rows_left: i32,
    columns_left: i32,
}

impl<T: Copy> Loader<T> {
    /// For the `lines_left` by `k_len` elements of `matrix` from `(batch, line, k)` on.
    #[inline(always)]
    pub fn new(
        geometry: Geometry,
        threads: usize,
        fit: Fit,
        matrix: &Matrix,
        (batch, line, k): (usize, usize, usize),
        lines_left: usize,
        k_len: usize,
    ) -> Self {
        let piece = copy::piece::<T>(fit != Fit::Unaligned);
        let (id, pieces) = (thread::thread_idx_x() as usize, geometry.extent().1 / piece);
        let (row, column) = (id / pieces, id % pieces * piece);
        let (pitch, rows, columns) = match geometry.k_major {
            true => (matrix.line_stride, lines_left, k_len),
            false => (matrix.element_stride, k_len, lines_left),
        };
        Self {
            geometry,
            threads,
            fit,
            from: matrix
                .at::<T>(batch, line, k)
                .wrapping_offset(row as isize * pitch + column as isize),
            pitch,
            to: geometry.index_in_memory(row, column),
            rows_left: rows as i32 - row as i32,
            columns_left: columns as i32 - column as i32,
        }
    }

    /// Whether every piece of `matrix` starts at a multiple of 16 bytes.
    #[inline(always)]
    pub fn is_aligned(matrix: &Matrix, k_major: bool) -> bool {
        let strides =
            matrix.batch_stride | if k_major { matrix.line_stride } else { matrix.element_stride };
        matrix.address.is_multiple_of(16)
            && (strides as usize).is_multiple_of(copy::piece::<T>(true))
    }

    /// Starts copying the next panel.
    #[inline(always)]
    pub unsafe fn start(&mut self, panel: Shared<T>) {
        let Self { geometry, fit, pitch, .. } = *self;
        let ((rows, columns), piece) = (geometry.extent(), copy::piece::<T>(fit != Fit::Unaligned));
        let (to, first) =
            (opaque(panel.slice(self.to, panel.len() - self.to)), opaque_pointer(self.from));
        let rows_at_once = self.threads / (columns / piece);
        let width = self.columns_left.clamp(0, piece as i32) as u32;
        for pass in 0..rows / rows_at_once {
            let row = pass * rows_at_once;
            let valid = match fit {
                Fit::Whole => piece as u32,
                _ if (row as i32) < self.rows_left => width,
                _ => 0,
            };
            let from = first.wrapping_offset(row as isize * pitch);
            let (to, index) = geometry.beyond(to, geometry.index_in_memory(row, 0));
            // SAFETY: only `valid` elements are read, and those exist.
            unsafe { copy::start(to, index, from, valid, fit != Fit::Unaligned) };
        }
        if geometry.k_major {
            self.from = self.from.wrapping_add(columns);
            self.columns_left -= columns as i32;
        } else {
            self.from = self.from.wrapping_offset(rows as isize * pitch);
            self.rows_left -= rows as i32;
        }
    }
}
