//! The direct kernel: each thread sums a [`Patch`] straight from global memory, through the L1 cache.
//! With no tiles to leave empty it suits products that are bound by memory: a tall matrix times a
//! tiny one, batches of small ones, and a matrix times a vector.
//!
//! Where the patches are too few to fill the card, several threads of a block, the *sharers*, take
//! turns along one patch's K. M, N and K are counted in 32 bits.

use core::array::from_fn;
use core::hint::select_unpredictable;

use cuda_std::__private::Divisor;
use cuda_std::prelude::*;
use cuda_std::tensor::{opaque_pointer, opaque_word};

use super::patch::{Lines, Patch, Quad, SIDE, Square};
use super::problem::{Formats, In, Matrix, Problem};

pub const THREADS: usize = 256;

/// The sums that a block with sharers keeps in shared memory: a row, padded by one, for each of a
/// patch's elements.
pub const SHARED_SUMS: usize = SIDE * SIDE * PITCH;
const PITCH: usize = THREADS + 1;

/// The blocks that share a multiprocessor, by the size of a sum.
pub const fn resident(sum_bytes: usize) -> usize {
    if sum_bytes < 8 { 3 } else { 2 }
}

/// How the patches are laid over threads.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Walk {
    /// A matrix's patches in the direction that neighbouring threads go, and in the other.
    pub patches: [Divisor; 2],
    pub goes_down: bool,
    /// How far apart a patch's rows lie, and its columns: 1, or the number of patches that way, so
    /// that neighbouring threads have neighbouring lines.
    pub spacing: [u32; 2],
    pub sharer_bits: u32,
    /// Whether sharers are neighbouring threads, which suits K-major operands.
    pub sharers_adjacent: bool,
    /// Whether both operands are aligned for quads. One that is not K-major then has a spacing of 1.
    pub quads: bool,
    pub k_major: [bool; 2],
}

// SAFETY: plain numbers.
unsafe impl DeviceCopy for Walk {}

/// A patch's lines of A or of B. Missing lines repeat the last, which is cheaper than a branch for
/// each load; their sums are dropped.
struct Reader<T> {
    starts: [*const T; SIDE],
    k_stride: isize,
}

impl<T: Number> Reader<T> {
    #[inline(always)]
    fn new(matrix: &Matrix, index: u32, lines: Lines) -> Self {
        let mut start = matrix.at::<T>(index as usize, lines.first, 0).cast_const();
        let step = lines.spacing as isize * matrix.line_stride;
        let starts = from_fn(|i| {
            if i > 0 && lines.has(i) {
                start = start.wrapping_offset(step);
            }
            opaque_pointer(start)
        });
        Self { starts, k_stride: matrix.element_stride }
    }

    /// Four K of each line.
    #[inline(always)]
    unsafe fn load_quads(&self, k: u32, k_major: bool) -> [Quad; SIDE] {
        let at = |i: usize| match k_major {
            true => self.starts[i].wrapping_add(k as usize),
            false => self.starts[0].wrapping_offset((k + i as u32) as isize * self.k_stride),
        };
        // SAFETY: the caller's promise.
        from_fn(|i| unsafe { Quad::load(at(i)) })
    }

    /// One K of each line.
    #[inline(always)]
    unsafe fn load(&self, k: u32) -> [T; SIDE] {
        // SAFETY: the caller's promise.
        from_fn(|i| unsafe { *self.starts[i].wrapping_offset(k as isize * self.k_stride) })
    }
}

/// One thread's work on a patch.
struct Summer<F: Formats> {
    a: Reader<F::Value>,
    b: Reader<F::Value>,
    sharer: u32,
    sharers: u32,
    sums: Square<F::Sum>,
}

impl<F: Formats> Summer<F> {
    #[inline(always)]
    fn add(&mut self, a: [F::Value; SIDE], b: [F::Value; SIDE]) {
        for (i, j) in (0..SIDE * SIDE).map(|at| (at / SIDE, at % SIDE)) {
            self.sums[i][j] = a[i].cast::<F::Sum>().mul_add(b[j].cast(), self.sums[i][j]);
        }
    }

    /// Adds this thread's share of the terms before `end`, which is a multiple of four.
    #[inline(always)]
    unsafe fn add_quads(&mut self, end: u32, [a_k_major, b_k_major]: [bool; 2]) {
        let lines = |quads: &[Quad; SIDE], k_major, k: usize| {
            from_fn(|line| if k_major { quads[line].get(k) } else { quads[k].get(line) })
        };
        let mut first = SIDE as u32 * self.sharer;
        while first < end {
            // SAFETY: the caller's promise.
            let (a, b) = unsafe {
                (self.a.load_quads(first, a_k_major), self.b.load_quads(first, b_k_major))
            };
            for k in 0..SIDE {
                self.add(lines(&a, a_k_major, k), lines(&b, b_k_major, k));
            }
            first = opaque_word(first + SIDE as u32 * self.sharers);
        }
    }

    /// Adds this thread's share of the terms from `start` to `end`, whatever the strides.
    #[inline(always)]
    unsafe fn add_singles(&mut self, start: u32, end: u32) {
        let (mut first, sharers) = (start + self.sharer, self.sharers);
        while first < end {
            let k = |turn: usize| first + turn as u32 * sharers;
            // All four turns load before the first adds. Those past the end load the last K again.
            let terms: [_; SIDE] = from_fn(|turn| {
                let k = k(turn).min(end - 1);
                // SAFETY: the elements exist.
                unsafe { (self.a.load(k), self.b.load(k)) }
            });
            for turn in 0..SIDE {
                let or_zeros = |values: [F::Value; SIDE]| {
                    let exists = turn == 0 || k(turn) < end;
                    from_fn(|i| select_unpredictable(exists, values[i], F::Value::ZERO))
                };
                self.add(or_zeros(terms[turn].0), or_zeros(terms[turn].1));
            }
            first = opaque_word(k(SIDE));
        }
    }

    /// Adds the sharers' sums in order, and writes them. The sharers are `apart` threads apart.
    #[inline(always)]
    unsafe fn finish_together(&self, problem: &Problem, patch: &Patch, apart: usize) {
        let (all, thread) = (Shared::<F::Sum>::dynamic(), thread::thread_idx_x() as usize);
        let Patch { batch, rows, columns } = *patch;
        let exists = |element: usize| rows.has(element / SIDE) & columns.has(element % SIDE);
        // SAFETY: each thread writes its own column before the barrier, and one finishes each element.
        unsafe {
            for element in 0..SIDE * SIDE {
                if exists(element) {
                    all.write(element * PITCH + thread, self.sums[element / SIDE][element % SIDE]);
                }
            }
            thread::sync_threads();
            let (sharer, sharers) = (self.sharer as usize, self.sharers as usize);
            let mut element = sharer;
            while element < SIDE * SIDE {
                if exists(element) {
                    let first = element * PITCH + thread - sharer * apart;
                    let sum = (0..self.sharers).fold(F::Sum::ZERO, |sum, sharer| {
                        all.read(first + sharer as usize * apart).mul_add(F::Sum::ONE, sum)
                    });
                    let row = rows.first + element / SIDE * rows.spacing;
                    let column = columns.first + element % SIDE * columns.spacing;
                    problem.store_final::<F>(problem.c.at(batch, row, column), sum);
                }
                element += sharers;
            }
        }
    }
}

impl Walk {
    /// The patch with this number, which has no lines if there are not so many.
    #[inline(always)]
    fn patch(&self, number: u64, problem: &Problem) -> Patch {
        let (rest, near) = self.patches[0].divide(number);
        let (batch, far) = self.patches[1].divide(rest);
        let (down, across) = if self.goes_down { (near, far) } else { (far, near) };
        let lines = |at: u64, spacing: u32, end: usize| {
            let first = if spacing == 1 { SIDE as u32 * at as u32 } else { at as u32 };
            let end = if batch < problem.batches.into() { end as u32 } else { 0 };
            let count = (0..SIDE as u32).map(|i| u32::from(first + i * spacing < end)).sum();
            Lines { first: first as usize, spacing: spacing as usize, count }
        };
        Patch {
            batch: batch as u32 as usize,
            rows: lines(down, self.spacing[0], problem.m),
            columns: lines(across, self.spacing[1], problem.n),
        }
    }
}

#[kernel(
    F = [In<f64, f64>, In<f32, f32>, In<f16, f32>, In<bf16, f32>, In<u8, u32>, In<u32, u32>, In<u64, u64>],
    max_threads = THREADS as u32, min_blocks = resident(size_of::<F::Sum>()) as u32,
)]
pub unsafe fn matmul_direct<F: Formats>(problem: Problem, walk: Walk) {
    let (thread, slot_bits) = (thread::thread_idx_x(), THREADS.ilog2() - walk.sharer_bits);
    let split = |bits: u32| (thread >> bits, thread % (1 << bits));
    let ((slot, sharer), apart) = match walk.sharers_adjacent {
        true => (split(walk.sharer_bits), 1),
        false => ((split(slot_bits).1, split(slot_bits).0), 1 << slot_bits),
    };
    let number = (u64::from(thread::block_idx_x()) << slot_bits) + u64::from(slot);
    let patch = walk.patch(number, &problem);
    let [a, b] = problem.matrices(patch.batch as u32);
    let mut summer = Summer::<F> {
        a: Reader::new(&problem.a, a, patch.rows),
        b: Reader::new(&problem.b, b, patch.columns),
        sharer,
        sharers: 1 << walk.sharer_bits,
        sums: [[F::Sum::ZERO; SIDE]; SIDE],
    };

    let k = if patch.rows.has(0) { problem.k as u32 } else { 0 };
    let in_quads = walk.quads
        && (walk.k_major[0] || patch.rows.has(SIDE - 1))
        && (walk.k_major[1] || patch.columns.has(SIDE - 1));
    let whole = if in_quads { k - k % SIDE as u32 } else { 0 };
    // SAFETY: the quads are aligned, and lie inside the operands. The whole block takes one way out.
    unsafe {
        match walk.k_major {
            [true, true] => summer.add_quads(whole, [true, true]),
            [true, false] => summer.add_quads(whole, [true, false]),
            [false, true] => summer.add_quads(whole, [false, true]),
            [false, false] => summer.add_quads(whole, [false, false]),
        }
        summer.add_singles(whole, k);
        match walk.sharer_bits {
            0 => patch.finish::<F>(&problem, &summer.sums),
            _ => summer.finish_together(&problem, &patch, apart),
        }
    }
}
