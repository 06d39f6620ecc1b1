//! Functions that make each element of the result from the elements at its position.

pub mod arithmetic;
pub mod bitwise;
pub mod compare;
pub mod convert;
pub mod create;
pub mod float;
pub mod wide;
