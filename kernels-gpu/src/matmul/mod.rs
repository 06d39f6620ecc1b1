//! C = alpha·A·B + beta·C, for stacks of matrices.
//!
//! | Kernel | Units | Cards |
//! |---|---|---|
//! | [`warpgroup`] | `wgmma`, fed through the [`ring`] | Hopper |
//! | [`doubles`] | `mma.sync` for `f64`, fed through the [`ring`] | Hopper |
//! | [`warp`] | `mma.sync`, fed by `cp.async` | from sm_80 |
//! | [`plain`] | scalar arithmetic | all |
//!
//! They share a [`Problem`], its division into tasks, the [`output`] stage and the [`join`] of
//! split tasks. Every kernel here is unsafe for one reason: the problem must describe live memory of
//! its types and layout, cut into its tiles, and the launch must have its threads and shared memory.

#![expect(clippy::missing_safety_doc, reason = "stated once, above")]
#![expect(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

pub mod atom;
pub mod boxes;
pub mod doubles;
pub mod join;
pub mod output;
pub mod plain;
mod problem;
pub mod ring;
pub mod split;
mod tile;
pub mod warp;
pub mod warpgroup;

pub use problem::{Formats, In, Matrix, Nn, Nt, Problem, Scalar, Tn, Tt};

/// Values that are loaded and stored 16 bytes at a time.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Vector<T, const N: usize>([T; N]);
