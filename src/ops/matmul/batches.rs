//! From batch axes that broadcast to stacks of matrices, without repeating a matrix in memory.
//!
//! The kernels number C's matrices in order, and find an operand's by one division and one remainder.
//! That works if the axes along which the operand varies are neighbours.

use crate::Result;
use crate::array::{Layout, Shape, Untyped};

/// An operand's different matrices, with axes (matrix, row, column).
pub struct Operand {
    pub matrices: Untyped,
    /// The matrices of C in a row that take the same one.
    pub repeats: usize,
}

/// The batch axes of a layout that ends in a matrix, but for those of length 1: whether it varies
/// along each, and the axis's length.
fn batch_axes(layout: &Layout) -> impl DoubleEndedIterator<Item = (bool, usize)> {
    let axes = layout.axes().take(layout.shape().len() - 2);
    axes.filter(|&(len, _)| len > 1).map(|(len, stride)| (stride != 0, len))
}

/// An order of the axes in which those along which each operand varies are neighbours, unless they
/// are already. Both have the whole batch's shape.
pub fn reordering(a: &Layout, b: &Layout) -> Option<Shape> {
    let has_gap = |layout| {
        let rest = batch_axes(layout).skip_while(|&(varies, _)| !varies);
        rest.skip_while(|&(varies, _)| varies).any(|(varies, _)| varies)
    };
    (has_gap(a) || has_gap(b)).then(|| {
        let mut order: Shape = (0..a.shape().len()).collect();
        order[..a.shape().len() - 2].sort_by_key(|&axis| {
            match [a, b].map(|layout| layout.strides()[axis] != 0) {
                [false, false] => 0,
                [true, false] => 1,
                [true, true] => 2,
                [false, true] => 3,
            }
        });
        order
    })
}

impl Operand {
    /// For a view of `array` that needs no [`reordering`]. It is copied if its own batch axes cannot
    /// be merged.
    pub fn new(array: &Untyped, layout: Layout) -> Result<Self> {
        let &[ref batch @ .., rows, columns] = layout.shape() else { unreachable!("a matrix") };
        if batch.is_empty() {
            return Ok(Self { matrices: array.view(layout.with_new_axis(0)?), repeats: 1 });
        }
        let inner = batch_axes(&layout).rev().take_while(|&(varies, _)| !varies);
        let own = layout.without_axes(|axis| axis < batch.len() && layout.strides()[axis] == 0);
        let count = own.shape().iter().rev().skip(2).product();
        Ok(Self {
            matrices: array.view(own).reshape(&[count, rows, columns])?,
            repeats: inner.map(|(_, len)| len).product(),
        })
    }
}
