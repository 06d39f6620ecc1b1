//! Sorting rows that are too long for a block.

use cuda_std::__private::Divisor;
use cuprum_kernels::sort::THREADS;
use cuprum_kernels::sort::board::{Board, DIGITS, PORTION_BITS, WINDOW};
use cuprum_kernels::sort::onesweep::{Count, Sweep, count_digits, sweep, tile_len};

use super::rows::{Outputs, Rows};
use crate::array::Untyped;
use crate::engine::grid::work_of;
use crate::runtime::work;
use crate::{DType, Grid, Result};

/// How the kernels count beyond 32 bits. Tests choose it, so as to need no vast arrays.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub portion_bits: u32,
    pub index_halves: usize,
}

impl Reach {
    pub fn of(len: usize) -> Self {
        Self { portion_bits: PORTION_BITS, index_halves: if len as u64 > 1 << 32 { 2 } else { 1 } }
    }
}

impl Rows {
    pub fn onesweep(&self, outputs: Outputs<'_>, reach: Reach) -> Result<()> {
        let (device, dtype, width) = (self.device(), self.dtype(), self.dtype().size());
        let tiles_per_row = self.len().div_ceil(tile_len(width));
        let (tiles, portions) =
            (self.count() * tiles_per_row, tiles_per_row.div_ceil(1 << reach.portion_bits));

        // The tickets lie in the window before the first tile, whose statuses count for nothing.
        let starts = self.count() * width * portions * size_of::<[u64; DIGITS]>();
        let statuses = starts + WINDOW * size_of::<[u32; DIGITS]>();
        let zeros =
            Untyped::empty(device, DType::U8, &[statuses + tiles * size_of::<[u32; DIGITS]>()])?;
        let at = |offset: usize| zeros.address() + offset as u64;
        let board = Board {
            starts: at(0),
            tickets: at(starts),
            statuses: at(statuses),
            portions,
            portion_bits: reach.portion_bits,
        };

        // The last pass writes the outputs, and the others alternate with these spares.
        let index_halves = if outputs.indices.is_some() { reach.index_halves } else { 0 };
        let spare = |is_needed: bool, dtype, planes: usize| {
            is_needed.then(|| self.per_row(dtype, planes * self.len())).transpose()
        };
        let spares = [
            spare(width > 2 && outputs.values.is_none(), dtype, 1)?,
            spare(width > 1, dtype, 1)?,
            spare(width > 1 && index_halves > 0, DType::U32, index_halves)?,
        ];
        let [instead, other_values, other_indices] =
            spares.each_ref().map(|spare| spare.as_ref().map_or(0, Untyped::address));
        let [values, indices] = outputs.addresses();

        let (rows, grid) = self.stretches();
        let (count, order) = (of_width!(count_digits, Count, dtype), self.order);
        let mut steps =
            Vec::from_iter(work_of(device, count, grid, &Count { rows, order, board })?);
        for byte in 0..width as u32 {
            let job = Sweep {
                input: self.elements.address(),
                values: [if outputs.values.is_some() { values } else { instead }, other_values],
                indices: [indices, other_indices],
                order,
                board,
                len: self.len(),
                total: self.elements.layout.len(),
                tiles_per_row: Divisor::new(tiles_per_row as u64),
                byte,
                index_halves: index_halves as u32,
                wants_values: outputs.values.is_some(),
            };
            let grid = Grid::new(tiles, THREADS as usize);
            steps.extend(work_of(device, of_width!(sweep, Sweep, dtype), grid, &job)?);
        }

        let mut accesses = outputs.accesses(&self.elements);
        // Unwritten memory is cleared before an update, in each launch of a graph too.
        accesses.push(zeros.update());
        accesses.extend(spares.iter().flatten().map(Untyped::overwrite));
        // SAFETY: the jobs describe exactly those arrays, all new but the input. That cannot change
        // between the count and the passes. A spare may stay unwritten, but then nothing reads it.
        unsafe { work::submit_together(device, &accesses, steps) }
    }
}
