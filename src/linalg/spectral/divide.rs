//! The eigenproblem of symmetric tridiagonal matrices, by divide and conquer.
//!
//! The launches depend on the shape alone, so nothing here waits for the device.

use cuda_std::__private::Kernel;
use cuprum_kernels::spectral::merge::{
    deflate, find_roots, finish_merge, order_poles, weigh_poles, write_merge,
};
use cuprum_kernels::spectral::tree::{Column, Level, Pole, Row};

use crate::array::Untyped;
use crate::engine::grid::work_of;
use crate::linalg::hardware::Hardware;
use crate::linalg::matrices::Matrices;
use crate::runtime::work;
use crate::{DType, Grid, Result};

const THREADS: usize = 128;
const WARP: usize = 32;

/// The eigenvalues of each `band` as a row, ascending, and the eigenvectors of the `wanted` greatest
/// as columns. A band is two rows of `f64`: the diagonal, and what lies beside it.
pub fn solve(band: &Matrices, dtype: DType, wanted: usize) -> Result<(Matrices, Option<Matrices>)> {
    let (device, [count, _, n]) = (band.device(), band.dimensions());
    let solved =
        Matrices::empty(device, DType::F64, [count, n, size_of::<Pole>() / size_of::<f64>()])?;
    let array = |bytes| Untyped::empty(device, DType::U8, &[count * n, bytes]);
    let [sorted, poles] = [array(size_of::<Pole>())?, array(size_of::<Pole>())?];
    let [rows, columns] = [array(size_of::<Row>())?, array(size_of::<Column>())?];
    let [weights, kept] = [array(size_of::<f64>())?, array(size_of::<u32>())?];

    let mut vectors = None::<Matrices>;
    for depth in (0..n.next_power_of_two().ilog2()).rev() {
        let (nodes, size, half) = (count << depth, n.div_ceil(1 << depth), n.div_ceil(2 << depth));
        let merges = Matrices::padded(device, dtype, [nodes, 2 * half, size * wanted.min(1)])?;
        let lanes = if Hardware::of(device).runs_kernels && size > WARP { WARP } else { 1 };
        let job = Level {
            band: band.matrix(),
            solved: solved.address(),
            sorted: sorted.address(),
            poles: poles.address(),
            rows: rows.address(),
            columns: columns.address(),
            weights: weights.address(),
            kept: kept.address(),
            merges: merges.matrix(),
            depth,
            lanes: lanes as u32,
        };
        let kernels = [
            (<order_poles as Kernel<(Level,), ()>>::kernel(), 1),
            (<deflate as Kernel<(Level,), ()>>::kernel(), 1),
            (<find_roots as Kernel<(Level,), ()>>::kernel(), lanes),
            (<weigh_poles as Kernel<(Level,), ()>>::kernel(), lanes),
            (<finish_merge as Kernel<(Level,), ()>>::kernel(), lanes),
            (of_type!(write_merge, Level, dtype), lanes * wanted.min(1)),
        ];
        let mut launches = Vec::new();
        for (kernel, lanes) in kernels {
            launches.extend(work_of(
                device,
                kernel,
                Grid::covering(count * n * lanes, THREADS),
                &job,
            )?);
        }
        let written = [&*solved, &merges, &sorted, &poles, &rows, &columns, &weights, &kept];
        let accesses =
            Vec::from_iter(written.map(Untyped::update).into_iter().chain([band.read()]));
        // SAFETY: the job describes exactly that memory, which only this call knows.
        unsafe { work::submit_together(device, &accesses, launches) }?;

        if wanted > 0 {
            let mut merged = if depth == 0 { merges.block(.., n - wanted..) } else { merges };
            if let Some(children) = vectors {
                let product = children.times(&regrouped(&merged, half)?)?;
                merged = regrouped(&product, 2 * half)?;
            }
            vectors = Some(merged.block(..size, ..));
        }
    }
    Ok((Matrices::of(&solved.block(.., ..1).t().cast(dtype)?, &[count])?, vectors))
}

/// The same rows, so many to a matrix.
fn regrouped(stack: &Matrices, rows: usize) -> Result<Matrices> {
    let count = stack.count() * stack.rows() / rows;
    Matrices::of(&stack.reshape(&[count, rows, stack.columns()])?, &[count])
}
