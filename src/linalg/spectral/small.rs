//! Launching Jacobi's method on small matrices.

use cuprum_kernels::spectral::jacobi::{Jacobi, MOST_THREADS, jacobi};

use crate::engine::grid::launch_with;
use crate::linalg::hardware::Hardware;
use crate::linalg::matrices::Matrices;
use crate::linalg::status::Report;
use crate::{Grid, Result};

/// Beyond these, a multiprocessor's shared memory holds too few matrices to keep it busy.
pub const MOST_LINES: usize = 32;
pub const LONGEST_LINE: usize = 64;

/// What every card gives a block.
const SHARED_BYTES: usize = 48 << 10;

/// Each vector is a row. Those that were not asked for have no columns.
pub struct Rotated {
    pub values: Matrices,
    pub rotations: Matrices,
    pub directions: Matrices,
}

/// Of matrices that are scaled, and no higher than wide: if they are symmetric A = Rᵀ·Λ·R, and
/// otherwise A = Rᵀ·Σ·D, with the rotations R and the directions D.
pub fn rotate(
    a: &Matrices,
    is_symmetric: bool,
    wants_vectors: bool,
    report: &Report,
) -> Result<Rotated> {
    let [count, lines, len] = a.dimensions();
    let result = |rows, columns, is_wanted: bool| {
        Matrices::empty(a.device(), a.dtype, [count, rows, columns * usize::from(is_wanted)])
    };
    let values = result(1, lines, true)?;
    let rotations = result(lines, lines, wants_vectors)?;
    let directions = result(lines, len, wants_vectors && !is_symmetric)?;

    let has_threads = Hardware::of(a.device()).runs_kernels;
    let lanes = if has_threads { (lines / 2).max(1) } else { 1 };
    let job = Jacobi {
        a: a.matrix(),
        values: values.matrix(),
        rotations: rotations.matrix(),
        directions: directions.matrix(),
        status: report.words(0, 0),
        lanes: lanes as u32,
        is_symmetric,
    };
    let bytes = job.room() as usize * a.dtype.size();
    let most =
        if has_threads { (MOST_THREADS as usize / lanes).min(SHARED_BYTES / bytes) } else { 1 };
    let teams = most.min(count);
    let grid = Grid::new(count.div_ceil(teams), teams * lanes).shared_memory(teams * bytes);
    let accesses = [
        a.read(),
        values.overwrite(),
        rotations.overwrite(),
        directions.overwrite(),
        report.access(),
    ];
    // SAFETY: the job describes exactly that memory, and the ranks by which it writes are a permutation.
    unsafe { launch_with(a.device(), of_type!(jacobi, Jacobi, a.dtype), grid, &job, &accesses) }?;
    Ok(Rotated { values, rotations, directions })
}
