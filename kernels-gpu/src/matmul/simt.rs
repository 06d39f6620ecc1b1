//! The SIMT kernel: matmul with scalar arithmetic, for any number type, any strides and any card.

use core::array::from_fn;

use cuda_std::prelude::*;
use cuda_std::tensor::{opaque, opaque_pointer, opaque_word};

use super::Vector;
use super::patch::{Lines, Patch};
use super::problem::{Formats, In, Matrix, Problem, Task};

/// The rows, and the columns, of a block's tile. Each thread sums 8 by 8 of them.
pub const SIDE: usize = 128;
pub const DEPTH: usize = 8;
pub const THREADS: usize = 256;

/// A thread's lines are two groups of four, half a panel apart, so that a warp reads whole rows.
const QUADS: usize = SIDE / 4;

/// One quad of padding spreads a line's elements over the banks.
const PITCH: usize = QUADS + 1;

const LOADS: usize = SIDE * DEPTH / THREADS;

/// Four neighbouring lines at one K, read with one instruction.
type Quad<T> = Vector<T, 4>;

/// One thread's share of an operand's way into shared memory.
struct PanelLoader<F: Formats> {
    panel: Shared<Quad<F::Sum>>,
    /// The line and the K of its first load, and how far each further one is from the last.
    first: (u32, u32),
    spacing: (u32, u32),
    from: *const F::Value,
    /// The same distance in memory, and that from one panel to the next.
    steps: (isize, isize),
    lines: u32,
}

impl<F: Formats> PanelLoader<F> {
    /// Neighbouring threads go the way of memory.
    #[inline(always)]
    fn new(
        panel: Shared<Quad<F::Sum>>,
        matrix: &Matrix,
        (index, line, k): (u32, usize, usize),
        lines: usize,
    ) -> Self {
        let (id, [side, depth, threads]) =
            (thread::thread_idx_x(), [SIDE, DEPTH, THREADS].map(|size| size as u32));
        let (first, spacing) =
            match matrix.element_stride.unsigned_abs() <= matrix.line_stride.unsigned_abs() {
                true => ((id / depth, id % depth), (threads / depth, 0)),
                false => ((id % side, id / side), (0, threads / side)),
            };
        let step =
            spacing.0 as isize * matrix.line_stride + spacing.1 as isize * matrix.element_stride;
        Self {
            panel,
            first,
            spacing,
            from: matrix.at(index as usize, line + first.0 as usize, k + first.1 as usize),
            steps: (step, DEPTH as isize * matrix.element_stride),
            lines: (lines - line).min(SIDE) as u32,
        }
    }

    #[inline(always)]
    fn place(&self, i: usize) -> (u32, u32) {
        (self.first.0 + i as u32 * self.spacing.0, self.first.1 + i as u32 * self.spacing.1)
    }

    /// Loads the next panel, of which `depth` elements of K exist.
    #[inline(always)]
    unsafe fn fetch(&mut self, depth: u32) -> [F::Value; LOADS] {
        let from = opaque_pointer(self.from);
        self.from = from.wrapping_offset(self.steps.1);
        from_fn(|i| {
            let (line, k) = self.place(i);
            // SAFETY: inside the matrix.
            let load = || unsafe { *from.wrapping_offset(i as isize * self.steps.0) };
            if line < self.lines && k < depth { load() } else { F::Value::ZERO }
        })
    }

    #[inline(always)]
    unsafe fn deposit(&self, values: [F::Value; LOADS]) {
        let elements = opaque(self.panel).cast::<F::Sum>();
        for i in 0..LOADS {
            let (line, k) = self.place(i);
            // SAFETY: each element belongs to one thread.
            unsafe { elements.write(k as usize * PITCH * 4 + line as usize, values[i].cast()) };
        }
    }

    /// A thread's eight lines, given the panel from its first quad on.
    #[inline(always)]
    unsafe fn read(quads: Shared<Quad<F::Sum>>, k: usize) -> [F::Sum; 8] {
        // SAFETY: the caller's promise.
        let quads = [0, QUADS / 2].map(|half| unsafe { quads.read(k * PITCH + half) });
        from_fn(|i| quads[i / 4].0[i % 4])
    }
}

/// Writes one of a thread's four patches.
#[inline(always)]
unsafe fn finish<F: Formats, const BELOW: usize, const BESIDE: usize>(
    problem: &Problem,
    task: &Task,
    (down, across): (usize, usize),
    sums: &[[F::Sum; 8]; 8],
) {
    let patch = Patch {
        batch: task.batch,
        rows: Lines::adjacent(task.row + BELOW * SIDE / 2 + 4 * down, problem.m),
        columns: Lines::adjacent(task.column + BESIDE * SIDE / 2 + 4 * across, problem.n),
    };
    let sums = from_fn(|i| from_fn(|j| sums[4 * BELOW + i][4 * BESIDE + j]));
    // SAFETY: the caller's promise.
    unsafe {
        match task.partial {
            Some(number) => patch.store(&problem.partial::<F::Sum>(task, number), &sums),
            None => patch.finish::<F>(problem, &sums),
        }
    }
}

#[kernel(
    F = [In<f64, f64>, In<f32, f32>, In<f16, f32>, In<bf16, f32>, In<u8, u32>, In<u32, u32>, In<u64, u64>],
    max_threads = THREADS as u32, min_blocks = 8 / size_of::<F::Sum>() as u32,
)]
pub unsafe fn matmul_simt<F: Formats>(problem: Problem) {
    // SAFETY: the flags, if there are any, outlive the product.
    if unsafe { problem.falls_back() } == Some(false) {
        return;
    }
    let (a_panel, b_panel) =
        (shared![Quad<F::Sum>; DEPTH * PITCH], shared![Quad<F::Sum>; DEPTH * PITCH]);
    let (down, across) =
        (thread::thread_idx_x() as usize / 16, thread::thread_idx_x() as usize % 16);
    let task = problem.task(thread::block_idx_x(), SIDE, SIDE);
    let ([a, b], k) = (problem.matrices(task.batch as u32), task.k_start);
    let mut a = PanelLoader::<F>::new(a_panel, &problem.a, (a, task.row, k), problem.m);
    let mut b = PanelLoader::<F>::new(b_panel, &problem.b, (b, task.column, k), problem.n);
    let from = |panel: Shared<_>, quad: usize| opaque(panel.slice(quad, panel.len() - quad));
    let (a_quads, b_quads) = (from(a_panel, down), from(b_panel, across));
    let mut sums = [[F::Sum::ZERO; 8]; 8];

    // SAFETY: barriers separate writing the panels from reading them; a patch checks the bounds.
    unsafe {
        let mut left = task.k_len;
        let mut fetch = |a: &mut PanelLoader<F>, b: &mut PanelLoader<F>| {
            let depth = left.min(DEPTH);
            left -= depth;
            (depth, a.fetch(depth as u32), b.fetch(depth as u32))
        };
        let mut next = fetch(&mut a, &mut b);
        while next.0 > 0 {
            a.deposit(next.1);
            b.deposit(next.2);
            thread::sync_threads();
            next = fetch(&mut a, &mut b);
            for k in 0..DEPTH {
                let (rows, columns) =
                    (PanelLoader::<F>::read(a_quads, k), PanelLoader::<F>::read(b_quads, k));
                for i in 0..64 {
                    sums[i / 8][i % 8] = rows[i / 8].mul_add(columns[i % 8], sums[i / 8][i % 8]);
                }
            }
            thread::sync_threads();
        }
        // Found again, so that it takes no registers meanwhile.
        let task = problem.task(opaque_word(thread::block_idx_x()), SIDE, SIDE);
        finish::<F, 0, 0>(&problem, &task, (down, across), &sums);
        finish::<F, 0, 1>(&problem, &task, (down, across), &sums);
        finish::<F, 1, 0>(&problem, &task, (down, across), &sums);
        finish::<F, 1, 1>(&problem, &task, (down, across), &sums);
    }
}

/// Products with few outputs and a long K are bound by memory, and are simply reductions.
/// Signed integers go as unsigned ones, which wrap to the same bits.
#[reduction(
    T = [f32, f64, f16, bf16, u8, u32, u64],
    _others = [Wrapping],
    identity = T::Wide::ZERO, reduce = |a, b| a + b, finish = |sum| sum.cast(), output = T,
)]
pub fn dot<T: Number>(a: T, b: T) -> T::Wide {
    a.cast::<T::Wide>() * b.cast()
}
