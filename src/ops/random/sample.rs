//! Random orders, and samples of an array's elements.

use super::Rng;
use crate::array::Untyped;
use crate::error::ensure;
use crate::runtime::capture;
use crate::{AnyElement, Array, Float, Result};

impl Rng {
    /// 0, 1, … `n - 1` in a random order. To shuffle an array, [`take`](Array::take) these.
    ///
    /// ```
    /// let order = cuprum::Rng::new(7)?.permutation(5)?;
    /// assert_eq!(order.sort(0)?.to_vec()?, [0, 1, 2, 3, 4]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn permutation(&mut self, n: usize) -> Result<Array<u64>> {
        self.integers::<u64>([n], ..)?.argsort(0)
    }

    /// Slices of `from` along its first axis, each drawn afresh from all of them. `shape` takes the
    /// place of that axis.
    pub fn choice<T: AnyElement>(
        &mut self,
        from: &Array<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Array<T>> {
        let len = self.population("choice", &from.raw, !shape.as_ref().contains(&0) as usize)?;
        from.at(&self.integers(shape, 0..len.max(1) as u64)?, 0)?.take_or(T::default())
    }

    /// `count` slices of `from` along its first axis, in a random order, and none of them twice.
    pub fn choice_distinct<T: AnyElement>(
        &mut self,
        from: &Array<T>,
        count: usize,
    ) -> Result<Array<T>> {
        let len = self.population("choice_distinct", &from.raw, count)?;
        let (_, indices) = self.integers::<u64>([len], ..)?.bottom_k(count, 0)?;
        from.at(&indices, 0)?.take_or(T::default())
    }

    /// Like [`choice`](Self::choice), but draws each slice in proportion to its weight. One of zero
    /// is never drawn.
    ///
    /// Weights that are negative, not finite or all zero are an error. Finding that out waits for
    /// the device, so a graph cannot capture this.
    pub fn choice_weighted<T: AnyElement, W: Float>(
        &mut self,
        from: &Array<T>,
        shape: impl AsRef<[usize]>,
        weights: &Array<W>,
    ) -> Result<Array<T>> {
        let len = self.population("choice_weighted", &from.raw, 1)?;
        from.at(&self.weighted_indices(len, shape.as_ref(), &weights.cast()?)?, 0)?
            .take_or(T::default())
    }

    fn weighted_indices(
        &mut self,
        len: usize,
        shape: &[usize],
        weights: &Array<f64>,
    ) -> Result<Array<u64>> {
        Untyped::common_device("choice_weighted", [&self.position.raw, &weights.raw])?;
        ensure!(
            weights.shape() == [len],
            Shape,
            "`choice_weighted` needs a weight for each of {len} slices, and got shape {:?}",
            weights.shape()
        );
        capture::forbid("check the weights of `choice_weighted` on the host")?;
        let (least, greatest) = (weights.min()?, weights.max()?);
        let (least, greatest) = (least.item()?, greatest.item()?);
        ensure!(
            least >= 0.0 && greatest > 0.0 && greatest.is_finite(),
            InvalidInput,
            "`choice_weighted` needs finite weights, none negative and not all zero; they range from {least} to {greatest}"
        );
        // In fixed point the running sums are exact, and so they never fall.
        let shares = weights.try_div(greatest)?;
        let unit = (1u64 << 62) as f64 / shares.sum()?.item()?;
        let ends = shares.try_mul(unit)?.cast::<u64>()?.cumsum()?;
        ends.search_sorted_right(&self.integers(shape, 0..ends.get([len - 1])?)?)
    }

    /// The number of slices to draw from, which must be at least `needed`.
    fn population(&self, operation: &str, from: &Untyped, needed: usize) -> Result<usize> {
        Untyped::common_device(operation, [&self.position.raw, from])?;
        let shape = from.shape();
        ensure!(
            shape.first().is_some_and(|&len| len >= needed),
            InvalidInput,
            "`{operation}` cannot draw from shape {shape:?}: it needs a first axis of at least {needed}"
        );
        Ok(shape[0])
    }
}
