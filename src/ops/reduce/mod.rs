//! Reductions and running sums.

mod cumsum;
mod diff;
mod lines;
mod nan;
mod softmax;
mod totals;
mod variance;

pub use cumsum::{cumprod_into, cumsum_into};
pub use totals::*;
pub use variance::*;
