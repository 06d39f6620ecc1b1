//! Householder QR of a narrow panel: the kernel's launch, and the CPU's plain loops.

use cuprum_kernels::linalg::Matrix;
use cuprum_kernels::spectral::panel::{
    MOST_WARPS, Panel, ROWS_AT_ONCE, STATIC_BYTES, WIDTH, reflect_panel,
};
use cuprum_kernels::spectral::reflector::Reflector;

use crate::backend::cpu::workers;
use crate::engine::grid::launch_with;
use crate::linalg::hardware::Hardware;
use crate::linalg::mailbox::Slots;
use crate::linalg::matrices::Matrices;
use crate::runtime::work::{self, Work};
use crate::{Component, DType, Device, Element, Grid, Result};

/// One block passes over this many rows in the time of an exchange between blocks.
const ROWS_OF_LONE_BLOCK: usize = 256;

/// With fewer rows to a block, the exchange among more blocks costs more than the pass saves.
const LEAST_SHARE: usize = 64;

/// A block receives from this many in one trip. More are taken only to keep its rows to a lone block's.
const QUICK_BLOCKS: usize = 32;

/// The elements that make it worth waking another of the CPU's threads.
const SHARED_ELEMENTS: usize = 1 << 13;

/// What the panels of one factorisation share.
pub struct Panels {
    hardware: Hardware,
    slots: Slots,
}

impl Panels {
    pub fn new(device: Device) -> Result<Self> {
        let hardware = Hardware::of(device);
        Ok(Self { hardware, slots: Slots::new(device, 2 * hardware.resident_blocks * WIDTH)? })
    }

    /// Turns `a`, of at most [`WIDTH`] columns and at least as many rows, into R over zeros. The
    /// reflectors' vectors go into `v`, whose rows must be contiguous.
    pub fn factor(&mut self, a: &Matrices, v: &Matrices) -> Result<()> {
        if !self.hardware.runs_kernels {
            return factor_on_cpu(a, v);
        }
        let ([count, rows, columns], hardware) = (a.dimensions(), self.hardware);
        let row_bytes = WIDTH * a.dtype.size();
        let rows_on_chip = (hardware.shared_bytes - STATIC_BYTES) / row_bytes;
        let wanted = rows.div_ceil(LEAST_SHARE).min(QUICK_BLOCKS).max(rows / ROWS_OF_LONE_BLOCK);
        let blocks = match rows <= ROWS_OF_LONE_BLOCK.min(rows_on_chip) {
            true => 1,
            false => (hardware.resident_blocks / count).clamp(1, wanted),
        };
        let share = rows.div_ceil(blocks);
        let is_on_chip = share <= rows_on_chip;
        // Every warp works out each reflector, which is wasteful if the batch fills the card anyway.
        let turns = if count > hardware.resident_blocks { 4 } else { 1 };
        let warps = share.div_ceil(turns * ROWS_AT_ONCE).min(MOST_WARPS);

        let grid = Grid::new(count * blocks, warps * WIDTH).shared_memory(if is_on_chip {
            share * row_bytes
        } else {
            0
        });
        let grid = if blocks > 1 { grid.cooperative() } else { grid };
        let job = Panel {
            a: a.matrix(),
            v: v.matrix(),
            mailbox: self.slots.mailbox(columns)?,
            blocks: blocks as u32,
            share,
            is_on_chip,
        };
        let accesses = [a.update(), v.update(), self.slots.access()];
        // SAFETY: the job describes exactly that memory. Blocks that exchange are all resident, and
        // there are no more matrices than those.
        unsafe {
            launch_with(a.device(), of_type!(reflect_panel, Panel, a.dtype), grid, &job, &accesses)
        }
    }
}

fn factor_on_cpu(a: &Matrices, v: &Matrices) -> Result<()> {
    let factor = if a.dtype == DType::F32 { factor_one::<f32> } else { factor_one::<f64> };
    let (accesses, threads) = ([a.update(), v.update()], a.layout.len() / SHARED_ELEMENTS);
    let (device, a, v) = (a.device(), a.matrix(), v.matrix());
    let run = move || {
        workers::spread(a.count as u64, threads, &|matrices| {
            // SAFETY: each matrix is one task's, and `submit` holds the memory meanwhile.
            matrices.for_each(|matrix| unsafe { factor(&a, &v, matrix as usize) });
            Ok(())
        })
    };
    // SAFETY: the work touches only those two.
    unsafe { work::submit(device, &accesses, Work::cpu("reflect_panel", run)) }
}

/// Works on a copy in `f64`, whose columns are contiguous and whose long sums lose little.
///
/// # Safety
///
/// Both must describe live memory of type `T`, which nothing else uses meanwhile.
unsafe fn factor_one<T: Component>(a: &Matrix, v: &Matrix, matrix: usize) {
    let places = || (0..a.rows).flat_map(|row| (0..a.columns).map(move |column| (row, column)));
    let (mut copy, mut heads) = (vec![0.0; a.rows * a.columns], [0.0; WIDTH]);
    for (row, column) in places() {
        // SAFETY: the caller's promise.
        copy[column * a.rows + row] = unsafe { *a.at::<T>(matrix, row, column) }.cast();
    }
    for pivot in 0..a.columns {
        let (done, others) = copy.split_at_mut((pivot + 1) * a.rows);
        let (alpha, tail) = done[pivot * a.rows + pivot..].split_first_mut().expect("it is tall");
        let reflector = Reflector::new(*alpha, dot(tail, tail));
        (*alpha, heads[pivot]) = (reflector.beta, reflector.head);
        tail.iter_mut().for_each(|x| *x *= reflector.scale);
        for other in others.chunks_exact_mut(a.rows) {
            let weight = reflector.tau * (other[pivot] + dot(tail, &other[pivot + 1..]));
            other[pivot] -= weight;
            other[pivot + 1..].iter_mut().zip(&*tail).for_each(|(x, v)| *x -= weight * v);
        }
    }
    for (row, column) in places() {
        let (found, head) =
            (copy[column * a.rows + row], if row == column { heads[row] } else { 0.0 });
        let [upper, lower] =
            if row > column { [0.0, found] } else { [found, head] }.map(Element::cast::<T>);
        // SAFETY: the caller's promise.
        unsafe { (*a.at(matrix, row, column), *v.at(matrix, row, column)) = (upper, lower) };
    }
}

/// With several sums, which the compiler can keep in vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|i| sums[i] += a[i] * b[i]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
