//! A panel of an LU factorisation with partial pivoting.
//!
//! No row moves here. Each only keeps track of the *position* that the swaps so far would have given
//! it, and [`swap_rows`](super::swaps::swap_rows) later moves whole rows, the panel's part included.

use cuda_std::prelude::*;

use super::election::{Election, MOST_THREADS};
use super::line::{CHUNK, Chunk, WIDTH};
use super::pivot::{divide, lu_failure, merit};
use super::staging::{STAGED, Staging};
use super::{Mailbox, Matrix, StatusWords};

/// The most columns of [`lu_tall_panel`], each of whose steps goes over the whole panel in memory.
pub const TALL_WIDTH: usize = CHUNK;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Panel {
    pub a: Matrix,
    pub status: StatusWords,
    /// With a round for each column. It is not used if a matrix has one block.
    pub mailbox: Mailbox,
    /// [`WIDTH`] `u32`s for each matrix: the row of the panel that each step swaps with its own.
    pub pivots: u64,
    /// For a tall panel, scratch of a `u32` for each row of each matrix.
    pub positions: u64,
    /// If there are several, the launch must be cooperative.
    pub blocks_per_matrix: u32,
}

impl Panel {
    /// This block's matrix, this thread's first row, and the election.
    #[inline(always)]
    unsafe fn enter<T: Float>(&self) -> (usize, u32, Election<T>) {
        let blocks = self.blocks_per_matrix.max(1);
        let (batch, block) = (thread::block_idx_x() / blocks, thread::block_idx_x() % blocks);
        let row = block * thread::block_dim_x() + thread::thread_idx_x();
        // SAFETY: the caller's promise.
        (batch as usize, row, unsafe { Election::new(self.mailbox, batch, block, blocks) })
    }

    #[inline(always)]
    unsafe fn record<T: Float>(&self, batch: usize, step: u32, winner: u32, pivot: T) {
        // SAFETY: the job's promise.
        unsafe {
            *(self.pivots as *mut u32).add(batch * WIDTH + step as usize) = winner;
            if let Some(failure) = lu_failure(pivot) {
                self.status.report(batch, step as usize, failure);
            }
        }
    }
}

/// The position of a row after the swap of two.
#[inline(always)]
pub fn swapped(position: u32, first: u32, second: u32) -> u32 {
    let otherwise = if position == second { first } else { position };
    if position == first { second } else { otherwise }
}

/// Each thread holds one row of at most [`WIDTH`] columns in registers. Blocks have whole warps.
#[kernel(T = [f32, f64], max_threads = MOST_THREADS as u32, min_blocks = 8 / size_of::<T>() as u32)]
pub unsafe fn lu_panel<T: Float>(job: Panel) {
    // SAFETY: the job's promise. The election's barriers keep its row until every thread has used it.
    unsafe {
        let (batch, row, election) = job.enter::<T>();
        let (tiles, first) = (shared![T; MOST_THREADS / 32 * STAGED], row - warp::lane_id());
        let staging = Staging::new(tiles, &job.a, batch, first as usize, true);
        let (mut line, mut position) = (staging.load(), row);
        let (width, exists) = (job.a.columns as u32, (row as usize) < job.a.rows);

        for step in 0..width {
            let (mut value, live) = (line.head(), width - step);
            let winner = election.hold(step, merit(value, exists & (position >= step)), |to| {
                line.share(live, to);
                position
            });
            position = swapped(position, step, winner);
            // A row that has been a pivot's only moves up, and so gives its part of U.
            let is_below = position > step;
            line.advance(live, election.row, |pivot| {
                let factor = divide(if is_below { value } else { T::ZERO }, pivot);
                value = if is_below { factor } else { value };
                factor
            });
            if row == 0 {
                job.record(batch, step, winner, election.row.read(0));
            }
            if staging.keep(step, value) {
                staging.flush(step, T::ONE);
            }
        }
    }
}

/// For more rows than the card has threads for [`lu_panel`]: each takes several, in memory.
#[kernel(T = [f32, f64], max_threads = MOST_THREADS as u32)]
pub unsafe fn lu_tall_panel<T: Float>(job: Panel) {
    let (a, width) = (&job.a, job.a.columns as u32);
    let threads = (job.blocks_per_matrix * thread::block_dim_x()).max(1) as usize;
    // SAFETY: as in `lu_panel`; only one thread touches each row and its position.
    unsafe {
        let (batch, first, election) = job.enter::<T>();
        let positions = (job.positions as *mut u32).add(batch * a.rows);
        let rows = || (first as usize..a.rows).step_by(threads);
        let load = |row: usize, step: u32| {
            let mut values = [T::ZERO; TALL_WIDTH];
            for i in 0..TALL_WIDTH {
                if step + (i as u32) < width {
                    values[i] = *a.at(batch, row, step as usize + i);
                }
            }
            values
        };
        let contend = |best: &mut (T, usize), value: T, row: usize| {
            if merit(value, true) > best.0 {
                *best = (merit(value, true), row);
            }
        };
        let mut best = (-T::ONE, 0);
        for row in rows() {
            *positions.add(row) = row as u32;
            contend(&mut best, *a.at(batch, row, 0), row);
        }

        for step in 0..width {
            let (merit, row) = core::mem::replace(&mut best, (-T::ONE, 0));
            let winner = election.hold(step, merit, |to| {
                if merit < T::ZERO {
                    return 0;
                }
                to.cast().write(0, Chunk(load(row, step)));
                *positions.add(row)
            });
            let pivot_row = election.row.cast::<Chunk<T>>().read(0).0;
            if first == 0 {
                job.record(batch, step, winner, pivot_row[0]);
            }
            for row in rows() {
                let position = swapped(*positions.add(row), step, winner);
                *positions.add(row) = position;
                if position > step {
                    let mut values = load(row, step);
                    values[0] = divide(values[0], pivot_row[0]);
                    for i in 0..TALL_WIDTH {
                        if i > 0 {
                            values[i] = (-values[0]).mul_add(pivot_row[i], values[i]);
                        }
                        if step + (i as u32) < width {
                            *a.at(batch, row, step as usize + i) = values[i];
                        }
                    }
                    contend(&mut best, values[1], row);
                }
            }
        }
    }
}
