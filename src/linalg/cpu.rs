//! The leaves as plain loops, for the CPU device. They do what the kernels of the same names do.

use cuprum_kernels::linalg::line::WIDTH;
use cuprum_kernels::linalg::pivot::{cholesky_failure, divide, lu_failure, merit};
use cuprum_kernels::linalg::swaps::Swaps;
use cuprum_kernels::linalg::triangular::Triangle;
use cuprum_kernels::linalg::{Matrix, StatusWords};

use crate::backend::cpu::workers;
use crate::runtime::Access;
use crate::runtime::work::{self, Work};
use crate::{Component, DType, Device, Result};

/// The multiply-adds that are worth a thread.
const SHARE: usize = 1 << 17;

/// The right-hand sides that are solved side by side.
const STRIP: usize = 32;

/// Runs `task` with each number below `tasks`, each of which takes about `cost` multiply-adds.
///
/// # Safety
///
/// As for [`work::submit`]. The tasks must not write what another uses.
unsafe fn submit(
    name: &'static str,
    [tasks, cost]: [usize; 2],
    accesses: &[Access<'_>],
    task: impl Fn(usize) + Send + Sync + 'static,
) -> Result<()> {
    let work = Work::cpu(name, move || {
        workers::spread(tasks as u64, tasks.saturating_mul(cost) / SHARE, &|numbers| {
            numbers.for_each(|number| task(number as usize));
            Ok(())
        })
    });
    // SAFETY: the caller's promise.
    unsafe { work::submit(Device::cpu(), accesses, work) }
}

/// Some columns of one matrix, copied so that each is contiguous.
struct Columns<T> {
    elements: Vec<T>,
    rows: usize,
}

impl<T: Component> Columns<T> {
    /// # Safety
    ///
    /// `a` must describe live memory of this type, which has these columns.
    unsafe fn load(a: &Matrix, batch: usize, columns: usize) -> Self {
        let mut elements = vec![T::ZERO; a.rows * columns];
        for row in 0..a.rows {
            for column in 0..columns {
                // SAFETY: the caller's promise.
                elements[column * a.rows + row] = unsafe { *a.at(batch, row, column) };
            }
        }
        Self { elements, rows: a.rows }
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load).
    unsafe fn store(&self, a: &Matrix, batch: usize) {
        for row in 0..a.rows {
            for (column, values) in self.elements.chunks(self.rows).enumerate() {
                // SAFETY: the caller's promise.
                unsafe { *a.at(batch, row, column) = values[row] };
            }
        }
    }

    /// A column, and those after it.
    fn split(&mut self, column: usize) -> (&mut [T], impl Iterator<Item = &mut [T]>) {
        let (first, later) = self.elements[column * self.rows..].split_at_mut(self.rows);
        (first, later.chunks_mut(self.rows))
    }
}

fn subtract_multiple<T: Component>(from: &mut [T], factor: T, other: &[T]) {
    from.iter_mut().zip(other).for_each(|(value, &other)| *value -= factor * other);
}

/// # Safety
///
/// As for [`submit`]: `accesses` must cover the matrices, of this type, and the status.
pub unsafe fn cholesky_panel(
    dtype: DType,
    a: Matrix,
    status: StatusWords,
    accesses: &[Access<'_>],
) -> Result<()> {
    unsafe fn factor<T: Component>(a: &Matrix, status: &StatusWords, batch: usize) {
        let width = a.rows.min(WIDTH);
        // SAFETY: the caller's promise.
        unsafe {
            let mut panel = Columns::<T>::load(a, batch, width);
            for step in 0..width {
                let (column, later) = panel.split(step);
                if let Some(failure) = cholesky_failure(column[step]) {
                    status.report(batch, step, failure);
                }
                let root = column[step].sqrt();
                column[..step].fill(T::ZERO);
                column[step] = root;
                column[step + 1..].iter_mut().for_each(|value| *value /= root);
                for (other, top) in later.zip(step + 1..) {
                    subtract_multiple(&mut other[top..], column[top], &column[top..]);
                }
                (width..a.columns).for_each(|beside| *a.at(batch, step, beside) = T::ZERO);
            }
            panel.store(a, batch);
        }
    }
    let factor = if dtype == DType::F32 { factor::<f32> } else { factor::<f64> };
    let size = [a.count, a.rows * a.rows.min(WIDTH).pow(2)];
    // SAFETY: the caller's promise; a task has one matrix.
    unsafe { submit("cholesky_panel", size, accesses, move |batch| factor(&a, &status, batch)) }
}

/// Also carries out the swaps.
///
/// # Safety
///
/// As for [`submit`]: `accesses` must cover the matrices, of this type, their order and the status.
pub unsafe fn lu_panel(
    dtype: DType,
    job: Swaps,
    status: StatusWords,
    accesses: &[Access<'_>],
) -> Result<()> {
    unsafe fn factor<T: Component>(job: &Swaps, status: &StatusWords, batch: usize) {
        let (&Swaps { a, order, start, .. }, width) = (job, job.width as usize);
        let rest = Matrix { address: a.at::<T>(0, start, start) as u64, rows: a.rows - start, ..a };
        // SAFETY: the caller's promise.
        unsafe {
            let (mut panel, swaps) =
                (Columns::load(&rest, batch, width), order.at(batch, a.rows, 0));
            if start == 0 {
                (0..a.rows).for_each(|row| *order.at(batch, row, 0) = row as u32);
                *swaps = 0u32;
            }
            for step in 0..width {
                let column: &[T] = panel.split(step).0;
                let is_better =
                    |row: usize, best: usize| merit(column[row], true) > merit(column[best], true);
                let winner = (step..rest.rows)
                    .fold(step, |best, row| if is_better(row, best) { row } else { best });
                if winner != step {
                    let (first, second) = (start + step, start + winner);
                    panel
                        .elements
                        .chunks_mut(rest.rows)
                        .for_each(|column| column.swap(step, winner));
                    for column in 0..a.columns {
                        a.at::<T>(batch, first, column).swap(a.at(batch, second, column));
                    }
                    order.at::<u32>(batch, first, 0).swap(order.at(batch, second, 0));
                    *swaps += 1;
                }
                let (column, later) = panel.split(step);
                let (pivot, below) = (column[step], &mut column[step + 1..]);
                if let Some(failure) = lu_failure(pivot) {
                    status.report(batch, step, failure);
                }
                below.iter_mut().for_each(|value| *value = divide(*value, pivot));
                for other in later {
                    let factor = other[step];
                    subtract_multiple(&mut other[step + 1..], factor, below);
                }
            }
            panel.store(&rest, batch);
        }
    }
    let factor = if dtype == DType::F32 { factor::<f32> } else { factor::<f64> };
    let size = [job.a.count, job.a.rows * (job.width as usize).pow(2)];
    // SAFETY: the caller's promise; a task has one matrix.
    unsafe { submit("lu_panel", size, accesses, move |batch| factor(&job, &status, batch)) }
}

/// Solves with a lower triangle of at most [`WIDTH`] rows, for each column of `b`.
///
/// # Safety
///
/// As for [`submit`]: `accesses` must cover both stacks, which are of this type.
pub unsafe fn triangular_leaf(
    dtype: DType,
    triangle: Triangle,
    b: Matrix,
    accesses: &[Access<'_>],
) -> Result<()> {
    unsafe fn solve<T: Component>(t: &Triangle, b: &Matrix, batch: usize, first: usize) {
        let len = STRIP.min(b.columns - first);
        let strip = Matrix { address: b.at::<T>(0, 0, first) as u64, columns: len, ..*b }.t();
        // SAFETY: the caller's promise.
        unsafe {
            let mut rows = Columns::<T>::load(&strip, batch, b.rows);
            for step in 0..b.rows {
                let (solved, later) = rows.split(step);
                if !t.is_unit {
                    let pivot: T = *t.matrix.at(batch, step, step);
                    solved.iter_mut().for_each(|value| *value /= pivot);
                }
                for (other, row) in later.zip(step + 1..) {
                    subtract_multiple(other, *t.matrix.at(batch, row, step), solved);
                }
            }
            rows.store(&strip, batch);
        }
    }
    let solve = if dtype == DType::F32 { solve::<f32> } else { solve::<f64> };
    let strips = b.columns.div_ceil(STRIP);
    let size = [b.count * strips, b.rows * b.rows * b.columns.min(STRIP)];
    // SAFETY: the caller's promise; a task has its own columns of one matrix.
    unsafe {
        submit("triangular_leaf", size, accesses, move |task| {
            solve(&triangle, &b, task / strips, task % strips * STRIP);
        })
    }
}
