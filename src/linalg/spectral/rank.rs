//! What rests on the singular values that are not negligible.

use super::svd::{Decomposition, Vectors};
use crate::array::Untyped;
use crate::error::ensure;
use crate::linalg::matrices::split_shape;
use crate::linalg::system::System;
use crate::{Array, Component, DType, Element, Result};

/// The x of least norm among those that minimise ‖A·x − b‖, for a vector `b` or each column of
/// matrices. A may have any shape and rank.
///
/// As in NumPy, a singular value counts as zero if it is at most max(m, n)·ε times the greatest. It
/// takes an [`svd`](super::svd), whose errors it has; for independent columns,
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
    least_squares("lstsq", a, b, None)
}

/// [`lstsq`], where a singular value counts as zero if it is at most `rtol` times the greatest.
pub fn lstsq_rtol<T: Component>(a: &Array<T>, b: &Array<T>, rtol: f64) -> Result<Array<T>> {
    least_squares("lstsq_rtol", a, b, Some(rtol))
}

/// The Moore-Penrose pseudo-inverse, with the cut-off and the errors of [`lstsq`].
pub fn pinv<T: Component>(a: &Array<T>) -> Result<Array<T>> {
    pseudo_inverse("pinv", a, None)
}

/// [`pinv`], with the cut-off of [`lstsq_rtol`].
pub fn pinv_rtol<T: Component>(a: &Array<T>, rtol: f64) -> Result<Array<T>> {
    pseudo_inverse("pinv_rtol", a, Some(rtol))
}

/// How many singular values of each matrix are above the cut-off of [`lstsq`], whose errors this has.
pub fn matrix_rank<T: Component>(a: &Array<T>) -> Result<Array<u64>> {
    Truncated::new("matrix_rank", a, Vectors::None, None)?.is_kept.sum_axis(-1)?.cast()
}

/// [`matrix_rank`], with the cut-off of [`lstsq_rtol`].
pub fn matrix_rank_rtol<T: Component>(a: &Array<T>, rtol: f64) -> Result<Array<u64>> {
    Truncated::new("matrix_rank_rtol", a, Vectors::None, Some(rtol))?.is_kept.sum_axis(-1)?.cast()
}

fn least_squares<T: Component>(
    operation: &'static str,
    a: &Array<T>,
    b: &Array<T>,
    rtol: Option<f64>,
) -> Result<Array<T>> {
    Untyped::common_device(operation, [&a.raw, &b.raw])?;
    split_shape(operation, &a.raw)?;
    System::of_shape(operation, a.shape(), &b.raw)?;
    let columns = if b.ndim() == 1 { b.insert_axis(1)? } else { b.clone() };
    let x = Truncated::new(operation, a, Vectors::Thin, rtol)?.invert(|ut| ut.matmul(&columns))?;
    if b.ndim() == 1 { x.reshape(&x.shape()[..x.ndim() - 1]) } else { Ok(x) }
}

fn pseudo_inverse<T: Component>(
    operation: &'static str,
    a: &Array<T>,
    rtol: Option<f64>,
) -> Result<Array<T>> {
    Truncated::new(operation, a, Vectors::Thin, rtol)?.invert(Ok)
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

    /// V·Σ⁺ times what `project` makes of Uᵀ.
    fn invert(self, project: impl FnOnce(Array<T>) -> Result<Array<T>>) -> Result<Array<T>> {
        let transposed = |x: Untyped| {
            let last = x.shape().len() - 1;
            Array::<T>::from_raw(x.view(x.layout.swapped(last - 1, last)))
        };
        let [ut, v] = self.vectors.expect("they were asked for").map(transposed);
        let column = |x: Array<T>| x.insert_axis(x.ndim());
        let divisors = column(self.is_kept.select(self.values, T::HIGHEST)?)?;
        v.matmul(&project(ut)?.try_div(divisors)?.try_div(column(self.units)?)?)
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
