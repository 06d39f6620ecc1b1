//! Test matrices, and LAPACK's scaled residuals. All is computed on the host in `f64`, by ndarray.

use cuprum::ndarray::{Array1, Array2, Axis};
use cuprum::{Array, Component, Result};
use fastrand::Rng;

pub type Host = Array2<f64>;

/// LAPACK's own tests accept a scaled residual up to this.
pub const THRESHOLD: f64 = 30.0;

/// The unit roundoff, which LAPACK calls epsilon.
pub fn roundoff<T: Component>() -> f64 {
    if size_of::<T>() == 4 { f64::from(f32::EPSILON) / 2.0 } else { f64::EPSILON / 2.0 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Independent elements; if symmetric, eigenvalues between 1 and 2.
    Random,
    /// Rows and columns scaled over many decades.
    Graded,
    /// Singular values in three tight clusters.
    Clustered,
    /// Singular values that fall evenly, on a logarithmic scale, to a thousand times the roundoff.
    IllConditioned,
    /// Half the singular values are zero.
    RankDeficient,
    /// Random, and so large that the squares overflow.
    Huge,
    /// Random, and so small that the squares underflow.
    Tiny,
}

impl Kind {
    pub const FULL_RANK: [Self; 6] =
        [Self::Random, Self::Graded, Self::Clustered, Self::IllConditioned, Self::Huge, Self::Tiny];

    /// A matrix whose elements are values of `T`.
    pub fn general<T: Component>(self, rng: &mut Rng, rows: usize, columns: usize) -> Host {
        let core = match self.spectrum::<T>(rng, rows.min(columns)) {
            Some(values) => {
                let [u, v] = [rows, columns].map(|len| orthonormal(rng, len, values.len()));
                (u * values).dot(&v.t())
            }
            None => uniform(rng, rows, columns),
        };
        self.scaled::<T>(core)
    }

    /// A symmetric matrix with no negative eigenvalue, whose elements are values of `T`.
    pub fn positive<T: Component>(self, rng: &mut Rng, n: usize) -> Host {
        let values = self.spectrum::<T>(rng, n);
        let values = values.unwrap_or_else(|| Array1::from_shape_fn(n, |_| 1.0 + rng.f64()));
        let q = orthonormal(rng, n, n);
        let a = self.scaled::<T>((&q * &values).dot(&q.t()));
        Host::from_shape_fn((n, n), |(i, j)| a[[i.max(j), i.min(j)]])
    }

    fn spectrum<T: Component>(self, rng: &mut Rng, len: usize) -> Option<Array1<f64>> {
        let (unit, last) = (roundoff::<T>(), len.max(2) - 1);
        let value = |i: usize| match self {
            Self::Clustered => Some([1.0, 0.5, 0.01][i % 3] * (1.0 + 8.0 * unit * rng.f64())),
            Self::IllConditioned => Some((1000.0 * unit).powf(i as f64 / last as f64)),
            Self::RankDeficient => Some(if 2 * i < len { 1.0 + rng.f64() } else { 0.0 }),
            _ => None,
        };
        (0..len).map(value).collect()
    }

    fn scaled<T: Component>(self, mut a: Host) -> Host {
        let (far, (rows, columns)) = (if size_of::<T>() == 4 { 1e28 } else { 1e280 }, a.dim());
        for ((i, j), element) in a.indexed_iter_mut() {
            let depth = i as f64 / rows as f64 + j as f64 / columns as f64;
            let scale = match self {
                Self::Graded => roundoff::<T>().powf(depth / 2.0),
                Self::Huge => far,
                Self::Tiny => 1.0 / far,
                _ => 1.0,
            };
            *element = rounded::<T>(*element * scale);
        }
        a
    }
}

pub fn rounded<T: Component>(x: f64) -> f64 {
    if size_of::<T>() == 4 { f64::from(x as f32) } else { x }
}

/// Elements between -1 and 1, which are values of `f32`.
pub fn uniform(rng: &mut Rng, rows: usize, columns: usize) -> Host {
    Host::from_shape_simple_fn((rows, columns), || f64::from(2.0 * rng.f32() - 1.0))
}

/// Orthonormal columns: those of the identity, after a few random reflections.
pub fn orthonormal(rng: &mut Rng, rows: usize, columns: usize) -> Host {
    let mut q = Host::from_shape_fn((rows, columns), |(i, j)| f64::from(i == j));
    for _ in 0..rows.min(6) {
        let v = uniform(rng, rows, 1);
        let weights = v.t().dot(&q) * (2.0 / v.iter().map(|x| x * x).sum::<f64>());
        q -= &v.dot(&weights);
    }
    q
}

/// A batch of one axis on the current device.
pub fn upload_all<T: Component>(all: &[Host]) -> Result<Array<T>> {
    let (rows, columns) = all[0].dim();
    let elements = Vec::from_iter(all.iter().flatten().copied());
    Array::from_slice(&elements)?.reshape([all.len(), rows, columns])?.cast()
}

/// Each matrix of a batch.
pub fn download_all<T: Component>(a: &Array<T>) -> Result<Vec<Host>> {
    let (batch, &[rows, columns]) = a.shape().split_last_chunk().unwrap();
    let (elements, len) = (a.cast::<f64>()?.to_vec()?, rows * columns);
    let matrix = |i| Host::from_shape_vec((rows, columns), elements[i * len..][..len].to_vec());
    Ok((0..batch.iter().product()).map(|i: usize| matrix(i).unwrap()).collect())
}

/// The greatest sum of a column's magnitudes, or NaN if any is.
pub fn one_norm(a: &Host) -> f64 {
    let sums = a.mapv(f64::abs).sum_axis(Axis(0));
    sums.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
}

/// ‖product − A‖ / (n·‖A‖·ε), for the product of the factors of A.
pub fn factor_residual<T: Component>(a: &Host, product: &Host) -> f64 {
    let (error, n) = (one_norm(&(product - a)), a.nrows().max(a.ncols()));
    if error == 0.0 { 0.0 } else { error / one_norm(a) / (n as f64 * roundoff::<T>()) }
}

/// The greatest ‖b − A·x‖ / (‖A‖·‖x‖·ε) of any right-hand side, or NaN if any is.
pub fn solve_residual<T: Component>(a: &Host, x: &Host, b: &Host) -> f64 {
    let [errors, sizes] = [&(b - a.dot(x)), x].map(|it| it.mapv(f64::abs).sum_axis(Axis(0)));
    let ratios = errors / (sizes * one_norm(a)) / roundoff::<T>();
    one_norm(&ratios.insert_axis(Axis(0)))
}

/// ‖I − QᵀQ‖ / (rows·ε).
pub fn orthogonality<T: Component>(q: &Host) -> f64 {
    let error = one_norm(&(q.t().dot(q) - Host::eye(q.ncols())));
    error / (q.nrows().max(1) as f64 * roundoff::<T>())
}
