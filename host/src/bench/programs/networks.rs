//! Neural networks with random weights, checked against the same networks in ndarray and f64.

use std::f64::consts::FRAC_2_PI;

use anyhow::Result;
use cuprum::ndarray::{Array1, Array2, ArrayRef, Axis, Dimension};
use cuprum::{Array, ndarray, s};

use crate::bench::rig::{CHECKED, Measurement, Rig, TIMED, verify, verify_all_written};
use crate::programs::gpt2::{Gpt2, Layer};
use crate::programs::mlp::{LEARNING_RATE, Linear, train};
use crate::programs::normalize::{EPSILON, LayerNorm};
use crate::{data, timing};

/// The standard deviation of the initial weights, which is GPT-2's.
const WEIGHT_SCALE: f32 = 0.02;

/// The checked batch repeats this many examples, so that the host can afford every step of the
/// training. A prime, so that the repeats line up with no tile.
const DISTINCT_EXAMPLES: usize = 31;

/// The error allowed in what training changed. Rounding alone is far less, but it can put a ReLU on
/// the other side of zero. One step in a hundred is several times more.
const TRAINING_ERROR: f64 = 1e-3;

const SAMPLED_TOKENS: usize = 8;
const LOGIT_ERROR: f64 = 5e-5;

#[derive(Clone, Copy)]
pub struct Gpt2Size {
    pub tokens: usize,
    pub vocabulary: usize,
    pub width: usize,
    pub heads: usize,
    pub layers: usize,
}

/// Draws each array from a new seed.
struct Weights(u64);

impl Weights {
    fn array(&mut self, shape: &[usize]) -> Result<Array<f32>> {
        self.0 += 1;
        Ok(Array::<f32>::random_normal(shape, self.0)? * WEIGHT_SCALE)
    }

    fn linear(&mut self, inputs: usize, outputs: usize) -> Result<Linear> {
        Ok(Linear { weights: self.array(&[inputs, outputs])?, bias: self.array(&[outputs])? })
    }

    fn norm(&mut self, width: usize) -> Result<LayerNorm> {
        Ok(LayerNorm { gain: self.array(&[width])? + 1.0, bias: self.array(&[width])? })
    }

    fn layer(&mut self, width: usize) -> Result<Layer> {
        Ok(Layer {
            attention_norm: self.norm(width)?,
            qkv: self.linear(width, 3 * width)?,
            attention_out: self.linear(width, width)?,
            mlp_norm: self.norm(width)?,
            expand: self.linear(width, 4 * width)?,
            contract: self.linear(4 * width, width)?,
        })
    }
}

fn download<D: Dimension>(array: &Array<f32>) -> Result<ndarray::Array<f64, D>> {
    Ok(array.to_ndarray()?.mapv(f64::from).into_dimensionality()?)
}

fn download_linear(layer: &Linear) -> Result<(Array2<f64>, Array1<f64>)> {
    Ok((download(&layer.weights)?, download(&layer.bias)?))
}

fn softmax(mut x: Array2<f64>) -> Array2<f64> {
    x.mapv_inplace(f64::exp);
    &x / &x.sum_axis(Axis(1)).insert_axis(Axis(1))
}

/// Fails unless `found` is within `allowed` of `expected`, relative to it and in Euclidean norms.
fn verify_norm<D: Dimension>(
    what: &str,
    found: &ArrayRef<f64, D>,
    expected: &ArrayRef<f64, D>,
    allowed: f64,
) -> Result<()> {
    let error: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let relative = (error / expected.iter().map(|b| b * b).sum::<f64>()).sqrt();
    verify!(relative <= allowed, "{what} has a relative error of {relative:.1e}");
    Ok(())
}

/// `rows` examples and their one-hot labels, which repeat after `distinct` rows.
fn examples(
    [rows, distinct]: [usize; 2],
    [inputs, _, classes]: [usize; 3],
    seed: u64,
) -> Result<[Array<f32>; 2]> {
    let example = Array::<u32>::arange(rows)? % distinct as u32;
    let x = Array::random_normal([distinct, inputs], seed)?.take(&example, 0)?;
    Ok([x, Array::eye(classes)?.take(&(example % classes as u32), 0)?])
}

/// `widths` are those of the input, the hidden layer and the output.
pub fn mlp(rig: &Rig, batch: usize, widths: [usize; 3], steps: usize) -> Result<Measurement> {
    let mut weights = Weights(1000);
    let initial = [weights.linear(widths[0], widths[1])?, weights.linear(widths[1], widths[2])?];
    let [x, labels] = examples([batch, batch], widths, TIMED)?;
    let measurement = rig.alone(|| Ok(train(&initial, &x, &labels, steps)?))?;

    let distinct = DISTINCT_EXAMPLES.min(batch);
    let [x, labels] = examples([batch, distinct], widths, CHECKED)?;
    let trained = timing::once(|| train(&initial, &x, &labels, steps))?;

    let x: Array2<f64> = download(&x.slice(s![..distinct, ..])?)?;
    let labels: Array2<f64> = download(&labels.slice(s![..distinct, ..])?)?;
    let share = |(i, _): (usize, usize)| (batch - i).div_ceil(distinct) as f64 / batch as f64;
    let rates = Array2::from_shape_fn((distinct, 1), share) * f64::from(LEARNING_RATE);
    let before = [download_linear(&initial[0])?, download_linear(&initial[1])?];
    let mut after = before.clone();
    for _ in 0..steps {
        let [(w1, b1), (w2, b2)] = &mut after;
        let hidden = (x.dot(w1) + &*b1).mapv(|z| z.max(0.0));
        let at_output = (softmax(hidden.dot(w2) + &*b2) - &labels) * &rates;
        let at_hidden = at_output.dot(&w2.t()) * hidden.mapv(|h| f64::from(h > 0.0));
        *w2 -= &hidden.t().dot(&at_output);
        *b2 -= &at_output.sum_axis(Axis(0));
        *w1 -= &x.t().dot(&at_hidden);
        *b1 -= &at_hidden.sum_axis(Axis(0));
    }
    for ((layer, (w0, b0)), (w, b)) in trained.iter().zip(&before).zip(&after) {
        let (weights, bias) = download_linear(layer)?;
        verify_norm("the change in the weights", &(weights - w0), &(w - w0), TRAINING_ERROR)?;
        verify_norm("the change in the bias", &(bias - b0), &(b - b0), TRAINING_ERROR)?;
    }
    Ok(measurement)
}

/// The logits of the tokens at `positions`.
fn reference_logits(model: &Gpt2, tokens: &[u32], positions: &[usize]) -> Result<Array2<f64>> {
    let linear = |layer: &Linear, x: &Array2<f64>| {
        download_linear(layer).map(|(weights, bias)| x.dot(&weights) + bias)
    };
    let norm = |norm: &LayerNorm, x: &Array2<f64>| {
        let (gain, bias): (Array1<f64>, Array1<f64>) =
            (download(&norm.gain)?, download(&norm.bias)?);
        let mean = |x: &Array2<f64>| x.sum_axis(Axis(1)).insert_axis(Axis(1)) / x.ncols() as f64;
        let centred = x - mean(x);
        let deviation = (mean(&centred.pow2()) + f64::from(EPSILON)).sqrt();
        anyhow::Ok(centred / deviation * gain + bias)
    };
    let gelu = |x: f64| 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh());

    let embedding: Array2<f64> = download(&model.token_embedding)?;
    let (width, depth) = (embedding.ncols(), embedding.ncols() / model.heads);
    let mut x: Array2<f64> = download(&model.position_embedding)?;
    for (mut row, &token) in x.rows_mut().into_iter().zip(tokens) {
        row += &embedding.row(token as usize);
    }
    for layer in &model.layers {
        let qkv = linear(&layer.qkv, &norm(&layer.attention_norm, &x)?)?;
        let mut attended = Array2::zeros(x.dim());
        for head in (0..width).step_by(depth) {
            let [q, k, v] = [0, 1, 2].map(|part| {
                let start = part * width + head;
                qkv.slice(s![.., start..start + depth])
            });
            let mut scores = q.dot(&k.t()) / (depth as f64).sqrt();
            for i in 0..tokens.len() {
                scores.slice_mut(s![i, i + 1..]).fill(f64::NEG_INFINITY);
            }
            attended.slice_mut(s![.., head..head + depth]).assign(&softmax(scores).dot(&v));
        }
        x += &linear(&layer.attention_out, &attended)?;
        let hidden = linear(&layer.expand, &norm(&layer.mlp_norm, &x)?)?.mapv(gelu);
        x += &linear(&layer.contract, &hidden)?;
    }
    Ok(norm(&model.final_norm, &x.select(Axis(0), positions))?.dot(&embedding.t()))
}

pub fn gpt2(rig: &Rig, size: Gpt2Size) -> Result<Measurement> {
    let Gpt2Size { tokens, vocabulary, width, heads, layers } = size;
    let (mut weights, position) = (Weights(1000), Array::<u32>::arange(tokens)?);
    let model = Gpt2 {
        heads,
        token_embedding: weights.array(&[vocabulary, width])?,
        position_embedding: weights.array(&[tokens, width])?,
        causal_mask: position.gt(position.insert_axis(1)?)?.select(f32::NEG_INFINITY, 0.0)?,
        layers: (0..layers).map(|_| weights.layer(width)).collect::<Result<_>>()?,
        final_norm: weights.norm(width)?,
    };
    let text = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        Array::from_slice(&Vec::from_iter((0..tokens).map(|_| random.u32(..vocabulary as u32))))
    };
    let timed = text(TIMED)?;
    let measurement = rig.alone(|| Ok(model.logits(&timed)?))?;

    let checked = text(CHECKED)?;
    let logits = timing::once(|| model.logits(&checked))?;
    let positions = data::positions(tokens, SAMPLED_TOKENS, 1);
    let expected = reference_logits(&model, &checked.to_vec()?, &positions)?;
    for (&i, expected) in positions.iter().zip(expected.rows()) {
        let found: Array1<f64> = download(&logits.slice(s![i, ..])?)?;
        verify_norm(&format!("row {i} of the logits"), &found, &expected, LOGIT_ERROR)?;
    }
    verify_all_written(&logits).map(|()| measurement)
}
