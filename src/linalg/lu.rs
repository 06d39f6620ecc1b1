//! The LU factorisation, and what rests on it: solutions, inverses and determinants.

use cuprum_kernels::linalg::Matrix;
use cuprum_kernels::linalg::small::{self, SmallLu, small_lu};

use super::elimination::eliminate;
use super::hardware::Hardware;
use super::leaves::small_grid;
use super::matrices::{Matrices, square_shape};
use super::status::Report;
use super::system::System;
use super::triangular::{MOST_SMALL_COLUMNS, Triangular, solve_in_place};
use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::{Array, Component, DType, Result};

/// The `x` for which `a · x = b`, by Gaussian elimination with partial pivoting.
///
/// As in NumPy, `b` is one vector if it has one axis, and otherwise a batch of matrices whose columns
/// are right-hand sides. A singular matrix is an error. One that is only nearly so is not.
pub fn solve<T: Component>(a: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
    solve_system("solve", &a.raw, &b.raw).map(Array::from_raw)
}

/// The inverse of each matrix. A singular one is an error. To multiply by an inverse, [`solve`] is
/// faster and more accurate.
pub fn inv<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    inverse("inv", a)
}

pub(super) fn inverse<T: Component>(operation: &'static str, a: &Array<T>) -> Result<Array<T>> {
    let (_, n) = square_shape(operation, &a.raw)?;
    let identity = a.device().scope(|| Array::<T>::eye(n))?;
    solve_system(operation, &a.raw, &identity.raw).map(Array::from_raw)
}

/// The determinant of each matrix. No matrix is an error, so this does not wait for the device: a
/// singular one gives 0, and one with a NaN gives NaN.
pub fn det<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    Factors::new("det", &a.raw)?.0.determinant()?.cast()
}

/// The sign of each determinant, and the logarithm of its magnitude, which does not overflow. A
/// singular matrix gives 0 and −∞. This does not wait for the device.
pub fn slogdet<T: Component>(a: &Array<T>) -> Result<(Array<T>, Array<T>)> {
    let (sign, logarithm) = Factors::new("slogdet", &a.raw)?.0.sign_and_logarithm()?;
    Ok((sign.cast()?, logarithm.cast()?))
}

/// The factors of square matrices whose rows were reordered by partial pivoting, kept to solve with.
/// None of its methods waits for the device.
///
/// ```
/// use cuprum::{Array, linalg::Lu};
///
/// let a = Array::from_slice(&[1.0, 2.0, 4.0, 4.0])?.reshape([2, 2])?;
/// let lu = Lu::new(&a)?;
/// assert_eq!(lu.solve(&Array::from_slice(&[5.0, 12.0])?)?.to_vec()?, [1.0, 2.0]);
/// assert_eq!(lu.l()?.matmul(&lu.u()?)?.to_vec()?, a.take(&lu.permutation()?, 0)?.to_vec()?);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lu<T: Component> {
    packed: Array<T>,
    order: Array<u32>,
}

impl<T: Component> Lu<T> {
    /// Factors `a`. A singular matrix is an error.
    pub fn new(a: &Array<T>) -> Result<Self> {
        let (Factors { packed, order }, report) = Factors::new("Lu::new", &a.raw)?;
        report.finish()?;
        Ok(Self { packed: Array::from_raw(packed), order: Array::from_raw(order) })
    }

    fn factors(&self) -> Factors {
        Factors { packed: self.packed.raw.clone(), order: self.order.raw.clone() }
    }

    /// The lower triangular factor, whose diagonal is ones.
    pub fn l(&self) -> Result<Array<T>> {
        let l = self.packed.tril(0)?;
        l.diagonal(0, -2, -1)?.assign(T::ONE).map(|()| l)
    }

    /// The upper triangular factor.
    pub fn u(&self) -> Result<Array<T>> {
        self.packed.triu(0)
    }

    /// For each row of `l · u`, the row of `a` that it is.
    pub fn permutation(&self) -> Result<Array<u64>> {
        self.factors().rows_and_swaps()?.0.cast()
    }

    /// The `x` for which `a · x = b`, with the shapes of [`solve`].
    pub fn solve(&self, b: &Array<T>) -> Result<Array<T>> {
        let system = System::new("Lu::solve", &self.packed.raw, &b.raw)?;
        self.factors().solve(&system).map(Array::from_raw)
    }
}

fn has_small_kernel(a: &Matrices) -> bool {
    Hardware::of(a.device()).runs_kernels && (1..=small::SIDE).contains(&a.rows())
}

fn solve_system(operation: &'static str, a: &Untyped, b: &Untyped) -> Result<Untyped> {
    let (system, (batch, _)) = (System::new(operation, a, b)?, square_shape(operation, a)?);
    let (matrices, b) = (Matrices::of(a, batch)?, &system.b);
    if has_small_kernel(&matrices)
        && matrices.count() == b.count()
        && b.columns() <= MOST_SMALL_COLUMNS
    {
        // The factors never leave the multiprocessors.
        let report = Report::new(operation, a.device(), batch)?;
        let x = Matrices::empty(a.device(), a.dtype, b.dimensions())?;
        let job = SmallLu { b: b.matrix(), x: x.matrix(), ..small_job(&matrices, &report) };
        let accesses = [matrices.read(), b.read(), x.overwrite(), report.access()];
        let kernel = of_type!(small_lu, SmallLu, a.dtype);
        // SAFETY: the job describes exactly those arrays.
        unsafe { launch_with(a.device(), kernel, small_grid(&matrices), &job, &accesses) }?;
        return report.finish().and_then(|()| system.solution(&x));
    }
    let (factors, report) = Factors::new(operation, &matrices.with_batch(batch)?)?;
    let x = factors.solve(&system)?;
    report.finish().map(|()| x)
}

/// A job that has no result yet.
fn small_job(a: &Matrices, report: &Report) -> SmallLu {
    let none = Matrix::default();
    SmallLu {
        a: a.matrix(),
        status: report.words(0, 0),
        factors: none,
        order: none,
        b: none,
        x: none,
    }
}

/// Both have the batch of the matrices that were factored.
struct Factors {
    /// L, without its diagonal, and U.
    packed: Untyped,
    /// A column of `u32`: the row of the input that each row came from, and then a number
    /// that is odd if that permutation is.
    order: Untyped,
}

impl Factors {
    fn new(operation: &'static str, a: &Untyped) -> Result<(Self, Report)> {
        let (device, (batch, n)) = (a.device(), square_shape(operation, a)?);
        let (a, report) = (Matrices::of(a, batch)?, Report::new(operation, device, batch)?);
        let order = Matrices::empty(device, DType::U32, [a.count(), n + 1, 1])?;
        let packed = if has_small_kernel(&a) {
            let packed = Matrices::empty(device, a.dtype, a.dimensions())?;
            let (factors, job) = (packed.matrix(), small_job(&a, &report));
            let job = SmallLu { factors, order: order.matrix(), ..job };
            let accesses = [a.read(), packed.overwrite(), order.overwrite(), report.access()];
            let kernel = of_type!(small_lu, SmallLu, a.dtype);
            // SAFETY: the job describes exactly those arrays.
            unsafe { launch_with(device, kernel, small_grid(&a), &job, &accesses) }.map(|()| packed)
        } else {
            let packed = a.padded_copy()?;
            eliminate(&packed, &order, &report).map(|()| packed)
        }?;
        Ok((Self { packed: packed.with_batch(batch)?, order: order.with_batch(batch)? }, report))
    }

    fn solve(&self, system: &System) -> Result<Untyped> {
        fn reordered<T: Component>(b: &Matrices, order: &Matrices) -> Result<Untyped> {
            let (b, order) = (Untyped::clone(b), Untyped::clone(&order.block(..b.rows(), ..)));
            let order = Array::<u32>::from_raw(order);
            Ok(Array::<T>::from_raw(b).along(&order, 1)?.take_or(T::ZERO)?.raw)
        }
        let (packed, order, b) =
            (system.broadcast(&self.packed)?, system.broadcast(&self.order)?, &system.b);
        let reordered = if b.dtype == DType::F32 { reordered::<f32> } else { reordered::<f64> };
        let x = Matrices::of(&reordered(b, &order)?, &[b.count()])?;
        solve_in_place(&packed, Triangular::UnitLower, &x)?;
        solve_in_place(&packed, Triangular::Upper, &x)?;
        system.solution(&x)
    }

    fn rows_and_swaps(&self) -> Result<(Array<u32>, Array<u32>)> {
        let order = Array::<u32>::from_raw(self.order.clone()).squeeze_axis(-1)?;
        let last = order.ndim() - 1;
        let n = order.shape()[last] - 1;
        Ok((order.part(last, 0..n), order.part(last, n..n + 1).squeeze_axis(-1)?))
    }

    /// The pivots, and the permutation's sign.
    fn terms(&self) -> Result<(Array<f64>, Array<f64>)> {
        let (packed, last) = (&self.packed, self.packed.shape().len() - 1);
        let pivots = packed.view(packed.layout.diagonal(0, last - 1, last)).cast(DType::F64)?;
        let is_odd = self.rows_and_swaps()?.1.try_bitand(1u32)?.cast::<f64>()?;
        Ok((Array::from_raw(pivots), is_odd.try_mul(-2.0)?.try_add(1.0)?))
    }

    fn sign_and_logarithm(&self) -> Result<(Array<f64>, Array<f64>)> {
        let (pivots, parity) = self.terms()?;
        let sign = pivots.sign()?.prod_axis(-1)?.try_mul(&parity)?;
        let logarithm = pivots.abs()?.ln()?.sum_axis(-1)?;
        Ok((logarithm.ne(f64::NEG_INFINITY)?.select(&sign, 0.0)?, logarithm))
    }

    /// The product of the pivots is exact for small integers, but may leave the range on its way. The
    /// logarithms tell whether it did, and stand in for it.
    fn determinant(&self) -> Result<Array<f64>> {
        let ((pivots, parity), (sign, logarithm)) = (self.terms()?, self.sign_and_logarithm()?);
        let product = pivots.prod_axis(-1)?.try_mul(&parity)?;
        let estimate = logarithm.exp()?.try_mul(&sign)?;
        let agrees = product.try_div(&estimate)?.try_sub(1.0)?.abs()?.lt(1e-10)?;
        agrees.select(&product, &estimate)
    }
}
