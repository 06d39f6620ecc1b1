//! The split-K reduction: from the partial sums of each split to C.

use core::array::from_fn;

use cuda_std::number::DType;
use cuda_std::prelude::*;

use super::Vector;
use super::problem::{Formats, In, Problem, Task};
use super::tile_grid::divide;

pub const THREADS: usize = 128;

/// Adds the splits' sums in order, into C. With no splits at all it only scales C. The grid's x
/// counts split tiles, and its y the blocks that share one.
#[kernel(
    F = [In<f64, f64>, In<f32, f64>, In<f32, f32>, In<f16, f32>, In<bf16, f32>, In<u8, u32>, In<u32, u32>, In<u64, u64>],
    max_threads = THREADS as u32,
)]
pub unsafe fn matmul_reduce_splits<F: Formats>(problem: Problem) {
    // The bf16x3 kernel has then left no sums, and the fallback kernel writes C.
    // SAFETY: the flag, if there is one, outlives the product.
    if unsafe { problem.falls_back() } == Some(true) {
        return;
    }
    let [rows, columns] = problem.tile;
    let task =
        problem.task(problem.whole_tiles + thread::block_idx_x(), rows as usize, columns as usize);
    let (tile, splits) = ((rows * columns) as usize, problem.splits as usize);
    let first =
        (problem.partials as *const F::Sum).wrapping_add(thread::block_idx_x() as usize * tile);
    let stride = problem.split_tiles as usize * tile;
    if F::Sum::DTYPE == DType::F32 && problem.partials_in_fragments {
        // SAFETY: the caller's promise.
        return unsafe { add_fragments::<F>(&problem, &task, first.cast(), stride / 4) };
    }

    let mut element = thread::block_idx_y() * THREADS as u32 + thread::thread_idx_x();
    while element < rows * columns {
        let (row, column) =
            (task.row + (element / columns) as usize, task.column + (element % columns) as usize);
        if row >= problem.m {
            return;
        }
        if column < problem.n {
            // SAFETY: in bounds, and every split wrote this element.
            unsafe {
                let [sum] =
                    add_in_order(first.wrapping_add(element as usize), stride, splits, |sum| [sum]);
                problem.store_final::<F>(problem.c.at(task.batch, row, column), sum);
            }
        }
        element += thread::grid_dim_y() * THREADS as u32;
    }
}

/// For partial sums in fragments. A thread takes one lane's four, and a warp two rows of lanes from
/// each of four neighbouring fragments, so that both its loads and its stores fill whole lines.
#[inline(always)]
unsafe fn add_fragments<F: Formats>(
    problem: &Problem,
    task: &Task,
    first: *const Vector<F::Sum, 4>,
    stride: usize,
) {
    let [rows, columns] = problem.tile;
    let mut number = thread::block_idx_y() * THREADS as u32 + thread::thread_idx_x();
    while number < rows * columns / 4 {
        let (fragment, lane) =
            (number / 128 * 4 + number / 8 % 4, number / 32 % 4 * 8 + number % 8);
        let (strip, across) = divide(fragment, columns / 8);
        let row = task.row + (16 * strip + lane / 4) as usize;
        let column = task.column + (8 * across + lane % 4 * 2) as usize;
        if row < problem.m && column < problem.n {
            let from = first.wrapping_add((32 * fragment + lane) as usize);
            // SAFETY: every split wrote these four, and only those in bounds go to C.
            unsafe {
                let sums = add_in_order(from, stride, problem.splits as usize, |sums| sums.0);
                for i in 0..4 {
                    let (row, column) = (row + i / 2 * 8, column + i % 2);
                    if row < problem.m && column < problem.n {
                        problem.store_final::<F>(problem.c.at(task.batch, row, column), sums[i]);
                    }
                }
            }
        }
        number += thread::grid_dim_y() * THREADS as u32;
    }
}

/// The sums of `count` groups of values that lie `stride` apart.
#[inline(always)]
unsafe fn add_in_order<Group: Copy, Sum: Number, const N: usize>(
    mut from: *const Group,
    stride: usize,
    count: usize,
    values: impl Fn(Group) -> [Sum; N],
) -> [Sum; N] {
    /// The loads in flight for each thread.
    const BATCH: usize = 8;
    let (mut sums, mut left) = ([Sum::ZERO; N], count as i32);
    while left > 0 {
        let parts: [_; BATCH] = from_fn(|i| {
            // SAFETY: the caller's promise.
            let part = if (i as i32) < left { values(unsafe { *from }) } else { [Sum::ZERO; N] };
            from = from.wrapping_add(stride);
            part
        });
        sums = from_fn(|j| parts.iter().fold(sums[j], |sum, part| part[j].mul_add(Sum::ONE, sum)));
        left -= BATCH as i32;
    }
    sums
}
