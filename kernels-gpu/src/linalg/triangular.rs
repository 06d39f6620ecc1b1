//! Substitution with a lower triangle. An upper one is lower with both axes reversed.

use cuda_std::prelude::*;

use super::line::WIDTH;
use super::pivot::divide;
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
    /// An element, with the identity all around the triangle.
    #[inline(always)]
    pub unsafe fn get<T: Float>(&self, batch: usize, row: usize, column: usize) -> T {
        let is_stored = (column + usize::from(self.is_unit) <= row) & (row < self.matrix.rows);
        let otherwise = if row == column { T::ONE } else { T::ZERO };
        // SAFETY: the job's promise.
        if is_stored { unsafe { *self.matrix.at(batch, row, column) } } else { otherwise }
    }

    /// Has a block of `THREADS` pass each element of the square of [`WIDTH`] at `start` to `put`,
    /// with its row and column there.
    #[inline(always)]
    pub unsafe fn load_square<T: Float, const THREADS: usize>(
        &self,
        batch: usize,
        start: usize,
        put: impl Fn(usize, usize, T),
    ) {
        const LOADS: usize = 16;
        let id = thread::thread_idx_x() as usize;
        let mut first = id / WIDTH;
        while first < WIDTH {
            let place = |i: usize| {
                let (slow, fast) = (first + i * (THREADS / WIDTH), id % WIDTH);
                if self.matrix.is_row_major() { (slow, fast) } else { (fast, slow) }
            };
            let mut values = [T::ZERO; LOADS];
            for i in 0..LOADS {
                // SAFETY: the job's promise.
                values[i] = unsafe { self.get(batch, start + place(i).0, start + place(i).1) };
            }
            for i in 0..LOADS {
                put(place(i).0, place(i).1, values[i]);
            }
            first =
                cuda_std::tensor::opaque_word((first + LOADS * THREADS / WIDTH) as u32) as usize;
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
#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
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
            columns.write(column * WIDTH + row.wrapping_sub(column) % WIDTH, value);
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
            && let Some(failure) = super::pivot::lu_failure::<T>(*a.at(batch, row, row))
        {
            job.status.report(batch, row, failure);
        }
    }
}
