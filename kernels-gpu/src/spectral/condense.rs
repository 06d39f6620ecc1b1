//! Condensing a square matrix with reflectors: to tridiagonal form if it is symmetric, and otherwise
//! to bidiagonal form.
//!
//! The matrix is M = A − Σ leftₜ·rightₜᵀ, where the host folds the *terms* into A with a product
//! whenever there are [`TERMS`] of them. A step takes x, the latest row of M, and reflects M's
//! columns so that x ends at its pivot. Its result is one more term, or two if the rows are reflected
//! alike, and the column at the pivot, which is the next x. For the bidiagonal form, the steps take
//! turns on M and on its transpose.
//!
//! A step is two launches. [`multiply_rows`] reads all that is left of A, and sets the pace. It takes
//! x as it is, so that it need not wait for its norm. Without `min_blocks`, `ptxas` saves registers by
//! making each load wait for the one before.

use cuda_std::block;
use cuda_std::number::Component;
use cuda_std::prelude::*;

use super::reflector::Reflector;
use super::{add_each, stride};
use crate::linalg::Matrix;

pub const TERMS: usize = 64;
pub const MOST_THREADS: u32 = 256;

/// The rows of a block of [`multiply_rows`], and the columns that each thread loads at once.
pub const ROWS: usize = 4;
pub const COLUMNS: usize = 4;

/// The loads that a thread of [`reflect_rows`] has in flight. It divides [`TERMS`].
const AT_ONCE: usize = 16;

/// All the rows here are contiguous.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Step {
    pub a: Matrix,
    /// Each has [`TERMS`] rows, which start as zeros.
    pub left: Matrix,
    pub right: Matrix,
    /// Three rows, each [`TERMS`] longer than A's: x in even steps, x in odd ones, and the products.
    pub vectors: Matrix,
    /// Receives the reflector's vector in the pivot's row, from the pivot on.
    pub reflectors: Matrix,
    /// Two rows of `f64`: the diagonal, and what each step leaves beside it.
    pub band: Matrix,
    pub number: u32,
    pub pivot: u32,
    /// The first of the rows that are left.
    pub first_row: u32,
    pub terms: u32,
    /// Of each matrix.
    pub blocks: u32,
    pub is_symmetric: bool,
}

impl Step {
    /// This block's matrix, and its number among that one's.
    #[inline(always)]
    fn place(&self) -> (usize, u32) {
        let (block, blocks) = (thread::block_idx_x(), self.blocks.max(1));
        ((block / blocks) as usize, block % blocks)
    }

    /// x, the next x, and the products.
    #[inline(always)]
    fn vectors<T>(&self, matrix: usize) -> [*mut T; 3] {
        let (row, parity) = (|row| self.vectors.at(matrix, row, 0), self.number as usize % 2);
        [row(parity), row(1 - parity), row(2)]
    }
}

/// Multiplies x, past its pivot, with each row that is left of A and then with each rightₜ. It needs a
/// block for every [`ROWS`] of those.
#[kernel(T = [f32, f64], max_threads = MOST_THREADS, min_blocks = 4)]
pub unsafe fn multiply_rows<T: Component>(job: Step) {
    let ((matrix, block), n) = (job.place(), job.a.rows as u32);
    // Every other step goes backwards, and so starts with the rows that are still in the cache.
    let is_backwards = (job.number >> u32::from(!job.is_symmetric)) % 2 == 1;
    let block = if is_backwards { job.blocks - 1 - block } else { block };
    let (first, end) = (job.first_row + block * ROWS as u32, n + job.terms);
    let [x, _, products] = job.vectors::<T>(matrix);
    let mut rows = [x; ROWS];
    for i in 0..ROWS {
        rows[i] = match (first + i as u32).min(end - 1) {
            row if row < n => job.a.at(matrix, row as usize, 0),
            row => job.right.at(matrix, (row - n) as usize, 0),
        };
    }

    let (thread, threads) = (thread::thread_idx_x(), thread::block_dim_x());
    let (aligned_start, mut sums) = (job.pivot & !15, [T::ZERO; ROWS]);
    // SAFETY: the job's promise; the columns are clamped to those that are left.
    unsafe {
        stride(
            aligned_start + thread,
            n,
            threads * COLUMNS as u32,
            #[inline(always)]
            |first| {
                let (mut factors, mut elements) = ([T::ZERO; COLUMNS], [[T::ZERO; ROWS]; COLUMNS]);
                for j in 0..COLUMNS {
                    let column = first + j as u32 * threads;
                    let at = column.max(job.pivot).min(n - 1) as usize;
                    let factor = *x.add(at);
                    factors[j] = if (column > job.pivot) & (column < n) { factor } else { T::ZERO };
                    (0..ROWS).for_each(|i| elements[j][i] = *rows[i].add(at));
                }
                for j in 0..COLUMNS {
                    (0..ROWS).for_each(|i| sums[i] = elements[j][i].mul_add(factors[j], sums[i]));
                }
            },
        );
        let sums = block::reduce(sums, add_each);
        for i in 0..ROWS {
            if (thread == 0) & (first + (i as u32) < end) {
                *products.add(first as usize + i) = sums[i];
            }
        }
    }
}

/// Makes the step's reflector, its terms and the next x. Each block finds the few sums that they all
/// need for itself, and then the threads of all share out the rows.
#[kernel(T = [f32, f64], max_threads = MOST_THREADS, min_blocks = 2)]
pub unsafe fn reflect_rows<T: Component>(job: Step) {
    let ((matrix, block), n) = (job.place(), job.a.rows as u32);
    let (thread, threads) = (thread::thread_idx_x(), thread::block_dim_x());
    let ([x, next, products], pivot) = (job.vectors::<T>(matrix), job.pivot as usize);
    let left = |term: u32, i: usize| job.left.at::<T>(matrix, term as usize, i);
    let right = |term: u32, i: usize| job.right.at::<T>(matrix, term as usize, i);
    // Each rightₜ's element at the pivot, and its product with x's tail.
    let factors: Shared<[T; 2]> = shared![[T; 2]; TERMS];

    // SAFETY: the job's promise. The reduction is a barrier between the factors' writes and reads.
    // No thread reads what another writes to global memory.
    unsafe {
        let alpha = *x.add(pivot);
        // With x's tail as x: x·x, and if M is symmetric x·M·x, and M·x and M's column at the pivot.
        let [mut squares, mut form, mut product, mut corner] = [T::ZERO; 4];
        if job.is_symmetric & (thread == 0) {
            (product, corner) = (*products.add(pivot), *job.a.at(matrix, pivot, pivot));
        }
        stride(thread, TERMS as u32, threads, |term| {
            let mut pair = [T::ZERO; 2];
            if term < job.terms {
                pair = [*right(term, pivot), *products.add((n + term) as usize)];
                if job.is_symmetric {
                    // The left of each term is the right of its twin.
                    form -= pair[1] * *products.add((n + (term ^ 1)) as usize);
                    product -= *left(term, pivot) * pair[1];
                    corner -= *left(term, pivot) * pair[0];
                }
            }
            factors.write(term as usize, pair);
        });
        stride(
            job.pivot + 1 + thread,
            n,
            threads * AT_ONCE as u32 / 2,
            #[inline(always)]
            |first| {
                for i in 0..AT_ONCE as u32 / 2 {
                    let at = (first + i * threads).min(n - 1) as usize;
                    let (element, product) = (*x.add(at), *products.add(at));
                    let element = if first + i * threads < n { element } else { T::ZERO };
                    squares = element.mul_add(element, squares);
                    form = element.mul_add(product, form);
                }
            },
        );
        let [squares, form, product, corner] =
            block::reduce([squares, form, product, corner], add_each);

        let reflector = Reflector::new(alpha, squares);
        let Reflector { tau, scale, .. } = reflector;
        // A symmetric M loses v·wᵀ + w·vᵀ, where w = y − shift·v and y = τ·M·v.
        let y_at_pivot = reflector.weight(corner, product);
        let y_times_v = scale.mul_add(reflector.weight(product, form), y_at_pivot);
        let shift = tau * y_times_v * 0.5f32.cast::<T>();
        if (block == 0) & (thread == 0) {
            *job.band.at(matrix, 1, job.number as usize) = reflector.beta.cast::<f64>();
        }

        stride(
            job.pivot + block * threads + thread,
            n,
            job.blocks * threads,
            #[inline(always)]
            |row| {
                let i = row as usize;
                let v = if i == pivot { reflector.head } else { *x.add(i) * scale };
                if row >= job.first_row {
                    let [mut element, mut product] =
                        [*job.a.at(matrix, i, pivot), *products.add(i)];
                    stride(
                        0,
                        job.terms,
                        AT_ONCE as u32,
                        #[inline(always)]
                        |first| {
                            let mut lefts = [T::ZERO; AT_ONCE];
                            (0..AT_ONCE).for_each(|t| lefts[t] = -*left(first + t as u32, i));
                            for t in 0..AT_ONCE {
                                let pair = factors.read(first as usize + t);
                                element = lefts[t].mul_add(pair[0], element);
                                product = lefts[t].mul_add(pair[1], product);
                            }
                        },
                    );
                    let mut w = reflector.weight(element, product);
                    if job.is_symmetric {
                        w -= shift * v;
                        element -= v * (y_at_pivot - shift);
                        (*left(job.terms + 1, i), *right(job.terms + 1, i)) = (v, w);
                        if i == pivot {
                            *job.band.at(matrix, 0, i) = (element - w).cast::<f64>();
                        }
                    }
                    (*left(job.terms, i), *next.add(i)) = (w, element - w);
                }
                (*right(job.terms, i), *job.reflectors.at(matrix, pivot, i)) = (v, v);
            },
        );
    }
}
