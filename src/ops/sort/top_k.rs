//! The first `k` elements of an order. Groups of neighbours compete first, so that only a small
//! part of a row is ever sorted, and the time does not depend on the values.

use cuda_std::__private::{Divisor, Kernel, RawKernel};
use cuprum_kernels::sort::THREADS;
use cuprum_kernels::sort::groups::{self, Groups};
use cuprum_kernels::sort::rows::TILE;
use cuprum_kernels::walk::BATCH;

use super::along;
use super::rows::{Direction, Rows};
use crate::array::Untyped;
use crate::array::types::carrier;
use crate::engine::axes::resolve;
use crate::engine::grid::launch_with;
use crate::error::ensure;
use crate::{Array, AxisIndex, DType, Element, Grid, Result};

/// The elements that a GPU sorts in about the time of the launches that narrowing takes.
const FEW: usize = 1 << 20;

impl<T: Element> Array<T> {
    /// The `k` greatest elements of each line along `axis`, greatest first, and their indices.
    ///
    /// They are the first `k` of [`sort_descending`](Self::sort_descending): of equal elements the
    /// earlier wins, and NaN is taken only when nothing else is left. A `k` beyond the axis's length
    /// is an error.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[4, 9, 1, 9, 7])?;
    /// let (values, indices) = x.top_k(3, 0)?;
    /// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![9, 9, 7], vec![1, 3, 4]));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn top_k(&self, k: usize, axis: impl AxisIndex) -> Result<(Self, Array<u64>)> {
        self.first_k("top_k", k, resolve("top_k", axis, self.shape())?, Direction::Descending)
    }

    /// Like [`top_k`](Self::top_k), for the least elements: the first `k` of [`sort`](Self::sort).
    pub fn bottom_k(&self, k: usize, axis: impl AxisIndex) -> Result<(Self, Array<u64>)> {
        self.first_k("bottom_k", k, resolve("bottom_k", axis, self.shape())?, Direction::Ascending)
    }

    fn first_k(
        &self,
        operation: &str,
        k: usize,
        axis: usize,
        direction: Direction,
    ) -> Result<(Self, Array<u64>)> {
        let indices = Array::from_raw(first_indices(operation, &self.raw, k, axis, direction)?);
        Ok((self.along(&indices, axis)?.take_or(T::ZERO)?, indices))
    }
}

fn first_indices(
    operation: &str,
    x: &Untyped,
    k: usize,
    axis: usize,
    direction: Direction,
) -> Result<Untyped> {
    let shape = x.shape();
    ensure!(
        k <= shape[axis],
        InvalidInput,
        "`{operation}` cannot take {k} elements along axis {axis} of shape {shape:?}: k must be at most {}",
        shape[axis]
    );
    along(x, axis, direction, |rows| rows.first(k))
}

impl Rows {
    /// The indices of each row's first `k` elements, in order. They may be a view of longer rows.
    pub fn first(&self, k: usize) -> Result<Untyped> {
        if k == 0 || self.count() == 0 {
            return self.per_row(DType::U64, k);
        }
        let Some(group_bits) = self.group_bits(k) else {
            let all = self.argsorted()?;
            return Ok(all.view(all.layout.narrowed(1, 0..k)));
        };
        let (dtype, keys) = (self.dtype(), carrier(self.dtype()));
        // On the CPU, lanes that exchange values cost more than they gain.
        let lane_bits = if self.by_kernels { group_bits.saturating_sub(BATCH.ilog2()) } else { 0 };
        let step = Step { group_bits, lane_bits, chosen: None };
        let least = self.per_row(keys, self.len().div_ceil(1 << group_bits))?;
        step.run(of_width!(groups::least_of_groups, Groups, dtype), self, &least)?;

        let chosen = self.of_keys(least).first(k)?.contiguous()?;
        let chosen = self.of_keys(chosen).sorted()?;
        let step = Step { group_bits, lane_bits: 0, chosen: Some(&chosen) };
        let candidates = self.per_row(keys, k << group_bits)?;
        step.run(of_width!(groups::gather_groups, Groups, dtype), self, &candidates)?;

        let (places, indices) = (self.of_keys(candidates).first(k)?, self.per_row(DType::U64, k)?);
        let trace = <groups::trace_origins as Kernel<(Groups,), ()>>::kernel();
        step.run(trace, &self.of_keys(places), &indices).map(|()| indices)
    }

    /// The base-2 logarithm of the groups' length, unless a sort of the whole rows is as fast.
    fn group_bits(&self, k: usize) -> Option<u32> {
        // This leaves about as many groups as candidates.
        let bits = (self.len() / k).ilog2().min(2 * groups::LONGEST.ilog2()) / 2;
        let fits_a_block = |len: usize| len <= TILE;
        let saves_passes = !fits_a_block(self.len()) && fits_a_block(self.len() >> bits);
        let is_worth_it = !self.by_kernels || self.elements.layout.len() > FEW || saves_passes;
        (bits >= 2 && self.len() > 32 && is_worth_it).then_some(bits)
    }
}

/// What the kernels of [`groups`] take beside their input and their output.
#[derive(Clone, Copy)]
struct Step<'a> {
    group_bits: u32,
    lane_bits: u32,
    chosen: Option<&'a Untyped>,
}

impl Step<'_> {
    /// The input's rows may have gaps between them.
    fn run(self, kernel: &'static RawKernel, input: &Rows, output: &Untyped) -> Result<()> {
        let elements = &input.elements;
        let job = Groups {
            input: elements.address(),
            output: output.address(),
            order: input.order,
            rows: input.count(),
            len: if input.count() > 1 {
                elements.layout.strides()[0] as usize
            } else {
                input.len()
            },
            columns: Divisor::new(output.shape()[1] as u64),
            group_bits: self.group_bits,
            lane_bits: self.lane_bits,
            chosen: self.chosen.map_or(0, Untyped::address),
        };
        let grid = Grid::covering(output.layout.len() << self.lane_bits, THREADS as usize);
        let accesses =
            [elements.read(), self.chosen.unwrap_or(elements).read(), output.overwrite()];
        // SAFETY: the job describes exactly those arrays. The output is new, and nobody else has a
        // handle to the numbers of the groups or to the places in them.
        unsafe { launch_with(input.device(), kernel, grid, &job, &accesses) }
    }
}
