//! The `program/` rows: inputs for each of [`crate::programs`], its timing, and its check.
//!
//! A program makes its own result, which therefore cannot be poisoned. So it is timed on one set of
//! inputs and checked on another, for which whatever the pool still holds is wrong.

pub mod formulas;
pub mod grids;
pub mod networks;

use anyhow::Result;
use cuprum::Array;

use super::rig::verify;

/// Values spread evenly from `low` to `high`.
fn uniform(shape: &[usize], low: f32, high: f32, seed: u64) -> Result<Array<f32>> {
    Ok(Array::<f32>::random(shape, seed)? * (high - low) + low)
}

fn verify_close(
    what: impl std::fmt::Display,
    found: f64,
    expected: f64,
    allowed: f64,
) -> Result<()> {
    verify!((found - expected).abs() <= allowed, "{what} is {found}, and should be {expected}");
    Ok(())
}
