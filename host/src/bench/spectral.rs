//! Rows of QR, eigh and svd, against other libraries. Each result is checked in full on the device.
//! `scripts/peer_bench/spectral.py` has the same sizes.

use anyhow::Result;
use cuprum::{Array, linalg};

use super::rig::{Measurement, Rig, verify};
use crate::residuals::{self, THRESHOLD, recomposed, roundoff};
use crate::timing;

fn input(shape: [usize; 2]) -> Result<Array<f64>> {
    timing::once(|| Array::random_normal(shape, 1))
}

fn verify_factors(a: &Array<f64>, product: &Array<f64>, orthogonal: &[&Array<f64>]) -> Result<()> {
    let residual = residuals::of_product(a, product, roundoff::<f64>())?;
    verify!(residual < THRESHOLD, "the factors' product has a scaled residual of {residual}");
    for q in orthogonal {
        let residual = residuals::of_orthogonality(q, roundoff::<f64>())?;
        verify!(
            residual < THRESHOLD,
            "a factor's orthogonality has a scaled residual of {residual}"
        );
    }
    Ok(())
}

pub fn qr(rig: &Rig, shape: [usize; 2]) -> Result<Measurement> {
    let a = input(shape)?;
    let measurement = rig.alone(|| Ok(linalg::qr(&a)?))?;

    let (q, r) = linalg::qr(&a)?;
    verify_factors(&a, &q.matmul(&r.triu(0)?)?, &[&q]).map(|()| measurement)
}

pub fn eigh(rig: &Rig, n: usize) -> Result<Measurement> {
    let half = input([n, n])?;
    let a = timing::once(|| half.try_add(half.t()))?;
    let measurement = rig.alone(|| Ok(linalg::eigh(&a)?))?;

    let (values, vectors) = linalg::eigh(&a)?;
    verify!(values.to_vec()?.is_sorted(), "the eigenvalues are out of order");
    verify_factors(&a, &recomposed(&vectors, &values, &vectors.t())?, &[&vectors])
        .map(|()| measurement)
}

pub fn svd(rig: &Rig, n: usize) -> Result<Measurement> {
    let a = input([n, n])?;
    let measurement = rig.alone(|| Ok(linalg::svd(&a)?))?;

    let (u, values, vt) = linalg::svd(&a)?;
    let descend = values.to_vec()?.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b);
    verify!(descend, "the singular values are out of order, or negative");
    verify_factors(&a, &recomposed(&u, &values, &vt)?, &[&u, &vt.t()]).map(|()| measurement)
}
