//! Reductions and running sums.

pub mod board;
pub mod chain;
pub mod chained_scan;
pub mod column_scan;
pub mod extremes;
pub mod scan;
pub mod statistics;
pub mod totals;
