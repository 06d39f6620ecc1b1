//! Other views of the same elements. None of them allocates or waits.

use ndarray::SliceInfoElem;

use super::{Array, Layout, Shape};
use crate::engine::axes::resolve;
use crate::error::{ensure, error};
use crate::{AnyElement, Axes, AxisIndex, Result};

impl<T: AnyElement> Array<T> {
    pub(crate) fn view(&self, layout: Layout) -> Self {
        Self::from_raw(self.raw.view(layout))
    }

    /// A view with the axes in reverse order: a matrix's transpose.
    pub fn t(&self) -> Self {
        self.view(self.raw.layout.transposed())
    }

    /// A view whose axis `i` is this array's axis `order[i]`.
    pub fn permute(&self, order: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.view(self.raw.layout.permuted(order.as_ref())?))
    }

    /// A view with two axes exchanged.
    pub fn swap_axes(&self, a: impl AxisIndex, b: impl AxisIndex) -> Result<Self> {
        let (a, b) =
            (resolve("swap_axes", a, self.shape())?, resolve("swap_axes", b, self.shape())?);
        Ok(self.view(self.raw.layout.swapped(a, b)))
    }

    /// A view with the last two axes exchanged: the transpose of each matrix in a stack.
    pub fn matrix_transpose(&self) -> Result<Self> {
        resolve("matrix_transpose", -2, self.shape())?;
        self.swap_axes(-2, -1)
    }

    /// A view with the axes `from` in the places `to`, and the others in their old order.
    pub fn move_axis(&self, from: impl Into<Axes>, to: impl Into<Axes>) -> Result<Self> {
        let from = from.into().places("move_axis", self.shape())?;
        let to = to.into().places("move_axis", self.shape())?;
        ensure!(
            from.len() == to.len(),
            Shape,
            "`move_axis` needs a place for each axis, and got axes {from:?} and places {to:?}"
        );
        let mut others = (0..self.ndim()).filter(|axis| !from.contains(axis));
        let moved = |place| to.iter().position(|&it| it == place).map(|at| from[at]);
        let order = (0..self.ndim()).filter_map(|place| moved(place).or_else(|| others.next()));
        self.permute(order.collect::<Shape>())
    }

    /// A view that runs backwards along one axis, several, or all (`..`).
    pub fn flip(&self, axes: impl Into<Axes>) -> Result<Self> {
        let axes = axes.into().places("flip", self.shape())?;
        Ok(self.view(axes.into_iter().fold(self.raw.layout, Layout::flipped)))
    }

    /// A view of the part that [`s![]`](crate::s) names, by ndarray's rules: negative positions
    /// count from the end, and a negative step walks its range backwards. Axes left out stay whole.
    pub fn slice(&self, parts: impl AsRef<[SliceInfoElem]>) -> Result<Self> {
        Ok(self.view(self.raw.layout.sliced(parts.as_ref())?))
    }

    /// A view that repeats the array to fill `shape`, by NumPy's rules. It is not writable.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.view(self.raw.layout.broadcast_to(shape.as_ref())?))
    }

    /// A view without the axes of length 1.
    pub fn squeeze(&self) -> Self {
        self.view(self.raw.layout.without_axes(|axis| self.shape()[axis] == 1))
    }

    /// A view with a new axis of length 1 at `axis`.
    pub fn insert_axis(&self, axis: usize) -> Result<Self> {
        Ok(self.view(self.raw.layout.with_new_axis(axis)?))
    }

    /// A view without these axes, which must have length 1.
    pub fn squeeze_axis(&self, axes: impl Into<Axes>) -> Result<Self> {
        let shape = self.shape();
        let axes = axes.into().places("squeeze_axis", shape)?;
        for &axis in &axes {
            ensure!(
                shape[axis] == 1,
                Shape,
                "cannot squeeze axis {axis} of shape {shape:?}: its length is not 1"
            );
        }
        Ok(self.view(self.raw.layout.without_axes(|axis| axes.contains(&axis))))
    }

    /// A view with new axes of length 1, at these places of the result: `-1` appends one.
    pub fn expand_dims(&self, axes: impl Into<Axes>) -> Result<Self> {
        let (axes, shape) = (axes.into(), self.shape());
        let added = axes
            .count()
            .ok_or_else(|| error!(InvalidInput, "`expand_dims` needs places, and got `..`"))?;
        let mut places = axes
            .places("expand_dims", &vec![1; shape.len() + added])
            .map_err(|cause| cause.reworded(|it| format!("cannot expand shape {shape:?}: {it}")))?;
        places.sort_unstable();
        places.into_iter().try_fold(self.clone(), |view, place| view.insert_axis(place))
    }

    /// A view of the diagonals of the matrices that `rows` and `columns` span, along a last axis
    /// that replaces those two. A positive `offset` lies above the main diagonal. It is writable.
    ///
    /// ```
    /// let x = cuprum::Array::<i32>::arange(9)?.reshape([3, 3])?;
    /// assert_eq!(x.diagonal(1, 0, 1)?.to_vec()?, [1, 5]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn diagonal(
        &self,
        offset: isize,
        rows: impl AxisIndex,
        columns: impl AxisIndex,
    ) -> Result<Self> {
        let shape = self.shape();
        let (rows, columns) =
            (resolve("diagonal", rows, shape)?, resolve("diagonal", columns, shape)?);
        ensure!(rows != columns, Shape, "`diagonal` got axis {rows} of shape {shape:?} twice");
        Ok(self.view(self.raw.layout.diagonal(offset, rows, columns)))
    }

    /// A view of every run of `len` neighbours along `axis`, as NumPy's `sliding_window_view`:
    /// `axis` then picks the run, and a new last axis goes along it. It is not writable.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[1.0f32, 3.0, 5.0, 9.0])?;
    /// assert_eq!(x.windows(2, 0)?.mean_axis(-1)?.to_vec()?, [2.0, 4.0, 7.0]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn windows(&self, len: usize, axis: impl AxisIndex) -> Result<Self> {
        let (axis, shape) = (resolve("windows", axis, self.shape())?, self.shape());
        ensure!(
            (1..=shape[axis]).contains(&len),
            Shape,
            "cannot make windows of {len} along axis {axis} of shape {shape:?}: their length must be from 1 to {}",
            shape[axis]
        );
        Ok(self.view(self.raw.layout.windowed(axis, len)?))
    }

    /// Views of `parts` pieces of equal length along `axis`.
    pub fn split(&self, parts: usize, axis: impl AxisIndex) -> Result<Vec<Self>> {
        let (axis, shape) = (resolve("split", axis, self.shape())?, self.shape());
        ensure!(
            shape[axis].checked_rem(parts) == Some(0),
            Shape,
            "cannot split axis {axis} of shape {shape:?} into {parts} equal parts; `split_before` makes unequal ones"
        );
        let len = shape[axis] / parts;
        Ok((0..parts).map(|part| self.part(axis, part * len..(part + 1) * len)).collect())
    }

    /// Views of the pieces before, between and after `positions` along `axis`. As in NumPy's
    /// `split`, a position past the end stands for the end.
    pub fn split_before(
        &self,
        positions: impl AsRef<[usize]>,
        axis: impl AxisIndex,
    ) -> Result<Vec<Self>> {
        let axis = resolve("split_before", axis, self.shape())?;
        let len = self.shape()[axis];
        let cuts = positions.as_ref().iter().map(|&position| position.min(len));
        let bounds = [0].into_iter().chain(cuts.clone()).zip(cuts.chain([len]));
        Ok(bounds.map(|(start, end)| self.part(axis, start..end.max(start))).collect())
    }

    /// A view of each slice along `axis`, without that axis: the reverse of
    /// [`stack`](Self::stack).
    pub fn unstack(&self, axis: impl AxisIndex) -> Result<Vec<Self>> {
        let (axis, layout) = (resolve("unstack", axis, self.shape())?, self.raw.layout);
        let slice = |at| layout.narrowed(axis, at..at + 1).without_axes(|other| other == axis);
        Ok((0..self.shape()[axis]).map(|at| self.view(slice(at))).collect())
    }

    /// The part of an existing `axis` within `range`, which must lie inside it.
    pub(crate) fn part(&self, axis: usize, range: std::ops::Range<usize>) -> Self {
        self.view(self.raw.layout.narrowed(axis, range))
    }
}
