//! What rests on the singular values that are not negligible.

use cuprum_kernels::spectral::scale::unit;

use super::svd::{Decomposition, Vectors};
use crate::array::Untyped;
use crate::engine::builtin;
use crate::engine::operand::Sealed;
use crate::error::ensure;
use crate::linalg::matrices::split_shape;
use crate::linalg::system::System;
use crate::ops::pow;
use crate::{Array, Axes, Component, DType, Element, Result};

/// The x of least norm among those that minimise ‖A·x − b‖, for a vector `b` or each column of
/// matrices. A may have any shape and rank.
///
/// As in NumPy, `f32` is solved in `f64`, and a singular value counts as zero if it is at most
/// max(m, n)·`f64::EPSILON` times the greatest. It takes an
/// [`svd`](super::svd), whose errors it has; for independent columns,
/// [`Qr::solve`](crate::linalg::Qr::solve) is faster.
///
/// ```
/// use cuprum::{Array, linalg};
///
/// let a = Array::<f64>::ones([3, 2])?;
/// let x = linalg::lstsq(&a, &Array::from_slice(&[1.0, 2.0, 3.0])?)?;
/// assert!(x.allclose(&Array::ones([2])?, 1e-14, 0.0)?);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn lstsq<T: Component>(a: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
    least_squares("lstsq", &a.raw, &b.raw, None).map(Array::from_raw)
}

/// [`lstsq`], where a singular value counts as zero if it is at most `rtol` times the greatest.
pub fn lstsq_rtol<T: Component>(a: &Array<T>, b: &Array<T>, rtol: f64) -> Result<Array<T>> {
    least_squares("lstsq_rtol", &a.raw, &b.raw, Some(rtol)).map(Array::from_raw)
}

/// The Moore-Penrose pseudo-inverse, with the precision, the cut-off and the errors of [`lstsq`].
pub fn pinv<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    pseudo_inverse("pinv", &a.raw, None).map(Array::from_raw)
}

/// [`pinv`], with the cut-off of [`lstsq_rtol`].
pub fn pinv_rtol<T: Component>(a: &Array<T>, rtol: f64) -> Result<Array<T>> {
    pseudo_inverse("pinv_rtol", &a.raw, Some(rtol)).map(Array::from_raw)
}

/// How many singular values of each matrix are above max(m, n)·ε times the greatest, where ε is that
/// of `T`. It has the errors of [`svd`](super::svd).
pub fn matrix_rank<T: Component>(a: &Array<T>) -> Result<Array<u64>> {
    Truncated::new("matrix_rank", a, Vectors::None, None)?.is_kept.sum_axis(-1)?.cast()
}

/// [`matrix_rank`], with the cut-off of [`lstsq_rtol`].
pub fn matrix_rank_rtol<T: Component>(a: &Array<T>, rtol: f64) -> Result<Array<u64>> {
    Truncated::new("matrix_rank_rtol", a, Vectors::None, Some(rtol))?.is_kept.sum_axis(-1)?.cast()
}

fn least_squares(
    operation: &'static str,
    a: &Untyped,
    b: &Untyped,
    rtol: Option<f64>,
) -> Result<Untyped> {
    Untyped::common_device(operation, [a, b])?;
    split_shape(operation, a)?;
    System::of_shape(operation, a.shape(), b)?;
    let (is_vector, b) = (b.shape().len() == 1, widened(b)?);
    let columns = if is_vector { b.insert_axis(1)? } else { b };
    let units = builtin::fold(unit::INSTANCES, DType::F64, &[columns.input()], &Axes::keep(-2))?;
    let units = Array::<f64>::from_raw(units);
    let x = Truncated::new(operation, &widened(a)?, Vectors::Thin, rtol)?
        .invert(|ut| ut.matmul(&columns.try_div(&units)?), &units)?;
    let x = x.raw.cast(a.dtype)?;
    x.reshape(&x.shape()[..x.shape().len() - usize::from(is_vector)])
}

fn pseudo_inverse(operation: &'static str, a: &Untyped, rtol: Option<f64>) -> Result<Untyped> {
    let one = a.device().scope(|| Array::ones([]))?;
    Truncated::new(operation, &widened(a)?, Vectors::Thin, rtol)?
        .invert(Ok, &one)?
        .raw
        .cast(a.dtype)
}

/// With the epsilon of `f32`, the cut-off of a million rows would drop any value below an eighth of the
/// greatest.
fn widened(a: &Untyped) -> Result<Array<f64>> {
    if a.dtype == DType::F64 { Ok(a.clone()) } else { a.cast(DType::F64) }.map(Array::from_raw)
}

struct Truncated<T: Component> {
    values: Array<T>,
    units: Array<T>,
    is_kept: Array<bool>,
    vectors: Option<[Untyped; 2]>,
}

impl<T: Component> Truncated<T> {
    fn new(
        operation: &'static str,
        a: &Array<T>,
        vectors: Vectors,
        rtol: Option<f64>,
    ) -> Result<Self> {
        let rtol = cut_off(operation, &a.raw, rtol)?;
        let Decomposition { values, units, vectors } =
            Decomposition::new(operation, &a.raw, vectors)?;
        let values = Array::<T>::from_raw(values);
        let last = values.ndim() - 1;
        let greatest = values.part(last, 0..values.shape()[last].min(1));
        let is_kept = values.gt(greatest.try_mul(rtol.cast::<T>())?)?;
        Ok(Self { values, units: Array::from_raw(units), is_kept, vectors })
    }
}

impl Truncated<f64> {
    /// V·Σ⁺ times what `project` makes of Uᵀ, whose columns are in these `units`.
    fn invert(
        self,
        project: impl FnOnce(Array<f64>) -> Result<Array<f64>>,
        units: &Array<f64>,
    ) -> Result<Array<f64>> {
        let [u, vt] = self.vectors.expect("they were asked for").map(Array::<f64>::from_raw);
        let column = |x: Array<f64>| x.insert_axis(x.ndim());
        let divisors = column(self.is_kept.select(self.values, f64::INFINITY)?)?;
        let weights = project(u.matrix_transpose()?)?.try_div(divisors)?;
        let scaled = vt.matrix_transpose()?.matmul(&weights)?;
        // The ratio of the units may be out of range where the result is not. Its halves never are.
        let exponent = units.log2()?.try_sub(column(self.units)?.log2()?)?.round()?;
        let half = exponent.try_mul(0.5)?.trunc()?;
        scaled.try_mul(pow(2.0, &half)?)?.try_mul(pow(2.0, exponent.try_sub(&half)?)?)
    }
}

fn cut_off(operation: &str, a: &Untyped, rtol: Option<f64>) -> Result<f64> {
    let (_, [rows, columns]) = split_shape(operation, a)?;
    let epsilon = if a.dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let rtol = rtol.unwrap_or(rows.max(columns) as f64 * epsilon);
    ensure!(
        rtol >= 0.0 && rtol.is_finite(),
        InvalidInput,
        "`{operation}` needs a finite `rtol` that is not negative, and got {rtol}"
    );
    Ok(rtol)
}
