//! Users' own kernels.

pub mod functions;
pub mod launch;
pub mod module;
pub mod rows;
