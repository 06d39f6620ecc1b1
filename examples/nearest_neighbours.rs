//! Classifies points by a vote of their nearest neighbours:
//! `cargo run --example nearest-neighbours`.

use std::error::Error;

use cuprum::{Array, Axes, Result, Rng, s};

const KNOWN: usize = 8000;
const QUERIES: usize = 500;
const FEATURES: usize = 32;
const CLASSES: usize = 10;
const NEIGHBOURS: usize = 15;

/// For each query, the squared distances to its `k` nearest points, and their indices.
fn nearest(
    points: &Array<f32>,
    queries: &Array<f32>,
    k: usize,
) -> Result<(Array<f32>, Array<u64>)> {
    // |q - p|² = |q|² + |p|² - 2 q·p, and the first term changes no query's order.
    let scores = (points * points).sum_axis(1)? - queries.matmul(&points.t())? * 2.0;
    let (scores, indices) = scores.bottom_k(k, 1)?;
    Ok((scores + (queries * queries).sum_axis(Axes::keep(1))?, indices))
}

/// The most frequent label in each row.
fn vote(labels: &Array<u64>) -> Result<Array<u64>> {
    let ballots = labels.expand_dims(-1)?.eq(Array::arange(CLASSES)?)?;
    ballots.sum_axis(1)?.argmax_axis(1)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut rng = Rng::new(1)?;
    let centres = rng.normal::<f32>([CLASSES, FEATURES])?;
    let labels = rng.integers([KNOWN + QUERIES], 0..CLASSES as u64)?;
    let samples = centres.take(&labels, 0)? + rng.normal::<f32>([KNOWN + QUERIES, FEATURES])? * 1.5;
    let (points, queries) = (samples.slice(s![..KNOWN, ..])?, samples.slice(s![KNOWN.., ..])?);

    let (squared, indices) = nearest(&points, &queries, NEIGHBOURS)?;
    let guesses = vote(&labels.take(&indices, 0)?)?;
    let accuracy = guesses.eq(labels.slice(s![KNOWN..])?)?.mean()?.item()?;
    let distance = squared.slice(s![.., 0])?.sqrt()?.median()?.item()?;
    println!(
        "{QUERIES} queries among {KNOWN} points on {}: {:.1}% right; the median distance to the nearest is {distance:.2}",
        points.device(),
        100.0 * accuracy
    );
    if accuracy > 0.9 { Ok(()) } else { Err("too many queries were misclassified".into()) }
}
