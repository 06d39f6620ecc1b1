//! Carrying out the row swaps of an LU panel, all at once.

use cuda_std::prelude::*;

use super::Matrix;
use super::line::WIDTH;
use super::lu::swapped;

pub const THREADS: usize = 256;

/// The columns of a block.
pub const STRIP: usize = 32;

/// The rows that can change: the panel's top ones, and each one's partner.
const MOVES: usize = 2 * WIDTH;
const MOVES_PER_WARP: usize = MOVES / (THREADS / 32);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Swaps {
    /// Whole square matrices.
    pub a: Matrix,
    /// `u32`s, in one column: the row of the input that each row came from, and then a number that is
    /// odd if that permutation is. The first panel's launch initialises them.
    pub order: Matrix,
    /// What the panel wrote.
    pub pivots: u64,
    /// The panel's first column, and their number.
    pub start: usize,
    pub width: u32,
    /// One for each strip, and one for `order`.
    pub blocks_per_matrix: u32,
}

/// The destination and the source, among the panel's rows. They are equal if nothing moves.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Move(u32, u32);

#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
pub unsafe fn swap_rows<T: Float>(job: Swaps) {
    let (pivots, moves) = (shared![u32; WIDTH], shared![Move; MOVES]);
    let (blocks, id, width) = (job.blocks_per_matrix.max(1), thread::thread_idx_x(), job.width);
    let (batch, strip) =
        ((thread::block_idx_x() / blocks) as usize, thread::block_idx_x() % blocks);
    let (order, has_order) = (&job.order, strip == blocks - 1);
    // SAFETY: the job's promise. Barriers separate the stages.
    unsafe {
        let from = (job.pivots as *const u32).add(batch * WIDTH);
        let partner = if id < width { *from.add(id as usize) } else { id };
        if id < width {
            pivots.write(id as usize, partner);
        }
        let swaps = thread::sync_threads_count(u32::from(partner != id));
        if id < MOVES as u32 {
            moves.write(id as usize, trace(pivots, width, id));
        }
        if has_order && job.start == 0 {
            for row in (id as usize..job.a.rows).step_by(THREADS) {
                *order.at(batch, row, 0) = row as u32;
            }
        }
        thread::sync_threads();
        if has_order {
            permute::<u32>(order, batch, job.start, warp::lane_id() as usize, moves);
            if id == 0 {
                let total = order.at::<u32>(batch, job.a.rows, 0);
                *total = swaps + if job.start == 0 { 0 } else { *total };
            }
        } else {
            let column = strip as usize * STRIP + warp::lane_id() as usize;
            permute::<T>(&job.a, batch, job.start, column, moves);
        }
    }
}

/// Finds the source of a top row or of a partner, by undoing the swaps.
#[inline(always)]
unsafe fn trace(pivots: Shared<u32>, width: u32, number: u32) -> Move {
    let (own, is_partner) = (number % WIDTH as u32, number >= WIDTH as u32);
    if own >= width {
        return Move(0, 0);
    }
    // SAFETY: the caller's promise.
    let partner = |step: u32| unsafe { pivots.read(step as usize) };
    let to = if is_partner { partner(own) } else { own };
    let (mut from, mut is_repeated) = (to, to < width);
    for step in (0..width).rev() {
        let other = partner(step);
        is_repeated |= (step > own) & (other == to);
        from = swapped(from, step, other);
    }
    Move(to, if is_partner & is_repeated { to } else { from })
}

#[inline(always)]
unsafe fn permute<E: Element>(
    a: &Matrix,
    batch: usize,
    start: usize,
    column: usize,
    moves: Shared<Move>,
) {
    let (first, top) = (thread::thread_idx_x() as usize / 32, a.at::<E>(batch, start, column));
    let at = |row: u32| top.wrapping_offset(row as isize * a.row_stride);
    let (mut own, mut values) = ([Move(0, 0); MOVES_PER_WARP], [E::ZERO; MOVES_PER_WARP]);
    let is_needed = |Move(to, from): Move| (to != from) & (column < a.columns);
    // SAFETY: the caller's promise. No row is written before the block has read all.
    unsafe {
        for i in 0..MOVES_PER_WARP {
            own[i] = moves.read(first * MOVES_PER_WARP + i);
            if is_needed(own[i]) {
                values[i] = *at(own[i].1);
            }
        }
        thread::sync_threads();
        for i in 0..MOVES_PER_WARP {
            if is_needed(own[i]) {
                *at(own[i].0) = values[i];
            }
        }
    }
}
