//! The way between a matrix and the [`Line`]s of a warp, each of which is one of its rows. It leads
//! through shared memory, so that neighbouring lanes go the way of global memory.

use cuda_std::prelude::*;
use cuda_std::tensor::{opaque, opaque_pointer};
use cuda_std::warp::FULL_MASK;

use super::Matrix;
use super::line::{CHUNK, Line, WIDTH};

/// Odd, so that a column is spread over the banks.
const PITCH: usize = CHUNK + 1;

/// The elements of shared memory that a warp needs: a chunk of each line.
pub const STAGED: usize = 32 * PITCH;

pub struct Staging<T> {
    tile: Shared<T>,
    /// The row and the column of this lane's first element of a chunk, and how far each further one
    /// is from the last.
    first: (u32, u32),
    spacing: (u32, u32),
    address: *mut T,
    /// The same distance in memory, and that from one column to the next.
    strides: (isize, isize),
    rows: u32,
    columns: u32,
}

impl<T: Float> Staging<T> {
    /// For the first [`WIDTH`] columns of 32 rows from `row` on, as far as they exist. If
    /// `along_rows`, a lane moves only the columns of its own number, modulo [`CHUNK`].
    #[inline(always)]
    pub fn new(tiles: Shared<T>, a: &Matrix, batch: usize, row: usize, along_rows: bool) -> Self {
        let (lane, chunk) = (warp::lane_id(), CHUNK as u32);
        let (first, spacing) = match along_rows {
            true => ((lane / chunk, lane % chunk), (32 / chunk, 0)),
            false => ((lane, 0), (0, 1)),
        };
        let stride = spacing.0 as isize * a.row_stride + spacing.1 as isize * a.column_stride;
        Self {
            tile: tiles.slice(thread::thread_idx_x() as usize / 32 * STAGED, STAGED),
            first,
            spacing,
            address: a.at(batch, row + first.0 as usize, first.1 as usize),
            strides: (stride, a.column_stride),
            rows: a.rows.saturating_sub(row).min(32) as u32,
            columns: a.columns.min(WIDTH) as u32,
        }
    }

    /// Calls `visit` with the number, the place in the tile and the address of each element that this
    /// lane moves in the chunk at column `start`, and whether it exists.
    #[inline(always)]
    fn each(&self, start: u32, mut visit: impl FnMut(usize, usize, *mut T, bool)) {
        let (mut row, mut column) = self.first;
        let mut address = opaque_pointer(self.address).cast_mut();
        address = address.wrapping_offset(start as isize * self.strides.1);
        for i in 0..CHUNK {
            let exists = (row < self.rows) & (start + column < self.columns);
            visit(i, (row * PITCH as u32 + column) as usize, address, exists);
            (row, column) = (row + self.spacing.0, column + self.spacing.1);
            address = address.wrapping_offset(self.strides.0);
        }
    }

    #[inline(always)]
    fn own_row(&self) -> Shared<T> {
        opaque(self.tile.slice(warp::lane_id() as usize * PITCH, CHUNK))
    }

    /// This lane's row, with zeros for what does not exist.
    #[inline(always)]
    pub unsafe fn load(&self) -> Line<T> {
        let mut line = [T::ZERO; WIDTH];
        // SAFETY: the job's promise; the whole warp is here, and meets between writing and reading.
        unsafe {
            for start in (0..WIDTH / CHUNK).map(|chunk| chunk * CHUNK) {
                self.each(start as u32, |i, _, from, exists| {
                    line[start + i] = if exists { *from } else { T::ZERO };
                });
            }
            for start in (0..WIDTH / CHUNK).map(|chunk| chunk * CHUNK) {
                self.each(0, |i, place, _, _| self.tile.write(place, line[start + i]));
                warp::sync_warp(FULL_MASK);
                let own = self.own_row();
                for i in 0..CHUNK {
                    line[start + i] = own.read(i);
                }
                warp::sync_warp(FULL_MASK);
            }
        }
        Line(line)
    }

    /// Keeps the final value of this lane's row in a column, and tells whether that ends a chunk,
    /// which must then be flushed.
    #[inline(always)]
    pub unsafe fn keep(&self, column: u32, value: T) -> bool {
        // SAFETY: the row is this lane's.
        unsafe { self.own_row().write(column as usize % CHUNK, value) };
        (column + 1).is_multiple_of(CHUNK as u32) | (column + 1 == self.columns)
    }

    /// Stores the chunk that this column ends, times `scale`.
    #[inline(always)]
    pub unsafe fn flush(&self, column: u32, scale: T) {
        let (start, mut values) = (column - column % CHUNK as u32, [T::ZERO; CHUNK]);
        // SAFETY: as in `load`, which has written all of the tile.
        unsafe {
            warp::sync_warp(FULL_MASK);
            self.each(start, |i, place, _, _| values[i] = self.tile.read(place));
            self.each(start, |i, _, to, exists| {
                if exists {
                    *to = values[i] * scale;
                }
            });
            warp::sync_warp(FULL_MASK);
        }
    }
}
