//! LAPACK's scaled residuals, computed in `f64` on the device. Each is the greatest of a batch, and NaN
//! if any is.

use anyhow::Result;
use cuprum::{Array, Component, DType};

/// LAPACK's own tests accept a scaled residual up to this.
pub const THRESHOLD: f64 = 30.0;

/// The unit roundoff, which LAPACK calls epsilon.
pub fn roundoff<T: Component>() -> f64 {
    if T::DTYPE == DType::F32 { f64::from(f32::EPSILON) / 2.0 } else { f64::EPSILON / 2.0 }
}

/// Each matrix's greatest sum of a column's magnitudes.
fn one_norms(a: &Array<f64>) -> Result<Array<f64>> {
    Ok(a.abs()?.sum_axis(-2)?.max_axis(-1)?)
}

fn rows(a: &Array<f64>) -> f64 {
    a.shape()[a.ndim() - 2] as f64
}

/// ‖product − A‖ / (rows·‖A‖·ε), for the product of the factors of A.
pub fn of_product(a: &Array<f64>, product: &Array<f64>, roundoff: f64) -> Result<f64> {
    let errors = one_norms(&product.try_sub(a)?)?.try_div(one_norms(a)?)?;
    Ok(errors.max()?.item()? / (rows(a) * roundoff))
}

/// ‖b − A·x‖ / (‖A‖·‖x‖·ε), for one right-hand side as a column.
pub fn of_solution(a: &Array<f64>, x: &Array<f64>, b: &Array<f64>, roundoff: f64) -> Result<f64> {
    let sizes = one_norms(a)?.try_mul(one_norms(x)?)?;
    Ok(one_norms(&a.matmul(x)?.try_sub(b)?)?.try_div(sizes)?.max()?.item()? / roundoff)
}

/// ‖I − QᵀQ‖ / (rows·ε).
pub fn of_orthogonality(q: &Array<f64>, roundoff: f64) -> Result<f64> {
    let errors = q.matrix_transpose()?.matmul(q)?.try_sub(Array::eye(q.shape()[q.ndim() - 1])?)?;
    Ok(one_norms(&errors)?.max()?.item()? / (rows(q) * roundoff))
}

/// U·diag(values)·Vᵀ.
pub fn recomposed(u: &Array<f64>, values: &Array<f64>, vt: &Array<f64>) -> Result<Array<f64>> {
    Ok(u.try_mul(values.insert_axis(values.ndim() - 1)?)?.matmul(vt)?)
}
