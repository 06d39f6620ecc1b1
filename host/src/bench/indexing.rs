//! Joins and scatters, against the driver's copy of as many bytes as they must move.

use anyhow::Result;
use cuprum::{Array, Element, Float, ops};

use super::rig::{Measurement, Rig, verify, verify_all_written};
use crate::data;
use crate::timing::Clock;

/// How many elements of an output are fetched and compared.
const SAMPLES: usize = 128;

/// Joins `count` separate vectors of `len` elements in all: end to end, or as columns if `stacked`.
pub fn join(rig: &Rig, len: usize, count: usize, stacked: bool) -> Result<Measurement> {
    let rows = len / count;
    let part = |seed| Array::<f32>::random([rows], seed);
    let parts = (0..count as u64).map(part).collect::<cuprum::Result<Vec<_>>>()?;
    let mut out = Array::empty(if stacked { vec![rows, count] } else { vec![rows * count] })?;
    let run = |out: &mut Array<f32>| match stacked {
        true => ops::stack_into(out, &parts, 1),
        false => ops::concatenate_into(out, &parts, 0),
    };
    let bytes = 2 * out.len() * size_of::<f32>();
    let measurement = rig.against_copy(Clock::Device, bytes, || Ok(run(&mut out)?))?;

    data::poison(&out)?;
    run(&mut out)?;
    for at in data::positions(out.len(), SAMPLES, 1) {
        let (part, row) = if stacked { (at % count, at / count) } else { (at / rows, at % rows) };
        let (found, expected) = (out.flatten()?.get([at])?, parts[part].get([row])?);
        verify!(found == expected, "element {at} is {found}, and should be {expected}");
    }
    verify_all_written(&out).map(|()| measurement)
}

/// Adds `len` values into `bins` by random `i32` indices. The time includes checking those.
pub fn scatter_add<T: Float>(rig: &Rig, len: usize, bins: usize) -> Result<Measurement> {
    let indices = Array::<f64>::random([len], 1)?.try_mul(bins as f64)?.cast::<i32>()?;
    let values = data::signed::<T>(&[len], 2)?;
    let mut out = Array::<T>::zeros([bins])?;
    let bytes = len * (size_of::<i32>() + size_of::<T>());
    let measurement =
        rig.against_copy(Clock::Device, bytes, || Ok(out.scatter_add(&indices, &values, 0)?))?;

    out.assign(T::ZERO)?;
    out.scatter_add(&indices, &values, 0)?;
    let mut sums = vec![0.0; bins];
    for (bin, value) in indices.to_vec()?.into_iter().zip(values.to_vec()?) {
        sums[bin as usize] += Element::cast::<f64>(value);
    }
    // A half type's last rounding, and the errors of adding in `f32`.
    let allowed = |sum: f64| sum.abs() / 256.0 + 1e-4 * ((len / bins) as f64).sqrt();
    for (bin, (found, sum)) in data::to_f64(&out)?.into_iter().zip(sums).enumerate() {
        verify!((found - sum).abs() <= allowed(sum), "bin {bin} is {found}, and should be {sum}");
    }
    Ok(measurement)
}
