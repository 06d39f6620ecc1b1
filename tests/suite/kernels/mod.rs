//! The kernels that the tests launch.

pub mod blocks;
pub mod convergence;
pub mod cooperation;
pub mod faults;
pub mod functions;
pub mod loops;
pub mod raw;
pub mod rows;
pub mod streams;
