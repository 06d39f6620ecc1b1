//! The QR factorisation.

mod factors;
mod panel;
mod reflectors;
mod tall;

use std::fmt;
use std::marker::PhantomData;

pub use self::factors::{Factors, completed};
pub use self::reflectors::Reflectors;
use super::matrices::{Matrices, split_shape};
use super::scaling::report_each;
use super::status::Report;
use super::system::System;
use super::triangular::{Triangular, solve_in_place};
use crate::array::{Shape, Untyped};
use crate::engine::operand::Input;
use crate::error::ensure;
use crate::{Array, Component, Result};

/// The thin factors `(q, r)` of matrices of m×n. With k = min(m, n), `q` is m×k with orthonormal
/// columns, and `r` is k×n and upper triangular. That holds at any rank.
///
/// The diagonal of `r` is never negative, so columns of `q` and rows of `r` may have other signs than
/// NumPy's. A NaN or an infinity is an error, for which this waits; see
/// [`Status`](super::Status).
///
/// ```
/// use cuprum::{Array, linalg};
///
/// let a = Array::<f64>::random_normal([5, 3], 1)?;
/// let (q, r) = linalg::qr(&a)?;
/// assert!(q.matmul(&r)?.allclose(&a, 0.0, 1e-14)?);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn qr<T: Component>(a: &Array<T>) -> Result<(Array<T>, Array<T>)> {
    let factored = Factored::new("qr", &a.raw)?;
    let side = factored.factors.r.rows();
    Ok((Array::from_raw(factored.q(side)?), Array::from_raw(factored.r(side)?)))
}

/// [`qr`] with a square `q`, and an `r` of the shape of `a`: NumPy's `mode="complete"`.
pub fn qr_complete<T: Component>(a: &Array<T>) -> Result<(Array<T>, Array<T>)> {
    let factored = Factored::new("qr_complete", &a.raw)?;
    let rows = factored.factors.rows;
    Ok((Array::from_raw(factored.q(rows)?), Array::from_raw(factored.r(rows)?)))
}

/// The factors of [`qr`], kept to solve least-squares problems with.
///
/// ```
/// use cuprum::{Array, linalg};
///
/// // The line that best fits (0, 1), (1, 2) and (2, 6).
/// let a = Array::from_slice(&[1.0, 0.0, 1.0, 1.0, 1.0, 2.0])?.reshape([3, 2])?;
/// let x = linalg::Qr::new(&a)?.solve(&Array::from_slice(&[1.0, 2.0, 6.0])?)?;
/// assert!(x.allclose(&Array::from_slice(&[0.5, 2.5])?, 1e-14, 0.0)?);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone)]
pub struct Qr<T>(Factored, PhantomData<T>);

impl<T: Component> Qr<T> {
    /// Factors `a`, with the errors of [`qr`].
    pub fn new(a: &Array<T>) -> Result<Self> {
        Ok(Self(Factored::new("Qr::new", &a.raw)?, PhantomData))
    }

    /// A new array of the thin Q.
    pub fn q(&self) -> Result<Array<T>> {
        self.0.q(self.0.factors.r.rows())?.copy().map(Array::from_raw)
    }

    /// A new array of the thin R.
    pub fn r(&self) -> Result<Array<T>> {
        self.0.r(self.0.factors.r.rows()).map(Array::from_raw)
    }

    /// The x that minimises ‖A·x − b‖, for a vector `b` or each column of matrices.
    ///
    /// A must have independent columns; [`lstsq`](super::lstsq) takes any. A zero on R's diagonal is
    /// an error, for which this waits; see [`Status`](super::Status).
    pub fn solve(&self, b: &Array<T>) -> Result<Array<T>> {
        self.0.solve(&b.raw).map(Array::from_raw)
    }
}

impl<T> fmt::Debug for Qr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Qr").field("shape", &self.0.shape).finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct Factored {
    factors: Factors,
    /// That of A.
    shape: Shape,
}

impl Factored {
    fn new(operation: &'static str, a: &Untyped) -> Result<Self> {
        let (batch, _) = split_shape(operation, a)?;
        let report = Report::new(operation, a.device(), batch)?;
        let factors = Factors::new(&Matrices::of(a, batch)?, &report)?;
        report.finish().map(|()| Self { factors, shape: a.shape().into() })
    }

    fn batch(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 2]
    }

    fn q(&self, columns: usize) -> Result<Untyped> {
        self.factors.q(columns)?.result(self.batch())
    }

    /// A copy, over zeros up to so many rows.
    fn r(&self, rows: usize) -> Result<Untyped> {
        let r = &self.factors.r;
        let whole = Matrices::empty(r.device(), r.dtype, [r.count(), rows, r.columns()])?;
        whole.block(..r.rows(), ..).assign(Input::Array(r))?;
        whole.with_batch(self.batch())
    }

    fn solve(&self, b: &Untyped) -> Result<Untyped> {
        const NAME: &str = "Qr::solve";
        let r = &self.factors.r;
        let device = Untyped::common_device(NAME, [r, b])?;
        ensure!(
            r.rows() == r.columns(),
            Shape,
            "`{NAME}` needs at least as many rows as columns, and shape {:?} has fewer; `lstsq` accepts any",
            self.shape
        );
        let system = System::of_shape(NAME, &self.shape, b)?;
        let report = Report::new(NAME, device, self.batch())?;
        report_each(&r.diagonal_row(), &report, true)?;
        let factors = self.factors.broadcast(self.batch(), &system.batch)?;
        let x = factors.project(&system.b)?;
        solve_in_place(&factors.r, Triangular::Upper, &x)?;
        report.finish()?;
        system.solution(&x)
    }
}
