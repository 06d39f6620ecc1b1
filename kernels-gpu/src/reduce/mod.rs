//! Reductions and running sums.

pub mod chained_scan;
pub mod extremes;
pub mod scan;
pub mod statistics;
pub mod totals;
