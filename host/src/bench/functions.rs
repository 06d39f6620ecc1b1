//! Rows of functions whose arithmetic could outlast their loads and stores.

use anyhow::Result;
use cuprum::{Array, Float, ops};

use super::rig::{Measurement, Rig, verify, verify_all_written};
use crate::data;
use crate::timing::Clock;

/// How many elements of an output are fetched and compared.
const SAMPLES: usize = 128;

/// Measures `run`, whose output must be within a relative `tolerance` of `reference`.
fn measure<T: Float, const N: usize>(
    rig: &Rig,
    inputs: [&Array<T>; N],
    run: impl Fn(&mut Array<T>) -> cuprum::Result<()>,
    reference: impl Fn([f64; N]) -> f64,
    tolerance: f64,
) -> Result<Measurement> {
    let mut out = Array::empty(inputs[0].shape())?;
    let bytes = (N + 1) * out.len() * size_of::<T>();
    let measurement = rig.against_copy(Clock::Device, bytes, || Ok(run(&mut out)?))?;

    data::poison(&out)?;
    run(&mut out)?;
    for position in data::positions(out.len(), SAMPLES, 1) {
        let mut arguments = [0.0; N];
        for (argument, input) in arguments.iter_mut().zip(inputs) {
            *argument = input.get([position])?.cast();
        }
        let (found, expected) = (out.get([position])?.cast::<f64>(), reference(arguments));
        verify!(
            (found - expected).abs() <= tolerance * expected.abs(),
            "element {position} is {found}, and should be {expected}"
        );
    }
    verify_all_written(&out).map(|()| measurement)
}

/// By the series whose terms are all positive.
fn exact_erf(x: f64) -> f64 {
    let terms = (1..200).scan(x, |term, n| {
        *term *= 2.0 * x * x / f64::from(2 * n + 1);
        Some(*term)
    });
    (x + terms.sum::<f64>()) * (-x * x).exp() * std::f64::consts::FRAC_2_SQRT_PI
}

pub fn erf(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = Array::<f32>::random_normal([len], 1)?;
    measure(rig, [&x], |out| ops::erf_into(out, &x), |[x]| exact_erf(x), 3e-7)
}

pub fn pow(rig: &Rig, len: usize) -> Result<Measurement> {
    let (x, y) = (Array::<f32>::random([len], 1)?.try_add(0.5)?, Array::random_normal([len], 2)?);
    measure(rig, [&x, &y], |out| ops::pow_into(out, &x, &y), |[x, y]| x.powf(y), 3e-7)
}

pub fn tanh(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = Array::<f64>::random_normal([len], 1)?;
    measure(rig, [&x], |out| ops::tanh_into(out, &x), |[x]| x.tanh(), 1e-15)
}
