//! A panel of a Cholesky factorisation.
//!
//! Each thread has a row. The first [`WIDTH`] threads of every block factor the panel's top square,
//! so that the others can follow with rows below it, and no block waits for another.
//!
//! The steps are those of L·D·Lᵀ. The square roots, which would double each step's latency, are
//! taken when a chunk is stored.

use cuda_std::prelude::*;
use cuda_std::warp::FULL_MASK;

use super::line::{CHUNK, WIDTH};
use super::pivot::{cholesky_failure, divide};
use super::staging::{STAGED, Staging};
use super::{Matrix, StatusWords};

pub const MOST_THREADS: usize = 256;

/// The counters that each matrix needs: one for each warp of the top square.
pub const COUNTERS: usize = WIDTH / 32;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Panel {
    /// The square that is still to be factored. The rows beside the panel's top become zeros.
    pub a: Matrix,
    pub status: StatusWords,
    /// `u32`s, which are zero before and after.
    pub counters: u64,
    pub blocks_per_matrix: u32,
}

/// Blocks have whole warps, and at least [`WIDTH`] threads.
#[kernel(T = [f32, f64], max_threads = MOST_THREADS as u32, min_blocks = 8 / size_of::<T>() as u32)]
pub unsafe fn cholesky_panel<T: Float>(job: Panel) {
    let (tiles, columns) = (shared![T; MOST_THREADS / 32 * STAGED], shared![T; 2 * WIDTH]);
    let (a, blocks, id) = (&job.a, job.blocks_per_matrix.max(1), thread::thread_idx_x());
    let (batch, block) =
        ((thread::block_idx_x() / blocks) as usize, thread::block_idx_x() % blocks);
    let (is_top, lane) = (id < WIDTH as u32, warp::lane_id());
    let row = id + if is_top { 0 } else { block * (thread::block_dim_x() - WIDTH as u32) };
    let (staging, width) =
        (Staging::new(tiles, a, batch, (row - lane) as usize, true), a.rows.min(WIDTH) as u32);

    // SAFETY: the job's promise. The steps take turns with two columns, so one barrier each will do.
    unsafe {
        let mut line = staging.load();
        // Rows of the top square are stored by the block that is the last to have loaded them.
        let counter = (job.counters as *mut u32).wrapping_add(batch * COUNTERS + id as usize / 32);
        let ticket = if is_top && lane == 0 { atomic::add(counter, 1) } else { 0 };
        let (mut mirror, mut own_pivot) = (a.at::<T>(batch, 0, row as usize), T::ONE);

        for step in 0..width {
            let column = columns.slice(step as usize % 2 * WIDTH, WIDTH);
            if is_top {
                column.write(id.wrapping_sub(step) as usize % WIDTH, line.head());
            }
            thread::sync_threads();
            let mut value = if row < step { T::ZERO } else { line.head() };
            line.advance(width - step, column, |pivot| {
                own_pivot =
                    if (step ^ lane).is_multiple_of(CHUNK as u32) { pivot } else { own_pivot };
                value = divide(value, pivot);
                value
            });
            if !is_top && (row as usize) < a.rows {
                *mirror = T::ZERO;
            }
            mirror = mirror.wrapping_offset(a.row_stride);

            if staging.keep(step, value)
                && (!is_top || warp::broadcast(FULL_MASK, ticket, 0) == blocks - 1)
            {
                staging.flush(step, own_pivot.sqrt());
                if let Some(failure) = cholesky_failure(own_pivot)
                    && id <= step % CHUNK as u32
                {
                    job.status.report(batch, (step - step % CHUNK as u32 + id) as usize, failure);
                }
            }
        }
        if is_top && lane == 0 && ticket == blocks - 1 {
            *counter = 0;
        }
    }
}
