//! Functions of single elements.

mod arithmetic;
mod bitwise;
mod compare;
mod float;
pub(super) mod forms;
mod formulas;

pub use arithmetic::*;
pub use bitwise::*;
pub use compare::*;
pub use float::*;
pub use formulas::*;
