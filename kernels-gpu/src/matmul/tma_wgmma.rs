//! The TMA pipeline's consumers that use `wgmma`: each warpgroup multiplies one slab of A by all of
//! B.

use core::marker::PhantomData;

use cuda_std::prelude::*;
use cuda_std::tensor::tma::{self, ROW_BYTES, TensorMap};
use cuda_std::tensor::wgmma::{self, Descriptor, Fragments, Majors, SLAB_BYTES, STEPS};
use cuda_std::tensor::{mma, opaque, quad, swizzle};
use cuda_std::warp::FULL_MASK;

use super::epilogue::{Strip, store_staged};
use super::problem::{Formats, Nn, Nt, Problem, Task, Tn, Tt};
use super::tma_loads::{Boxes, TensorMaps};
use super::tma_pipeline::{
    Consumer, CtaTile, Mainloop, PipelineState, TmaPipeline, TmaTiling, tma_kernels,
};

/// A warp stores boxes of its 16 rows, and fills one while the last is being read.
pub const STORE_ROWS: usize = 16;
const BOX_BYTES: usize = STORE_ROWS * ROW_BYTES;

/// `f16`, `bf16`, or `f32` as tf32.
pub struct Native<T>(PhantomData<T>);

impl<T: Float> Formats for Native<T> {
    type Value = T;
    type Sum = f32;
}

impl<T: Float> Mainloop for Native<T> {
    type Piece = T;
    const STAGING_BYTES: usize = 2 * BOX_BYTES;

    #[inline(always)]
    unsafe fn consume<S: TmaTiling, L: Majors>(consumer: Consumer<'_>, problem: &Problem) {
        // SAFETY: the caller's promise.
        unsafe { Warpgroup::<Self, S, L>::consume(consumer, problem) }
    }
}

/// `f32`, from the three planes that [`bf16x3`](super::bf16x3) makes.
pub struct Bf16x3;

/// Which planes of A and B are multiplied: the smallest first, since the tensor cores truncate. The
/// three left out are each below 2⁻²⁴ of the whole.
const BF16X3_PRODUCTS: &[(usize, usize)] = &[(2, 0), (0, 2), (1, 1), (1, 0), (0, 1), (0, 0)];

impl Formats for Bf16x3 {
    type Value = f32;
    type Sum = f32;
}

impl Mainloop for Bf16x3 {
    type Piece = bf16;
    const PLANES: usize = 3;
    const STAGING_BYTES: usize = 2 * BOX_BYTES;

    #[inline(always)]
    unsafe fn consume<S: TmaTiling, L: Majors>(consumer: Consumer<'_>, problem: &Problem) {
        // SAFETY: the caller's promise.
        unsafe { Warpgroup::<Self, S, L>::consume(consumer, problem) }
    }
}

struct Warpgroup<M, S, L>(PhantomData<(M, S, L)>);

impl<M: Mainloop<Sum = f32>, S: TmaTiling, L: Majors> Warpgroup<M, S, L> {
    const PRODUCTS: &[(usize, usize)] = if M::PLANES == 1 { &[(0, 0)] } else { BF16X3_PRODUCTS };

    /// Waits for a stage, and starts all its products as one group.
    #[inline(always)]
    unsafe fn multiply(sums: &mut Fragments, state: PipelineState, consumer: usize, add: bool) {
        let slabs = |first| {
            Shared::dynamic().slice(TmaPipeline::<M, S, L>::slab_start(state, first), SLAB_BYTES)
        };
        let (a, b) = (
            Descriptor::new(slabs(consumer), L::A_K_MAJOR),
            Descriptor::new(slabs(S::CONSUMERS), L::B_K_MAJOR),
        );
        let plane_bytes = TmaPipeline::<M, S, L>::PLANE_BYTES;
        // SAFETY: the whole warpgroup is here, and the stage stays filled until it is released.
        unsafe {
            TmaPipeline::<M, S, L>::acquire(state);
            wgmma::begin();
            for product in 0..Self::PRODUCTS.len() {
                let (a_plane, b_plane) = Self::PRODUCTS[product];
                for step in 0..STEPS {
                    let (a, b) =
                        (a.at(a_plane * plane_bytes, step), b.at(b_plane * plane_bytes, step));
                    wgmma::start::<M::Piece, L>(sums, S::COLUMNS, a, b, add || product + step > 0);
                }
            }
            wgmma::commit();
        }
    }

    /// Sums `stages` stages in the tensor cores, with the next group always queued behind the last.
    #[inline(always)]
    unsafe fn sum_inside(
        sums: &mut Fragments,
        state: &mut PipelineState,
        consumer: usize,
        stages: u32,
    ) {
        let mut last = *state;
        // SAFETY: a stage is released once its group has finished.
        unsafe {
            for count in 0..stages {
                Self::multiply(sums, *state, consumer, count > 0);
                wgmma::wait::<1>();
                if count > 0 {
                    TmaPipeline::<M, S, L>::release(last);
                }
                (last, *state) = (*state, TmaPipeline::<M, S, L>::after(*state));
            }
            wgmma::finish(sums, S::COLUMNS);
            TmaPipeline::<M, S, L>::release(last);
        }
    }

    /// Sums the stages with ordinary additions, which round to nearest. The tensor cores round
    /// towards zero, and that bias would build up along K. The other consumer keeps the tensor
    /// cores busy.
    #[inline(always)]
    unsafe fn sum_outside(
        sums: &mut Fragments,
        state: &mut PipelineState,
        consumer: usize,
        stages: u32,
    ) {
        let mut part = const { [[0.0; 4]; 32] };
        *sums = part;
        for _ in 0..stages {
            // SAFETY: as in `sum_inside`.
            unsafe {
                Self::multiply(&mut part, *state, consumer, false);
                wgmma::finish(&mut part, S::COLUMNS);
                TmaPipeline::<M, S, L>::release(*state);
            }
            for i in 0..S::COLUMNS / 2 {
                sums[i / 4][i % 4] += part[i / 4][i % 4];
            }
            *state = TmaPipeline::<M, S, L>::after(*state);
        }
    }

    /// Hands a strip to TMA box by box, and goes on while TMA writes them.
    #[inline(always)]
    unsafe fn store_boxes(
        strip: &Strip<'_, f32>,
        map: &TensorMap,
        task: &Task,
        alpha: f32,
        staging: Shared<u8>,
    ) {
        let ((g, t), size) = (quad(), size_of::<M::Value>());
        let (fragments, staging) = (ROW_BYTES / size / 8, opaque(staging));
        let boxes = strip.fragments.len() / fragments;
        for number in 0..boxes {
            let buffer = staging.slice(number % 2 * BOX_BYTES, BOX_BYTES);
            // SAFETY: the buffer's last box has been read, and the warp waits before this one is.
            unsafe {
                if boxes > 1 {
                    tma::wait_for_stores::<1>()
                } else {
                    tma::wait_for_stores::<0>()
                }
                warp::sync_warp(FULL_MASK);
                for j in 0..fragments {
                    for half in 0..2 {
                        let fragment = &strip.fragments[number * fragments + j];
                        let pair = [fragment[2 * half] * alpha, fragment[2 * half + 1] * alpha];
                        let to = buffer.slice(
                            swizzle((g + 8 * half) * ROW_BYTES + (8 * j + 2 * t) * size),
                            2 * size,
                        );
                        match size {
                            2 => to.cast().write(0, mma::round_pair::<M::Value>(pair)),
                            _ => to.cast().write(
                                0,
                                u64::from(pair[0].to_bits()) | u64::from(pair[1].to_bits()) << 32,
                            ),
                        }
                    }
                }
                tma::fence();
                warp::sync_warp(FULL_MASK);
                if warp::lane_id() == 0 {
                    map.store(
                        buffer,
                        [strip.column + number * fragments * 8, strip.row, task.batch]
                            .map(|at| at as u32),
                    );
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn consume(Consumer { warp, staging, c }: Consumer<'_>, problem: &Problem) {
        let (mut sums, mut state) = (const { [[0.0; 4]; 32] }, PipelineState::default());
        // SAFETY: the kernel's promise; the staging is this warp's.
        unsafe {
            for task in problem.my_tasks(S::ROWS, S::COLUMNS) {
                let stages = TmaPipeline::<M, S, L>::stages_of(&task);
                let (row, column) = (task.row + warp * STORE_ROWS, task.column);
                problem.prefetch_c::<M::Value>(&task, (row, column), (STORE_ROWS, S::COLUMNS));
                match M::PLANES {
                    1 => Self::sum_inside(&mut sums, &mut state, warp / 4, stages),
                    _ => Self::sum_outside(&mut sums, &mut state, warp / 4, stages),
                }
                let strip = Strip { fragments: &sums[..S::COLUMNS / 8], row, column };
                match (task.partial, c) {
                    (Some(part), _) => strip.store_partial(problem, &task, part),
                    (None, Some(c)) => {
                        Self::store_boxes(&strip, c, &task, problem.alpha.get(), staging)
                    }
                    (None, None) => {
                        store_staged::<M, 4>(1, |_| strip, problem, &task, staging.cast())
                    }
                }
            }
            tma::wait_for_stores::<0>();
        }
    }
}

// The tensor cores read 32-bit operands only K-major.
tma_kernels! {
    matmul_half: [Native<f16>, Native<bf16>], [CtaTile<128, 256, 2>, CtaTile<128, 256, 1>, CtaTile<128, 128, 1>, CtaTile<64, 128, 2>, CtaTile<64, 128, 1>, CtaTile<64, 64, 1>], [Nn, Nt, Tn, Tt];
    matmul_tf32: [Native<f32>], [CtaTile<128, 256, 2>, CtaTile<128, 256, 1>, CtaTile<128, 128, 1>, CtaTile<64, 128, 1>], [Nt];
    matmul_bf16x3: [Bf16x3], [CtaTile<128, 128, 2>, CtaTile<128, 128, 1>], [Nn, Nt, Tn, Tt];
}
