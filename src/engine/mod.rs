//! From operations to launches.
//!
//! [`map`] and [`reduce`] check a call and turn it into a [`record`]. That waits among its stream's
//! [`pending`] ones until they are needed; [`fuse`] then groups them into kernels, and [`lower`]
//! makes each the work of a device.

pub mod axes;
pub mod builtin;
mod cadence;
pub mod cast;
mod compiler;
mod fuse;
pub mod grid;
pub mod look_back;
mod lower;
pub mod map;
pub mod operand;
mod pending;
mod plans;
mod policy;
mod record;
pub mod reduce;
pub mod walk;

pub use compiler::await_compiles;
pub use policy::unfused;
