//! Functions and reductions of complex numbers. Those with a real twin have its name.

mod elementwise;
mod totals;
mod wide;

pub use elementwise::*;
pub use totals::*;
pub use wide::*;
