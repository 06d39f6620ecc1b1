//! Devices, streams, memory and graphs: what keeps safe code free of races and dangling memory.
//!
//! Every piece of work names the bytes that it reads and writes. [`order`] checks those against
//! each storage's [`ledger`], makes the stream or the host wait where needed, and records them.
//! Before that, maps and reductions wait in their stream's [`backlog`], to be fused.

mod access;
pub mod backlog;
pub mod capture;
mod current;
mod device;
mod event;
mod graph;
pub mod kernels;
mod ledger;
pub mod lending;
pub mod order;
pub mod pool;
mod properties;
pub mod release;
pub mod sharing;
mod storage;
mod stream;
pub mod tables;
mod timeline;
pub mod work;

pub use access::{Access, Use};
pub use current::restoring;
pub use device::{Card, Device};
pub use event::Event;
pub use graph::Graph;
pub use properties::{MemoryUsage, Properties};
pub use storage::{Memory, Storage};
pub use stream::Stream;
