//! Sorting, and what builds on an order: selection, sets and counting.
//!
//! Each operation packs its input into [`Rows`], whose methods choose the kernels.

/// The instance of a `#[kernel]` over words for elements of this type.
macro_rules! of_width {
    ($kernel:ty, $parameter:ty, $dtype:expr) => {{
        use cuda_std::__private::Kernel;
        match $dtype.size() {
            1 => <$kernel as Kernel<($parameter,), (u8,)>>::kernel(),
            2 => <$kernel as Kernel<($parameter,), (u16,)>>::kernel(),
            4 => <$kernel as Kernel<($parameter,), (u32,)>>::kernel(),
            _ => <$kernel as Kernel<($parameter,), (u64,)>>::kernel(),
        }
    }};
}

mod counting;
mod cpu;
mod onesweep;
mod quantile;
mod rows;
mod sets;
#[cfg(test)]
mod tests;
mod top_k;

use self::rows::{Direction, Rows};
pub use self::sets::Unique;
use crate::array::Untyped;
use crate::engine::axes::resolve;
use crate::{Array, AxisIndex, Element, Result};

impl<T: Element> Array<T> {
    /// A new array with each line along `axis` in ascending order.
    ///
    /// The sort is stable, and elements keep their bits. Both zeros are equal, and every NaN comes
    /// last.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[3, 1, 2, 0, 9, 4])?.reshape([2, 3])?;
    /// assert_eq!(x.sort(1)?.to_vec()?, [1, 2, 3, 0, 4, 9]);
    /// assert_eq!(x.argsort(1)?.to_vec()?, [1, 2, 0, 0, 2, 1]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn sort(&self, axis: impl AxisIndex) -> Result<Self> {
        let axis = resolve("sort", axis, self.shape())?;
        along(&self.raw, axis, Direction::Ascending, Rows::sorted).map(Self::from_raw)
    }

    /// [`sort`](Self::sort), from the greatest down. It is stable too, and NaN still comes last.
    pub fn sort_descending(&self, axis: impl AxisIndex) -> Result<Self> {
        let axis = resolve("sort_descending", axis, self.shape())?;
        along(&self.raw, axis, Direction::Descending, Rows::sorted).map(Self::from_raw)
    }

    /// The index along `axis` from which [`sort`](Self::sort) takes each element. Equal elements
    /// keep their order.
    pub fn argsort(&self, axis: impl AxisIndex) -> Result<Array<u64>> {
        let axis = resolve("argsort", axis, self.shape())?;
        along(&self.raw, axis, Direction::Ascending, Rows::argsorted).map(Array::from_raw)
    }

    /// The index along `axis` from which [`sort_descending`](Self::sort_descending) takes each
    /// element. Equal elements keep their order.
    pub fn argsort_descending(&self, axis: impl AxisIndex) -> Result<Array<u64>> {
        let axis = resolve("argsort_descending", axis, self.shape())?;
        along(&self.raw, axis, Direction::Descending, Rows::argsorted).map(Array::from_raw)
    }
}

/// Has `operation` turn each line of `x` along `axis` into a line of a new, contiguous array.
fn along(
    x: &Untyped,
    axis: usize,
    direction: Direction,
    operation: impl FnOnce(&Rows) -> Result<Untyped>,
) -> Result<Untyped> {
    let rows = operation(&Rows::along(x, &[axis], direction)?)?;
    let last = x.shape().len() - 1;
    let mut shape = x.shape().to_vec();
    shape.remove(axis);
    shape.push(rows.shape()[1]);
    let lines = rows.reshape(&shape)?;
    let order: Vec<_> = (0..axis).chain([last]).chain(axis..last).collect();
    let result = lines.view(lines.layout.permuted(&order)?);
    // A few elements must not keep a whole sorted array alive.
    let is_part = result.layout.len() * result.dtype.size() < result.storage.bytes;
    if is_part { result.copy() } else { result.contiguous() }
}
