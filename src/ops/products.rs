//! Products over chosen axes, as formulas of `matmul` and of reductions.

use crate::array::{Shape, broadcast_shapes};
use crate::engine::axes::resolve;
use crate::error::ensure;
use crate::{AnyNumber, Array, Axes, AxisIndex, DType, Result};

impl<T: AnyNumber> Array<T> {
    /// The sums of products over `axes` of this array and `other_axes` of the other, paired in
    /// order. The result has the remaining axes of this array, then those of the other. It is one
    /// [`matmul`](Self::matmul).
    ///
    /// ```
    /// # use cuprum::Array;
    /// let (a, b) = (Array::<f32>::ones([2, 3, 4])?, Array::<f32>::ones([4, 5, 3])?);
    /// let c = a.tensordot(&b, [1, 2], [2, 0])?;
    /// assert_eq!((c.shape(), c.get([0, 0])?), (&[2, 5][..], 12.0));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn tensordot(
        &self,
        other: &Self,
        axes: impl Into<Axes>,
        other_axes: impl Into<Axes>,
    ) -> Result<Self> {
        let ours = axes.into().places("tensordot", self.shape())?;
        let theirs = other_axes.into().places("tensordot", other.shape())?;
        let lens =
            |x: &Self, axes: &[usize]| Shape::from_iter(axes.iter().map(|&at| x.shape()[at]));
        ensure!(
            lens(self, &ours) == lens(other, &theirs),
            Shape,
            "`tensordot` cannot pair axes {ours:?} of shape {:?} with axes {theirs:?} of shape {:?}: their lengths differ",
            self.shape(),
            other.shape()
        );
        let rest = |x: &Self, axes: &[usize]| {
            Shape::from_iter((0..x.ndim()).filter(|axis| !axes.contains(axis)))
        };
        let matrix = |x: &Self, rows: &[usize], columns: &[usize]| {
            let shape = [rows, columns].map(|axes| lens(x, axes).iter().product());
            x.permute([rows, columns].concat())?.reshape(shape)
        };
        let (rows, columns) = (rest(self, &ours), rest(other, &theirs));
        let product = matrix(self, &rows, &ours)?.matmul(&matrix(other, &theirs, &columns)?)?;
        product.reshape([lens(self, &rows), lens(other, &columns)].concat())
    }

    /// The dot products of the vectors along `axis` of each array; the other axes broadcast. Half
    /// types are computed in `f32`, and this array is conjugated if it is complex.
    pub fn vecdot(&self, other: &Self, axis: impl AxisIndex) -> Result<Self> {
        let lines = |x: &Self| x.move_axis(resolve("vecdot", axis, x.shape())?, -1);
        let (a, b) = (lines(self)?, lines(other)?);
        ensure!(
            a.shape().last() == b.shape().last()
                && broadcast_shapes(a.shape(), b.shape()).is_some(),
            Shape,
            "`vecdot` cannot pair shapes {:?} and {:?}: the vectors, of {} and {} elements, must be equally long, and the other axes must broadcast",
            self.shape(),
            other.shape(),
            a.shape()[a.ndim() - 1],
            b.shape()[b.ndim() - 1]
        );
        if matches!(T::ELEMENT_TYPE, DType::F16 | DType::BF16) {
            return a.cast::<f32>()?.try_mul(b.cast::<f32>()?)?.sum_axis(-1)?.cast();
        }
        let a = if T::ELEMENT_TYPE.is_complex() { a.conj()? } else { a };
        a.try_mul(&b)?.sum_axis(-1)?.cast()
    }

    /// The matrix of each element times each of the other's. As in NumPy, both are flattened.
    pub fn outer(&self, other: &Self) -> Result<Self> {
        self.flatten()?.insert_axis(1)?.try_mul(other.flatten()?)
    }
}
