//! From operations to launches.

pub mod axes;
pub mod builtin;
pub mod grid;
pub mod map;
pub mod operand;
pub mod reduce;
pub mod walk;
