//! Selecting elements by index or by mask.

mod filter;
mod take;

pub use take::take_into;
