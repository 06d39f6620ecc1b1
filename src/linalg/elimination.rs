//! Gaussian elimination with partial pivoting, in panels and products.

use std::ops::Range;

use cuprum_kernels::linalg::election::{self, MOST_BLOCKS, MOST_THREADS};
use cuprum_kernels::linalg::line::WIDTH;
use cuprum_kernels::linalg::lu::{Panel, TALL_WIDTH, lu_panel, lu_tall_panel};
use cuprum_kernels::linalg::swaps::{self, STRIP, Swaps, swap_rows};

use super::cpu;
use super::hardware::Hardware;
use super::mailbox::Slots;
use super::matrices::Matrices;
use super::status::Report;
use super::triangular::{Triangular, solve_in_place};
use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::{DType, Grid, Result};

/// What is left of the matrices is updated after every panel once it has at most this many bytes,
/// which stay in the L2 cache.
const CACHED_BYTES: usize = 24 << 20;

/// The most columns that are factored before all the rest is updated. More make that product no
/// faster, and the narrow ones within them slower.
const MOST_GROUPED: usize = 512;

/// Blocks of a panel have half the threads, and so update their rows faster, while that makes at
/// most this many.
const FEW_BLOCKS: usize = 32;

/// Replaces each matrix by its L, without the diagonal, and its U. `order`, of `u32`, gets what
/// [`Swaps`] says.
pub fn eliminate(a: &Matrices, order: &Matrices, report: &Report) -> Result<()> {
    let (device, [count, n, _]) = (a.device(), a.dimensions());
    let hardware = Hardware::of(device);
    // No launch has more blocks than are resident, nor a matrix fewer than two.
    let (resident, shares) = (hardware.resident_blocks, n > MOST_THREADS);
    let slots = count.min(resident / 2) * election::slots(0) as usize
        + (election::slots(resident as u32) - election::slots(0)) as usize;
    let mut this = Elimination {
        a,
        order,
        report,
        hardware,
        slots: Slots::new(device, if shares { slots } else { 0 })?,
        pivots: Untyped::empty(device, DType::U32, &[count, WIDTH])?,
    };
    let mut start = 0;
    while start < n && count > 0 {
        let left = n - start;
        if count * left * left * a.dtype.size() <= CACHED_BYTES || left <= 4 * WIDTH {
            return this.columns(start..n);
        }
        let end = start + (left / 4).next_multiple_of(2 * WIDTH).min(MOST_GROUPED);
        this.columns(start..end)?;
        this.update(start..end, n)?;
        start = end;
    }
    Ok(())
}

struct Elimination<'a> {
    a: &'a Matrices,
    order: &'a Matrices,
    report: &'a Report,
    hardware: Hardware,
    slots: Slots,
    pivots: Untyped,
}

impl Elimination<'_> {
    /// Factors these columns, from which those before them have been eliminated.
    fn columns(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        while start < end {
            let width = if self.is_tall(self.a.rows() - start) { TALL_WIDTH } else { WIDTH };
            let panel = start..end.min(start + width);
            self.panel(panel.clone())?;
            start = panel.end;
            self.update(panel, end)?;
        }
        Ok(())
    }

    /// Eliminates the `factored` columns from those that follow, up to `end`.
    fn update(&self, factored: Range<usize>, end: usize) -> Result<()> {
        let (a, next) = (self.a, factored.end);
        if next == end {
            return Ok(());
        }
        let u = a.block(factored.clone(), next..end);
        solve_in_place(&a.block(factored.clone(), factored.clone()), Triangular::UnitLower, &u)?;
        a.block(next.., next..end).subtract_product(&a.block(next.., factored), &u)
    }

    fn most_blocks(&self) -> usize {
        self.hardware.resident_blocks.min(MOST_BLOCKS)
    }

    /// Whether the card has too few threads at a time to give each row one.
    fn is_tall(&self, rows: usize) -> bool {
        self.hardware.runs_kernels && rows > self.most_blocks() * MOST_THREADS
    }

    /// Factors a panel, and swaps whole rows.
    fn panel(&mut self, Range { start, end }: Range<usize>) -> Result<()> {
        let (a, order, width) = (self.a, self.order, (end - start) as u32);
        let blocks = a.columns().div_ceil(STRIP) + 1;
        let swaps = Swaps {
            a: a.matrix(),
            order: order.matrix(),
            pivots: self.pivots.address(),
            start,
            width,
            blocks_per_matrix: blocks as u32,
        };
        let ordering = if start == 0 { order.overwrite() } else { order.update() };
        if !self.hardware.runs_kernels {
            let accesses = [a.update(), ordering, self.report.access()];
            // SAFETY: the loops touch only the matrices, their order and the status.
            return unsafe {
                cpu::lu_panel(a.dtype, swaps, self.report.words(0, start), &accesses)
            };
        }
        self.choose_pivots(&a.block(start.., start..end), start)?;
        let (kernel, grid) =
            (of_type!(swap_rows, Swaps, a.dtype), Grid::new(a.count() * blocks, swaps::THREADS));
        let accesses = [a.update(), ordering, self.pivots.read()];
        // SAFETY: the job describes exactly those arrays, and each pivot is a row of the panel.
        unsafe { launch_with(a.device(), kernel, grid, &swaps, &accesses) }
    }

    fn choose_pivots(&mut self, panel: &Matrices, start: usize) -> Result<()> {
        let (device, [count, rows, width]) = (panel.device(), panel.dimensions());
        let is_few = count * rows <= FEW_BLOCKS.min(self.most_blocks()) * (MOST_THREADS / 2);
        let threads = match rows <= MOST_THREADS {
            true => rows.next_multiple_of(32),
            false => MOST_THREADS >> u32::from(is_few),
        };
        let blocks = rows.div_ceil(threads).min(self.most_blocks());
        let together = if blocks == 1 { count } else { self.hardware.resident_blocks / blocks };
        let (kernel, positions) = match self.is_tall(rows) {
            true => (of_type!(lu_tall_panel, Panel, panel.dtype), together.min(count) * rows),
            false => (of_type!(lu_panel, Panel, panel.dtype), 0),
        };
        let positions = Untyped::empty(device, DType::U32, &[positions])?;
        for first in (0..count).step_by(together) {
            let a = panel.part(first..count.min(first + together));
            let job = Panel {
                a: a.matrix(),
                status: self.report.words(first, start),
                mailbox: self.slots.mailbox(width)?,
                pivots: self.pivots.address() + (first * size_of::<[u32; WIDTH]>()) as u64,
                positions: positions.address(),
                blocks_per_matrix: blocks as u32,
            };
            let grid = Grid::new(a.count() * blocks, threads);
            let grid = if blocks > 1 { grid.cooperative() } else { grid };
            let (pivots, status, slots) =
                (self.pivots.update(), self.report.access(), self.slots.access());
            let accesses = [a.update(), pivots, status, slots, positions.update()];
            // SAFETY: the job describes exactly those arrays, and blocks that wait for each other are resident.
            unsafe { launch_with(device, kernel, grid, &job, &accesses) }?;
        }
        Ok(())
    }
}
