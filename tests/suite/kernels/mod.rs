//! The kernels that the tests launch.

pub mod blocks;
pub mod buffers;
pub mod convergence;
pub mod cooperation;
pub mod faults;
pub mod functions;
pub mod loops;
pub mod raw;
pub mod rows;
mod scale;
pub mod sha256;
pub mod signatures;
pub mod streams;
pub mod types;

pub use scale::scale;
