//! Safe `#[rowwise]` functions against raw kernels, and those against the driver's copy.

use anyhow::Result;
use cuprum::{Array, Grid, launch, map_rows_into, s};
use cuprum_kernels::demo::rows::{self as demo, LEN, THREADS};

use super::rig::{Amount, Measurement, Rig, verify, verify_all_written};
use crate::data;
use crate::timing::{Clock, repeat};

/// How many rows of an output are fetched and compared.
const SAMPLES: usize = 16;

/// The relative error allowed in an element.
const ERROR: f64 = 2e-6;

/// From an input to an output: both are whole arrays of shape `[rows, LEN]`.
type Run = fn(&Array<f32>, &mut Array<f32>) -> cuprum::Result<()>;

/// One operation on rows, written three ways.
pub struct Operation {
    safe: Run,
    raw: Run,
    reference: fn(&mut [f64]),
}

pub const SOFTMAX: Operation = Operation {
    safe: |x, out| map_rows_into(demo::softmax, out, x),
    // SAFETY: a block for each row, and whole arrays are aligned.
    raw: |x, out| unsafe { launch(demo::raw_softmax, grid(x), (x, out)) },
    reference: |row| {
        let sum: f64 = row.iter().map(|x| x.exp()).sum();
        row.iter_mut().for_each(|x| *x = x.exp() / sum);
    },
};

pub const RUNNING_MAX: Operation = Operation {
    safe: |x, out| map_rows_into(demo::running_max, out, x),
    // SAFETY: as above.
    raw: |x, out| unsafe { launch(demo::raw_running_max, grid(x), (x, out)) },
    reference: |row| (1..row.len()).for_each(|i| row[i] = row[i].max(row[i - 1])),
};

fn grid(x: &Array<f32>) -> Grid {
    Grid::new(x.len() / LEN, THREADS as usize)
}

/// Noise on a slope, so that the running maximum keeps changing to the end of each row.
fn input(rows: usize) -> Result<Array<f32>> {
    let slope = Array::from_slice(&Vec::from_iter((0..LEN).map(|i| i as f32 / 1024.0)))?;
    Ok(data::signed::<f32>(&[rows, LEN], 1)?.try_add(&slope)?)
}

impl Operation {
    fn verify(&self, run: Run, x: &Array<f32>, out: &mut Array<f32>) -> Result<()> {
        data::poison(out)?;
        run(x, out)?;
        for row in data::positions(x.len() / LEN, SAMPLES, 1) {
            let mut expected = data::to_f64(&x.slice(s![row, ..])?)?;
            (self.reference)(&mut expected);
            let found = data::to_f64(&out.slice(s![row, ..])?)?;
            for (i, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                verify!(
                    (found - expected).abs() <= ERROR * expected.abs(),
                    "element [{row}, {i}] is {found}, and should be {expected}"
                );
            }
        }
        verify_all_written(out)
    }
}

pub fn against_raw(rig: &Rig, operation: &Operation, rows: usize) -> Result<Measurement> {
    let (x, mut out) = (&input(rows)?, Array::empty([rows, LEN])?);
    let batch = |run: Run| {
        let mut out = out.clone();
        repeat(move || Ok(run(x, &mut out)?))
    };
    let amount = Amount::Bytes(2 * x.len() * size_of::<f32>());
    let measurement =
        rig.race(Clock::Device, amount, batch(operation.safe), Ok(batch(operation.raw)))?;

    operation.verify(operation.safe, x, &mut out)?;
    operation.verify(operation.raw, x, &mut out).map(|()| measurement)
}

pub fn raw_against_copy(rig: &Rig, operation: &Operation, rows: usize) -> Result<Measurement> {
    let (x, mut out) = (input(rows)?, Array::empty([rows, LEN])?);
    let bytes = 2 * x.len() * size_of::<f32>();
    let measurement =
        rig.against_copy(Clock::Device, bytes, || Ok((operation.raw)(&x, &mut out)?))?;
    operation.verify(operation.raw, &x, &mut out).map(|()| measurement)
}
