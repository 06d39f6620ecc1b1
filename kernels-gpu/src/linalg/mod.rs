//! The leaves of dense factorisations and solves. The host joins them with matrix products.
//!
//! A *panel* is a few neighbouring columns, from the diagonal down.
//!
//! Every kernel here is unsafe for one reason: its job must describe live memory of the kernel's
//! type, and the launch must have the blocks, threads and shared memory that the kernel names.

#![allow(clippy::missing_safety_doc, reason = "stated once, above")]
#![allow(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

pub mod chain;
pub mod cholesky;
pub mod election;
pub mod line;
pub mod lu;
pub mod mailbox;
pub mod matrix;
pub mod pivot;
pub mod small;
mod staging;
pub mod status;
pub mod swaps;
pub mod triangular;

pub use mailbox::Mailbox;
pub use matrix::Matrix;
pub use status::{Failure, StatusWords};
