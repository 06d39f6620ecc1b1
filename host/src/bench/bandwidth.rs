//! Rows that memory bounds, against the driver's copy of as many bytes.

use anyhow::Result;
use cuprum::{Array, Element, Number, map_into, ops, reduce_into, s};
use cuprum_kernels::demo;

use super::rig::{CHECKED, Measurement, Rig, TIMED, verify, verify_all_written};
use crate::data;
use crate::timing::{self, Clock};

/// How many elements of an output are fetched and compared.
const SAMPLES: usize = 128;

/// The relative error allowed in a sum of everything, and in sums along an axis.
const SUM_ERROR: f64 = 1e-6;
const AXIS_SUM_ERROR: f64 = 1e-5;

/// Measures `run`, whose output has the first input's shape and must be within `epsilons` of
/// `reference` on each element's inputs.
fn elementwise<T: Element, const N: usize>(
    rig: &Rig,
    inputs: [&Array<T>; N],
    run: impl Fn(&mut Array<T>) -> cuprum::Result<()>,
    reference: impl Fn([f32; N]) -> f32,
    epsilons: f32,
) -> Result<Measurement> {
    let mut out = Array::empty(inputs[0].shape())?;
    let elements = out.len() + inputs.iter().map(|input| input.len()).sum::<usize>();
    let measurement =
        rig.against_copy(Clock::Device, elements * size_of::<T>(), || Ok(run(&mut out)?))?;

    data::poison(&out)?;
    run(&mut out)?;
    verify_elements(&out, inputs, reference, epsilons).map(|()| measurement)
}

fn verify_elements<T: Element, const N: usize>(
    out: &Array<T>,
    inputs: [&Array<T>; N],
    reference: impl Fn([f32; N]) -> f32,
    epsilons: f32,
) -> Result<()> {
    let shape = out.shape();
    for position in data::positions(out.len(), SAMPLES, 1) {
        let axes = shape.iter().zip(out.strides());
        let index: Vec<_> = axes.map(|(len, &stride)| position / stride as usize % len).collect();
        let mut arguments = [0.0; N];
        for (argument, input) in arguments.iter_mut().zip(inputs) {
            *argument = input.broadcast_to(shape)?.get(&index)?.cast();
        }
        let expected: f32 = reference(arguments).cast::<T>().cast();
        let found: f32 = out.get(&index)?.cast();
        verify!(
            (found - expected).abs() <= epsilons * f32::EPSILON * expected.abs(),
            "element {index:?} is {found}, and should be {expected}"
        );
    }
    verify_all_written(out)
}

fn add_arrays<T: Number>(rig: &Rig, a: &Array<T>, b: &Array<T>) -> Result<Measurement> {
    elementwise(rig, [a, b], |out| ops::add_into(out, a, b), |[a, b]| a + b, 0.0)
}

pub fn add<T: Number>(rig: &Rig, left: &[usize], right: &[usize]) -> Result<Measurement> {
    add_arrays::<T>(rig, &data::signed(left, 1)?, &data::signed(right, 2)?)
}

pub fn add_offset(rig: &Rig, len: usize) -> Result<Measurement> {
    let shifted = data::signed(&[len + 1], 1)?.slice(s![1..])?;
    add_arrays::<f32>(rig, &shifted, &data::signed(&[len], 2)?)
}

pub fn transposed_copy(rig: &Rig, side: usize) -> Result<Measurement> {
    let x = data::signed::<f32>(&[side, side], 1)?.t();
    elementwise(rig, [&x], |out| out.assign(&x), |[x]| x, 0.0)
}

/// From images of interleaved channels to a plane for each channel.
pub fn planar_copy(rig: &Rig, shape: [usize; 4]) -> Result<Measurement> {
    let images = Array::<f32>::random(shape, 1)?.try_mul(200.0)?.cast::<u8>()?;
    let planes = images.permute([0, 3, 1, 2])?;
    elementwise(rig, [&planes], |out| out.assign(&planes), |[x]| x, 0.0)
}

pub fn exp(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = Array::<f32>::random_normal([len], 1)?;
    elementwise(rig, [&x], |out| ops::exp_into(out, &x), |[x]| f64::from(x).exp() as f32, 4.0)
}

pub fn pipeline(rig: &Rig, len: usize) -> Result<Measurement> {
    let input = |seed| data::signed::<f32>(&[len], seed);
    let (a, b, c) = (input(1)?, input(2)?, input(3)?);
    let run = |out: &mut Array<f32>| map_into(demo::pipeline, out, (&a, &b, &c));
    elementwise(rig, [&a, &b, &c], run, |[a, b, c]| (a + b) * c - a, 0.0)
}

/// The same as [`pipeline`], written with operators.
pub fn fused_pipeline(rig: &Rig, len: usize) -> Result<Measurement> {
    let input = |seed| data::signed::<f32>(&[len], seed);
    let (mut a, b, c) = (input(TIMED)?, input(2)?, input(3)?);
    let run = |a: &Array<f32>| a.try_add(&b)?.try_mul(&c)?.try_sub(a);
    let measurement =
        rig.against_copy(Clock::Device, 4 * len * size_of::<f32>(), || Ok(run(&a)?))?;

    a = input(CHECKED)?;
    let out = timing::once(|| run(&a))?;
    verify_elements(&out, [&a, &b, &c], |[a, b, c]| (a + b) * c - a, 0.0).map(|()| measurement)
}

pub fn softplus(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = Array::<f32>::random_normal([len], 1)?;
    let reference = |[x]: [f32; 1]| (-f64::from(x).abs()).exp().ln_1p() as f32;
    elementwise(rig, [&x], |out| map_into(demo::softplus, out, &x), reference, 8.0)
}

/// Random values that repeat, so that the host knows a huge array from one period of it.
struct Periodic {
    array: Array<f32>,
    period: Vec<f32>,
}

impl Periodic {
    /// A prime, so that any shorter stride visits the whole period before it repeats.
    const PERIOD: usize = 1_000_003;

    fn new(len: usize, seed: u64) -> Result<Self> {
        let period = Array::<f32>::random([Self::PERIOD], seed)?;
        let repeats = period.broadcast_to([len.div_ceil(Self::PERIOD), Self::PERIOD])?.copy()?;
        let array = repeats.reshape([repeats.len()])?.slice(s![..len])?;
        Ok(Self { array, period: period.to_vec()? })
    }

    /// The sum of `term` over `count` elements, from `start` in steps of `stride`.
    fn sum(&self, start: usize, stride: usize, count: usize, term: fn(f64) -> f64) -> f64 {
        let partial = |start: usize, stride: usize, count: usize| -> f64 {
            let at = |i: usize| self.period[(start + i * stride) % Self::PERIOD];
            (0..count).map(|i| term(at(i).into())).sum()
        };
        let (periods, rest) = (count / Self::PERIOD, count % Self::PERIOD);
        let whole = if periods > 0 { partial(0, 1, Self::PERIOD) } else { 0.0 };
        periods as f64 * whole + partial(start, stride, rest)
    }
}

/// Measures `run`, whose output of that shape must match `reference` at each position.
fn reduction(
    rig: &Rig,
    x: &Array<f32>,
    shape: &[usize],
    run: impl Fn(&mut Array<f32>) -> cuprum::Result<()>,
    reference: impl Fn(usize) -> f64,
    tolerance: f64,
) -> Result<Measurement> {
    let mut out = Array::empty(shape)?;
    let bytes = (x.len() + out.len()) * size_of::<f32>();
    let measurement = rig.against_copy(Clock::Device, bytes, || Ok(run(&mut out)?))?;

    data::poison(&out)?;
    run(&mut out)?;
    verify_sums(&out, reference, tolerance).map(|()| measurement)
}

fn verify_sums(out: &Array<f32>, reference: impl Fn(usize) -> f64, tolerance: f64) -> Result<()> {
    let flat = out.reshape([out.len()])?;
    for position in data::positions(out.len(), SAMPLES, 1) {
        let (found, expected) = (f64::from(flat.get([position])?), reference(position));
        verify!(
            (found - expected).abs() <= tolerance * expected,
            "sum {position} is {found}, and should be {expected}"
        );
    }
    verify_all_written(out)
}

pub fn sum(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = Periodic::new(len, 1)?;
    let run = |out: &mut Array<f32>| ops::sum_into(out, &x.array, ..);
    reduction(rig, &x.array, &[], run, |_| x.sum(0, 1, len, |x| x), SUM_ERROR)
}

pub fn sum_of_squares(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = Periodic::new(len, 1)?;
    let run = |out: &mut Array<f32>| reduce_into(demo::sum_of_squares, out, &x.array, ..);
    reduction(rig, &x.array, &[], run, |_| x.sum(0, 1, len, |x| x * x), SUM_ERROR)
}

/// The same as [`sum_of_squares`], written with an operator and a method.
pub fn fused_sum_of_squares(rig: &Rig, len: usize) -> Result<Measurement> {
    let run = |x: &Periodic| x.array.try_mul(&x.array)?.sum();
    let x = Periodic::new(len, TIMED)?;
    let measurement = rig.against_copy(Clock::Device, len * size_of::<f32>(), || Ok(run(&x)?))?;

    let x = Periodic::new(len, CHECKED)?;
    let out = timing::once(|| run(&x))?;
    verify_sums(&out, |_| x.sum(0, 1, len, |x| x * x), SUM_ERROR).map(|()| measurement)
}

pub fn sum_axis(rig: &Rig, shape: [usize; 2], axis: usize) -> Result<Measurement> {
    let x = Periodic::new(shape[0] * shape[1], 1)?;
    let (matrix, strides, kept) = (x.array.reshape(shape)?, [shape[1], 1], 1 - axis);
    let run = |out: &mut Array<f32>| ops::sum_into(out, &matrix, axis);
    let reference = |i: usize| x.sum(i * strides[kept], strides[axis], shape[axis], |x| x);
    reduction(rig, &matrix, &[shape[kept]], run, reference, AXIS_SUM_ERROR)
}

pub fn var_of_rows(rig: &Rig, [rows, len]: [usize; 2]) -> Result<Measurement> {
    let x = Periodic::new(rows * len, 1)?;
    let matrix = x.array.reshape([rows, len])?;
    let mean = |i: usize, term| x.sum(i * len, 1, len, term) / len as f64;
    let reference = |i: usize| mean(i, |x| x * x) - mean(i, |x| x).powi(2);
    let run = |out: &mut Array<f32>| ops::var_into(out, &matrix, 1, 0);
    reduction(rig, &matrix, &[rows], run, reference, AXIS_SUM_ERROR)
}

pub fn argmax(rig: &Rig, len: usize) -> Result<Measurement> {
    // The values are below 1, so the answer is the first of two planted peaks.
    let x = Array::<f32>::random([len], 1)?;
    let peak = len / 7 * 5;
    for position in [peak, len - 1] {
        x.slice(s![position])?.assign(2.0)?;
    }
    let mut out = Array::empty([])?;
    let measurement = rig.against_copy(Clock::Device, len * size_of::<f32>(), || {
        Ok(ops::argmax_into(&mut out, &x, ..)?)
    })?;

    out.assign(0)?;
    ops::argmax_into(&mut out, &x, ..)?;
    let found = out.item()? as usize;
    verify!(found == peak, "the index is {found}, and should be {peak}");
    Ok(measurement)
}
