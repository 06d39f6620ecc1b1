//! The warp-specialised pipeline of the Hopper kernels. Blocks are persistent, and work through
//! tasks. One thread, the producer, has TMA fill the stages in turn, and one or two warpgroups, the
//! consumers, empty them. The two blocks of a cluster each load half of B, and multicast it to
//! both.

use core::marker::PhantomData;

use cuda_std::prelude::*;
use cuda_std::tensor::barrier::{Barrier, cluster_size, follow_earlier_kernels, sync_cluster};
use cuda_std::tensor::tma::{self, ROW_BYTES, TensorMap};
use cuda_std::tensor::wgmma::{self, Majors, SLAB_BYTES, SLAB_ROWS, WARPGROUP};
use cuda_std::warp::FULL_MASK;

use super::problem::{Formats, Problem, Task};
use super::tma_loads::{Boxes, Source, TensorMaps};

/// What the stages and the warps' staging may take of a block's 227 KiB; barriers follow.
const BUDGET: usize = 224 << 10;

/// What a kernel multiplies, and how its consumers do it.
pub trait Mainloop: Formats + Sized {
    /// The type in A and B.
    type Piece: Float;
    /// The matrices that add up to each operand, largest first.
    const PLANES: usize = 1;
    /// Whether the consumers read the stages with ordinary loads, which `wgmma` does not.
    const LOADS_FRAGMENTS: bool = false;
    /// The shared memory that each consumer warp has to itself.
    const STAGING_BYTES: usize;

    /// One warp's part of all the block's tasks.
    unsafe fn consume<S: TmaTiling, L: Majors>(consumer: Consumer<'_>, problem: &Problem);
}

/// A block's tile of C, `ROWS` by `COLUMNS`, with `CLUSTER` blocks one below the other sharing B.
pub struct CtaTile<const ROWS: usize, const COLUMNS: usize, const CLUSTER: u32>;

pub trait TmaTiling {
    const ROWS: usize;
    const COLUMNS: usize;
    const CLUSTER: u32;
    /// The consumer warpgroups: one for each slab of A.
    const CONSUMERS: usize = Self::ROWS / SLAB_ROWS;
    const THREADS: u32 = (Self::CONSUMERS as u32 + 1) * WARPGROUP;
}

impl<const ROWS: usize, const COLUMNS: usize, const CLUSTER: u32> TmaTiling
    for CtaTile<ROWS, COLUMNS, CLUSTER>
{
    const ROWS: usize = ROWS;
    const COLUMNS: usize = COLUMNS;
    const CLUSTER: u32 = CLUSTER;
}

/// What a consumer warp is given.
pub struct Consumer<'a> {
    /// Its number among the consumer warps.
    pub warp: usize,
    pub staging: Shared<u8>,
    pub c: Option<&'a TensorMap>,
}

/// A stage of the pipeline, and the phase of that stage's barriers which its next use ends.
#[derive(Clone, Copy, Default)]
pub struct PipelineState {
    stage: u32,
    phase: u32,
}

/// The pipeline for one main loop, tiling and layout.
pub struct TmaPipeline<M, S, L>(PhantomData<(M, S, L)>);

impl<M: Mainloop, S: TmaTiling, L: Majors> TmaPipeline<M, S, L> {
    const CLUSTER: u32 = cluster_size(S::CLUSTER);
    const WARPS: usize = 4 * S::CONSUMERS;
    pub(super) const B_SLABS: usize = S::COLUMNS / SLAB_ROWS;
    /// Each plane is A's slabs, then B's.
    pub(super) const PLANE_BYTES: usize = (S::CONSUMERS + Self::B_SLABS) * SLAB_BYTES;
    const STAGE_BYTES: usize = M::PLANES * Self::PLANE_BYTES;
    const STAGING_AT: usize = BUDGET - Self::WARPS * M::STAGING_BYTES;
    const STAGES: usize = Self::STAGING_AT / Self::STAGE_BYTES;
    /// The K of a stage.
    pub const DEPTH: usize = ROW_BYTES / size_of::<M::Piece>();
    pub const SHARED_BYTES: usize = BUDGET + 2 * Self::STAGES * size_of::<u64>();

    /// Where a slab of a stage's first plane starts in shared memory.
    #[inline(always)]
    pub(super) fn slab_start(state: PipelineState, slab: usize) -> usize {
        state.stage as usize * Self::STAGE_BYTES + slab * SLAB_BYTES
    }

    /// A stage's full barrier, which ends when the stage has been filled, and its empty barrier,
    /// which ends when the stage has been read.
    #[inline(always)]
    fn barriers(stage: u32) -> (Barrier, Barrier) {
        let slots =
            Shared::<u64>::dynamic().slice(BUDGET / size_of::<u64>() + 2 * stage as usize, 2);
        (Barrier::at(slots, 0), Barrier::at(slots, 1))
    }

    #[inline(always)]
    pub(super) fn after(PipelineState { stage, phase }: PipelineState) -> PipelineState {
        if stage + 1 == Self::STAGES as u32 {
            PipelineState { stage: 0, phase: phase ^ 1 }
        } else {
            PipelineState { stage: stage + 1, phase }
        }
    }

    #[inline(always)]
    pub(super) fn stages_of(task: &Task) -> u32 {
        task.k_len.div_ceil(Self::DEPTH) as u32
    }

    /// Waits until a stage has been filled.
    #[inline(always)]
    pub(super) unsafe fn acquire(state: PipelineState) {
        // SAFETY: the barriers are initialised before any consumer starts.
        unsafe { Self::barriers(state.stage).0.wait(state.phase) };
    }

    /// Tells every producer that writes to the stage that this warp has read it.
    #[inline(always)]
    pub(super) unsafe fn release(state: PipelineState) {
        if warp::lane_id() < Self::CLUSTER {
            // SAFETY: the cluster's blocks outlive each other's arrivals.
            unsafe { Self::barriers(state.stage).1.arrive_in(warp::lane_id()) };
        }
    }

    #[inline(always)]
    unsafe fn fill(
        [a, b]: [Source<'_>; 2],
        matrices: [u32; 2],
        task: &Task,
        k: u32,
        state: PipelineState,
    ) {
        let (filled, my_b_slabs) =
            (Self::barriers(state.stage).0, Self::B_SLABS / Self::CLUSTER as usize);
        let first_b_slab = (thread::block_idx_x() % Self::CLUSTER) as usize * my_b_slabs;
        for plane in 0..M::PLANES {
            let to = |slab| Self::slab_start(state, slab) + plane * Self::PLANE_BYTES;
            let at = |line: usize, slab: usize, matrix: u32| {
                [(line + slab * SLAB_ROWS) as u32, k, matrix * M::PLANES as u32 + plane as u32]
            };
            // SAFETY: the caller's promise.
            unsafe {
                for i in 0..S::CONSUMERS {
                    a.load::<M::Piece>(to(i), at(task.row, i, matrices[0]), filled, 1);
                }
                for j in (0..my_b_slabs).map(|j| first_b_slab + j) {
                    let at = at(task.column, j, matrices[1]);
                    b.load::<M::Piece>(to(S::CONSUMERS + j), at, filled, Self::CLUSTER);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn produce(maps: &TensorMaps, problem: &Problem, boxes: Boxes) {
        let a = Source::new(&maps.a, L::A_K_MAJOR, problem.m, boxes.edges[0]);
        let b = Source::new(&maps.b, L::B_K_MAJOR, problem.n, boxes.edges[1]);
        let mut state = PipelineState::default();
        let mut backwards = false;
        for task in problem.my_tasks(S::ROWS, S::COLUMNS) {
            let (stages, matrices) = (Self::stages_of(&task), problem.matrices(task.batch as u32));
            let missing = a.missing_bytes(task.row, S::CONSUMERS)
                + b.missing_bytes(task.column, Self::B_SLABS);
            let bytes = Self::STAGE_BYTES as u32 - M::PLANES as u32 * missing;
            for count in 0..stages {
                let stage = if backwards { stages - 1 - count } else { count };
                let (filled, read) = Self::barriers(state.stage);
                // SAFETY: every consumer in the cluster has left the stage.
                unsafe {
                    read.wait(state.phase ^ 1);
                    if M::LOADS_FRAGMENTS {
                        tma::fence();
                    }
                    filled.arrive_expecting(bytes);
                    Self::fill(
                        [a, b],
                        matrices,
                        &task,
                        task.k_start as u32 + stage * Self::DEPTH as u32,
                        state,
                    );
                }
                state = Self::after(state);
            }
            // The next task starts at the end of K that this one has left in the L2 cache.
            backwards = !backwards;
        }
    }

    /// Readies the barriers.
    #[inline(always)]
    unsafe fn prepare(maps: &TensorMaps) {
        // SAFETY: nobody uses shared memory before the cluster has met.
        unsafe {
            if thread::thread_idx_x() == 0 {
                for i in 0..2 {
                    maps.a[i].prefetch();
                    maps.b[i].prefetch();
                }
                for stage in 0..Self::STAGES as u32 {
                    Self::barriers(stage).0.init(1);
                    Self::barriers(stage).1.init(Self::WARPS as u32 * Self::CLUSTER);
                }
            }
            sync_cluster(S::CLUSTER);
        }
    }

    #[inline(always)]
    pub(super) unsafe fn run(maps: &TensorMaps, problem: &Problem, boxes: Boxes) {
        // SAFETY: the kernel's promise. No block leaves while another may still signal it.
        unsafe {
            // Through a shuffle, so that the compiler knows it to be the same across the warp.
            let warp = warp::shuffle(FULL_MASK, thread::thread_idx_x() / 32, 0) as usize;
            Self::prepare(maps);
            follow_earlier_kernels();
            if problem.falls_back() == Some(true) {
                return;
            }

            // Three warpgroups start with 168 registers each, too few for a consumer's sums.
            if let Some(warp) = warp.checked_sub(4) {
                if S::CONSUMERS > 1 {
                    wgmma::claim_registers::<232>();
                }
                let staging = Shared::dynamic()
                    .slice(Self::STAGING_AT + warp * M::STAGING_BYTES, M::STAGING_BYTES);
                M::consume::<S, L>(
                    Consumer { warp, staging, c: boxes.has_c.then_some(&maps.c) },
                    problem,
                );
            } else {
                if S::CONSUMERS > 1 {
                    wgmma::release_registers::<40>();
                }
                if thread::thread_idx_x() == 0 {
                    Self::produce(maps, problem, boxes);
                }
            }
            if Self::CLUSTER > 1 {
                sync_cluster(S::CLUSTER);
            }
        }
    }
}

/// Declares kernels, each for every combination of its main loops, tilings and layouts.
macro_rules! tma_kernels {
    ($($name:ident: $mainloops:tt, $tilings:tt, $layouts:tt;)*) => {$(
        #[kernel(
            M = $mainloops, S = $tilings, L = $layouts,
            max_threads = S::THREADS, min_blocks = 1, _cluster = S::CLUSTER, arch = 90,
        )]
        pub unsafe fn $name<M: Mainloop, S: TmaTiling, L: Majors>(#[grid_constant] maps: &TensorMaps, problem: Problem, boxes: Boxes) {
            // SAFETY: the caller's promise.
            unsafe { TmaPipeline::<M, S, L>::run(maps, &problem, boxes) }
        }
    )*};
}

pub(super) use tma_kernels;
