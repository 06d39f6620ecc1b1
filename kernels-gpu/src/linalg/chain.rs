//! Substitution with a whole lower triangle in one launch, for few right-hand sides.
//!
//! A block solves for one *stripe* of [`WIDTH`] rows of one right-hand side. It subtracts each earlier
//! stripe's part as soon as that is posted, with the elements already loaded. It draws its stripe by
//! a ticket, so it waits only for blocks that are running or done.

use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::warp::FULL_MASK;

use super::line::WIDTH;
use super::pivot::Reciprocal;
use super::triangular::Triangle;
use super::{Mailbox, Matrix};

pub const THREADS: usize = 256;

/// The threads of a row. A warp's load then covers whole sectors, whichever way the matrix lies.
const SHARERS: usize = THREADS / WIDTH;
const LOADS: usize = WIDTH / SHARERS;

/// Odd, so that a column is spread over the banks.
const PITCH: usize = WIDTH + 1;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Chain {
    pub triangle: Triangle,
    /// Each column is a right-hand side, and becomes its solution.
    pub b: Matrix,
    /// One round, and a slot for each row of each right-hand side but those of the last stripe.
    pub mailbox: Mailbox,
    /// A `u32` that starts as zero.
    pub ticket: u64,
}

#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
pub unsafe fn triangular_chain<T: Float>(job: Chain) {
    let (square, solved, rest) =
        (shared![T; WIDTH * PITCH], shared![T; 2 * WIDTH], shared![T; WIDTH]);
    let (t, b, id) = (&job.triangle, &job.b, thread::thread_idx_x() as usize);
    let (sides, columns) = (((b.count * b.columns) as u32).max(1), (b.columns as u32).max(1));
    // SAFETY: the job's promise. Earlier stripes take turns with the two halves of `solved`.
    unsafe {
        let drawn = if id == 0 { atomic::add(job.ticket as *mut u32, 1) } else { 0 };
        let ticket = block::broadcast(drawn, 0);
        let (stripe, side) = (ticket / sides, ticket % sides);
        let (batch, column) = ((side / columns) as usize, (side % columns) as usize);
        let slot = |stripe: u32, row: usize| (stripe * sides + side) * WIDTH as u32 + row as u32;
        let start = stripe as usize * WIDTH;
        t.load_square::<T, THREADS>(batch, start, |row, column, value| {
            square.write((row * PITCH as u32 + column) as usize, value);
        });

        let (row, sharer) = (start + id / SHARERS, id % SHARERS);
        let mut sum = if row < b.rows && sharer == 0 { *b.at(batch, row, column) } else { T::ZERO };
        let mut from = t.matrix.at::<T>(batch, row.min(b.rows - 1), sharer);
        for earlier in 0..stripe {
            let (mut elements, half) = ([T::ZERO; LOADS], earlier as usize % 2 * WIDTH);
            for i in 0..LOADS {
                elements[i] = *from;
                from = from.wrapping_offset(SHARERS as isize * t.matrix.column_stride);
            }
            if id < WIDTH {
                let [value] = job.mailbox.receive(0, [slot(earlier, id)]);
                solved.write(half + id, value);
            }
            thread::sync_threads();
            // A sum for each stripe keeps a long row's rounding errors down.
            let mut part = T::ZERO;
            for i in 0..LOADS {
                part = elements[i].mul_add(solved.read(half + i * SHARERS + sharer), part);
            }
            sum -= part;
        }
        for bit in 0..SHARERS.ilog2() {
            sum += warp::broadcast(FULL_MASK, sum, warp::lane_id() ^ 1 << bit);
        }
        if sharer == 0 {
            rest.write(id / SHARERS, sum);
        }
        thread::sync_threads();

        if id < 32 {
            let values = substitute(square, [rest.read(id), rest.read(id + 32)]);
            for half in 0..2 {
                let row = id + 32 * half;
                if start + WIDTH < b.rows {
                    job.mailbox.post(0, slot(stripe, row), values[half]);
                }
                if start + row < b.rows {
                    *b.at(batch, start + row, column) = values[half];
                }
            }
        }
    }
}

/// One warp solves with the square, each lane for its own row and the one 32 below.
#[inline(always)]
unsafe fn substitute<T: Float>(square: Shared<T>, mut values: [T; 2]) -> [T; 2] {
    const { assert!(WIDTH == 64) };
    let lane = warp::lane_id() as usize;
    // SAFETY: the caller's promise.
    unsafe {
        let element = |half: usize, column: usize| square.read((lane + 32 * half) * PITCH + column);
        let pivots = [Reciprocal::of(element(0, lane)), Reciprocal::of(element(1, lane + 32))];
        for half in 0..2 {
            for step in 0..32 {
                let column = 32 * half + step;
                let (own, below) = (element(half, column), element(1, column));
                let x = warp::broadcast(FULL_MASK, pivots[half].times(values[half]), step as u32);
                values[half] =
                    if lane > step { (-own).mul_add(x, values[half]) } else { values[half] };
                if half == 0 {
                    values[1] = (-below).mul_add(x, values[1]);
                }
            }
            values[half] = pivots[half].times(values[half]);
        }
    }
    values
}
