//! An array as rows to put in order, and the choice of a sort for them.

use std::num::NonZeroU32;

use cuda_std::__private::Divisor;
use cuprum_kernels::sort::THREADS;
use cuprum_kernels::sort::key::Order;
use cuprum_kernels::sort::network;
use cuprum_kernels::sort::rows::{self, CHUNK, SHORT, TILE};
use cuprum_kernels::sort::stretch::{self, COUNTERS, ROUND, Stretches};
use smallvec::SmallVec;

use super::onesweep::Reach;
use crate::array::types::unsigned;
use crate::array::{Shape, Untyped};
use crate::engine::grid::launch_with;
use crate::runtime::Access;
use crate::{DType, Device, Grid, Result, bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    pub fn order(self, dtype: DType) -> Order {
        let descending = self == Self::Descending;
        let floats = |infinity| Order::of_floats(infinity, descending);
        match dtype {
            DType::F16 => floats(f16::INFINITY.to_bits().into()),
            DType::BF16 => floats(bf16::INFINITY.to_bits().into()),
            DType::F32 => floats(f32::INFINITY.to_bits().into()),
            DType::F64 => floats(f64::INFINITY.to_bits()),
            _ => Order::of_integers(dtype.size(), unsigned(dtype) != dtype, descending),
        }
    }
}

#[derive(Clone)]
pub struct Rows {
    /// Contiguous, with two axes.
    pub elements: Untyped,
    pub order: Order,
    /// Whether to run the GPU's kernels. The CPU can, but has faster ways to the same results.
    pub by_kernels: bool,
}

/// Where a sort writes: new arrays of the rows' shape.
#[derive(Clone, Copy)]
pub struct Outputs<'a> {
    pub values: Option<&'a Untyped>,
    pub indices: Option<&'a Untyped>,
}

impl<'a> Outputs<'a> {
    /// Those of the values and of the indices; 0 for one that is not wanted.
    pub fn addresses(self) -> [u64; 2] {
        [self.values, self.indices].map(|array| array.map_or(0, Untyped::address))
    }

    /// Those of work that reads `input` and fills these.
    pub fn accesses(self, input: &'a Untyped) -> SmallVec<[Access<'a>; 3]> {
        let written = self.values.into_iter().chain(self.indices).map(Untyped::overwrite);
        [input.read()].into_iter().chain(written).collect()
    }
}

impl Rows {
    /// A row of the elements along `axes` for each position on the others.
    pub fn along(x: &Untyped, axes: &[usize], direction: Direction) -> Result<Self> {
        let others: Shape = (0..x.shape().len()).filter(|axis| !axes.contains(axis)).collect();
        let size = |axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).product();
        let moved = x.view(x.layout.permuted(&[&others, axes].concat())?);
        Ok(Self {
            elements: moved.contiguous()?.reshape(&[size(&others), size(axes)])?,
            order: direction.order(x.dtype),
            by_kernels: !x.device().is_cpu(),
        })
    }

    /// Rows of unsigned keys that were derived from these.
    pub fn of_keys(&self, elements: Untyped) -> Self {
        Self { elements, order: Order::OF_KEYS, ..*self }
    }

    pub fn device(&self) -> Device {
        self.elements.device()
    }

    pub fn dtype(&self) -> DType {
        self.elements.dtype
    }

    pub fn count(&self) -> usize {
        self.elements.shape()[0]
    }

    pub fn len(&self) -> usize {
        self.elements.shape()[1]
    }

    /// A new array with so many `columns` for each row.
    pub fn per_row(&self, dtype: DType, columns: usize) -> Result<Untyped> {
        Untyped::empty(self.device(), dtype, &[self.count(), columns])
    }

    pub fn sorted(&self) -> Result<Untyped> {
        let values = self.per_row(self.dtype(), self.len())?;
        self.sort(Outputs { values: Some(&values), indices: None }).map(|()| values)
    }

    pub fn argsorted(&self) -> Result<Untyped> {
        let indices = self.per_row(DType::U64, self.len())?;
        self.sort(Outputs { values: None, indices: Some(&indices) }).map(|()| indices)
    }

    pub fn sort(&self, outputs: Outputs<'_>) -> Result<()> {
        match self.len() {
            _ if self.elements.layout.len() == 0 => Ok(()),
            _ if !self.by_kernels => self.sort_on_cpu(outputs),
            ..=TILE => self.sort_in_blocks(outputs),
            len => self.onesweep(outputs, Reach::of(len)),
        }
    }

    fn sort_in_blocks(&self, outputs: Outputs<'_>) -> Result<()> {
        let (len, dtype, threads) = (self.len(), self.dtype(), THREADS as usize);
        let (kernel, per_block, shared_bytes) = match len {
            network::SHORTEST..=network::LONGEST if outputs.indices.is_none() => {
                let lanes = network::lanes_per_row(len as u32) as usize;
                (of_width!(network::sort_by_network, rows::Rows, dtype), threads / lanes, 0)
            }
            ..=SHORT => {
                (of_width!(rows::sort_short, rows::Rows, dtype), threads / len.div_ceil(CHUNK), 0)
            }
            _ => (of_width!(rows::sort_medium, rows::Rows, dtype), TILE / len, TILE * dtype.size()),
        };
        let [values, indices] = outputs.addresses();
        let job = rows::Rows {
            input: self.elements.address(),
            values,
            indices,
            order: self.order,
            total: self.elements.layout.len(),
            len: NonZeroU32::new(len as u32).expect("the rows are not empty"),
            per_block: (per_block * len) as u32,
        };
        let grid = Grid::new(self.count().div_ceil(per_block), threads).shared_memory(shared_bytes);
        // SAFETY: the job describes exactly those arrays, and the outputs are new.
        unsafe { launch_with(self.device(), kernel, grid, &job, &outputs.accesses(&self.elements)) }
    }

    /// Cuts rows that are not empty into about as many stretches as the device runs at once.
    pub fn stretches(&self) -> (Stretches, Grid) {
        let resident = self.device().card().map_or(stretch::BLOCKS, |card| {
            let gpu = &card.gpu.properties;
            let fitting = gpu.shared_per_block / size_of::<[u32; COUNTERS]>() as u32;
            gpu.multiprocessors * fitting.clamp(1, stretch::BLOCKS)
        });
        // With rows enough for the whole device, each keeps to one block.
        let wanted = (resident as usize / self.count()).max(1);
        let len = self.len().div_ceil(wanted).next_multiple_of(ROUND);
        let len = len.clamp(2 * ROUND, stretch::LONGEST);
        let per_row = self.len().div_ceil(len);
        let stretches = Stretches {
            input: self.elements.address(),
            row_len: self.len(),
            per_row: Divisor::new(per_row as u64),
            len,
        };
        (stretches, Grid::new(self.count() * per_row, THREADS as usize))
    }
}
