//! C = alpha·A·B + beta·C, for stacks of matrices.
//!
//! | Kernel | Units | Cards |
//! |---|---|---|
//! | [`tma_wgmma`] | `wgmma`, fed by the [`tma_pipeline`] | Hopper |
//! | [`tma_dmma`] | `mma.sync` for `f64` (DMMA), fed by the [`tma_pipeline`] | Hopper |
//! | [`cp_async_pipeline`] | `mma.sync`, fed by `cp.async` | from sm_80 |
//! | [`simt`] | scalar arithmetic, on tiles in shared memory | all |
//! | [`direct`] | scalar arithmetic, straight from global memory | all |
//!
//! The kernels share a [`Problem`], and all but the last its division into tasks and the [`split_k`]
//! reduction. A *tile* is always a block's part of C, and a *split* always a part of K.
//!
//! Every kernel here is unsafe for one reason: the problem must describe live memory of the kernel's
//! types and layout, cut into its tiles, and the launch must have its threads and shared memory.

#![expect(clippy::missing_safety_doc, reason = "stated once, above")]
#![expect(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

pub mod atom;
pub mod bf16x3;
mod cp_async_loads;
pub mod cp_async_pipeline;
pub mod direct;
pub mod epilogue;
pub mod patch;
mod problem;
pub mod simt;
pub mod split_k;
mod tile_grid;
pub mod tma_dmma;
pub mod tma_loads;
pub mod tma_pipeline;
pub mod tma_wgmma;

pub use problem::{Formats, In, Matrix, Nn, Nt, Pick, Problem, Scalar, Tn, Tt};
pub use tile_grid::{TileGrid, Triangle};

/// Values that are loaded and stored 16 bytes at a time.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Vector<T, const N: usize>([T; N]);
