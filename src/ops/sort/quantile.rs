//! Medians and quantiles: two neighbours in the order, and a value between them.

use cuprum_kernels::convert;
use cuprum_kernels::sort::rows::TILE;
use cuprum_kernels::sort::select::{self, DIGIT_BITS, DIGITS, Progress, Select};

use super::rows::{Direction, Rows};
use crate::array::Untyped;
use crate::engine::builtin::{apply, apply_into};
use crate::engine::grid::work_of;
use crate::engine::operand::{Input, Sealed};
use crate::error::ensure;
use crate::runtime::work;
use crate::{Array, Axes, DType, Element, Result};

impl<T: Element> Array<T> {
    /// The middle element, or the mean of the middle two; NaN if any element is, or if there are
    /// none. Integers and `bool` give `f64`.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[7, 1, 4, 2])?;
    /// assert_eq!((x.median()?.item()?, x.quantile(0.25)?.item()?), (3.0, 1.75));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn median(&self) -> Result<Array<T::Mean>> {
        self.median_axis(..)
    }

    /// [`median`](Self::median) over one axis or several; see [`Axes`].
    pub fn median_axis(&self, axes: impl Into<Axes>) -> Result<Array<T::Mean>> {
        quantile(&self.raw, None, &axes.into(), T::Mean::DTYPE).map(Array::from_raw)
    }

    /// The value at `q` of the way through the sorted elements, interpolated linearly between two
    /// neighbours, as is NumPy's default. It is computed in `f64`, and rounded once.
    ///
    /// It is NaN if any element is, or if there are none. A `q` outside `0.0..=1.0` is an error.
    pub fn quantile(&self, q: f64) -> Result<Array<T::Mean>> {
        self.quantile_axis(q, ..)
    }

    /// [`quantile`](Self::quantile) over one axis or several; see [`Axes`].
    pub fn quantile_axis(&self, q: f64, axes: impl Into<Axes>) -> Result<Array<T::Mean>> {
        quantile(&self.raw, Some(q), &axes.into(), T::Mean::DTYPE).map(Array::from_raw)
    }
}

/// With no `q`, the median.
fn quantile(x: &Untyped, q: Option<f64>, axes: &Axes, dtype: DType) -> Result<Untyped> {
    let (operation, is_mean, q) = q.map_or(("median", true, 0.5), |q| ("quantile", false, q));
    ensure!((0.0..=1.0).contains(&q), InvalidInput, "`quantile` takes a q from 0 to 1, not {q}");
    let out = Untyped::unbound(x.device(), dtype, &axes.result_shape(operation, x.shape())?)?;
    if x.layout.len() == 0 {
        return apply_into(convert::cast::INSTANCES, &out, &[f64::NAN.input()]).map(|()| out);
    }
    // The order within a row makes no difference, so take the one that is likeliest to need no copy.
    let mut reduced = axes.resolve(operation, x.shape())?;
    reduced.sort_by_key(|&axis| std::cmp::Reverse(x.layout.strides()[axis]));
    let rows = Rows::along(x, &reduced, Direction::Ascending)?;

    let position = q * (rows.len() - 1) as f64;
    let (elements, columns) = rows.neighbours(position as usize)?;
    let column = |at: usize| elements.view(elements.layout.narrowed(1, at..at + 1));
    let [low, high, last] = columns.map(|at| column(at).cast(DType::F64));
    let (picked, share) = ([low?, high?, last?], position.fract());
    let [low, high, last] = picked.each_ref().map(Input::Array);
    let inputs = [low, high, last, share.input(), is_mean.input()];
    out.convert(
        &apply(select::interpolate::INSTANCES, DType::F64, &inputs)?.reshape(out.shape())?,
    )?;
    Ok(out)
}

impl Rows {
    /// An array with a row for each of these, which must not be empty. And its columns that hold the
    /// element of `rank`, the next if there is one, and the last.
    pub fn neighbours(&self, rank: usize) -> Result<(Untyped, [usize; 3])> {
        let (last, next) = (self.len() - 1, usize::from(rank + 1 < self.len()));
        // A pass of selection costs a block as much as this many elements do.
        if self.by_kernels && self.len() <= TILE / 2 {
            return Ok((self.sorted()?, [rank, rank + next, last]));
        }
        let picks = self.per_row(self.dtype(), 3)?;
        match self.by_kernels {
            true => self.select(rank, &picks)?,
            false => self.select_on_cpu(rank, &picks)?,
        }
        Ok((picks, [0, next, 2]))
    }

    fn select(&self, rank: usize, picks: &Untyped) -> Result<()> {
        let (device, dtype, (rows, grid)) = (self.device(), self.dtype(), self.stretches());
        let counts = if rows.per_row.value > 1 { size_of::<[u64; DIGITS]>() } else { 0 };
        let zeros = self.per_row(DType::U8, size_of::<Progress>() + counts)?;
        let mut steps = Vec::new();
        for unknown_bits in (1..=8 * dtype.size() as u32).rev().step_by(DIGIT_BITS as usize) {
            let job = Select {
                rows,
                order: self.order,
                counts: zeros.address(),
                progress: zeros.address() + (self.count() * counts) as u64,
                picks: picks.address(),
                rank: rank as u64,
                unknown_bits,
            };
            steps.extend(work_of(
                device,
                of_width!(select::select_digit, Select, dtype),
                grid,
                &job,
            )?);
        }
        // Unwritten memory is cleared before an update, in each launch of a graph too.
        let accesses = [self.elements.read(), zeros.update(), picks.overwrite()];
        // SAFETY: the jobs describe exactly those arrays, all new but the input. That cannot change
        // between the passes, so the last finds the picks.
        unsafe { work::submit_together(device, &accesses, steps) }
    }
}
