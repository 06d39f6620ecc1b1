//! Reflecting square matrices into tridiagonal or bidiagonal form.

use cuprum_kernels::spectral::condense::{
    COLUMNS, MOST_THREADS, ROWS, Step, TERMS, multiply_rows, reflect_rows,
};

use crate::engine::grid::work_of;
use crate::engine::operand::Input;
use crate::linalg::hardware::Hardware;
use crate::linalg::matrices::Matrices;
use crate::runtime::work;
use crate::{DType, Grid, Result};

/// The products that fold terms into A start at a multiple of this, to be aligned. What they leave in
/// the rows and columns that are done is never read.
const ALIGNMENT: usize = 16;

/// The most threads that share a row. With more, adding up their sums would rival reading it.
const ROW_THREADS: usize = 128;

pub struct Condensed {
    /// A symmetric tridiagonal matrix in `f64`, as two rows: its diagonal, and what lies beside it.
    pub band: Matrices,
    /// The reflectors' vectors, as columns.
    pub vectors: Matrices,
}

/// A = Q·T·Qᵀ, for symmetric matrices that are scaled.
pub fn tridiagonal(a: Matrices) -> Result<Condensed> {
    condense(&a, true)
}

/// A = Q·B·Pᵀ, for square matrices that are scaled, with B upper bidiagonal. The vectors are all Q's
/// and then all P's.
///
/// The band is Golub and Kahan's form of B: it has twice the rows, zeros on its diagonal, and B's
/// elements in order beside it. Its eigenvalues are ±σ, and its eigenvectors take turns between the
/// elements of a right singular vector and those of a left one.
pub fn bidiagonal(a: &Matrices) -> Result<Condensed> {
    let [count, n, _] = a.dimensions();
    let both = Matrices::padded(a.device(), a.dtype, [2 * count, n, n])?;
    both.part(..count).assign(Input::Array(&a.t()))?;
    both.part(count..).assign(Input::Array(a))?;
    condense(&both, false)
}

/// `a` holds the matrices of each *side*, and the steps take the sides in turn. Symmetric matrices
/// have one side. Others have two, of which the first is their transposes.
fn condense(a: &Matrices, is_symmetric: bool) -> Result<Condensed> {
    let (device, dtype, sides) = (a.device(), a.dtype, if is_symmetric { 1 } else { 2 });
    let (count, n, terms_per_step) = (a.count() / sides, a.rows(), 2 / sides);
    let half = |stack: &Matrices, which: usize| stack.part(which * count..(which + 1) * count);
    let terms = Matrices::padded(device, dtype, [2 * count, TERMS, n])?;
    let vectors = Matrices::padded(device, dtype, [count, 3, n + TERMS])?;
    let reflectors = Matrices::padded(device, dtype, a.dimensions())?;
    let band = Matrices::empty(device, DType::F64, [count, 2, sides * n])?;
    vectors.block(..1, ..n).assign(Input::Array(&half(a, 0).block(..1, ..)))?;
    if is_symmetric {
        band.block(..1, ..1).convert(&a.block(..1, ..1))?;
    }

    let jobs = Vec::from_iter((0..sides).map(|side| Step {
        a: half(a, side).matrix(),
        left: half(&terms, side).matrix(),
        right: half(&terms, 1 - side).matrix(),
        vectors: vectors.matrix(),
        reflectors: half(&reflectors, side).matrix(),
        band: band.matrix(),
        number: 0,
        pivot: 0,
        first_row: 0,
        terms: 0,
        blocks: 0,
        is_symmetric,
    }));
    let kernels = [of_type!(multiply_rows, Step, dtype), of_type!(reflect_rows, Step, dtype)];
    let has_threads = Hardware::of(device).runs_kernels;
    let threads = |wanted: usize| match has_threads {
        true => wanted.next_multiple_of(32).min(MOST_THREADS as usize),
        false => 1,
    };
    let accesses = [a.read(), terms.update(), vectors.update(), reflectors.update(), band.update()];

    let (steps, per_fold) = (sides * n - 1, TERMS / terms_per_step);
    for first in (0..steps).step_by(per_fold) {
        if first > 0 {
            let start = first / sides / ALIGNMENT * ALIGNMENT;
            let term = |which| half(&terms, which).block(.., start..);
            for side in 0..sides {
                let rest = half(a, side).block(start.., start..);
                rest.subtract_product(&term(side).t(), &term(1 - side))?;
            }
        }
        let mut launches = Vec::with_capacity(2 * per_fold);
        for number in first..steps.min(first + per_fold) {
            let (first_row, terms) = (number / sides + 1, (number - first) * terms_per_step);
            let pivot = if is_symmetric { first_row } else { number.div_ceil(2) };
            let (rows, columns) = (n - first_row + terms, n - pivot);
            let shapes = [
                (rows.div_ceil(ROWS), threads(columns.div_ceil(COLUMNS).min(ROW_THREADS))),
                (
                    if has_threads { columns.div_ceil(threads(columns)) } else { 1 },
                    threads(columns),
                ),
            ];
            for (kernel, (blocks, threads)) in kernels.into_iter().zip(shapes) {
                let job = Step {
                    number: number as u32,
                    pivot: pivot as u32,
                    first_row: first_row as u32,
                    terms: terms as u32,
                    blocks: blocks as u32,
                    ..jobs[number % sides]
                };
                launches.extend(work_of(device, kernel, Grid::new(count * blocks, threads), &job)?);
            }
        }
        // SAFETY: the jobs describe exactly that memory, all of which is written or cleared.
        unsafe { work::submit_together(device, &accesses, launches) }?;
    }
    Ok(Condensed { band, vectors: reflectors.t() })
}
