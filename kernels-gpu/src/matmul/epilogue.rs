//! The epilogue: from sums in registers to C.

use cuda_std::prelude::*;
use cuda_std::tensor::{opaque, opaque_word, quad};
use cuda_std::warp::FULL_MASK;

use super::Vector;
use super::problem::{Formats, Matrix, Problem, Task};

/// The columns that pass through shared memory at once: one for each lane.
const PIECE: usize = 32;

/// Padded so that a fragment's rows fall in different banks.
const PIECE_PITCH: usize = PIECE + 8;

/// The elements of shared memory that [`Strip::store_staged`] needs for each warp.
pub const STAGING: usize = 16 * PIECE_PITCH;

impl Problem {
    /// Writes an element of C.
    #[inline(always)]
    pub(super) unsafe fn store_final<F: Formats>(&self, to: *mut F::Value, sum: F::Sum) {
        // SAFETY: the caller has checked the bounds.
        unsafe {
            let old = if self.beta.is_zero() {
                F::Sum::ZERO
            } else {
                (*to).cast::<F::Sum>().mul_add(self.beta.get(), F::Sum::ZERO)
            };
            *to = sum.mul_add(self.alpha.get(), old).cast();
        }
    }

    /// The tile of partial sums with this number, as a matrix with the coordinates of C.
    #[inline(always)]
    fn partial<Sum>(&self, task: &Task, number: u32) -> Matrix {
        let (rows, columns) = (self.tile[0] as usize, self.tile[1] as usize);
        let origin = (number as usize * rows)
            .wrapping_sub(task.row)
            .wrapping_mul(columns)
            .wrapping_sub(task.column);
        let address = self.partials.wrapping_add(origin.wrapping_mul(size_of::<Sum>()) as u64);
        Matrix { address, batch_stride: 0, line_stride: columns as isize, element_stride: 1 }
    }

    /// Writes a task's sum for one element, if that exists.
    #[inline(always)]
    pub unsafe fn store<F: Formats>(&self, task: &Task, row: usize, column: usize, sum: F::Sum) {
        if row < self.m && column < self.n {
            // SAFETY: in bounds, and each element belongs to one thread.
            unsafe {
                match task.partial {
                    None => self.store_final::<F>(self.c.at(task.batch, row, column), sum),
                    Some(number) => *self.partial::<F::Sum>(task, number).at(0, row, column) = sum,
                }
            }
        }
    }
}

/// Sixteen rows of a warp's sums, as a fragment for every `2 * N` columns. Of each, a lane holds two
/// neighbours in `N / 2` rows: with 4 as `mma.sync` leaves them, and with 8 as its transpose does.
pub struct Strip<'a, Sum, const N: usize = 4> {
    pub fragments: &'a [[Sum; N]],
    pub row: usize,
    pub column: usize,
}

/// Writes two neighbours with one instruction.
#[inline(always)]
unsafe fn store_pair<T: Number>(to: *mut T, pair: [T; 2]) {
    // SAFETY: the caller has checked the alignment; each arm has the pair's size.
    unsafe {
        match size_of::<T>() {
            2 => *to.cast::<u32>() = core::mem::transmute_copy(&pair),
            4 => *to.cast::<u64>() = core::mem::transmute_copy(&pair),
            _ => *to.cast() = Vector::<u64, 2>(core::mem::transmute_copy(&pair)),
        }
    }
}

impl<Sum: Number, const N: usize> Strip<'_, Sum, N> {
    const WIDTH: usize = 2 * N;

    /// The row and column in a fragment of this lane's first pair.
    #[inline(always)]
    fn corner() -> (usize, usize) {
        let (g, t) = quad();
        if N == 4 { (g, 2 * t) } else { (2 * t, 2 * g) }
    }

    /// How many rows a pair lies below the first.
    const fn below(pair: usize) -> usize {
        if N == 4 { 8 * pair } else { pair % 2 + 8 * (pair / 2) }
    }

    /// Straight from registers, for a matrix whose pairs are aligned and whole.
    #[inline(always)]
    unsafe fn store_pairs<T: Number>(
        &self,
        to: &Matrix,
        matrix: usize,
        (rows, columns): (usize, usize),
        convert: impl Fn(Sum) -> T,
    ) {
        let (down, across) = Self::corner();
        let column = self.column + across;
        let room = columns.saturating_sub(column).min(Self::WIDTH * self.fragments.len()) as u32;
        for pair in 0..N / 2 {
            let row = self.row + down + Self::below(pair);
            if row < rows {
                let start = to.at::<T>(matrix, row, 0).wrapping_add(column);
                for (j, fragment) in self.fragments.iter().enumerate() {
                    if (Self::WIDTH * j) as u32 >= room {
                        continue;
                    }
                    // SAFETY: the caller's promise.
                    unsafe {
                        store_pair(
                            start.add(Self::WIDTH * j),
                            [convert(fragment[2 * pair]), convert(fragment[2 * pair + 1])],
                        )
                    };
                }
            }
        }
    }

    /// Writes the strip of a task whose K is split.
    #[inline(always)]
    pub unsafe fn store_partial(&self, problem: &Problem, task: &Task, number: u32) {
        let tile = problem.partial::<Sum>(task, number);
        // SAFETY: partial sums have whole tiles, so every pair is whole.
        unsafe { self.store_pairs(&tile, 0, (problem.m, problem.n), |sum| sum) };
    }

    /// Writes the strip to a C of any layout. Going through shared memory makes a row's stores
    /// neighbours, and lets a loop that is not unrolled do the checking.
    #[inline(always)]
    pub unsafe fn store_staged<F: Formats<Sum = Sum>>(
        &self,
        problem: &Problem,
        task: &Task,
        staging: Shared<Sum>,
    ) {
        let (down, across) = Self::corner();
        let (lane, fragments) = (warp::lane_id() as usize, PIECE / Self::WIDTH);
        let (rows, staging) = (problem.m.saturating_sub(self.row).min(16), opaque(staging));
        for piece in 0..self.fragments.len() / fragments {
            let column = self.column + piece * PIECE + lane;
            // SAFETY: the staging is this warp's, and the warp waits between writing and reading.
            unsafe {
                for j in 0..fragments {
                    for i in 0..N {
                        let at = (down + Self::below(i / 2)) * PIECE_PITCH
                            + Self::WIDTH * j
                            + across
                            + i % 2;
                        staging.write(at, self.fragments[piece * fragments + j][i]);
                    }
                }
                warp::sync_warp(FULL_MASK);
                let (mut to, mut row) = (problem.c.at::<F::Value>(task.batch, self.row, column), 0);
                while row < rows {
                    // Four rows at once, so that their latencies overlap.
                    let sums: [Sum; 4] =
                        core::array::from_fn(|i| staging.read((row + i) * PIECE_PITCH + lane));
                    for i in 0..4 {
                        if row + i < rows && column < problem.n {
                            problem.store_final::<F>(to, sums[i]);
                        }
                        to = to.wrapping_offset(problem.c.line_stride);
                    }
                    row = opaque_word(row as u32 + 4) as usize;
                }
                warp::sync_warp(FULL_MASK);
            }
        }
    }
}

/// Writes a warp's strips, one below the other from `(row, column)` on, by the quickest way that the
/// problem allows.
#[inline(always)]
pub unsafe fn store_strips<F: Formats, const N: usize, const ACROSS: usize>(
    strips: &[[[F::Sum; N]; ACROSS]],
    (row, column): (usize, usize),
    problem: &Problem,
    task: &Task,
    staging: Shared<F::Sum>,
) {
    let c = &problem.c;
    let strip = |i: usize| Strip { fragments: &strips[i], row: row + 16 * i, column };
    let scale = |sum: F::Sum| sum.mul_add(problem.alpha.get(), F::Sum::ZERO).cast::<F::Value>();
    let paired = c.element_stride == 1
        && ((c.address / size_of::<F::Value>() as u64) | (c.line_stride | c.batch_stride) as u64)
            .is_multiple_of(2)
        && problem.n.is_multiple_of(2)
        && problem.beta.is_zero();
    // SAFETY: each way's conditions are checked here.
    unsafe {
        match task.partial {
            Some(number) => {
                for i in 0..strips.len() {
                    strip(i).store_partial(problem, task, number);
                }
            }
            None if paired => {
                for i in 0..strips.len() {
                    strip(i).store_pairs(c, task.batch, (problem.m, problem.n), scale);
                }
            }
            None => {
                for i in 0..strips.len() {
                    strip(i).store_staged::<F>(problem, task, staging);
                }
            }
        }
    }
}
