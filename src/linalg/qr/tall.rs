//! Cholesky-QR, twice over: for tall matrices it is nearly all products.
//!
//! One pass takes R from the Cholesky factor of AᵀA, and solves for Q. That always gives A = Q·R to
//! rounding, but Q is orthogonal only to ε·κ². If that leaves it well conditioned, a second pass makes
//! it as orthogonal as Householder's. So the guard measures the first Q, and needs no estimate of κ.

use cuprum_kernels::{arithmetic, statistics};

use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::linalg::cholesky::factor_in_place;
use crate::linalg::matrices::Matrices;
use crate::linalg::status::{self, Report};
use crate::linalg::triangular::{Triangular, solve_in_place};
use crate::{Array, DType, Result};

/// Below this, Householder's panels take less time than the guard's two waits.
const LEAST_ROWS: usize = 8192;

/// Rows for each column. Below this, products dominate Householder QR too, which needs no more.
const LEAST_ASPECT: usize = 8;

/// The most ‖QᵀQ − I‖ after the first pass, which keeps Q's condition number under √3.
const MOST_DEPARTURE: f64 = 0.5;

/// Whether to try. The guard waits for the device, which not every caller may.
pub fn suits(a: &Matrices) -> bool {
    a.rows() >= LEAST_ROWS.max(LEAST_ASPECT * a.columns()) && status::may_wait()
}

/// Turns `a`, which is scaled, into Q, and returns R. If any matrix is too ill-conditioned there is
/// none, and `a` is spoilt.
pub fn factor(a: &Matrices) -> Result<Option<Matrices>> {
    let report = Report::new("qr", a.device(), &[a.count()])?;
    let first = a.t().times(a)?;
    factor_in_place(&first, &report)?;
    if report.first_failure()?.is_some() {
        return Ok(None);
    }
    solve_in_place(&first, Triangular::Lower, &a.t())?;

    let second = a.t().times(a)?;
    if !is_near_identity(&second)? {
        return Ok(None);
    }
    factor_in_place(&second, &report)?;
    solve_in_place(&second, Triangular::Lower, &a.t())?;
    second.t().times(&first.t()).map(Some)
}

fn is_near_identity(gram: &Matrices) -> Result<bool> {
    let departure = gram.copy()?;
    let diagonals = departure.diagonals();
    let inputs = [Input::Array(&diagonals), gram.scalar(1.0)];
    builtin::apply_into(arithmetic::sub::INSTANCES, &diagonals, &inputs)?;
    let inputs = [Input::Array(&departure)];
    let norms = builtin::fold(statistics::norm::INSTANCES, gram.dtype, &inputs, &[1, 2].into())?;
    let norms = Array::<f64>::from_raw(norms.cast(DType::F64)?).to_vec()?;
    Ok(norms.into_iter().all(|norm| norm <= MOST_DEPARTURE))
}
