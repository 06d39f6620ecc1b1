//! Reductions and running sums.

pub mod extremes;
pub mod scan;
pub mod statistics;
pub mod totals;
