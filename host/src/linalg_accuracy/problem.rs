//! The matrices, their factors, and how far those are from exact.

use anyhow::{Result, bail};
use cuprum::{Array, Component, DType, linalg};
use serde::Serialize;

use crate::residuals::{self, THRESHOLD, recomposed, roundoff};

const KINDS: [&str; 7] =
    ["random", "graded", "clustered", "ill-conditioned", "rank-deficient", "huge", "tiny"];

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Cholesky,
    Solve,
    Qr,
    Eigh,
    Svd,
}

impl Operation {
    /// In Cuprum and in NumPy.
    pub fn name(self) -> &'static str {
        ["cholesky", "solve", "qr", "eigh", "svd"][self as usize]
    }
}

pub struct Problem {
    pub operation: Operation,
    pub kind: &'static str,
    pub dtype: DType,
    /// Its elements are values of that type.
    pub a: Array<f64>,
    roundoff: f64,
}

#[derive(Serialize)]
pub struct Residuals {
    /// Of the factors' product, or of the solution.
    pub residual: f64,
    /// Of the worse of the orthogonal factors.
    pub orthogonality: Option<f64>,
}

impl Residuals {
    pub fn are_sound(&self) -> bool {
        self.residual < THRESHOLD && self.orthogonality.is_none_or(|it| it < THRESHOLD)
    }
}

impl Problem {
    /// Each in `f32`, and then in `f64`.
    pub fn all(n: usize) -> Result<Vec<Self>> {
        use Operation::{Cholesky, Eigh, Qr, Solve, Svd};
        let orthogonal = |seed| linalg::qr(&Array::<f64>::random_normal([n, n], seed)?);
        let (u, v, mut problems) = (orthogonal(1)?.0, orthogonal(2)?.0, Vec::new());
        for operation in [Cholesky, Solve, Qr, Eigh, Svd] {
            let sides = [&u, if matches!(operation, Cholesky | Eigh) { &u } else { &v }];
            for kind in KINDS {
                if kind != "rank-deficient" || !matches!(operation, Cholesky | Solve) {
                    problems.push(Self::new::<f32>(operation, kind, sides)?);
                    problems.push(Self::new::<f64>(operation, kind, sides)?);
                }
            }
        }
        Ok(problems)
    }

    fn new<T: Component>(
        operation: Operation,
        kind: &'static str,
        [u, v]: [&Array<f64>; 2],
    ) -> Result<Self> {
        let (n, roundoff, mut rng) = (u.shape()[0], roundoff::<T>(), fastrand::Rng::with_seed(3));
        let far = if T::DTYPE == DType::F32 { 1e28 } else { 1e280 };
        let value = |i: usize| match kind {
            "clustered" => [1.0, 0.5, 0.01][i % 3] * (1.0 + 8.0 * roundoff * rng.f64()),
            "ill-conditioned" => (1000.0 * roundoff).powf(i as f64 / n as f64),
            "rank-deficient" if 2 * i >= n => 0.0,
            "huge" => (1.0 + rng.f64()) * far,
            "tiny" => (1.0 + rng.f64()) / far,
            _ => 1.0 + rng.f64(),
        };
        let mut a = recomposed(u, &Array::from_slice(&Vec::from_iter((0..n).map(value)))?, &v.t())?;
        if kind == "graded" {
            let scales = Array::linspace(0.0, roundoff.ln() / 2.0, n)?.exp()?;
            a = a.try_mul(&scales)?.try_mul(scales.insert_axis(1)?)?;
        }
        if std::ptr::eq(u, v) {
            a = a.try_add(a.t())?;
        }
        Ok(Self { operation, kind, dtype: T::DTYPE, a: a.cast::<T>()?.cast()?, roundoff })
    }

    /// Cuprum's, in NumPy's order. A solve's right-hand side is a column of ones.
    pub fn factors(&self) -> Result<Vec<Array<f64>>> {
        if self.dtype == DType::F32 { self.factors_in::<f32>() } else { self.factors_in::<f64>() }
    }

    fn factors_in<T: Component>(&self) -> Result<Vec<Array<f64>>> {
        let a = self.a.cast::<T>()?;
        let factors = match self.operation {
            Operation::Cholesky => vec![linalg::cholesky(&a)?],
            Operation::Solve => vec![linalg::solve(&a, &Array::ones([a.shape()[0], 1])?)?],
            Operation::Qr => linalg::qr(&a).map(|(q, r)| vec![q, r])?,
            Operation::Eigh => linalg::eigh(&a).map(|(values, vectors)| vec![values, vectors])?,
            Operation::Svd => linalg::svd(&a).map(|(u, s, vt)| vec![u, s, vt])?,
        };
        factors.iter().map(|factor| Ok(factor.cast()?)).collect()
    }

    pub fn residuals(&self, factors: &[Array<f64>]) -> Result<Residuals> {
        let Self { a, roundoff, .. } = self;
        let (product, orthogonal) = match (self.operation, factors) {
            (Operation::Solve, [x]) => {
                let residual = residuals::of_solution(a, x, &x.ones_like()?, *roundoff)?;
                return Ok(Residuals { residual, orthogonality: None });
            }
            (Operation::Cholesky, [l]) => (l.matmul(&l.t())?, vec![]),
            (Operation::Qr, [q, r]) => (q.matmul(r)?, vec![q.clone()]),
            (Operation::Eigh, [values, v]) => (recomposed(v, values, &v.t())?, vec![v.clone()]),
            (Operation::Svd, [u, s, vt]) => (recomposed(u, s, vt)?, vec![u.clone(), vt.t()]),
            _ => bail!("`{}` does not have {} factors", self.operation.name(), factors.len()),
        };
        let each = orthogonal.iter().map(|q| residuals::of_orthogonality(q, *roundoff));
        Ok(Residuals {
            residual: residuals::of_product(a, &product, *roundoff)?,
            orthogonality: each
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .reduce(cuprum::Element::maximum),
        })
    }
}
