//! Reading and writing by indices that are checked first.

use cuprum_kernels::scatter::Combine;

use super::selection::{Pairing, Selection};
use crate::engine::operand::Sealed;
use crate::{
    AnyElement, AnyNumber, AnyOperand, Array, AxisIndex, Integer, Number, Operand, Result,
};

impl<T: AnyElement> Array<T> {
    /// A new array of the slices at `indices` along `axis`, as NumPy's `take`: the shape of
    /// `indices` takes the place of that axis. A negative index counts from the end.
    ///
    /// An index outside the axis is an error. Finding that out waits for the device, so a graph
    /// cannot capture this; it can capture [`at`](Self::at).
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[1, 2, 3, 4, 5, 6])?.reshape([2, 3])?;
    /// assert_eq!(x.take(&Array::from_slice(&[-1, 0])?, 1)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn take<I: Integer>(&self, indices: &Array<I>, axis: usize) -> Result<Self> {
        Selection::new("take", Pairing::Slices, &self.raw, indices, axis)?
            .checked()?
            .take(T::default())
    }

    /// A new array in which each line along `axis` is indexed by the matching line of `indices`.
    /// They have as many axes as the array, and the other axes broadcast together.
    ///
    /// Indices are checked as by [`take`](Self::take). A graph can capture [`along`](Self::along).
    ///
    /// ```
    /// # use cuprum::{Array, Axes};
    /// let x = Array::from_slice(&[1, 7, 3, 9, 5, 6])?.reshape([2, 3])?;
    /// let best = x.argmax_axis(Axes::keep(-1))?;
    /// assert_eq!(x.take_along_axis(&best, -1)?.to_vec()?, [7, 9]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn take_along_axis<I: Integer>(
        &self,
        indices: &Array<I>,
        axis: impl AxisIndex,
    ) -> Result<Self> {
        let selection =
            Selection::new("take_along_axis", Pairing::Lines, &self.raw, indices, axis)?;
        selection.checked()?.take(T::default())
    }

    /// Overwrites what [`take`](Self::take) would read: NumPy's `x[indices] = values` along `axis`.
    /// `values` is a scalar, or an array that broadcasts to that shape. Where an index occurs more
    /// than once, each element gets any one of its values.
    ///
    /// An index outside the axis is an error, and nothing is written. Finding that out waits for
    /// the device, so a graph cannot capture this; it can capture [`at`](Self::at).
    pub fn put<I: Integer>(
        &mut self,
        indices: &Array<I>,
        values: impl AnyOperand<Value = T>,
        axis: impl AxisIndex,
    ) -> Result<()> {
        let selection = Selection::new("put", Pairing::Slices, &self.raw, indices, axis)?;
        selection.checked()?.put(values.input())
    }

    /// Like [`put`](Self::put), for what [`take_along_axis`](Self::take_along_axis) would read.
    pub fn put_along_axis<I: Integer>(
        &mut self,
        indices: &Array<I>,
        values: impl AnyOperand<Value = T>,
        axis: impl AxisIndex,
    ) -> Result<()> {
        let selection = Selection::new("put_along_axis", Pairing::Lines, &self.raw, indices, axis)?;
        selection.checked()?.put(values.input())
    }
}

/// [`Array::take`], into `out`, which must have the result's shape.
pub fn take_into<T: AnyElement, I: Integer>(
    out: &mut Array<T>,
    x: &Array<T>,
    indices: &Array<I>,
    axis: usize,
) -> Result<()> {
    let selection = Selection::new("take", Pairing::Slices, &x.raw, indices, axis)?;
    selection.checked()?.gather(&out.raw, T::default().input())
}

impl<T: AnyNumber> Array<T> {
    /// Adds `values` to the slices at `indices` along `axis`, once for each time that an index
    /// occurs, as `numpy.add.at` does. `values` is a scalar, or an array that broadcasts to the
    /// shape that [`take`](Self::take) would give.
    ///
    /// An index outside the axis is an error, and nothing is added. Finding that out waits for the
    /// device, so a graph cannot capture this; it can capture [`at`](Self::at).
    ///
    /// On a GPU the additions are in no fixed order: floats may round differently from run to run,
    /// and subnormal `f32` values may count as zero. Half-type values add up in `f32` first, unless the
    /// array has over eight times as many elements as there are values.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let mut histogram = Array::<u32>::zeros([3])?;
    /// histogram.scatter_add(&Array::from_slice(&[2, 0, 2])?, 1, 0)?;
    /// assert_eq!(histogram.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn scatter_add<I: Integer>(
        &mut self,
        indices: &Array<I>,
        values: impl AnyOperand<Value = T>,
        axis: usize,
    ) -> Result<()> {
        let selection = Selection::new("scatter_add", Pairing::Slices, &self.raw, indices, axis)?;
        selection.checked()?.add(values.input())
    }
}

impl<T: Number> Array<T> {
    /// Like [`scatter_add`](Self::scatter_add), but keeps the least value, or NaN if there is one:
    /// `numpy.minimum.at`.
    pub fn scatter_min<I: Integer>(
        &mut self,
        indices: &Array<I>,
        values: impl Operand<Element = T>,
        axis: impl AxisIndex,
    ) -> Result<()> {
        let selection = Selection::new("scatter_min", Pairing::Slices, &self.raw, indices, axis)?;
        selection.checked()?.scatter(Combine::Min, values)
    }

    /// Like [`scatter_add`](Self::scatter_add), but keeps the greatest value, or NaN if there is
    /// one: `numpy.maximum.at`.
    pub fn scatter_max<I: Integer>(
        &mut self,
        indices: &Array<I>,
        values: impl Operand<Element = T>,
        axis: impl AxisIndex,
    ) -> Result<()> {
        let selection = Selection::new("scatter_max", Pairing::Slices, &self.raw, indices, axis)?;
        selection.checked()?.scatter(Combine::Max, values)
    }
}
