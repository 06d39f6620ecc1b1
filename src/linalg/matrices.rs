//! Stacks of matrices, their blocks, and products of those.

use std::ops::{Bound, Deref, RangeBounds};

use cuda_std::__private::bits_of;
use cuprum_kernels::linalg::Matrix;

use crate::array::{Layout, Shape, Untyped};
use crate::engine::operand::Input;
use crate::error::ensure;
use crate::ops::matmul::Gemm;
use crate::{DType, Device, Result};

/// Tensor maps need rows that start at multiples of this many bytes.
const ROW_ALIGNMENT: usize = 16;

/// Rows of at most this many elements are not worth padding.
const NARROW: usize = 64;

/// A view of shape (count, rows, columns), of `f32` or `f64` unless it holds numbers of rows.
#[derive(Clone)]
pub struct Matrices(Untyped);

impl Deref for Matrices {
    type Target = Untyped;

    fn deref(&self) -> &Untyped {
        &self.0
    }
}

/// The batch axes of an operand, and the shape of its matrices.
pub fn split_shape<'a>(operation: &str, a: &'a Untyped) -> Result<(&'a [usize], [usize; 2])> {
    let split = a.shape().split_last_chunk();
    ensure!(
        split.is_some(),
        Shape,
        "`{operation}` needs a matrix or a batch of them, and shape {:?} has fewer than two axes",
        a.shape()
    );
    Ok(split.map(|(batch, &matrix)| (batch, matrix)).expect("just checked"))
}

/// The batch axes of an operand whose matrices must be square, and their side.
pub fn square_shape<'a>(operation: &str, a: &'a Untyped) -> Result<(&'a [usize], usize)> {
    let (batch, [rows, columns]) = split_shape(operation, a)?;
    ensure!(
        rows == columns,
        Shape,
        "`{operation}` needs square matrices, and shape {:?} has {rows} rows and {columns} columns",
        a.shape()
    );
    Ok((batch, rows))
}

impl Matrices {
    /// The matrices in the last two axes of `a`, broadcast to `batch`. They are a view, unless the
    /// batch axes cannot be merged into one.
    pub fn of(a: &Untyped, batch: &[usize]) -> Result<Self> {
        let matrix = &a.shape()[a.shape().len() - 2..];
        let full: Shape = batch.iter().chain(matrix).copied().collect();
        let stack = [batch.iter().product(), matrix[0], matrix[1]];
        a.view(a.layout.broadcast_to(&full)?).reshape(&stack).map(Self)
    }

    /// New, contiguous matrices. Any that are not overwritten whole are cleared first.
    pub fn empty(device: Device, dtype: DType, shape: [usize; 3]) -> Result<Self> {
        Untyped::empty(device, dtype, &shape).map(Self)
    }

    /// A contiguous copy.
    pub fn copy(&self) -> Result<Self> {
        let copy = Self::empty(self.device(), self.dtype, self.dimensions())?;
        copy.assign(Input::Array(self)).map(|()| copy)
    }

    /// Zeros to work on, whose rows are padded so that products need not pack them.
    pub fn padded(device: Device, dtype: DType, shape: [usize; 3]) -> Result<Self> {
        Ok(Self::empty(device, dtype, with_padding(shape, dtype))?.block(.., ..shape[2]))
    }

    /// [`padded`](Self::padded) with this type and device, and not cleared.
    ///
    /// # Safety
    ///
    /// No element may be read before it is written.
    pub unsafe fn padded_like(&self, shape: [usize; 3]) -> Result<Self> {
        // SAFETY: the caller's promise; the padding lies outside every view.
        let whole = unsafe { self.unwritten_like(&with_padding(shape, self.dtype)) }?;
        Ok(Self(whole).block(.., ..shape[2]))
    }

    /// A [`padded`](Self::padded) copy to work on.
    pub fn padded_copy(&self) -> Result<Self> {
        // SAFETY: it is written whole.
        let copy = unsafe { self.padded_like(self.dimensions()) }?;
        copy.assign(Input::Array(self)).map(|()| copy)
    }

    /// A contiguous array with these batch axes, which keeps no other memory alive.
    pub fn result(&self, batch: &[usize]) -> Result<Untyped> {
        let is_whole = self.layout.len() * self.dtype.size() == self.storage.bytes;
        if is_whole && self.layout.is_contiguous() { self.clone() } else { self.copy()? }
            .with_batch(batch)
    }

    /// A view with `batch` in place of the first axis.
    pub fn with_batch(&self, batch: &[usize]) -> Result<Untyped> {
        self.reshape(&batch.iter().chain(&self.shape()[1..]).copied().collect::<Shape>())
    }

    /// The count, the rows and the columns.
    pub fn dimensions(&self) -> [usize; 3] {
        [self.count(), self.rows(), self.columns()]
    }

    pub fn count(&self) -> usize {
        self.shape()[0]
    }

    pub fn rows(&self) -> usize {
        self.shape()[1]
    }

    pub fn columns(&self) -> usize {
        self.shape()[2]
    }

    pub fn is_empty(&self) -> bool {
        self.layout.len() == 0
    }

    /// The same rows and columns of each matrix.
    pub fn block(&self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        Self(self.view(narrowed(narrowed(self.layout, 1, rows), 2, columns)))
    }

    /// Some of the matrices.
    pub fn part(&self, matrices: impl RangeBounds<usize>) -> Self {
        Self(self.view(narrowed(self.layout, 0, matrices)))
    }

    /// Each matrix transposed.
    pub fn t(&self) -> Self {
        Self(self.view(self.layout.swapped(1, 2)))
    }

    /// Each matrix with its rows in reverse order.
    pub fn upside_down(&self) -> Self {
        Self(self.view(self.layout.flipped(1)))
    }

    /// The diagonals, of shape (count, side).
    pub fn diagonals(&self) -> Untyped {
        self.view(self.layout.diagonal(0, 1, 2))
    }

    /// The diagonals, as matrices of one row.
    pub fn diagonal_row(&self) -> Self {
        Self(
            self.view(self.diagonals().layout.with_new_axis(1).expect("there is room for an axis")),
        )
    }

    /// An operand of this type.
    pub fn scalar(&self, value: f64) -> Input<'static> {
        let bits = if self.dtype == DType::F32 { bits_of(value as f32) } else { bits_of(value) };
        Input::Scalar(self.dtype, bits)
    }

    /// What a kernel is told. Its launch must list `read()`, `update()` or `overwrite()`.
    pub fn matrix(&self) -> Matrix {
        let ([count, rows, columns], strides) = (self.dimensions(), self.layout.strides());
        Matrix {
            address: self.address(),
            batch_stride: strides[0],
            row_stride: strides[1],
            column_stride: strides[2],
            count,
            rows,
            columns,
        }
    }

    /// The products with `other`, as new and [`padded`](Self::padded) matrices.
    pub fn times(&self, other: &Self) -> Result<Self> {
        // SAFETY: it is written whole.
        let product = unsafe { self.padded_like([self.count(), self.rows(), other.columns()]) }?;
        Gemm::<f64>::new().update(&product, self, other).map(|()| product)
    }

    /// Subtracts A·B. Those may be other blocks of the same matrices.
    pub fn subtract_product(&self, a: &Self, b: &Self) -> Result<()> {
        subtraction().update(self, a, b)
    }
}

/// C = C − A·B, to which options can be added.
pub fn subtraction() -> Gemm<f64> {
    Gemm::new().alpha(-1.0).beta(1.0)
}

fn with_padding([count, rows, columns]: [usize; 3], dtype: DType) -> [usize; 3] {
    let alignment = if columns > NARROW { ROW_ALIGNMENT / dtype.size() } else { 1 };
    [count, rows, columns.next_multiple_of(alignment)]
}

fn narrowed(layout: Layout, axis: usize, range: impl RangeBounds<usize>) -> Layout {
    let start = match range.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(&before) => before + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => layout.shape()[axis],
    };
    layout.narrowed(axis, start..end)
}
