//! Rows that factor and solve, against other libraries. Each result is checked by its residual, in
//! `f64` on the device. `scripts/peer_bench/solvers.py` has the same inputs.

use anyhow::Result;
use cuprum::{Array, Component, Element, linalg};

use super::rig::{Measurement, Rig, verify};
use crate::timing;

/// LAPACK's tests allow this many times the unit roundoff.
const THRESHOLD: f64 = 30.0;

/// The greatest ‖`b` − `a`·`x`‖ / (‖`a`‖·‖`x`‖) in a batch, in 1-norms and units of roundoff.
fn residual<T: Component>(a: &Array<T>, x: &Array<f64>, b: &Array<f64>) -> Result<f64> {
    let norm = |it: &Array<f64>| it.abs()?.sum_axis(-2)?.max_axis(-1);
    let (a, digits) = (a.cast::<f64>()?, if size_of::<T>() == 4 { 24 } else { 53 });
    let error = norm(&a.matmul(x)?.try_sub(b)?)?;
    Ok(error.try_div(norm(&a)?)?.try_div(norm(x)?)?.max()?.item()? * 2f64.powi(digits))
}

pub fn cholesky<T: Component>(rig: &Rig, n: usize) -> Result<Measurement> {
    let a = timing::once(|| {
        let noise = Array::<T>::random_normal([n, n], 1)?;
        let shift = Array::<T>::eye(n)?.try_mul((4.0 * (n as f64).sqrt() + 8.0).cast::<T>())?;
        noise.try_add(noise.t())?.try_add(shift)
    })?;
    let measurement = rig.alone(|| Ok(linalg::cholesky(&a)?))?;

    let (l, x) = (linalg::cholesky(&a)?.cast::<f64>()?, Array::random_normal([n, 4], 2)?);
    verify!(!l.triu(1)?.cast::<bool>()?.any()?.item()?, "the factor is not triangular");
    let residual = residual(&a, &x, &l.matmul(&l.t().matmul(&x)?)?)?;
    verify!(residual < THRESHOLD, "the factors miss the matrix by {residual} roundoffs");
    Ok(measurement)
}

/// `shape` is the batch, if there is one, and the side. Each matrix has one right-hand side.
pub fn solve<T: Component>(rig: &Rig, shape: &[usize]) -> Result<Measurement> {
    let n = shape[shape.len() - 1];
    let a = timing::once(|| Array::<T>::random_normal([shape, &[n]].concat(), 1))?;
    let b = timing::once(|| Array::<T>::random_normal([shape, &[1]].concat(), 2))?;
    let measurement = rig.alone(|| Ok(linalg::solve(&a, &b)?))?;

    // The pivots of a random matrix grow with its size, and so does LAPACK's residual.
    let residual = residual(&a, &linalg::solve(&a, &b)?.cast()?, &b.cast()?)?;
    let allowed = THRESHOLD * (n as f64 / 1024.0).max(1.0);
    verify!(residual < allowed, "the residual is {residual} roundoffs");
    Ok(measurement)
}
