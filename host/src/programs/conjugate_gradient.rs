//! Poisson's equation on a square with zero edges, by conjugate gradients.

use cuprum::{Array, Result, s};

/// The norm of the residual at which to stop, relative to that of the right-hand side.
pub const TOLERANCE: f64 = 1e-6;

/// The method needs about three steps for each point along a side.
const MOST_STEPS_PER_SIDE: usize = 10;

fn dot(a: &Array<f64>, b: &Array<f64>) -> Result<Array<f64>> {
    (a * b).sum()
}

/// The five-point stencil of −∇², on the interior of `u`.
fn stencil(u: &Array<f64>) -> Result<Array<f64>> {
    let n = u.shape()[0] - 2;
    let shifted = |i: usize, j: usize| u.slice(s![i..i + n, j..j + n]);
    Ok(shifted(1, 1)? * 4.0 - shifted(0, 1)? - shifted(2, 1)? - shifted(1, 0)? - shifted(1, 2)?)
}

/// The x for which −∇²x = `b`.
pub fn solve(b: &Array<f64>) -> Result<Array<f64>> {
    let n = b.shape()[0];
    let (mut x, mut r) = (Array::zeros([n, n])?, b.copy()?);
    // The search direction has a border of zeros, for the stencil to read.
    let bordered = Array::zeros([n + 2, n + 2])?;
    let mut p = bordered.slice(s![1..=n, 1..=n])?;
    p.assign(b)?;
    let mut rr = dot(&r, &r)?;
    let goal = rr.item()? * TOLERANCE * TOLERANCE;
    for _ in 0..MOST_STEPS_PER_SIDE * n {
        rr = {
            let ap = stencil(&bordered)?;
            let alpha = &rr / dot(&p, &ap)?;
            x += &alpha * &p;
            r -= alpha * ap;
            let next = dot(&r, &r)?;
            p.assign(&r + &next / rr * &p)?;
            next
        };
        if rr.item()? <= goal {
            break;
        }
    }
    Ok(x)
}
