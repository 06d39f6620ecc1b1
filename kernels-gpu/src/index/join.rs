//! Copying many matrices side by side into one, in a single launch.

use cuda_std::__private::Divisor;
use cuda_std::Complex;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;

use super::walk::{BATCH, THREADS};

/// The parts of a launch: a kernel's parameters hold 4 KiB.
pub const PARTS: usize = 120;

/// The elements that a block of [`join_wide`] copies.
pub const SHARE: usize = BATCH * THREADS as usize;

/// The width in bytes of a tile of [`join_narrow`]: a cache line. It has a row for each thread.
pub const TILE_BYTES: usize = 128;

/// The elements from one of a tile's columns to the next, which starts a bank further on.
pub const fn pitch(element_bytes: usize) -> usize {
    THREADS as usize + 4usize.div_ceil(element_bytes)
}

/// A matrix: its address, and its strides in bytes.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Matrix {
    pub address: u64,
    pub row_step: u64,
    pub column_step: u64,
}

impl Matrix {
    #[inline(always)]
    pub fn at(&self, row: u64, column: u64) -> u64 {
        let down = self.address.wrapping_add(row.wrapping_mul(self.row_step));
        down.wrapping_add(column.wrapping_mul(self.column_step))
    }
}

/// The parameter of the joins.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Join {
    pub out: Matrix,
    pub rows: u64,
    pub columns: Divisor,
    /// For [`join_narrow`]: the tiles across the output.
    pub tiles: u32,
    pub count: u32,
    /// The output's column at which each part ends.
    pub ends: [u64; PARTS],
    /// Each is addressed by the output's columns, so its address is where column 0 would be.
    pub parts: [Matrix; PARTS],
}

const _: () = assert!(size_of::<Join>() <= 4096);

impl Join {
    /// The part that holds a column of the output, and the column at which it ends.
    ///
    /// # Safety
    ///
    /// `count` must be from 1 to [`PARTS`].
    #[inline(always)]
    unsafe fn part(&self, column: u64) -> (Matrix, u64) {
        let (mut first, mut left) = (0, self.count);
        // SAFETY: `first + left` never exceeds the count.
        unsafe {
            while left > 1 {
                let half = left / 2;
                let is_later = *self.ends.get_unchecked((first + half - 1) as usize) <= column;
                (first, left) = (first + if is_later { half } else { 0 }, left - half);
            }
            (*self.parts.get_unchecked(first as usize), *self.ends.get_unchecked(first as usize))
        }
    }
}

/// Copies in the output's order: coalesced where a part's rows fill whole sectors.
///
/// # Safety
///
/// `job` must describe matrices of `T`, with the output apart from the others. Blocks must have
/// [`THREADS`] threads.
#[kernel(T = [u8, u16, u32, u64, Complex<f64>], max_threads = THREADS, min_blocks = 3)]
pub unsafe fn join_wide<T: AnyElement>(#[grid_constant] job: &Join) {
    let first = u64::from(thread::block_idx_x()) * SHARE as u64 + u64::from(thread::thread_idx_x());
    let (rows, columns, out) = (job.rows, job.columns, job.out);
    let (start, (down, across)) = (columns.divide(first), columns.divide(THREADS.into()));
    let next = |(row, column): (u64, u64)| match column + across < columns.value {
        true => (row + down, column + across),
        false => (row + down + 1, column + across - columns.value),
    };
    let (mut values, mut part, mut known) = ([T::default(); BATCH], Matrix::default(), 0..0);
    // SAFETY: the caller's promise.
    unsafe {
        let (mut row, mut column) = start;
        for value in &mut values {
            if !known.contains(&column) {
                (known.start, (part, known.end)) = (column, job.part(column));
            }
            if row < rows {
                *value = *(part.at(row, column) as *const T);
            }
            (row, column) = next((row, column));
        }
        (row, column) = start;
        for &value in &values {
            if row < rows {
                *(out.at(row, column) as *mut T) = value;
            }
            (row, column) = next((row, column));
        }
    }
}

/// Reads down the columns and writes along the rows, through a tile in shared memory: coalesced
/// where the parts are only a few columns wide.
///
/// # Safety
///
/// As for [`join_wide`], with a block for each tile, and dynamic shared memory for the widest.
#[kernel(T = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = 4)]
pub unsafe fn join_narrow<T: Element>(#[grid_constant] job: &Join) {
    let (tile, sources) = (Shared::<T>::dynamic(), shared![[u64; 2]; TILE_BYTES]);
    let (widest, pitch) = ((TILE_BYTES / size_of::<T>()) as u64, pitch(size_of::<T>()) as u32);
    let (thread, block, out) = (thread::thread_idx_x(), thread::block_idx_x(), job.out);
    // SAFETY: there is a tile.
    let tiles = unsafe { core::num::NonZero::new_unchecked(job.tiles) };
    let top = u64::from(block / tiles) * u64::from(THREADS);
    let left = u64::from(block % tiles) * widest;
    let height = (job.rows - top).min(THREADS.into()) as u32;
    let width = (job.columns.value - left).min(widest) as u32;

    // SAFETY: the caller's promise. Between barriers, each slot has one writer or none.
    unsafe {
        if thread < width {
            let column = left + u64::from(thread);
            let (part, _) = job.part(column);
            sources.write(thread as usize, [part.at(top, column), part.row_step]);
        }
        thread::sync_threads();

        let mut column = 0;
        while thread < height && column < width {
            let mut values = [T::ZERO; BATCH];
            for i in 0..BATCH as u32 {
                let [top, step] = sources.read((column + i).min(width - 1) as usize);
                values[i as usize] =
                    *(top.wrapping_add(step.wrapping_mul(thread.into())) as *const T);
            }
            for i in 0..BATCH as u32 {
                if column + i < width {
                    tile.write(((column + i) * pitch + thread) as usize, values[i as usize]);
                }
            }
            column += BATCH as u32;
        }
        thread::sync_threads();

        let lane_bits = width.next_power_of_two().trailing_zeros();
        let (mut row, column) = (thread >> lane_bits, thread & ((1 << lane_bits) - 1));
        let rows_at_once = THREADS >> lane_bits;
        let mut to = out.at(top + u64::from(row), left + u64::from(column));
        while column < width && row < height {
            *(to as *mut T) = tile.read((column * pitch + row) as usize);
            row += rows_at_once;
            to = to.wrapping_add(out.row_step.wrapping_mul(rows_at_once.into()));
        }
    }
}
