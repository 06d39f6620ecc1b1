//! Reading and writing by indices that nobody waits to check.

use std::fmt;
use std::marker::PhantomData;

use cuprum_kernels::scatter::Combine;

use super::selection::{Pairing, Selection};
use crate::{
    AnyElement, AnyNumber, AnyOperand, Array, AxisIndex, Integer, Number, Operand, Result,
};

/// The elements of an array that some indices name, from [`Array::at`] or [`Array::along`].
///
/// Its methods never wait, so a graph can capture them. A negative index counts from the end. One
/// that is outside the axis is no error: it reads a value of your choice, and writes nothing.
/// Like a view, this shares the elements of the array and of the indices.
///
/// ```
/// # use cuprum::Array;
/// let (x, indices) = (Array::from_slice(&[10, 20, 30])?, Array::from_slice(&[-1, 7, 0])?);
/// assert_eq!(x.at(&indices, 0)?.take_or(0)?.to_vec()?, [30, 0, 10]);
/// x.at(&indices, 0)?.scatter_add(1)?;
/// assert_eq!(x.to_vec()?, [11, 20, 31]);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone)]
pub struct Indexed<T> {
    selection: Selection,
    element: PhantomData<T>,
}

impl<T: AnyElement> Array<T> {
    /// The slices that [`take`](Self::take) would read, without its wait; see [`Indexed`].
    pub fn at<I: Integer>(&self, indices: &Array<I>, axis: impl AxisIndex) -> Result<Indexed<T>> {
        let selection = Selection::new("at", Pairing::Slices, &self.raw, indices, axis)?;
        Ok(Indexed { selection, element: PhantomData })
    }

    /// The elements that [`take_along_axis`](Self::take_along_axis) would read, without its wait;
    /// see [`Indexed`].
    pub fn along<I: Integer>(
        &self,
        indices: &Array<I>,
        axis: impl AxisIndex,
    ) -> Result<Indexed<T>> {
        let selection = Selection::new("along", Pairing::Lines, &self.raw, indices, axis)?;
        Ok(Indexed { selection, element: PhantomData })
    }
}

impl<T: AnyElement> Indexed<T> {
    fn named(&self, operation: &'static str) -> Selection {
        let mut selection = self.selection.clone();
        selection.operation = operation;
        selection
    }

    /// A new array of the elements, with `fill` for each index that is outside the axis.
    pub fn take_or(&self, fill: T) -> Result<Array<T>> {
        self.named("take_or").take(fill)
    }

    /// [`Array::put`], skipping each index that is outside the axis.
    pub fn put(&mut self, values: impl AnyOperand<Value = T>) -> Result<()> {
        self.named("put").put(values.input())
    }
}

impl<T: AnyNumber> Indexed<T> {
    /// [`Array::scatter_add`], skipping each index that is outside the axis.
    pub fn scatter_add(&mut self, values: impl AnyOperand<Value = T>) -> Result<()> {
        self.named("scatter_add").add(values.input())
    }
}

impl<T: Number> Indexed<T> {
    /// [`Array::scatter_min`], skipping each index that is outside the axis.
    pub fn scatter_min(&mut self, values: impl Operand<Element = T>) -> Result<()> {
        self.named("scatter_min").scatter(Combine::Min, values)
    }

    /// [`Array::scatter_max`], skipping each index that is outside the axis.
    pub fn scatter_max(&mut self, values: impl Operand<Element = T>) -> Result<()> {
        self.named("scatter_max").scatter(Combine::Max, values)
    }
}

impl<T: AnyElement> fmt::Debug for Indexed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Selection { array, axis, shape, .. } = &self.selection;
        write!(
            f,
            "Indexed<{}>: {shape:?} along axis {axis} of {:?}",
            T::ELEMENT_TYPE,
            array.shape()
        )
    }
}
