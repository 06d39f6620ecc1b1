//! What a kernel is told about a stack of matrices.

/// Matrices of one shape, with strides in elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Matrix {
    pub address: u64,
    pub batch_stride: isize,
    pub row_stride: isize,
    pub column_stride: isize,
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Matrix {
    /// The address of an element, which need not exist.
    #[inline(always)]
    pub fn at<T>(&self, batch: usize, row: usize, column: usize) -> *mut T {
        let offset = batch as isize * self.batch_stride
            + row as isize * self.row_stride
            + column as isize * self.column_stride;
        (self.address as *mut T).wrapping_offset(offset)
    }

    /// Each matrix transposed.
    pub fn t(self) -> Self {
        let Self { row_stride, column_stride, rows, columns, .. } = self;
        Self {
            row_stride: column_stride,
            column_stride: row_stride,
            rows: columns,
            columns: rows,
            ..self
        }
    }

    /// Whether the elements of a row are nearer to each other than those of a column.
    #[inline(always)]
    pub fn is_row_major(&self) -> bool {
        self.column_stride.unsigned_abs() <= self.row_stride.unsigned_abs()
    }
}
