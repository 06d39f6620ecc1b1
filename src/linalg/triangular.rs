//! Solving with triangular matrices, by substitution. No block is inverted, so the error does not
//! grow with a block's condition.

use cuprum_kernels::linalg::Matrix;
use cuprum_kernels::linalg::chain::{self, Chain, triangular_chain};
use cuprum_kernels::linalg::line::WIDTH;
use cuprum_kernels::linalg::small::{self, SmallTriangular, small_triangular};
use cuprum_kernels::linalg::triangular::{
    Inspection, Leaf, SHARED, THREADS, Triangle, inspect_triangle, triangular_leaf,
};

use super::cpu;
use super::hardware::Hardware;
use super::leaves::{halved, small_grid};
use super::mailbox::Slots;
use super::matrices::{Matrices, square_shape};
use super::status::Report;
use super::system::System;
use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::{Array, Component, DType, Grid, Result};

/// The chained kernel reads the triangle again for each right-hand side.
const MOST_CHAINED: usize = 8;

/// A larger batch takes several launches of it, which keeps their mailbox to 32 MiB.
const MOST_SLOTS: usize = 1 << 20;

/// A group of lanes takes its right-hand sides one after another.
pub const MOST_SMALL_COLUMNS: usize = 64;

/// Which part of a matrix [`solve_triangular`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangular {
    /// The diagonal and what is below it.
    Lower,
    /// The diagonal and what is above it.
    Upper,
    /// What is below the diagonal, which counts as ones.
    UnitLower,
    /// What is above the diagonal, which counts as ones.
    UnitUpper,
}

impl Triangular {
    fn is_lower(self) -> bool {
        matches!(self, Self::Lower | Self::UnitLower)
    }

    fn is_unit(self) -> bool {
        matches!(self, Self::UnitLower | Self::UnitUpper)
    }
}

/// The `x` for which `t · x = b`, where only a triangle of `t` is read. The shapes are those of
/// [`solve`](super::solve()). For `x · t = b`, transpose all three.
///
/// A zero on the diagonal is an error, and so is a NaN or an infinity in the triangle.
pub fn solve_triangular<T: Component>(
    t: &Array<T>,
    b: &Array<T>,
    part: Triangular,
) -> Result<Array<T>> {
    checked_solve(&t.raw, &b.raw, part).map(Array::from_raw)
}

fn checked_solve(t: &Untyped, b: &Untyped, part: Triangular) -> Result<Untyped> {
    const NAME: &str = "solve_triangular";
    let (system, (batch, _)) = (System::new(NAME, t, b)?, square_shape(NAME, t)?);
    let report = Report::new(NAME, t.device(), batch)?;
    inspect(&Matrices::of(t, batch)?, part, &report)?;
    let x = system.b.padded_copy()?;
    solve_in_place(&system.broadcast(t)?, part, &x)?;
    report.finish()?;
    system.solution(&x)
}

fn inspect(t: &Matrices, part: Triangular, report: &Report) -> Result<()> {
    let (t, is_lower) = match t.matrix().is_row_major() {
        true => (t.clone(), part.is_lower()),
        false => (t.t(), !part.is_lower()),
    };
    let sharer_bits = t.rows().div_ceil(4).next_power_of_two().min(THREADS).ilog2();
    let (matrix, status, is_unit) = (t.matrix(), report.words(0, 0), part.is_unit());
    let job = Inspection { matrix, status, is_lower, is_unit, sharer_bits };
    let grid = Grid::covering((t.count() * t.rows()) << sharer_bits, THREADS);
    let kernel = of_type!(inspect_triangle, Inspection, t.dtype);
    // SAFETY: the job describes exactly those arrays.
    unsafe { launch_with(t.device(), kernel, grid, &job, &[t.read(), report.access()]) }
}

/// Replaces `b` by T⁻¹·`b`. The two have the same count and share no element.
pub fn solve_in_place(t: &Matrices, part: Triangular, b: &Matrices) -> Result<()> {
    if b.is_empty() {
        return Ok(());
    }
    let (hardware, [_, n, columns]) = (Hardware::of(b.device()), b.dimensions());
    if hardware.runs_kernels && n <= small::SIDE && columns <= MOST_SMALL_COLUMNS {
        let (triangle, lines) = forwards(t, part, b);
        let job = SmallTriangular { triangle, b: lines };
        let kernel = of_type!(small_triangular, SmallTriangular, b.dtype);
        // SAFETY: the job describes exactly those arrays.
        unsafe { launch_with(b.device(), kernel, small_grid(t), &job, &[t.read(), b.update()]) }
    } else if hardware.runs_kernels && columns <= MOST_CHAINED {
        chained(t, part, b)
    } else {
        recursive(t, part, b, hardware)
    }
}

/// The triangle and the right-hand sides, reversed if need be so that the triangle is a lower one.
fn forwards(t: &Matrices, part: Triangular, b: &Matrices) -> (Triangle, Matrix) {
    let (matrix, b) = match part.is_lower() {
        true => (t.matrix(), b.matrix()),
        false => (t.upside_down().t().upside_down().t().matrix(), b.upside_down().matrix()),
    };
    (Triangle { matrix, is_unit: part.is_unit() }, b)
}

fn chained(t: &Matrices, part: Triangular, b: &Matrices) -> Result<()> {
    let (device, [count, n, columns]) = (b.device(), b.dimensions());
    let stripes = n.div_ceil(WIDTH);
    let together = (MOST_SLOTS / (columns * stripes * WIDTH)).clamp(1, count);
    let mut slots = Slots::new(device, together * columns * (stripes - 1) * WIDTH)?;
    let tickets = Untyped::empty(device, DType::U32, &[count.div_ceil(together)])?;
    for (launch, first) in (0..count).step_by(together).enumerate() {
        let [t, b] = [t, b].map(|all| all.part(first..count.min(first + together)));
        let (triangle, lines) = forwards(&t, part, &b);
        let ticket = tickets.address() + (launch * size_of::<u32>()) as u64;
        let job = Chain { triangle, b: lines, mailbox: slots.mailbox(1)?, ticket };
        let grid = Grid::new(b.count() * columns * stripes, chain::THREADS);
        let accesses = [t.read(), b.update(), slots.access(), tickets.update()];
        // SAFETY: the job describes exactly those arrays. The tickets are cleared before their first update.
        unsafe {
            launch_with(device, of_type!(triangular_chain, Chain, b.dtype), grid, &job, &accesses)
        }?;
    }
    Ok(())
}

fn recursive(t: &Matrices, part: Triangular, b: &Matrices, hardware: Hardware) -> Result<()> {
    let n = t.rows();
    if n <= WIDTH {
        return leaf(t, part, b, hardware);
    }
    let (top, bottom) = (0..halved(n), halved(n)..n);
    let (first, second) = if part.is_lower() { (top, bottom) } else { (bottom, top) };
    let (solved, rest) = (b.block(first.clone(), ..), b.block(second.clone(), ..));
    recursive(&t.block(first.clone(), first.clone()), part, &solved, hardware)?;
    rest.subtract_product(&t.block(second.clone(), first), &solved)?;
    recursive(&t.block(second.clone(), second), part, &rest, hardware)
}

fn leaf(t: &Matrices, part: Triangular, b: &Matrices, hardware: Hardware) -> Result<()> {
    let (accesses, (triangle, sides)) = ([t.read(), b.update()], forwards(t, part, b));
    if !hardware.runs_kernels {
        // SAFETY: the loops touch only the triangle and the right-hand sides.
        return unsafe { cpu::triangular_leaf(b.dtype, triangle, sides, &accesses) };
    }
    // The warps of a block share its bandwidth to shared memory, so few lines are spread thinly.
    let warps = b.count() * b.columns().div_ceil(32);
    let lines = (32 * warps.div_ceil(hardware.resident_blocks)).min(THREADS);
    let blocks = b.columns().div_ceil(lines);
    let (lines_per_block, blocks_per_matrix) = (lines as u32, blocks as u32);
    let job = Leaf { triangle, lines: sides.t(), lines_per_block, blocks_per_matrix };
    let grid = Grid::new(b.count() * blocks, THREADS).shared_memory(SHARED * b.dtype.size());
    // SAFETY: the job describes exactly those arrays.
    unsafe {
        launch_with(b.device(), of_type!(triangular_leaf, Leaf, b.dtype), grid, &job, &accesses)
    }
}
