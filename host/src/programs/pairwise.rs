//! Every point against every other. Points are rows.

use cuprum::{Array, Result};

/// Added to each squared distance, so that a body's pull on itself is zero and not NaN.
pub const SOFTENING: f32 = 0.01;

/// The gravitational acceleration of each body.
pub fn accelerations(positions: &Array<f32>, masses: &Array<f32>) -> Result<Array<f32>> {
    let d = positions.insert_axis(0)? - positions.insert_axis(1)?;
    let weights = masses * ((&d * &d).sum_axis(2)? + SOFTENING).pow(-1.5)?;
    (d * weights.insert_axis(2)?).sum_axis(1)
}

/// The squared distance from each query to each point.
pub fn squared_distances(queries: &Array<f32>, points: &Array<f32>) -> Result<Array<f32>> {
    let products = queries.matmul(&points.t())?;
    let squared_norms = |x: &Array<f32>| (x * x).sum_axis(1);
    Ok(squared_norms(queries)?.insert_axis(1)? + squared_norms(points)? - products * 2.0)
}
