//! The singular value decomposition.

use cuprum_kernels::compare;

use super::{condense, divide, small};
use crate::array::Untyped;
use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::linalg::matrices::{Matrices, split_shape};
use crate::linalg::qr::{Factors, Reflectors, completed};
use crate::linalg::scaling::Units;
use crate::linalg::status::Report;
use crate::{Array, Component, Result};

/// The thin singular value decomposition `(u, s, vt)`, so that `a` is `u · diag(s) · vt`.
///
/// For matrices of m×n and k = min(m, n), `u` is m×k with orthonormal columns, `s` is k values in
/// descending order, and `vt` is k×n with orthonormal rows. That holds at any rank.
///
/// A NaN or an infinity is an error, for which this waits; see [`Status`](super::super::Status).
///
/// ```
/// use cuprum::{Array, linalg};
///
/// let a = Array::<f64>::random_normal([5, 3], 1)?;
/// let (u, s, vt) = linalg::svd(&a)?;
/// assert!((u * s).matmul(&vt)?.allclose(&a, 0.0, 1e-14)?);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn svd<T: Component>(a: &Array<T>) -> Result<(Array<T>, Array<T>, Array<T>)> {
    Decomposition::new("svd", &a.raw, Vectors::Thin)?.into_factors()
}

/// [`svd`] with square `u` and `vt`: NumPy's `full_matrices=True`.
pub fn svd_full<T: Component>(a: &Array<T>) -> Result<(Array<T>, Array<T>, Array<T>)> {
    Decomposition::new("svd_full", &a.raw, Vectors::Full)?.into_factors()
}

/// The singular values of [`svd`], with the same bits and in less time.
pub fn svdvals<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    singular_values("svdvals", a)
}

/// [`svdvals`], within another operation.
pub fn singular_values<T: Component>(operation: &'static str, a: &Array<T>) -> Result<Array<T>> {
    Decomposition::new(operation, &a.raw, Vectors::None)?.singular_values()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vectors {
    None,
    Thin,
    Full,
}

/// Each array has the operand's batch axes.
pub struct Decomposition {
    /// The singular values over their matrix's unit, so that none has overflowed or underflowed.
    pub values: Untyped,
    /// With a last axis of one element.
    pub units: Untyped,
    /// U and Vᵀ.
    pub vectors: Option<[Untyped; 2]>,
}

impl Decomposition {
    pub fn new(operation: &'static str, a: &Untyped, vectors: Vectors) -> Result<Self> {
        let (batch, [rows, columns]) = split_shape(operation, a)?;
        let report = Report::new(operation, a.device(), batch)?;
        let (a, is_wide) = (Matrices::of(a, batch)?, rows < columns);
        let tall = if is_wide { a.t() } else { a };
        let [count, long, short] = tall.dimensions();

        let empty =
            |rows, columns| Matrices::empty(tall.device(), tall.dtype, [count, rows, columns]);
        let (Units(units), (values, sides)) = if tall.is_empty() {
            let units = empty(1, 1)?;
            units.assign(tall.scalar(1.0))?;
            (Units(units), (empty(1, short)?, Some([empty(long, short)?, empty(short, short)?])))
        } else {
            let units = Units::of_matrices(&tall, &report)?;
            let parts = of_tall(units.divide(&tall)?, vectors != Vectors::None, &report)?;
            (units, parts)
        };
        let arrange = |[u, v]: [Matrices; 2]| -> Result<_> {
            let u = completed(&u, if vectors == Vectors::Full { long } else { short })?;
            let [u, v] = if is_wide { [v, u] } else { [u, v] };
            Ok([u.result(batch)?, v.t().result(batch)?])
        };
        let result = Self {
            values: values.reshape(&[batch, &[short]].concat())?,
            units: units.reshape(&[batch, &[1]].concat())?,
            vectors: sides.filter(|_| vectors != Vectors::None).map(arrange).transpose()?,
        };
        report.finish().map(|()| result)
    }

    fn singular_values<T: Component>(self) -> Result<Array<T>> {
        Array::<T>::from_raw(self.values).try_mul(Array::<T>::from_raw(self.units))
    }

    fn into_factors<T: Component>(mut self) -> Result<(Array<T>, Array<T>, Array<T>)> {
        let [u, vt] = self.vectors.take().expect("they were asked for").map(Array::from_raw);
        Ok((u, self.singular_values()?, vt))
    }
}

/// A row of values for each matrix, and U and V if they were asked for.
type Parts = (Matrices, Option<[Matrices; 2]>);

/// Of scaled matrices that are no wider than high.
fn of_tall(a: Matrices, wants_vectors: bool, report: &Report) -> Result<Parts> {
    if a.columns() <= small::MOST_LINES && a.rows() <= small::LONGEST_LINE {
        let rotated = small::rotate(&a.t(), false, wants_vectors, report)?;
        let sides = [rotated.directions.t(), rotated.rotations.t()];
        return Ok((rotated.values, wants_vectors.then_some(sides)));
    }
    if a.rows() == a.columns() {
        return of_square(&a, wants_vectors);
    }
    let factors = Factors::new(&a, report)?;
    drop(a);
    let (values, sides) = of_tall(factors.r.clone(), wants_vectors, report)?;
    let expand = |[u, v]: [Matrices; 2]| factors.expand(&u).map(|u| [u, v]);
    Ok((values, sides.map(expand).transpose()?))
}

fn of_square(a: &Matrices, wants_vectors: bool) -> Result<Parts> {
    let ([count, n, _], condensed) = (a.dimensions(), condense::bidiagonal(a)?);
    let (values, vectors) =
        divide::solve(&condensed.band, a.dtype, if wants_vectors { n } else { 0 })?;
    // Rounding can put a value that is zero on the wrong side.
    let descending = values.view(values.block(.., n..).layout.flipped(2));
    let inputs = [Input::Array(&descending), a.scalar(0.0)];
    let values =
        Matrices::of(&builtin::apply(compare::maximum::INSTANCES, a.dtype, &inputs)?, &[count])?;
    let Some(vectors) = vectors else { return Ok((values, None)) };

    // The halves of two eigenvectors are orthogonal only to ε / (σᵢ + σⱼ). QR in descending order
    // moves each by about ε over its own σ, so it mends that and keeps U·Σ·Vᵀ to within ε.
    let halves = vectors.reshape(&[count, n, 2, n])?;
    let halves = halves.view(halves.layout.permuted(&[2, 0, 1, 3])?.flipped(0).flipped(3));
    let halves = Matrices::of(&halves, &[2, count])?;
    // They are finite if the matrices are, and are numbered otherwise.
    let unread = Report::new("svd", a.device(), &[2 * count])?;
    let sides = Factors::new(&halves, &unread)?.q(n)?;
    Reflectors::new(&condensed.vectors)?.apply(&sides)?;
    Ok((values, Some([sides.part(..count), sides.part(count..)])))
}
