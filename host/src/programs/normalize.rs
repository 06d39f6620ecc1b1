//! Normalising the rows of a matrix.

use cuprum::{Array, Axes, Result};

/// Added to the variance, so that a constant row does not divide by zero.
pub const EPSILON: f32 = 1e-5;

pub fn softmax(x: &Array<f32>) -> Result<Array<f32>> {
    let e = (x - x.max_axis(Axes::keep(1))?).exp()?;
    Ok(&e / e.sum_axis(Axes::keep(1))?)
}

pub struct LayerNorm {
    pub gain: Array<f32>,
    pub bias: Array<f32>,
}

impl LayerNorm {
    pub fn apply(&self, x: &Array<f32>) -> Result<Array<f32>> {
        let (mean, variance) = (x.mean_axis(Axes::keep(1))?, x.var_axis(Axes::keep(1), 0)?);
        Ok((x - mean) / (variance + EPSILON).sqrt()? * &self.gain + &self.bias)
    }
}
