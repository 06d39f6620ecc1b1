//! Reductions and running sums.

mod cumsum;
mod softmax;
mod totals;
mod variance;

pub use cumsum::cumsum_into;
pub use totals::*;
pub use variance::*;
