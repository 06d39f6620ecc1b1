//! Repeating and rotating elements.

use crate::array::{Layout, Shape, Untyped};
use crate::engine::axes::resolve;
use crate::error::{ensure, error};
use crate::runtime::capture;
use crate::{AnyElement, Array, AxisIndex, Integer, Result};

impl<T: AnyElement> Array<T> {
    /// A new array with the elements `shift` places further along `axis`. Those that pass one end
    /// come in at the other.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[1, 2, 3])?;
    /// assert_eq!(x.roll(1, 0)?.to_vec()?, [3, 1, 2]);
    /// assert_eq!(x.repeat(2, 0)?.to_vec()?, [1, 1, 2, 2, 3, 3]);
    /// assert_eq!(x.tile([2])?.to_vec()?, [1, 2, 3, 1, 2, 3]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn roll(&self, shift: isize, axis: impl AxisIndex) -> Result<Self> {
        let axis = resolve("roll", axis, self.shape())?;
        let len = self.shape()[axis];
        let cut = len - shift.checked_rem_euclid(len as isize).unwrap_or(0) as usize;
        Self::concatenate(&[self.part(axis, cut..len), self.part(axis, 0..cut)], axis)
    }

    /// A new array with each slice along `axis` there `count` times in a row.
    pub fn repeat(&self, count: usize, axis: impl AxisIndex) -> Result<Self> {
        let axis = resolve("repeat", axis, self.shape())?;
        self.stretched(axis, count, axis + 1)
    }

    /// Like [`repeat`](Self::repeat), with a count for each slice. Their sum must reach the host,
    /// so this waits, and a graph cannot capture it.
    pub fn repeat_each<I: Integer>(&self, counts: &Array<I>, axis: impl AxisIndex) -> Result<Self> {
        capture::forbid("add up the counts of `repeat_each` on the host")?;
        Untyped::common_device("repeat_each", [&self.raw, &counts.raw])?;
        let (axis, shape) = (resolve("repeat_each", axis, self.shape())?, self.shape());
        let counts = counts.broadcast_to([shape[axis]]).map_err(|_| {
            error!(
                Shape,
                "`repeat_each` needs a count for each place on axis {axis} of shape {shape:?}, and got shape {:?}",
                counts.shape()
            )
        })?;
        if counts.is_empty() {
            return self.copy();
        }
        let (least, most, ends) = (counts.min()?, counts.max()?, counts.cast::<u64>()?.cumsum()?);
        let (least, most) = (least.item()?, most.item()?);
        if least < I::ZERO {
            return Err(error!(InvalidInput, "`repeat_each` got the negative count {least}"));
        }
        ensure!(
            most.cast::<u64>().checked_mul(counts.len() as u64).is_some(),
            Shape,
            "`repeat_each` got the count {most}, which is too large"
        );
        // A place in the result comes from the slice whose number is that of the ends up to it.
        let total = ends.get([ends.len() - 1])? as usize;
        let marks = self.device().scope(|| Array::<u64>::zeros([total]))?;
        marks.at(&ends, 0)?.scatter_add(1)?;
        self.at(&marks.cumsum()?, axis)?.take_or(T::default())
    }

    /// A new array with `counts[i]` copies of this one along each axis. As in NumPy, the shorter of
    /// the shape and `counts` gets leading ones.
    pub fn tile(&self, counts: impl AsRef<[usize]>) -> Result<Self> {
        let counts = counts.as_ref();
        let added = vec![1; counts.len().saturating_sub(self.ndim())];
        let whole = self.reshape([&added, self.shape()].concat())?;
        if counts.iter().all(|&count| count == 1) {
            return whole.copy();
        }
        let each = (0..whole.ndim()).rev().zip(counts.iter().rev());
        each.filter(|&(_, &count)| count != 1)
            .try_fold(whole, |tiled, (axis, &count)| tiled.stretched(axis, count, axis))
    }

    /// A new array with `axis` that many times as long, in which each block of the axes from
    /// `block` onward is repeated.
    fn stretched(&self, axis: usize, count: usize, block: usize) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        shape[axis] = shape[axis].saturating_mul(count);
        Layout::contiguous(&shape)?;
        let (outer, inner) = self.shape().split_at(block);
        let [outer, inner] = [outer, inner].map(|lens| lens.iter().product());
        self.reshape([outer, 1, inner])?.broadcast_to([outer, count, inner])?.copy()?.reshape(shape)
    }
}
