//! Matrix products, against cuBLAS.

use std::hint::black_box;

use anyhow::{Context, Result};
use cuprum::{Array, Device, Element, Gemm, Number, Precision, s};

use super::matmul_problem::Problem;
use super::rig::{Amount, Measurement, Rig, batch_of, verify, verify_all_written};
use crate::matmul_reference::{Format, Samples, Tolerance, Values, Worst, with_element};
use crate::timing::{Clock, repeat};
use crate::{data, device};

/// How many products of a batch are sampled.
const SAMPLED_PRODUCTS: usize = 4;

/// cuBLAS may round partial sums to a half type. Its check only has to show that it was given the
/// same problem.
const CUBLAS_SLACK: f64 = 32.0;

/// The reference for a product or a batch of them.
struct Reference {
    samples: Vec<(usize, Samples)>,
    tolerance: Tolerance,
}

fn matrix<T: Element>(array: &Array<T>, index: usize) -> Result<Array<T>> {
    Ok(if array.ndim() == 2 { array.clone() } else { array.slice(s![index, .., ..])? })
}

impl Reference {
    fn new<T: Element>(problem: Problem, a: &Array<T>, b: &Array<T>) -> Result<Self> {
        let indices = data::positions(problem.batch.unwrap_or(1), SAMPLED_PRODUCTS, 1);
        let sample = |&i| Ok((i, Samples::of(&matrix(a, i)?, &matrix(b, i)?, indices.len())?));
        let samples = indices.iter().map(sample).collect::<Result<_>>()?;
        Ok(Self { samples, tolerance: Tolerance::new(problem.format, problem.k, Values::Centred) })
    }

    fn verify<T: Element>(&self, c: &Array<T>, slack: f64) -> Result<()> {
        for (index, samples) in &self.samples {
            let worst = samples.worst(&matrix(c, *index)?, self.tolerance)?;
            let Worst { entry, found, share } = worst.context("the product is empty")?;
            verify!(
                share <= slack,
                "entry [{}, {}] of product {index} is {found}, and should be {}",
                entry.row,
                entry.column,
                entry.value
            );
        }
        verify_all_written(c)
    }
}

/// The kernels that a row may use, which its name starts with.
#[derive(Clone, Copy, PartialEq)]
pub enum Kernels {
    All,
    Sm80,
}

impl Kernels {
    pub fn prefix(self) -> &'static str {
        if self == Self::All { "matmul" } else { "sm_80/matmul" }
    }

    /// Reads a row's whole name.
    pub fn parse(name: &str) -> Option<(Self, Problem)> {
        [Self::All, Self::Sm80].into_iter().find_map(|kernels| {
            Some((
                kernels,
                Problem::parse(name.strip_prefix(kernels.prefix())?.strip_prefix('/')?)?,
            ))
        })
    }

    pub fn gemm<T: Number>(self, problem: Problem) -> Gemm<T::Wide> {
        let gemm = Gemm::new().precision(problem.format.precision());
        if self == Self::All { gemm } else { gemm.__for_sm_80() }
    }
}

/// An unwritten C, and A and B.
pub fn operands<T: Number>(problem: Problem) -> Result<[Array<T>; 3]> {
    let Problem { batch, m, n, k, transposed, .. } = problem;
    device::ensure_room("the product", problem.elements() * size_of::<T>() as f64, 0.0)?;
    let shape =
        |rows: usize, columns: usize| batch.into_iter().chain([rows, columns]).collect::<Vec<_>>();
    let operand = |rows, columns, transposed: bool, seed| -> Result<Array<T>> {
        if !transposed {
            return data::signed(&shape(rows, columns), seed);
        }
        let stored = data::signed(&shape(columns, rows), seed)?;
        Ok(if batch.is_some() { stored.permute([0, 2, 1])? } else { stored.t() })
    };
    let (a, b) = (operand(m, k, transposed[0], 1)?, operand(k, n, transposed[1], 2)?);
    Ok([Array::empty(shape(m, n))?, a, b])
}

pub fn product(rig: &Rig, problem: Problem, kernels: Kernels) -> Result<Measurement> {
    with_element!(problem.format, typed_product(rig, problem, kernels))
}

fn typed_product<T: Number>(rig: &Rig, problem: Problem, kernels: Kernels) -> Result<Measurement> {
    let [mut ours, a, b] = operands::<T>(problem)?;
    let theirs = Array::empty(ours.shape())?;

    let (precision, gemm) = (problem.format.precision(), kernels.gemm::<T>(problem));
    let cublas = batch_of(rig.cublas(), |cublas, count| {
        cublas.multiply(precision, [&theirs, &a, &b], count)
    });
    let multiply = repeat(|| Ok(gemm.apply_into(&mut ours, &a, &b)?));
    let measurement = rig.race(Clock::Device, Amount::Flops(problem.flops()), multiply, cublas)?;

    data::poison(&ours)?;
    gemm.apply_into(&mut ours, &a, &b)?;
    let reference = Reference::new(problem, &a, &b)?;
    reference.verify(&ours, 1.0)?;
    if measurement.baseline.is_ok() {
        reference.verify(&theirs, CUBLAS_SLACK).context("cuBLAS")?;
    }
    Ok(measurement)
}

/// A product that is bound by memory, against a copy of as many bytes as its three arrays have.
pub fn against_copy(rig: &Rig, problem: Problem) -> Result<Measurement> {
    fn typed<T: Number>(rig: &Rig, problem: Problem) -> Result<Measurement> {
        let [mut c, a, b] = operands::<T>(problem)?;
        let (bytes, gemm) = (problem.elements() as usize * size_of::<T>(), Gemm::new());
        let measurement =
            rig.against_copy(Clock::Device, bytes, || Ok(gemm.apply_into(&mut c, &a, &b)?))?;
        data::poison(&c)?;
        gemm.apply_into(&mut c, &a, &b)?;
        Reference::new(problem, &a, &b)?.verify(&c, 1.0).map(|()| measurement)
    }
    with_element!(problem.format, typed(rig, problem))
}

/// An f64 product from two `Vec`s to a new one, against the driver's copies around cuBLAS.
pub fn end_to_end(rig: &Rig, side: usize) -> Result<Measurement> {
    let (problem, shape) = (Problem::square(Format::F64, side), [side, side]);
    let (a, b) = (data::signed::<f64>(&shape, 1)?, data::signed::<f64>(&shape, 2)?);
    let (left, right, c) = (a.to_vec()?, b.to_vec()?, Array::zeros(shape)?);
    let upload = |values: &[f64]| Array::from_slice(values)?.reshape(shape);
    let multiply = |left: &[f64], right: &[f64]| upload(left)?.matmul(&upload(right)?)?.to_vec();

    let baselines = rig.driver().and_then(|driver| Ok((driver, rig.cublas()?)));
    let bare = batch_of(baselines, |(driver, cublas), count| {
        (0..count).try_for_each(|_| {
            driver.upload(&a, &left)?;
            driver.upload(&b, &right)?;
            cublas.multiply(Precision::Full, [&c, &a, &b], 1)?;
            driver.download(&c).map(black_box).map(drop)
        })
    });
    let ours = repeat(|| Ok(multiply(&left, &right).map(black_box).map(drop)?));
    let measurement = rig.race(Clock::Wall, Amount::Flops(problem.flops()), ours, bare)?;

    // The result cannot be poisoned, so swapped operands make whatever the pool still holds wrong.
    let result = multiply(&right, &left)?;
    let result = Device::cpu().scope(|| upload(&result))?;
    Reference::new(problem, &b, &a)?.verify(&result, 1.0).map(|()| measurement)
}
