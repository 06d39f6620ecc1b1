//! Matmul with `mma.sync`. All threads copy panels ahead through a pipeline of `cp.async` stages,
//! and each warp loads its next fragments while it multiplies the current ones.

use core::marker::PhantomData;

use cuda_std::prelude::*;
use cuda_std::tensor::copy;
use cuda_std::tensor::wgmma::Majors;

use super::atom::{AmpereF64, Atom, Half, HopperF64, Single, Tf32};
use super::cp_async_loads::{Fit, Geometry, Loader, Panel};
use super::epilogue::{STAGING, store_strips};
use super::problem::{Nn, Nt, Problem, Task, Tn, Tt};

/// The most strips of 16 rows, and of 16 columns, that a warp has.
const MOST_STRIPS: usize = 4;

/// How a block's tile is divided among warps.
pub trait WarpTiling {
    const ROWS: usize;
    const COLUMNS: usize;
    const WARP_ROWS: usize;
    /// With 64 rows, `f64` sums then take half a warp's registers.
    const WARP_COLUMNS: usize = 32;
    const STAGES: usize;
    /// The blocks that share a multiprocessor, which bounds each thread's registers.
    const RESIDENT: u32;
    /// Whether the kernel also takes operands whose rows are aligned to only 4 bytes, not 16.
    const UNALIGNED: bool = false;
    const THREADS: usize = Self::ROWS / Self::WARP_ROWS * (Self::COLUMNS / Self::WARP_COLUMNS) * 32;
}

macro_rules! tilings {
    ($($(#[$doc:meta])* $name:ident { $($constant:ident: $type:ty = $value:expr),* })*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl WarpTiling for $name {
            $(const $constant: $type = $value;)*
        }
    )*};
}

tilings! {
    /// For 16-bit types, where less reuse would be bound by shared memory and the L2 cache.
    Large { ROWS: usize = 128, COLUMNS: usize = 128, WARP_ROWS: usize = 64, WARP_COLUMNS: usize = 64, STAGES: usize = 3, RESIDENT: u32 = 2 }
    Medium { ROWS: usize = 128, COLUMNS: usize = 64, WARP_ROWS: usize = 64, STAGES: usize = 3, RESIDENT: u32 = 2 }
    Small { ROWS: usize = 64, COLUMNS: usize = 64, WARP_ROWS: usize = 32, STAGES: usize = 3, RESIDENT: u32 = 3, UNALIGNED: bool = true }
    /// For products with too few larger tiles to fill the card. A stage is over sooner, so there are more.
    Narrow { ROWS: usize = 32, COLUMNS: usize = 64, WARP_ROWS: usize = 16, STAGES: usize = 5, RESIDENT: u32 = 2 }
    Tiny { ROWS: usize = 32, COLUMNS: usize = 32, WARP_ROWS: usize = 16, STAGES: usize = 4, RESIDENT: u32 = 5, UNALIGNED: bool = true }
    /// For few rows, where only streaming B counts.
    Thin { ROWS: usize = 16, COLUMNS: usize = 128, WARP_ROWS: usize = 16, STAGES: usize = 4, RESIDENT: u32 = 2, UNALIGNED: bool = true }
    /// For few columns and a short K, where only streaming A and C counts.
    Tall { ROWS: usize = 128, COLUMNS: usize = 32, WARP_ROWS: usize = 32, STAGES: usize = 2, RESIDENT: u32 = 4 }
}

/// The kernel for one atom, tiling and layout.
pub struct CpAsyncPipeline<A, S, L>(PhantomData<(A, S, L)>);

/// One step's operands for a warp.
struct Fragments<A: Atom> {
    a: [[A::Register; 4]; MOST_STRIPS],
    b: [[[A::Register; 2]; 2]; MOST_STRIPS],
}

type Sums<Sum> = [[[Sum; 4]; 2 * MOST_STRIPS]; MOST_STRIPS];

impl<A: Atom, S: WarpTiling, L: Majors> CpAsyncPipeline<A, S, L> {
    const A: Geometry =
        Geometry { lines: S::ROWS, k_major: L::A_K_MAJOR, element_bytes: size_of::<A::Value>() };
    const B: Geometry = Geometry { lines: S::COLUMNS, k_major: L::B_K_MAJOR, ..Self::A };
    const STRIPS: usize = S::WARP_ROWS / 16;
    const ACROSS: usize = S::WARP_COLUMNS / 8;
    const STAGE: usize = Self::A.size() + Self::B.size();
    pub const DEPTH: usize = Self::A.depth();
    pub const SHARED_BYTES: usize = S::STAGES * Self::STAGE * size_of::<A::Value>();

    /// The first row and column of this warp's sums in the tile.
    #[inline(always)]
    fn corner() -> (usize, usize) {
        let (warp, across) = (thread::thread_idx_x() as usize / 32, S::COLUMNS / S::WARP_COLUMNS);
        (warp / across * S::WARP_ROWS, warp % across * S::WARP_COLUMNS)
    }

    #[inline(always)]
    fn panels(stage: u32) -> (Shared<A::Value>, Shared<A::Value>) {
        let stage = Shared::dynamic().slice(stage as usize * Self::STAGE, Self::STAGE);
        (stage.slice(0, Self::A.size()), stage.slice(Self::A.size(), Self::B.size()))
    }

    /// A stage's panels, from where this lane's fragments start.
    #[inline(always)]
    fn operands(stage: u32) -> [Panel<A::Value>; 2] {
        let ((a, b), (row, column)) = (Self::panels(stage), Self::corner());
        let ((a_line, a_k), (b_line, b_k)) = (A::a_start(L::A_K_MAJOR), A::b_start(L::B_K_MAJOR));
        [
            Panel::new(a, Self::A, (row + a_line, a_k)),
            Panel::new(b, Self::B, (column + b_line, b_k)),
        ]
    }

    #[inline(always)]
    unsafe fn fragments([a, b]: [Panel<A::Value>; 2], step: usize) -> Fragments<A> {
        let mut fragments = Fragments::<A> { a: Default::default(), b: Default::default() };
        // SAFETY: the stage has arrived, and the lines are inside its panels.
        unsafe {
            for i in 0..Self::STRIPS {
                fragments.a[i] = A::load_a(a, 16 * i, step * A::K);
            }
            for j in 0..Self::ACROSS / 2 {
                fragments.b[j] = A::load_b(b, 16 * j, step * A::K);
            }
        }
        fragments
    }

    #[inline(always)]
    unsafe fn multiply(sums: &mut Sums<A::Sum>, Fragments { a, b }: &Fragments<A>) {
        for i in 0..Self::STRIPS {
            // Back and forth, so that each instruction has an operand of the last.
            for turn in 0..Self::ACROSS {
                let j = if i % 2 == 0 { turn } else { Self::ACROSS - 1 - turn };
                // SAFETY: the whole warp is here.
                unsafe { A::multiply(&mut sums[i][j], a[i], b[j / 2][j % 2]) };
            }
        }
    }

    #[inline(always)]
    unsafe fn accumulate(problem: &Problem, task: &Task, fit: Fit) -> Sums<A::Sum> {
        let Task { batch, row, column, k_start, k_len, .. } = *task;
        let matrices = problem.matrices(batch as u32);
        let mut a = Loader::new(
            Self::A,
            S::THREADS,
            fit,
            &problem.a,
            (matrices[0] as usize, row, k_start),
            problem.m - row,
            k_len,
        );
        let mut b = Loader::new(
            Self::B,
            S::THREADS,
            fit,
            &problem.b,
            (matrices[1] as usize, column, k_start),
            problem.n - column,
            k_len,
        );
        let mut sums = const { [[[A::Sum::ZERO; 4]; 2 * MOST_STRIPS]; MOST_STRIPS] };

        // SAFETY: a stage is read only after its copies and a barrier, and refilled only after the
        // barrier that follows its last read. The last fragments come from the last stage again, and
        // go unused.
        unsafe {
            let mut unread = k_len.div_ceil(Self::DEPTH) as i32;
            let mut fill = |stage: u32| {
                let (a_panel, b_panel) = Self::panels(stage);
                if unread > 0 {
                    a.start(a_panel);
                    b.start(b_panel);
                }
                unread -= 1;
                copy::commit();
            };
            for stage in 0..S::STAGES as u32 - 1 {
                fill(stage);
            }
            copy::wait(S::STAGES - 2);
            thread::sync_threads();

            let (mut stage, mut free, steps) = (0, S::STAGES as u32 - 1, Self::DEPTH / A::K);
            let mut operands = Self::operands(stage);
            // With a short K most of the stage is zeros. Large tiles, and `f64` elements, leave
            // no registers for a way of its own, and with scalar arithmetic it would be long.
            let has_room = Self::STRIPS < MOST_STRIPS && size_of::<A::Value>() < 8 && A::K >= 8;
            if has_room && k_len <= Self::DEPTH / 2 {
                for step in 0..steps / 2 {
                    if step * A::K < k_len {
                        Self::multiply(&mut sums, &Self::fragments(operands, step));
                    }
                }
                thread::sync_threads();
                return sums;
            }
            let mut current = Self::fragments(operands, 0);
            for left in (0..k_len.div_ceil(Self::DEPTH) as u32).rev() {
                for step in 0..steps {
                    if step == steps - 1 {
                        copy::wait(S::STAGES - 2);
                        thread::sync_threads();
                        let after = stage + u32::from(left > 0);
                        (free, stage) = (stage, if after == S::STAGES as u32 { 0 } else { after });
                        operands = Self::operands(stage);
                    }
                    let next = Self::fragments(operands, (step + 1) % steps);
                    if step == 0 {
                        fill(free);
                    }
                    Self::multiply(&mut sums, &current);
                    current = next;
                }
            }
            copy::wait(0);
            thread::sync_threads();
        }
        sums
    }

    /// Whether a task has only whole panels.
    #[inline(always)]
    fn is_whole(problem: &Problem, task: &Task) -> bool {
        task.row + S::ROWS <= problem.m
            && task.column + S::COLUMNS <= problem.n
            && task.k_len.is_multiple_of(Self::DEPTH)
    }

    #[inline(always)]
    unsafe fn run(problem: &Problem) {
        const { assert!(Self::DEPTH / A::K >= 2) };
        const { assert!(S::THREADS / 32 * STAGING * size_of::<A::Sum>() <= Self::SHARED_BYTES) };
        // SAFETY: the kernel's promise. The stages are idle while they serve as staging.
        unsafe {
            if problem.falls_back() == Some(false) {
                return;
            }
            let staging =
                Shared::dynamic().slice(thread::thread_idx_x() as usize / 32 * STAGING, STAGING);
            let aligned = !S::UNALIGNED
                || (Loader::<A::Value>::is_aligned(&problem.a, L::A_K_MAJOR)
                    && Loader::<A::Value>::is_aligned(&problem.b, L::B_K_MAJOR));
            for task in problem.my_tasks(S::ROWS, S::COLUMNS) {
                let (row, column) = Self::corner();
                let corner = (task.row + row, task.column + column);
                problem.prefetch_c::<A::Value>(&task, corner, (S::WARP_ROWS, S::WARP_COLUMNS));
                // Two copies of the loop, since ptxas would run both kinds of copy under predicates.
                let sums = match (S::UNALIGNED, aligned) {
                    (true, false) => Self::accumulate(problem, &task, Fit::Unaligned),
                    (false, _) if Self::is_whole(problem, &task) => {
                        Self::accumulate(problem, &task, Fit::Whole)
                    }
                    _ => Self::accumulate(problem, &task, Fit::Aligned),
                };
                let strips = &sums[..Self::STRIPS];
                store_strips::<A, _, _>(strips, Self::ACROSS, corner, problem, &task, staging);
                thread::sync_threads();
            }
        }
    }
}

macro_rules! kernels {
    ($($name:ident: $arch:literal, $atoms:tt, $tilings:tt;)*) => {$(
        #[kernel(
            A = $atoms, S = $tilings, L = [Nn, Nt, Tn, Tt],
            max_threads = S::THREADS as u32, min_blocks = S::RESIDENT, arch = $arch,
        )]
        pub unsafe fn $name<A: Atom, S: WarpTiling, L: Majors>(problem: Problem) {
            // SAFETY: the caller's promise.
            unsafe { CpAsyncPipeline::<A, S, L>::run(&problem) }
        }
    )*};
}

kernels! {
    matmul_hopper_f64: 90, [HopperF64<f64>, HopperF64<f32>], [Medium, Small, Narrow, Tiny, Thin];
    matmul_ampere_f64: 80, [AmpereF64], [Medium, Small, Thin];
    matmul_ampere_f32: 80, [Single], [Thin];
    matmul_ampere_tf32: 80, [Tf32], [Medium, Thin];
    matmul_ampere_half: 80, [Half<f16>, Half<bf16>], [Large, Small, Thin, Tall];
}
