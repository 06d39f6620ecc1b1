//! Rows of random numbers, against the other libraries' generators.

use anyhow::Result;
use cuprum::{Array, Rng};

use super::rig::{Measurement, Rig, verify};
use crate::data;

/// Times `draw`, whose numbers must have this mean and variance.
fn measure(
    rig: &Rig,
    len: usize,
    draw: fn(&mut Rng, &mut Array<f32>) -> cuprum::Result<()>,
    [mean, variance]: [f32; 2],
) -> Result<Measurement> {
    let (mut rng, mut out) = (Rng::new(1)?, Array::empty([len])?);
    let measurement = rig.alone(|| Ok(draw(&mut rng, &mut out)?))?;

    data::poison(&out)?;
    draw(&mut rng, &mut out)?;
    let found = [out.mean()?.item()?, out.var(0)?.item()?];
    let allowed = 8.0 / (len as f32).sqrt();
    verify!(
        (found[0] - mean).abs() <= allowed && (found[1] - variance).abs() <= allowed,
        "the mean and the variance are {found:?}, and should be near {mean} and {variance}"
    );
    Ok(measurement)
}

pub fn uniform(rig: &Rig, len: usize) -> Result<Measurement> {
    measure(rig, len, Rng::uniform_into, [0.5, 1.0 / 12.0])
}

pub fn normal(rig: &Rig, len: usize) -> Result<Measurement> {
    measure(rig, len, Rng::normal_into, [0.0, 1.0])
}
