//! Scaling matrices into the range in which squares neither overflow nor underflow.

use cuprum_kernels::arithmetic;
use cuprum_kernels::spectral::scale::{Screen, screen, unit};

use super::matrices::Matrices;
use super::status::Report;
use crate::engine::builtin::{self, Maps};
use crate::engine::grid::launch_with;
use crate::engine::operand::Input;
use crate::{Axes, Grid, Result};

/// Powers of two near the greatest magnitudes: a row for each matrix, which broadcasts over it.
pub struct Units(pub Matrices);

impl Units {
    /// One for each matrix. Those that are not finite are reported.
    pub fn of_matrices(a: &Matrices, report: &Report) -> Result<Self> {
        Self::along(a, Axes::keep([1, 2]), report)
    }

    /// One for each column.
    pub fn of_columns(a: &Matrices, report: &Report) -> Result<Self> {
        Self::along(a, Axes::keep(1), report)
    }

    fn along(a: &Matrices, axes: Axes, report: &Report) -> Result<Self> {
        let units = builtin::fold(unit::INSTANCES, a.dtype, &[Input::Array(a)], &axes)?;
        let units = Matrices::of(&units, &[a.count()])?;
        report_each(&units, report, false).map(|()| Self(units))
    }

    /// A new copy of `a` in these units, to work on.
    pub fn divide(&self, a: &Matrices) -> Result<Matrices> {
        // SAFETY: it is written whole, and the padding lies outside every view.
        let scaled = unsafe { a.padded_like(a.dimensions()) }?;
        let inputs = [Input::Array(a), Input::Array(&self.0)];
        builtin::apply_into(arithmetic::div::INSTANCES, &scaled, &inputs).map(|()| scaled)
    }

    /// A result that is in these units, as a new and contiguous one that is not.
    pub fn multiply(&self, a: &Matrices) -> Result<Matrices> {
        combine(arithmetic::mul::INSTANCES, a, &self.0)
    }
}

/// An elementwise function of two stacks, which broadcast.
pub fn combine(function: Maps, a: &Matrices, b: &Matrices) -> Result<Matrices> {
    let result = builtin::apply(function, a.dtype, &[Input::Array(a), Input::Array(b)])?;
    Matrices::of(&result, &result.shape()[..1])
}

/// Reports each matrix whose row of `values` is not all finite, or holds a zero if they are pivots.
pub fn report_each(values: &Matrices, report: &Report, are_pivots: bool) -> Result<()> {
    let job = Screen { values: values.matrix(), status: report.words(0, 0), are_pivots };
    let (kernel, grid) =
        (of_type!(screen, Screen, values.dtype), Grid::covering(values.layout.len(), 128));
    // SAFETY: the job describes exactly that memory.
    unsafe { launch_with(values.device(), kernel, grid, &job, &[values.read(), report.access()]) }
}
