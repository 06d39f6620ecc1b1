//! Broadcasting several arrays together.

use std::borrow::Borrow;

use ndarray::MeshIndex;

use crate::array::{self, Layout, Shape};
use crate::error::{ensure, error};
use crate::{AnyElement, Array, Result};

/// The shape that all of `shapes` broadcast to, by NumPy's rules.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let common = shapes
        .iter()
        .try_fold(Shape::new(), |common, shape| array::broadcast_shapes(&common, shape))
        .ok_or_else(|| error!(Shape, "cannot broadcast shapes {shapes:?} together"))?;
    Layout::contiguous(&common).map(|_| common.to_vec())
}

impl<T: AnyElement> Array<T> {
    /// A view of each array in the shape that they all broadcast to. For arrays of several types,
    /// use [`ops::broadcast_shapes`](broadcast_shapes) and [`broadcast_to`](Self::broadcast_to).
    pub fn broadcast_arrays(arrays: &[impl Borrow<Self>]) -> Result<Vec<Self>> {
        let shapes: Vec<_> = arrays.iter().map(|array| array.borrow().shape()).collect();
        let shape = broadcast_shapes(&shapes)?;
        arrays.iter().map(|array| array.borrow().broadcast_to(&shape)).collect()
    }

    /// For each vector, a broadcast view over the grid that they span. With [`MeshIndex::IJ`] vector
    /// `i` runs along axis `i`; [`MeshIndex::XY`], NumPy's default, exchanges the first two axes.
    ///
    /// ```
    /// # use cuprum::{Array, ndarray::MeshIndex};
    /// let (x, y) = (Array::from_slice(&[1, 2, 3])?, Array::from_slice(&[10, 20])?);
    /// let grid = Array::meshgrid(&[x, y], MeshIndex::XY)?;
    /// assert_eq!((&grid[0] + &grid[1]).to_vec()?, [11, 12, 13, 21, 22, 23]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn meshgrid(vectors: &[impl Borrow<Self>], indexing: MeshIndex) -> Result<Vec<Self>> {
        let crossed = indexing == MeshIndex::XY && vectors.len() > 1;
        let mut lines = Vec::new();
        for (i, vector) in vectors.iter().map(Borrow::borrow).enumerate() {
            ensure!(
                vector.ndim() == 1,
                Shape,
                "`meshgrid` needs vectors, and array {i} has shape {:?}",
                vector.shape()
            );
            let mut shape = vec![1; vectors.len()];
            shape[if crossed && i < 2 { 1 - i } else { i }] = vector.len();
            lines.push(vector.reshape(shape)?);
        }
        Self::broadcast_arrays(&lines)
    }
}
