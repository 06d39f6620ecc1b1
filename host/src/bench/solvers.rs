//! Rows that factor and solve, against other libraries. Each result is checked by its residual, in
//! `f64` on the device. `scripts/peer_bench/solvers.py` has the same inputs.

use anyhow::Result;
use cuprum::{Array, Component, Element, linalg};

use super::rig::{Measurement, Rig, verify};
use crate::residuals::{THRESHOLD, of_solution, roundoff};
use crate::timing;

pub fn cholesky<T: Component>(rig: &Rig, n: usize) -> Result<Measurement> {
    let a = timing::once(|| {
        let noise = Array::<T>::random_normal([n, n], 1)?;
        let shift = Array::<T>::eye(n)?.try_mul((4.0 * (n as f64).sqrt() + 8.0).cast::<T>())?;
        noise.try_add(noise.t())?.try_add(shift)
    })?;
    let measurement = rig.alone(|| Ok(linalg::cholesky(&a)?))?;

    let (l, x) = (linalg::cholesky(&a)?.cast::<f64>()?, Array::random_normal([n, 1], 2)?);
    verify!(!l.triu(1)?.cast::<bool>()?.any()?.item()?, "the factor is not triangular");
    let residual = of_solution(&a.cast()?, &x, &l.matmul(&l.t().matmul(&x)?)?, roundoff::<T>())?;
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
    let residual =
        of_solution(&a.cast()?, &linalg::solve(&a, &b)?.cast()?, &b.cast()?, roundoff::<T>())?;
    let allowed = THRESHOLD * (n as f64 / 256.0).max(1.0);
    verify!(residual < allowed, "the residual is {residual} roundoffs");
    Ok(measurement)
}
