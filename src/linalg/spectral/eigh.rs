//! The symmetric eigenproblem.

use cuprum_kernels::compare;

use super::{condense, divide, small};
use crate::array::Untyped;
use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::linalg::matrices::{Matrices, square_shape};
use crate::linalg::qr::Reflectors;
use crate::linalg::scaling::Units;
use crate::linalg::status::Report;
use crate::{Array, Component, Result};

/// The eigenvalues of symmetric matrices, ascending, and their orthonormal eigenvectors as columns.
/// Only the lower triangle is read.
///
/// A NaN or an infinity is an error, for which this waits; see [`Status`](super::super::Status).
///
/// ```
/// use cuprum::{Array, linalg};
///
/// let a = Array::from_slice(&[2.0, 1.0, 1.0, 2.0])?.reshape([2, 2])?;
/// let (values, vectors) = linalg::eigh(&a)?;
/// assert!(values.allclose(&Array::from_slice(&[1.0, 3.0])?, 1e-14, 0.0)?);
/// assert!(a.matmul(&vectors)?.allclose(&(&vectors * &values), 1e-14, 0.0)?);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn eigh<T: Component>(a: &Array<T>) -> Result<(Array<T>, Array<T>)> {
    let (values, vectors) = decompose("eigh", &a.raw, true)?;
    Ok((Array::from_raw(values), Array::from_raw(vectors.expect("they were asked for"))))
}

/// The eigenvalues of [`eigh`], with the same bits and in less time.
pub fn eigvalsh<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    decompose("eigvalsh", &a.raw, false).map(|(values, _)| Array::from_raw(values))
}

fn decompose(
    operation: &'static str,
    a: &Untyped,
    wants_vectors: bool,
) -> Result<(Untyped, Option<Untyped>)> {
    let (batch, n) = square_shape(operation, a)?;
    let report = Report::new(operation, a.device(), batch)?;
    let a = Matrices::of(a, batch)?;
    let (values, vectors) = if a.is_empty() {
        (Matrices::empty(a.device(), a.dtype, [a.count(), 1, n])?, Some(a.copy()?))
    } else {
        let (scaled, units) = {
            let whole = mirrored(&a)?;
            let units = Units::of_matrices(&whole, &report)?;
            (units.divide(&whole)?, units)
        };
        let (values, vectors) = of_scaled(scaled, wants_vectors, &report)?;
        (units.multiply(&values)?, vectors)
    };
    let vectors = vectors.filter(|_| wants_vectors).map(|vectors| vectors.result(batch));
    let result = (values.reshape(&[batch, &[n]].concat())?, vectors.transpose()?);
    report.finish().map(|()| result)
}

/// The symmetric matrices that have these lower triangles.
fn mirrored(a: &Matrices) -> Result<Matrices> {
    let columns = a.device().scope(|| Array::<u32>::arange(a.rows()))?;
    let is_lower = columns.le(columns.insert_axis(1)?)?;
    let inputs = [Input::Array(&is_lower.raw), Input::Array(a), Input::Array(&a.t())];
    Matrices::of(&builtin::apply(compare::select::INSTANCES, a.dtype, &inputs)?, &[a.count()])
}

fn of_scaled(
    a: Matrices,
    wants_vectors: bool,
    report: &Report,
) -> Result<(Matrices, Option<Matrices>)> {
    let (dtype, n) = (a.dtype, a.rows());
    if n <= small::MOST_LINES {
        let rotated = small::rotate(&a, true, wants_vectors, report)?;
        return Ok((rotated.values, Some(rotated.rotations.t())));
    }
    let condensed = condense::tridiagonal(a)?;
    let (values, vectors) =
        divide::solve(&condensed.band, dtype, if wants_vectors { n } else { 0 })?;
    if let Some(vectors) = &vectors {
        Reflectors::new(&condensed.vectors)?.apply(vectors)?;
    }
    Ok((values, vectors))
}
