//! Programs that iterate on a square grid.

use anyhow::Result;
use cuprum::ndarray::Array2;
use cuprum::{Array, s};

use crate::bench::rig::{CHECKED, Measurement, Rig, TIMED, verify, verify_all_written};
use crate::programs::conjugate_gradient::{TOLERANCE, solve};
use crate::programs::heat::{DIFFUSION, diffuse};
use crate::programs::mandelbrot::counts;
use crate::{data, timing};

/// How many rows, and how many columns, of the plate are sampled.
const HEAT_SAMPLES: usize = 4;
const MANDELBROT_ROWS: usize = 32;

/// The solver updates its residual, which therefore drifts a little from the true one.
const RESIDUAL_DRIFT: f64 = 1.1;

/// The temperature at `[i, j]`, from only the cells that can reach it in so many steps.
fn temperature(initial: &Array<f32>, [i, j]: [usize; 2], steps: usize) -> Result<f32> {
    let reach = |at: usize| at.saturating_sub(steps)..initial.shape()[0].min(at + steps + 1);
    let patch = initial.slice(s![reach(i), reach(j)])?;
    let mut u: Array2<f32> = patch.to_ndarray()?.into_dimensionality()?;
    for _ in 0..steps {
        let old = u.clone();
        for y in 1..u.nrows() - 1 {
            for x in 1..u.ncols() - 1 {
                let around = old[[y - 1, x]] + old[[y + 1, x]] + old[[y, x - 1]] + old[[y, x + 1]];
                u[[y, x]] += (around - old[[y, x]] * 4.0) * DIFFUSION;
            }
        }
    }
    Ok(u[[i - reach(i).start, j - reach(j).start]])
}

pub fn heat(rig: &Rig, side: usize, steps: usize) -> Result<Measurement> {
    let initial = Array::random([side, side], TIMED)?;
    let measurement = rig.alone(|| Ok(diffuse(&initial, steps)?))?;

    let initial = Array::random([side, side], CHECKED)?;
    let out = timing::once(|| diffuse(&initial, steps))?;
    let interior = |seed| data::positions(side - 2, HEAT_SAMPLES, seed).into_iter().map(|i| i + 1);
    for cell in interior(1).flat_map(|i| interior(2).map(move |j| [i, j])) {
        // The host rounds in the same order, so the bits are equal.
        let (found, expected) = (out.get(cell)?, temperature(&initial, cell, steps)?);
        verify!(found == expected, "cell {cell:?} is {found}, and should be {expected}");
    }
    verify_all_written(&out).map(|()| measurement)
}

pub fn mandelbrot(rig: &Rig, side: usize, steps: usize) -> Result<Measurement> {
    let y = Array::linspace(-1.5, 1.5, side)?;
    let x = Array::linspace(-2.0, 1.0, side)?;
    let measurement = rig.alone(|| Ok(counts(&x, &y, steps)?))?;

    let x = Array::linspace(-1.0, 0.5, side)?;
    let out = timing::once(|| counts(&x, &y, steps))?;
    let (x, y) = (x.to_vec()?, y.to_vec()?);
    for i in data::positions(side, MANDELBROT_ROWS, 1) {
        for (j, found) in out.slice(s![i, ..])?.to_vec()?.into_iter().enumerate() {
            let (mut re, mut im, mut expected) = (0f32, 0f32, 0);
            for _ in 0..steps {
                (re, im) = (re * re - im * im + x[j], re * im * 2.0 + y[i]);
                expected += i32::from(re * re + im * im <= 4.0);
            }
            verify!(found == expected, "count [{i}, {j}] is {found}, and should be {expected}");
        }
    }
    Ok(measurement)
}

/// Noise in [0, 1) that the peers' script can make too, so that all take as many steps.
fn right_hand_side(side: usize, offset: u64) -> Vec<f64> {
    const PRIME: u64 = 1_000_003;
    let noise = |i: u64| ((i + offset).pow(2) % PRIME) as f64 / PRIME as f64;
    (0..(side * side) as u64).map(noise).collect()
}

pub fn conjugate_gradient(rig: &Rig, side: usize) -> Result<Measurement> {
    let upload = |values: &[f64]| Array::from_slice(values)?.reshape([side, side]);
    let b = upload(&right_hand_side(side, 1000))?;
    let measurement = rig.alone(|| Ok(solve(&b)?))?;

    let b = right_hand_side(side, 2000);
    let x = timing::once(|| solve(&upload(&b)?))?.to_vec()?;
    let at = |i: usize, j: usize| if i < side && j < side { x[i * side + j] } else { 0.0 };
    let (mut residual, mut norm) = (0.0, 0.0);
    for (index, b) in b.iter().enumerate() {
        let (i, j) = (index / side, index % side);
        let around =
            at(i.wrapping_sub(1), j) + at(i + 1, j) + at(i, j.wrapping_sub(1)) + at(i, j + 1);
        residual += (4.0 * at(i, j) - around - b).powi(2);
        norm += b * b;
    }
    let relative = f64::sqrt(residual / norm);
    verify!(relative <= RESIDUAL_DRIFT * TOLERANCE, "the relative residual is {relative:e}");
    Ok(measurement)
}
