//! The TMA pipeline's consumers for `f64`, which `wgmma` lacks. Each warp reads its own fragments
//! from the swizzled slabs and uses `mma.sync` (DMMA in the machine code). No barrier joins the
//! warps.
//!
//! Large products run at the card's power limit, so fewer instructions mean a faster clock. Each
//! `mma.sync` takes a stage's whole K. The kernel computes the transpose of C, since row-major
//! operands then load 16 bytes at a time into the registers where the instruction wants them.

use core::array::from_fn;

use cuda_std::prelude::*;
use cuda_std::tensor::tma::{self, ROW_BYTES};
use cuda_std::tensor::wgmma::{Majors, SLAB_ROWS};
use cuda_std::tensor::{mma, opaque_word, quad, swizzle};
use cuda_std::warp::FULL_MASK;

use super::Vector;
use super::epilogue::{STAGING, store_strips};
use super::problem::{Formats, Nn, Nt, Problem, Tn, Tt};
use super::tma_loads::{Boxes, TensorMaps};
use super::tma_pipeline::{
    Consumer, CtaTile, Mainloop, PipelineState, TmaPipeline, TmaTiling, tma_kernels,
};

/// A stage's K, and the side of the squares that operands and sums are cut into.
const SIDE: usize = 16;

/// A warp sums one slab's rows by two squares of columns: half its registers.
const STRIPS: usize = SLAB_ROWS / SIDE;
const ACROSS: usize = 2;

/// A lane's part of a square of an operand: four K of two lines.
type Lines = [[f64; 4]; 2];

/// A lane's part of a square of sums, as [`store_strips`] takes it.
type Sums = [f64; 8];

/// A lane's way into one operand of a stage. Its two lines are `APART`: neighbours in B, so that its
/// sums are neighbours in C, and eight apart in A.
///
/// Any four K will do if A and B agree. The lanes of a quad take 0, 4, 10 and 14, each exclusive or
/// 0, 1, 8 and 9. Only a column-major B then has bank conflicts.
#[derive(Clone, Copy)]
struct Reader<const APART: usize> {
    k_major: bool,
    /// The byte of its first element, in shared memory.
    start: u32,
}

impl<const APART: usize> Reader<APART> {
    /// Where an element lies in a square. The map is linear over exclusive or.
    const fn offset(k_major: bool, line: usize, k: usize) -> usize {
        swizzle(if k_major { line * ROW_BYTES + k * 8 } else { k * ROW_BYTES + line * 8 })
    }

    /// For the squares from line `first` of a stage on.
    #[inline(always)]
    fn new(k_major: bool, first: usize) -> Self {
        let (g, t) = quad();
        let (line, k) = (if APART == 1 { 2 * g } else { g }, 4 * t + 2 * (t / 2));
        let start = first * ROW_BYTES + Self::offset(k_major, line, k);
        Self { k_major, start: opaque_word(start as u32) }
    }

    /// For the stage that starts at the byte `stage`.
    #[inline(always)]
    fn at(self, stage: usize) -> Self {
        Self { start: opaque_word(self.start + stage as u32), ..self }
    }

    /// What starts at this lane's element `i` of its line `line`.
    #[inline(always)]
    unsafe fn load<T: Copy>(self, square: usize, line: usize, i: usize) -> T {
        let within = Self::offset(self.k_major, APART * line, i % 2 + 8 * (i / 2));
        let at = (self.start ^ within as u32) as usize + square * SIDE * ROW_BYTES;
        // SAFETY: the stage has been filled.
        unsafe { Shared::<u8>::dynamic().slice(at, size_of::<T>()).cast().read(0) }
    }

    /// Where pairs would have to be moved apart again, which spills registers, it loads singly.
    #[inline(always)]
    unsafe fn read(self, square: usize) -> Lines {
        // SAFETY: the caller's promise.
        let pair = |line, i| unsafe { self.load::<Vector<f64, 2>>(square, line, i).0 };
        match (self.k_major, APART) {
            (true, 8) => {
                let pairs: [_; 4] = from_fn(|i| pair(i / 2, 2 * (i % 2)));
                from_fn(|line| from_fn(|i| pairs[2 * line + i / 2][i % 2]))
            }
            (false, 1) => {
                let pairs: [_; 4] = from_fn(|i| pair(0, i));
                from_fn(|line| from_fn(|i| pairs[i][line]))
            }
            // SAFETY: as above.
            _ => from_fn(|line| from_fn(|i| unsafe { self.load(square, line, i) })),
        }
    }
}

/// Adds a stage's products to a strip, eight rows at a time.
#[inline(always)]
unsafe fn multiply(strip: &mut [Sums; ACROSS], rows: Lines, columns: &[Lines; ACROSS]) {
    for half in 0..2 {
        let place = |i: usize| 4 * half + 2 * (i % 2) + i / 2;
        for j in 0..ACROSS {
            let mut sum = from_fn(|i| strip[j][place(i)]);
            // SAFETY: the whole warp is here.
            unsafe { mma::f64_k16(&mut sum, from_fn(|i| columns[j][i % 2][i / 2]), rows[half]) };
            (0..4).for_each(|i| strip[j][place(i)] = sum[i]);
        }
    }
}

/// The main loop for `f64` matrices.
pub struct Dmma;

impl Formats for Dmma {
    type Value = f64;
    type Sum = f64;
}

impl Dmma {
    /// Sums `stages` stages. A stage's last strip is multiplied while the next stage's first
    /// fragments load, or the warps would all pause there together.
    ///
    /// A release can overtake the warp's loads, and TMA would then refill the stage under them. A
    /// fence here at every stage costs 1%, so a stage is released one stage late instead, when all
    /// its fragments have been multiplied. The proxy fence that PTX asks for is the producer's.
    #[inline(always)]
    unsafe fn sum<S: TmaTiling, L: Majors>(
        state: &mut PipelineState,
        mut stages: u32,
        (a, b): (Reader<8>, Reader<1>),
    ) -> [[Sums; ACROSS]; STRIPS] {
        // SAFETY: a stage is read between acquiring and releasing it, by the whole warp.
        unsafe {
            let enter = |state| {
                let stage = TmaPipeline::<Self, S, L>::slab_start(state, 0);
                let (a, b) = (a.at(stage), b.at(stage));
                (a, [b.read(0), b.read(1)], a.read(0))
            };
            let release = |state| {
                if let Some(state) = state {
                    TmaPipeline::<Self, S, L>::release(state);
                }
            };
            let (mut sums, mut spent) = (const { [[[0.0; 8]; ACROSS]; STRIPS] }, None);
            TmaPipeline::<Self, S, L>::acquire(*state);
            let (mut a, mut columns, mut rows) = enter(*state);
            loop {
                for strip in 0..STRIPS - 1 {
                    let next = a.read(strip + 1);
                    multiply(&mut sums[strip], rows, &columns);
                    rows = next;
                }
                let read = *state;
                (*state, stages) = (TmaPipeline::<Self, S, L>::after(read), stages - 1);
                if stages == 0 {
                    multiply(&mut sums[STRIPS - 1], rows, &columns);
                    tma::fence();
                    warp::sync_warp(FULL_MASK);
                    release(spent);
                    release(Some(read));
                    return sums;
                }
                TmaPipeline::<Self, S, L>::acquire(*state);
                warp::sync_warp(FULL_MASK);
                release(spent.replace(read));
                let next = enter(*state);
                multiply(&mut sums[STRIPS - 1], rows, &columns);
                (a, columns, rows) = next;
            }
        }
    }
}

impl Mainloop for Dmma {
    type Piece = f64;
    const LOADS_FRAGMENTS: bool = true;
    const STAGING_BYTES: usize = STAGING * size_of::<f64>();

    #[inline(always)]
    unsafe fn consume<S: TmaTiling, L: Majors>(
        Consumer { warp, staging, .. }: Consumer<'_>,
        problem: &Problem,
    ) {
        const { assert!(S::COLUMNS == 4 * ACROSS * SIDE) };
        let (row, column) = (warp / 4 * SLAB_ROWS, warp % 4 * ACROSS * SIDE);
        let readers = (Reader::new(L::A_K_MAJOR, row), Reader::new(L::B_K_MAJOR, S::ROWS + column));
        let mut state = PipelineState::default();
        for task in problem.my_tasks(S::ROWS, S::COLUMNS) {
            // SAFETY: the kernel's promise; the staging is this warp's.
            unsafe {
                let stages = TmaPipeline::<Self, S, L>::stages_of(&task);
                let corner = (task.row + row, task.column + column);
                problem.prefetch_c::<f64>(&task, corner, (SLAB_ROWS, ACROSS * SIDE));
                let sums = Self::sum::<S, L>(&mut state, stages, readers);
                store_strips::<Self, _, _>(&sums, ACROSS, corner, problem, &task, staging.cast());
                // Only a warp that is known to be together keeps its pipeline state in uniform
                // registers.
                warp::sync_warp(FULL_MASK);
            }
        }
    }
}

tma_kernels! {
    matmul_dmma: [Dmma], [CtaTile<128, 128, 1>], [Nn, Nt, Tn, Tt];
}
