//! Training a classifier with one hidden layer, by gradients written out by hand.

use cuprum::{Array, Result};

use super::normalize::softmax;

pub const LEARNING_RATE: f32 = 0.01;

/// A fully connected layer.
pub struct Linear {
    pub weights: Array<f32>,
    pub bias: Array<f32>,
}

impl Linear {
    pub fn apply(&self, x: &Array<f32>) -> Result<Array<f32>> {
        Ok(x.matmul(&self.weights)? + &self.bias)
    }

    pub fn copy(&self) -> Result<Self> {
        Ok(Self { weights: self.weights.copy()?, bias: self.bias.copy()? })
    }

    /// One step downhill, given the layer's input and the loss's gradient at its output.
    fn descend(&mut self, x: &Array<f32>, gradient: &Array<f32>) -> Result<()> {
        self.weights -= x.t().matmul(gradient)? * LEARNING_RATE;
        self.bias -= gradient.sum_axis(0)? * LEARNING_RATE;
        Ok(())
    }
}

/// One step on the mean cross-entropy. Each row of `labels` holds the classes' probabilities.
fn step([first, second]: &mut [Linear; 2], x: &Array<f32>, labels: &Array<f32>) -> Result<()> {
    let hidden = first.apply(x)?.maximum(0.0)?;
    let at_output = (softmax(&second.apply(&hidden)?)? - labels) / x.shape()[0] as f32;
    let at_hidden = at_output.matmul(&second.weights.t())? * hidden.gt(0.0)?.cast::<f32>()?;
    second.descend(&hidden, &at_output)?;
    first.descend(x, &at_hidden)
}

/// The layers after so many steps on one batch.
pub fn train(
    initial: &[Linear; 2],
    x: &Array<f32>,
    labels: &Array<f32>,
    steps: usize,
) -> Result<[Linear; 2]> {
    let mut layers = [initial[0].copy()?, initial[1].copy()?];
    for _ in 0..steps {
        step(&mut layers, x, labels)?;
    }
    Ok(layers)
}
