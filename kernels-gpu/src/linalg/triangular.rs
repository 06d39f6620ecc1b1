//! Substitution with a lower triangle. An upper one is lower with both axes reversed.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::line::WIDTH;
use super::pivot::{divide, lu_failure};
use super::staging::{STAGED, Staging};
use super::{Failure, Matrix, StatusWords};

pub const THREADS: usize = 128;

/// The elements of shared memory of [`triangular_leaf`].
pub const SHARED: usize = WIDTH * WIDTH + THREADS / 32 * STAGED;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Triangle {
    pub matrix: Matrix,
    /// Whether the diagonal counts as ones.
    pub is_unit: bool,
}

impl Triangle {
    /// Has a block of `THREADS` pass each element of the square of [`WIDTH`] at `start` to `put`,
    /// with its row and column there. All around the triangle lies the identity.
    #[inline(always)]
    pub unsafe fn load_square<T: Float, const THREADS: usize>(
        &self,
        batch: usize,
        start: usize,
        put: impl Fn(u32, u32, T),
    ) {
        const LOADS: usize = 16;
        let (a, id, width) = (&self.matrix, thread::thread_idx_x(), WIDTH as u32);
        let (rows, spacing) = ((a.rows - start).min(WIDTH) as u32, THREADS as u32 / width);
        // Neighbouring threads go the way of memory.
        let (mut row, mut column, down, across) = match a.is_row_major() {
            true => (id / width, id % width, spacing, 0),
            false => (id % width, id / width, 0, spacing),
        };
        let mut from = a.at::<T>(batch, start + row as usize, start + column as usize);
        let stride = down as isize * a.row_stride + across as isize * a.column_stride;
        while opaque_word(row.max(column)) < width {
            let mut values = [T::ZERO; LOADS];
            for i in 0..LOADS {
                let (row, column) = (row + i as u32 * down, column + i as u32 * across);
                values[i] = if row == column { T::ONE } else { T::ZERO };
                if (column + u32::from(self.is_unit) <= row) & (row < rows) {
                    // SAFETY: the job's promise.
                    values[i] = unsafe { *from };
                }
                from = from.wrapping_offset(stride);
            }
            for value in values {
                put(row, column, value);
                (row, column) = (row + down, column + across);
            }
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Leaf {
    /// Of at most [`WIDTH`] rows.
    pub triangle: Triangle,
    /// Each row is a right-hand side, and becomes its solution.
    pub lines: Matrix,
    /// In whole warps. Further ones only help to load the triangle.
    pub lines_per_block: u32,
    pub blocks_per_matrix: u32,
}

/// Each thread solves for one right-hand side.
#[kernel(T = [f32, f64], max_threads = THREADS as u32, min_blocks = 16 / size_of::<T>() as u32)]
pub unsafe fn triangular_leaf<T: Float>(job: Leaf) {
    let (memory, lines) = (Shared::<T>::dynamic(), &job.lines);
    let (columns, tiles) =
        (memory.slice(0, WIDTH * WIDTH), memory.slice(WIDTH * WIDTH, SHARED - WIDTH * WIDTH));
    let (blocks, id) = (job.blocks_per_matrix.max(1), thread::thread_idx_x());
    let (batch, block) =
        ((thread::block_idx_x() / blocks) as usize, thread::block_idx_x() % blocks);
    let first = block as usize * job.lines_per_block as usize + (id - warp::lane_id()) as usize;
    // SAFETY: the job's promise. The triangle does not change after the barrier.
    unsafe {
        // Each column starts at the diagonal, as the lines will at its step.
        job.triangle.load_square::<T, THREADS>(batch, 0, |row, column, value| {
            columns.write(
                (column * WIDTH as u32 + row.wrapping_sub(column) % WIDTH as u32) as usize,
                value,
            );
        });
        thread::sync_threads();
        if id >= job.lines_per_block || first >= lines.rows {
            return;
        }
        let staging = Staging::new(tiles, lines, batch, first, lines.is_row_major());
        let (mut line, width) = (staging.load(), lines.columns as u32);
        for step in 0..width {
            let mut value = line.head();
            line.advance(width - step, columns.slice(step as usize * WIDTH, WIDTH), |pivot| {
                if !job.triangle.is_unit {
                    value = divide(value, pivot);
                }
                value
            });
            if staging.keep(step, value) {
                staging.flush(step, T::ONE);
            }
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Inspection {
    pub matrix: Matrix,
    pub status: StatusWords,
    pub is_lower: bool,
    pub is_unit: bool,
    /// The base-2 logarithm of the threads that share a row.
    pub sharer_bits: u32,
}

/// Reports what makes a triangle unfit to solve with: a zero on its diagonal, or anything not finite.
#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
pub unsafe fn inspect_triangle<T: Float>(job: Inspection) {
    let (a, n, sharers) = (&job.matrix, job.matrix.rows.max(1), 1 << job.sharer_bits);
    let id = thread::block_idx_x() as usize * THREADS + thread::thread_idx_x() as usize;
    let (line, sharer) = (id >> job.sharer_bits, id & (sharers - 1));
    let (batch, row) = (line / n, line % n);
    if batch >= a.count {
        return;
    }
    let (mut column, end) = if job.is_lower { (sharer, row) } else { (row + 1 + sharer, n) };
    let mut is_finite = true;
    // SAFETY: the job's promise.
    unsafe {
        while column < end {
            is_finite &= (*a.at::<T>(batch, row, column)).is_finite();
            column += sharers;
        }
        if !is_finite {
            job.status.report(batch, 0, Failure::NotFinite);
        }
        if sharer == 0
            && !job.is_unit
            && let Some(failure) = lu_failure::<T>(*a.at(batch, row, row))
        {
            job.status.report(batch, row, failure);
        }
    }
}
