//! The Mandelbrot set, on real arrays.

use cuprum::{Array, Result};

/// For how many steps z ← z² + c stays within radius 2, on the grid c = `x[j]` + i·`y[i]`.
pub fn counts(x: &Array<f32>, y: &Array<f32>, steps: usize) -> Result<Array<i32>> {
    let (shape, y) = ([y.len(), x.len()], y.insert_axis(1)?);
    let (mut re, mut im) = (Array::<f32>::zeros(shape)?, Array::<f32>::zeros(shape)?);
    let mut counts = Array::zeros(shape)?;
    for _ in 0..steps {
        (re, im) = (&re * &re - &im * &im + x, re * im * 2.0 + &y);
        counts += (&re * &re + &im * &im).le(4.0)?.cast::<i32>()?;
    }
    Ok(counts)
}
