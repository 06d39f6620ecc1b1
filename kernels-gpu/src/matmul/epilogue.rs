//! The epilogue: from sums in registers to C.

use core::array::from_fn;

use cuda_std::prelude::*;
use cuda_std::tensor::{opaque, opaque_word, prefetch, quad};
use cuda_std::warp::FULL_MASK;

use super::Vector;
use super::problem::{Formats, Matrix, Problem, Task};

/// The columns that pass through shared memory at once: one for each lane.
const PIECE: usize = 32;

/// The elements of shared memory that [`store_staged`] needs for each warp.
pub const STAGING: usize = 16 * (PIECE + 8);

/// What the L2 cache fetches from memory at once.
const FETCH_BYTES: usize = 64;

impl Problem {
    /// An element of C, from its sum and from what it held: zero, if beta is.
    #[inline(always)]
    pub(super) fn combine<F: Formats>(&self, sum: F::Sum, old: F::Value) -> F::Value {
        let kept = old.cast::<F::Sum>().mul_add(self.beta.get(), F::Sum::ZERO);
        sum.mul_add(self.alpha.get(), kept).cast()
    }

    /// Writes an element of C.
    #[inline(always)]
    pub(super) unsafe fn store_final<F: Formats>(&self, to: *mut F::Value, sum: F::Sum) {
        // SAFETY: the caller has checked the bounds.
        unsafe {
            *to = self.combine::<F>(sum, if self.beta.is_zero() { F::Value::ZERO } else { *to });
        }
    }

    /// Has a warp's part of C brought into the L2 cache while its sums are made, if the epilogue will
    /// read it. All blocks end their tiles at about the same time, and would then wait for memory.
    #[inline(always)]
    pub unsafe fn prefetch_c<T>(
        &self,
        task: &Task,
        (row, column): (usize, usize),
        (rows, columns): (usize, usize),
    ) {
        if self.beta.is_zero() || task.partial.is_some() {
            return;
        }
        let (width, mut first) = (FETCH_BYTES / size_of::<T>(), 0);
        while first < (rows * columns / width) as u32 {
            let at = (first + warp::lane_id()) as usize * width;
            // Clamping, rather than a branch, keeps the warp together.
            let row = (row + at / columns).min(self.m - 1);
            let column = (column + at % columns).min(self.n - 1);
            // SAFETY: an element of C.
            unsafe { prefetch(self.c.at::<T>(task.batch, row, column)) };
            first = opaque_word(first + 32);
        }
    }

    /// The tile of partial sums with this number, as a matrix with the coordinates of C.
    #[inline(always)]
    pub(super) fn partial<Sum>(&self, task: &Task, number: u32) -> Matrix {
        let (rows, columns) = (self.tile[0] as usize, self.tile[1] as usize);
        let origin = (number as usize * rows)
            .wrapping_sub(task.row)
            .wrapping_mul(columns)
            .wrapping_sub(task.column);
        let address = self.partials.wrapping_add(origin.wrapping_mul(size_of::<Sum>()) as u64);
        Matrix { address, batch_stride: 0, line_stride: columns as isize, element_stride: 1 }
    }
}

/// Sixteen rows of a warp's sums, as a fragment for every `2 * N` columns. Of each, a lane holds two
/// neighbours in `N / 2` rows: with 4 as `mma.sync` leaves them, and with 8 as its transpose does.
#[derive(Clone, Copy)]
pub struct Strip<'a, Sum, const N: usize = 4> {
    pub fragments: &'a [[Sum; N]],
    pub row: usize,
    pub column: usize,
}

/// The staging from an element on, at an address from which the others are constant offsets.
#[inline(always)]
fn from<T: Copy>(staging: Shared<T>, start: usize) -> Shared<T> {
    opaque(staging.slice(start, staging.len() - start))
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

    /// Of the staging, padded so that a fragment's rows fall in different banks.
    const PITCH: usize = PIECE + if N == 4 { 8 } else { 2 };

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

    /// Writes partial sums as they lie in the registers: each lane's whose first element exists.
    #[inline(always)]
    unsafe fn store_fragments(&self, problem: &Problem, task: &Task, number: u32) {
        let (rows, columns) = (problem.tile[0] as usize, problem.tile[1] as usize);
        let (down, across) = Self::corner();
        let strip = (number as usize * rows + self.row - task.row) * columns;
        let start = strip + (self.column - task.column) * 16 + warp::lane_id() as usize * N;
        let to = (problem.partials as *mut Sum).wrapping_add(start).cast::<Vector<Sum, N>>();
        let room = problem.n.saturating_sub(self.column + across).min(columns) as u32;
        let room = if self.row + down < problem.m { room } else { 0 };
        for j in 0..self.fragments.len() {
            if ((Self::WIDTH * j) as u32) < room {
                // SAFETY: inside this task's tile.
                unsafe { *to.add(32 * j) = Vector(self.fragments[j]) };
            }
        }
    }

    /// Writes the strip of a task whose K is split.
    #[inline(always)]
    pub unsafe fn store_partial(&self, problem: &Problem, task: &Task, number: u32) {
        if size_of::<Sum>() == 4 {
            // SAFETY: the caller's promise.
            return unsafe { self.store_fragments(problem, task, number) };
        }
        let tile = problem.partial::<Sum>(task, number);
        // SAFETY: partial sums have whole tiles, so every pair is whole.
        unsafe { self.store_pairs(&tile, 0, (problem.m, problem.n), |sum| sum) };
    }

    /// Writes one piece of the strip to the staging.
    #[inline(always)]
    unsafe fn stage(&self, piece: usize, staging: Shared<Sum>) {
        let ((down, across), fragments) = (Self::corner(), PIECE / Self::WIDTH);
        let staging = from(staging, down * Self::PITCH + across);
        for j in 0..fragments {
            for pair in 0..N / 2 {
                let at = Self::below(pair) * Self::PITCH + Self::WIDTH * j;
                let (to, sums) = (staging.slice(at, 2), &self.fragments[piece * fragments + j]);
                let pair = [sums[2 * pair], sums[2 * pair + 1]];
                // SAFETY: the caller's promise; each arm has the pair's size.
                unsafe {
                    match size_of::<Sum>() {
                        4 => to.cast::<u64>().write(0, core::mem::transmute_copy(&pair)),
                        _ => to.cast().write(0, Vector(pair)),
                    }
                }
            }
        }
    }
}

/// Writes strips, one below the other, to a C of any layout, and reads C if beta asks for that. Going
/// through shared memory makes a row's accesses neighbours, and lets one loop serve every piece.
#[inline(always)]
pub unsafe fn store_staged<'a, F: Formats, const N: usize>(
    strips: usize,
    strip: impl Fn(usize) -> Strip<'a, F::Sum, N>,
    problem: &Problem,
    task: &Task,
    staging: Shared<F::Sum>,
) {
    /// The sums that are read back at once. A store to C would hold up later reads.
    const BATCH: usize = 8;
    let (first, lane) = (strip(0), warp::lane_id() as usize);
    let (across, pitch) = (first.fragments.len() * 2 * N / PIECE, Strip::<F::Sum, N>::PITCH);
    let mut number = 0;
    while (number as usize) < strips * across {
        let row = first.row + number as usize / across * 16;
        let column = first.column + number as usize % across * PIECE + lane;
        let exists = row < problem.m && column < problem.n;
        let top = problem.c.at::<F::Value>(task.batch, row, column);
        // Rows below the matrix repeat its last, since a branch for each would put them in series.
        let last = opaque_word((problem.m - 1).wrapping_sub(row).min(15) as u32);
        let at =
            |i: usize| top.wrapping_offset(last.min(i as u32) as isize * problem.c.line_stride);
        // SAFETY: only elements that exist are touched. The staging is this warp's, and the warp
        // waits between writing and reading it.
        unsafe {
            let mut old = [F::Value::ZERO; 16];
            if exists && !problem.beta.is_zero() {
                old = from_fn(|i| *at(i));
            }
            // Registers can only be named by constants.
            for piece in 0..strips * across {
                if piece == number as usize {
                    strip(piece / across).stage(piece % across, staging);
                }
            }
            warp::sync_warp(FULL_MASK);
            if exists {
                let staged = from(staging, lane);
                for start in (0..16 / BATCH).map(|batch| batch * BATCH) {
                    let sum = |i: usize| staged.read(last.min(i as u32) as usize * pitch);
                    let sums: [_; BATCH] = from_fn(|i| sum(start + i));
                    for i in 0..BATCH {
                        *at(start + i) = problem.combine::<F>(sums[i], old[start + i]);
                    }
                }
            }
            warp::sync_warp(FULL_MASK);
        }
        number = opaque_word(number + 1);
    }
}

/// Writes the first `fragments` of a warp's strips, one below the other from `(row, column)` on, by
/// the quickest way that the problem allows.
#[inline(always)]
pub unsafe fn store_strips<F: Formats, const N: usize, const MOST: usize>(
    strips: &[[[F::Sum; N]; MOST]],
    fragments: usize,
    (row, column): (usize, usize),
    problem: &Problem,
    task: &Task,
    staging: Shared<F::Sum>,
) {
    let c = &problem.c;
    let strip = |i: usize| Strip { fragments: &strips[i][..fragments], row: row + 16 * i, column };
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
            None => store_staged::<F, N>(strips.len(), strip, problem, task, staging),
        }
    }
}
