//! Differences: the reverse of running sums.

use crate::engine::axes::resolve;
use crate::{AnyNumber, Array, AxisIndex, Result};

impl<T: AnyNumber> Array<T> {
    /// Each element less the one before it along `axis`, taken `order` times over. The axis gets
    /// that much shorter, or empty.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[1, 4, 9, 16])?;
    /// assert_eq!(x.diff(1, -1)?.to_vec()?, [3, 5, 7]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn diff(&self, order: usize, axis: impl AxisIndex) -> Result<Self> {
        let axis = resolve("diff", axis, self.shape())?;
        let len = self.shape()[axis];
        if order == 0 || order >= len {
            return self.part(axis, 0..len.saturating_sub(order)).copy();
        }
        (len - order..len).rev().try_fold(self.clone(), |x, shorter| {
            x.part(axis, 1..shorter + 1).try_sub(x.part(axis, 0..shorter))
        })
    }
}
