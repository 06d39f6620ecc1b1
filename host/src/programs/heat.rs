//! The heat equation on a square plate whose edges keep their temperature.

use cuprum::{Array, Result, s};

/// The explicit scheme is stable up to 0.25.
pub const DIFFUSION: f32 = 0.2;

fn step(u: &mut Array<f32>) -> Result<()> {
    let n = u.shape()[0] - 2;
    let shifted = |i: usize, j: usize| u.slice(s![i..i + n, j..j + n]);
    let mut interior = shifted(1, 1)?;
    let neighbours = shifted(0, 1)? + shifted(2, 1)? + shifted(1, 0)? + shifted(1, 2)?;
    interior += (neighbours - &interior * 4.0) * DIFFUSION;
    Ok(())
}

pub fn diffuse(initial: &Array<f32>, steps: usize) -> Result<Array<f32>> {
    let mut u = initial.copy()?;
    for _ in 0..steps {
        step(&mut u)?;
    }
    Ok(u)
}
