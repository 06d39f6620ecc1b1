//! Norms of vectors and of matrices, as formulas of reductions.

use super::matrices::split_shape;
use super::spectral::singular_values;
use crate::error::ensure;
use crate::{Array, Axes, Component, Element, Result};

/// The norm of this `order` of the vectors along `axes`: the `order`-th root of the sum of the
/// magnitudes to that power. ±∞ give the greatest and the least magnitude, and 0 counts the elements
/// that are not zero. No power overflows on the way.
///
/// ```
/// use cuprum::{Array, linalg};
///
/// let x = Array::from_slice(&[3.0f32, -4.0])?;
/// assert_eq!(linalg::vector_norm(&x, 1.0, ..)?.item()?, 7.0);
/// assert_eq!(linalg::vector_norm(&x, f64::INFINITY, ..)?.item()?, 4.0);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn vector_norm<T: Component>(
    x: &Array<T>,
    order: f64,
    axes: impl Into<Axes>,
) -> Result<Array<T>> {
    ensure!(
        !order.is_nan(),
        InvalidInput,
        "`vector_norm` needs an order that is a number, and got NaN"
    );
    let axes = axes.into();
    let shape = axes.result_shape("vector_norm", x.shape())?;
    if x.is_empty() {
        let value = if order < 0.0 { T::HIGHEST } else { T::ZERO };
        return x.device().scope(|| Array::full(&shape, value));
    }
    let extreme =
        |axes| if order > 0.0 { x.abs()?.max_axis(axes) } else { x.abs()?.min_axis(axes) };
    match order {
        0.0 => x.count_nonzero_axis(axes)?.cast(),
        1.0 => x.abs()?.sum_axis(axes)?.cast(),
        2.0 => x.norm_axis(axes),
        _ if order.is_infinite() => extreme(axes),
        _ => {
            // Relative to the magnitude that counts most, no term exceeds 1.
            let scale = extreme(Axes::keep(axes.clone()))?;
            let is_usable = scale.is_finite()?.try_bitand(scale.gt(T::ZERO)?)?;
            let scale = is_usable.select(&scale, T::ONE)?;
            let terms = x.abs()?.try_div(&scale)?.pow(order.cast::<T>())?;
            let root = terms.sum_axis(axes)?.cast::<T>()?.pow(order.recip().cast::<T>())?;
            root.try_mul(scale.reshape(&shape)?)
        }
    }
}

/// What [`matrix_norm`] measures. Each names NumPy's `ord`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixNorm {
    /// The square root of the sum of squares: `"fro"`.
    #[default]
    Frobenius,
    /// The sum of the singular values: `"nuc"`.
    Nuclear,
    /// The greatest sum of a column's magnitudes: `1`.
    One,
    /// The least such sum: `-1`.
    MinusOne,
    /// The greatest singular value, or spectral norm: `2`.
    Two,
    /// The least singular value: `-2`.
    MinusTwo,
    /// The greatest sum of a row's magnitudes: `inf`.
    Infinity,
    /// The least such sum: `-inf`.
    MinusInfinity,
}

/// The norm of each matrix. Those that need singular values wait and fail as
/// [`svdvals`](super::svdvals) does; the others do neither.
pub fn matrix_norm<T: Component>(a: &Array<T>, norm: MatrixNorm) -> Result<Array<T>> {
    const NAME: &str = "matrix_norm";
    split_shape(NAME, &a.raw)?;
    let terms = match norm {
        MatrixNorm::Frobenius => return a.norm_axis([a.ndim() - 2, a.ndim() - 1]),
        MatrixNorm::One | MatrixNorm::MinusOne => vector_norm(a, 1.0, -2),
        MatrixNorm::Infinity | MatrixNorm::MinusInfinity => vector_norm(a, 1.0, -1),
        MatrixNorm::Nuclear | MatrixNorm::Two | MatrixNorm::MinusTwo => singular_values(NAME, a),
    }?;
    let order = match norm {
        MatrixNorm::One | MatrixNorm::Two | MatrixNorm::Infinity => f64::INFINITY,
        MatrixNorm::Frobenius | MatrixNorm::Nuclear => 1.0,
        _ => f64::NEG_INFINITY,
    };
    vector_norm(&terms, order, -1)
}
