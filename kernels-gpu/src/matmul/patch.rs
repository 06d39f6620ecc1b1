//! A *patch*: the four rows by four columns of C that one thread of a scalar kernel sums.

use core::array::from_fn;

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_pointer;

use super::Vector;
use super::problem::{Formats, Matrix, Problem};

pub const SIDE: usize = 4;

pub type Square<T> = [[T; SIDE]; SIDE];

/// Four neighbours in memory, still packed: unpacking them would wait for their load.
#[derive(Clone, Copy)]
pub struct Quad([u64; 4]);

impl Quad {
    /// What the address of a quad of such elements must be a multiple of.
    pub const fn alignment(element_bytes: usize) -> usize {
        if element_bytes < 4 { SIDE * element_bytes } else { 16 }
    }

    #[inline(always)]
    pub unsafe fn load<T>(from: *const T) -> Self {
        // SAFETY: the caller's promise; each arm reads four elements.
        unsafe {
            let half = |i| (*from.cast::<Vector<u64, 2>>().add(i)).0;
            Self(match size_of::<T>() {
                1 => [(*from.cast::<u32>()).into(), 0, 0, 0],
                2 => [*from.cast(), 0, 0, 0],
                4 => [half(0)[0], half(0)[1], 0, 0],
                _ => [half(0)[0], half(0)[1], half(1)[0], half(1)[1]],
            })
        }
    }

    #[inline(always)]
    unsafe fn store<T: Number>(to: *mut T, values: [T; SIDE]) {
        // SAFETY: the caller's promise; each arm writes four elements.
        unsafe {
            match size_of::<T>() {
                1 => *to.cast::<u32>() = core::mem::transmute_copy(&values),
                2 => *to.cast::<u64>() = core::mem::transmute_copy(&values),
                _ => *to.cast() = Vector(values),
            }
        }
    }

    #[inline(always)]
    pub fn get<T: Number>(&self, i: usize) -> T {
        let bits = i * size_of::<T>() * 8;
        // SAFETY: a number has at most eight bytes, the low ones first, and any bits are one.
        unsafe { core::mem::transmute_copy(&(self.0[bits / 64] >> (bits % 64))) }
    }
}

/// A patch's rows, or its columns.
#[derive(Clone, Copy)]
pub struct Lines {
    pub first: usize,
    pub spacing: usize,
    /// Those that lie inside the matrix.
    pub count: u32,
}

impl Lines {
    /// Neighbours, of a matrix with `end` lines.
    #[inline(always)]
    pub fn adjacent(first: usize, end: usize) -> Self {
        Self { first, spacing: 1, count: end.saturating_sub(first).min(SIDE) as u32 }
    }

    #[inline(always)]
    pub fn has(&self, i: usize) -> bool {
        (i as u32) < self.count
    }
}

#[derive(Clone, Copy)]
pub struct Patch {
    pub batch: usize,
    pub rows: Lines,
    pub columns: Lines,
}

impl Patch {
    /// Its first element in a matrix, and the elements between its rows and between its columns.
    #[inline(always)]
    fn within<T>(&self, matrix: &Matrix) -> (*mut T, isize, isize) {
        let first = matrix.at::<T>(self.batch, self.rows.first, self.columns.first);
        (
            opaque_pointer(first).cast_mut(),
            self.rows.spacing as isize * matrix.line_stride,
            self.columns.spacing as isize * matrix.element_stride,
        )
    }

    /// Writes the patch an element at a time.
    #[inline(always)]
    pub unsafe fn store<T: Number>(&self, matrix: &Matrix, values: &Square<T>) {
        let (first, down, across) = self.within::<T>(matrix);
        for (i, j) in (0..SIDE * SIDE).map(|at| (at / SIDE, at % SIDE)) {
            if self.rows.has(i) & self.columns.has(j) {
                let offset = i as isize * down + j as isize * across;
                // SAFETY: it exists, and is this thread's.
                unsafe { *first.wrapping_offset(offset) = values[i][j] };
            }
        }
    }

    /// Writes the patch of C. All that it held is read first, so that those latencies overlap.
    #[inline(always)]
    pub unsafe fn finish<F: Formats>(&self, problem: &Problem, sums: &Square<F::Sum>) {
        let mut old = [[F::Value::ZERO; SIDE]; SIDE];
        let (first, down, across) = self.within::<F::Value>(&problem.c);
        if !problem.beta.is_zero() {
            for (i, j) in (0..SIDE * SIDE).map(|at| (at / SIDE, at % SIDE)) {
                if self.rows.has(i) & self.columns.has(j) {
                    let offset = i as isize * down + j as isize * across;
                    // SAFETY: it exists.
                    old[i][j] = unsafe { *first.wrapping_offset(offset) };
                }
            }
        }
        let values = from_fn(|i| from_fn(|j| problem.combine::<F>(sums[i][j], old[i][j])));
        let size = size_of::<F::Value>();
        let starts = first.addr() | (down as usize).wrapping_mul(size);
        // SAFETY: quads are written only where they are whole and aligned.
        unsafe {
            if across != 1
                || !self.columns.has(SIDE - 1)
                || !starts.is_multiple_of(Quad::alignment(size))
            {
                return self.store(&problem.c, &values);
            }
            for i in 0..SIDE {
                if self.rows.has(i) {
                    Quad::store(first.wrapping_offset(i as isize * down), values[i]);
                }
            }
        }
    }
}
