//! The CUDA driver, through `cust`. Nothing outside this module names either.

mod command;
mod dependent;
mod driver;
mod failure;
mod gpu;
mod graph;
mod graph_nodes;
mod memory;
mod module;
pub mod nccl;
pub mod nvrtc;
mod queue;
pub mod splice;
mod stack;
mod staging;
mod stream_capture;
mod tensor_map;

pub use command::{Command, Held};
pub use driver::load_compiler;
pub use gpu::{Arch, Gpu, driver_version, gpus};
pub use graph::Executable;
pub use memory::{Block, Space};
pub use module::{Function, Module};
pub use queue::{Marker, Queue};

/// A driver handle. The driver lets any thread use one.
#[derive(Debug)]
struct Handle<T>(*mut T);

// SAFETY: see above.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: see above.
unsafe impl<T> Sync for Handle<T> {}
