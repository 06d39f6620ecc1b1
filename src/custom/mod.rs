//! Users' own kernels.

pub mod functions;
pub mod launch;
pub mod module;
mod named;
pub mod rows;
