//! The Cholesky factorisation.

use std::ops::Range;

use cuprum_kernels::linalg::cholesky::{COUNTERS, MOST_THREADS, Panel, cholesky_panel};
use cuprum_kernels::linalg::line::WIDTH;
use cuprum_kernels::linalg::small::{self, SmallCholesky, small_cholesky};

use super::cpu;
use super::hardware::Hardware;
use super::leaves::{halved, small_grid};
use super::matrices::{Matrices, square_shape, subtraction};
use super::status::Report;
use super::system::System;
use super::triangular::{Triangular, solve_in_place};
use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::ops::matmul::Triangle;
use crate::{Array, Component, DType, Grid, Result};

/// The lower triangular `l` for which `l · lᵀ = a`. Only the lower triangle of `a` is read.
///
/// A matrix that is not positive definite is an error.
pub fn cholesky<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    factor("cholesky", &a.raw)?.contiguous().map(Array::from_raw)
}

/// The factor of [`cholesky()`], kept to solve with.
#[derive(Clone, Debug)]
pub struct Cholesky<T: Component> {
    l: Array<T>,
}

impl<T: Component> Cholesky<T> {
    /// Factors `a`, as [`cholesky()`] does.
    pub fn new(a: &Array<T>) -> Result<Self> {
        factor("Cholesky::new", &a.raw).map(|l| Self { l: Array::from_raw(l) })
    }

    /// A copy of the lower triangular factor.
    pub fn l(&self) -> Result<Array<T>> {
        self.l.copy()
    }

    /// The `x` for which `a · x = b`, with the shapes of [`solve`](super::solve()). This does not wait
    /// for the device.
    pub fn solve(&self, b: &Array<T>) -> Result<Array<T>> {
        solve(&self.l.raw, &b.raw).map(Array::from_raw)
    }
}

fn factor(operation: &'static str, a: &Untyped) -> Result<Untyped> {
    let (batch, n) = square_shape(operation, a)?;
    let (a, report) = (Matrices::of(a, batch)?, Report::new(operation, a.device(), batch)?);
    let l = if Hardware::of(a.device()).runs_kernels && (1..=small::SIDE).contains(&n) {
        let l = Matrices::empty(a.device(), a.dtype, a.dimensions())?;
        factor_small(&a, &l, &report).map(|()| l)
    } else {
        let l = a.padded_copy()?;
        factor_in_place(&l, &report).map(|()| l)
    }?;
    report.finish()?;
    l.with_batch(batch)
}

fn solve(l: &Untyped, b: &Untyped) -> Result<Untyped> {
    let system = System::new("Cholesky::solve", l, b)?;
    let (l, x) = (system.broadcast(l)?, system.b.padded_copy()?);
    solve_in_place(&l, Triangular::Lower, &x)?;
    solve_in_place(&l.t(), Triangular::Upper, &x)?;
    system.solution(&x)
}

fn factor_small(a: &Matrices, l: &Matrices, report: &Report) -> Result<()> {
    let job = SmallCholesky { a: a.matrix(), status: report.words(0, 0), l: l.matrix() };
    let kernel = of_type!(small_cholesky, SmallCholesky, a.dtype);
    let accesses = [a.read(), l.overwrite(), report.access()];
    // SAFETY: the job describes exactly those arrays.
    unsafe { launch_with(a.device(), kernel, small_grid(a), &job, &accesses) }
}

/// Replaces each matrix, of which only the lower triangle counts, by its factor with zeros above.
pub fn factor_in_place(a: &Matrices, report: &Report) -> Result<()> {
    let hardware = Hardware::of(a.device());
    if a.is_empty() {
        Ok(())
    } else if hardware.runs_kernels && a.rows() <= small::SIDE {
        factor_small(a, a, report)
    } else {
        let counters = Untyped::empty(a.device(), DType::U32, &[a.count(), COUNTERS])?;
        Factoring { a, report, hardware, counters }.columns(0..a.rows())
    }
}

struct Factoring<'a> {
    a: &'a Matrices,
    report: &'a Report,
    hardware: Hardware,
    counters: Untyped,
}

impl Factoring<'_> {
    /// Factors these columns, all the way down. Those before them have been subtracted.
    fn columns(&self, Range { start, end }: Range<usize>) -> Result<()> {
        if end - start <= WIDTH {
            return self.panel(start);
        }
        let (a, middle) = (self.a, start + halved(end - start));
        self.columns(start..middle)?;
        let (left, right) = (a.block(middle.., start..middle), a.block(middle.., middle..end));
        subtraction().only(Triangle::Lower).update(
            &right,
            &left,
            &left.block(..end - middle, ..).t(),
        )?;
        self.columns(middle..end)
    }

    fn panel(&self, start: usize) -> Result<()> {
        let (a, status) = (self.a.block(start.., start..), self.report.words(0, start));
        let accesses = [a.update(), self.report.access(), self.counters.update()];
        if !self.hardware.runs_kernels {
            // SAFETY: the loops touch only the matrices and the status.
            return unsafe { cpu::cholesky_panel(a.dtype, a.matrix(), status, &accesses) };
        }
        // Small blocks are the quickest, and large ones repeat the top square least often.
        let below = a.rows().saturating_sub(WIDTH);
        let warps = (a.count() * below.div_ceil(32)).div_ceil(self.hardware.resident_blocks);
        let rows = (32 * warps).min(below.next_multiple_of(32)).min(MOST_THREADS - WIDTH);
        let blocks = below.div_ceil(rows.max(1)).max(1);
        let (counters, blocks_per_matrix) = (self.counters.address(), blocks as u32);
        let job = Panel { a: a.matrix(), status, counters, blocks_per_matrix };
        let (kernel, grid) =
            (of_type!(cholesky_panel, Panel, a.dtype), Grid::new(a.count() * blocks, WIDTH + rows));
        // SAFETY: the job describes exactly those arrays. The counters are cleared before their first update.
        unsafe { launch_with(a.device(), kernel, grid, &job, &accesses) }
    }
}
