//! Programs whose results the host can recompute one element or one row at a time.

use anyhow::Result;
use cuprum::{Array, s};

use super::{uniform, verify_close};
use crate::bench::rig::{CHECKED, Measurement, Rig, TIMED, verify_all_written};
use crate::data;
use crate::programs::black_scholes::{RATE, VOLATILITY, prices};
use crate::programs::normalize::{self, EPSILON, LayerNorm};
use crate::programs::pairwise::{SOFTENING, accelerations, squared_distances};
use crate::timing::{self, Clock};

const SAMPLES: usize = 128;
const SAMPLED_ROWS: usize = 16;

/// The error allowed, as a fraction of the terms that make a result: about 80 ε.
const ERROR: f64 = 1e-5;

const F32: usize = size_of::<f32>();

fn row(matrix: &Array<f32>, index: usize) -> Result<Vec<f64>> {
    data::to_f64(&matrix.slice(s![index, ..])?)
}

/// Compares sampled rows with `reference`, which gives each element and the size of its terms.
fn verify_rows(
    out: &Array<f32>,
    reference: impl Fn(usize) -> Result<Vec<(f64, f64)>>,
) -> Result<()> {
    for i in data::positions(out.shape()[0], SAMPLED_ROWS, 1) {
        for (j, (found, (expected, size))) in
            row(out, i)?.into_iter().zip(reference(i)?).enumerate()
        {
            verify_close(format_args!("element [{i}, {j}]"), found, expected, ERROR * size)?;
        }
    }
    verify_all_written(out)
}

/// By the Taylor series, so that the program's polynomial is checked too.
fn normal_cdf(d: f64) -> f64 {
    // Beyond this the function is 0 or 1, to fifteen digits.
    let d = d.clamp(-8.0, 8.0);
    let terms = (1..200).scan(d, |term, n| {
        *term *= d * d / f64::from(2 * n + 1);
        Some(*term)
    });
    0.5 + (d + terms.sum::<f64>()) * (-0.5 * d * d).exp() / std::f64::consts::TAU.sqrt()
}

pub fn black_scholes(rig: &Rig, len: usize) -> Result<Measurement> {
    let options = |seed: u64| {
        let input = |low, high, part| uniform(&[len], low, high, seed + part);
        anyhow::Ok([input(5.0, 30.0, 0)?, input(1.0, 100.0, 1)?, input(0.25, 10.0, 2)?])
    };
    let [spot, strike, years] = options(TIMED)?;
    let run = || Ok(prices(&spot, &strike, &years)?);
    let measurement = rig.against_copy(Clock::Wall, 5 * len * F32, run)?;

    let [spot, strike, years] = options(CHECKED)?;
    let [calls, puts] = timing::once(|| prices(&spot, &strike, &years))?;
    let (rate, volatility) = (f64::from(RATE), f64::from(VOLATILITY));
    for i in data::positions(len, SAMPLES, 1) {
        let at = |array: &Array<f32>| array.get([i]).map(f64::from);
        let (spot, strike, years) = (at(&spot)?, at(&strike)?, at(&years)?);
        let (discounted, spread) = (strike * (-rate * years).exp(), volatility * years.sqrt());
        let d1 = (spot / discounted).ln() / spread + spread / 2.0;
        let call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
        let allowed = ERROR * (spot + strike);
        verify_close(format_args!("call {i}"), at(&calls)?, call, allowed)?;
        verify_close(format_args!("put {i}"), at(&puts)?, call + discounted - spot, allowed)?;
    }
    verify_all_written(&calls).and(verify_all_written(&puts)).map(|()| measurement)
}

pub fn softmax(rig: &Rig, shape: [usize; 2], against_copy: bool) -> Result<Measurement> {
    let x = Array::random_normal(shape, TIMED)?;
    let run = || Ok(normalize::softmax(&x)?);
    let measurement = match against_copy {
        true => rig.against_copy(Clock::Wall, 2 * x.len() * F32, run)?,
        false => rig.alone(run)?,
    };

    let x = Array::random_normal(shape, CHECKED)?;
    let out = timing::once(|| normalize::softmax(&x))?;
    let reference = |i| {
        let powers: Vec<f64> = row(&x, i)?.into_iter().map(f64::exp).collect();
        let sum: f64 = powers.iter().sum();
        Ok(powers.iter().map(|power| (power / sum, power / sum)).collect())
    };
    verify_rows(&out, reference).map(|()| measurement)
}

pub fn layer_norm(rig: &Rig, shape: [usize; 2]) -> Result<Measurement> {
    let width = shape[1];
    let norm =
        LayerNorm { gain: uniform(&[width], 0.5, 1.5, 1)?, bias: data::signed(&[width], 2)? };
    let x = uniform(&shape, -1.0, 3.0, TIMED)?;
    let bytes = 2 * (x.len() + width) * F32;
    let measurement = rig.against_copy(Clock::Wall, bytes, || Ok(norm.apply(&x)?))?;

    let x = uniform(&shape, -1.0, 3.0, CHECKED)?;
    let out = timing::once(|| norm.apply(&x))?;
    let (gain, bias) = (data::to_f64(&norm.gain)?, data::to_f64(&norm.bias)?);
    let reference = |i| {
        let x = row(&x, i)?;
        let mean = x.iter().sum::<f64>() / width as f64;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / width as f64;
        let deviation = (variance + f64::from(EPSILON)).sqrt();
        let element = |j: usize| (x[j] - mean) / deviation * gain[j] + bias[j];
        Ok((0..width).map(|j| (element(j), 1.0 + element(j).abs())).collect())
    };
    verify_rows(&out, reference).map(|()| measurement)
}

pub fn n_body(rig: &Rig, bodies: usize) -> Result<Measurement> {
    let masses = uniform(&[bodies], 0.5, 1.5, 1)?;
    let positions = Array::random_normal([bodies, 3], TIMED)?;
    let measurement = rig.alone(|| Ok(accelerations(&positions, &masses)?))?;

    let positions = Array::random_normal([bodies, 3], CHECKED)?;
    let out = timing::once(|| accelerations(&positions, &masses))?;
    let (positions, masses) = (data::to_f64(&positions)?, data::to_f64(&masses)?);
    let reference = |i: usize| {
        let mut sums = vec![(0.0, 0.0); 3];
        for (other, mass) in positions.chunks(3).zip(&masses) {
            let d = [0, 1, 2].map(|axis| other[axis] - positions[3 * i + axis]);
            let squared = d.iter().map(|d| d * d).sum::<f64>() + f64::from(SOFTENING);
            for ((sum, size), d) in sums.iter_mut().zip(d) {
                let pull = mass * d / (squared * squared.sqrt());
                (*sum, *size) = (*sum + pull, *size + pull.abs());
            }
        }
        Ok(sums)
    };
    verify_rows(&out, reference).map(|()| measurement)
}

pub fn distances(rig: &Rig, queries: usize, points: usize, width: usize) -> Result<Measurement> {
    let x = Array::random_normal([points, width], 1)?;
    let q = Array::random_normal([queries, width], TIMED)?;
    let measurement = rig.alone(|| Ok(squared_distances(&q, &x)?))?;

    let q = Array::random_normal([queries, width], CHECKED)?;
    let out = timing::once(|| squared_distances(&q, &x))?;
    let x = data::to_f64(&x)?;
    let reference = |i| {
        let query = row(&q, i)?;
        let add = |(sum, size), (q, x): (&f64, &f64)| (sum + (q - x).powi(2), size + q * q + x * x);
        Ok(x.chunks(width).map(|point| query.iter().zip(point).fold((0.0, 0.0), add)).collect())
    };
    verify_rows(&out, reference).map(|()| measurement)
}
