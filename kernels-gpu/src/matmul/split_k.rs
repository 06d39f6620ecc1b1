//! The split-K reduction: from the partial sums of each split to C.

use cuda_std::prelude::*;

use super::problem::{Formats, In, Problem};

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
                let sum = add_in_order(first.wrapping_add(element as usize), stride, splits);
                problem.store_final::<F>(problem.c.at(task.batch, row, column), sum);
            }
        }
        element += thread::grid_dim_y() * THREADS as u32;
    }
}

/// The sum of `count` values that lie `stride` apart.
#[inline(always)]
unsafe fn add_in_order<Sum: Number>(mut from: *const Sum, stride: usize, count: usize) -> Sum {
    /// The loads in flight for each thread.
    const BATCH: usize = 8;
    let (mut sum, mut left) = (Sum::ZERO, count as i32);
    while left > 0 {
        let parts: [_; BATCH] = core::array::from_fn(|i| {
            // SAFETY: the caller's promise.
            let part = if (i as i32) < left { unsafe { *from } } else { Sum::ZERO };
            from = from.wrapping_add(stride);
            part
        });
        sum = parts.iter().fold(sum, |sum, part| part.mul_add(Sum::ONE, sum));
        left -= BATCH as i32;
    }
    sum
}
