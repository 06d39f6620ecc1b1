//! Rows of Fourier transforms and convolutions. `scripts/peer_bench/transforms.py` must keep the
//! same sizes.

use std::collections::HashSet;
use std::f64::consts::TAU;
use std::fmt::{self, Display};

use anyhow::Result;
use cuprum::fft::{self, Mode, Transform};
use cuprum::{AnyElement, Array, Complex, Component, DType, s};

use super::rig::{Amount, CHECKED, Measurement, Rig, TIMED, batch_of, verify, verify_all_written};
use crate::data;
use crate::timing::{Clock, repeat};

/// The elements of a standard row, unless one transform has more.
const ELEMENTS: usize = 1 << 26;

/// How many bins are summed on the host, and how many outputs of a convolution.
const BINS: usize = 5;
const SAMPLES: usize = 64;

/// A batch of forward transforms.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The input's; a real type makes it an `rfft`.
    pub dtype: DType,
    pub lengths: Vec<usize>,
    pub batch: usize,
    /// Whether the batch is the last axis, and not the first.
    pub columns: bool,
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.dtype {
            DType::ComplexF32 => "fft/c32",
            DType::ComplexF64 => "fft/c64",
            DType::F32 => "rfft/f32",
            _ => "rfft/f64",
        };
        let lengths: Vec<_> = self.lengths.iter().map(usize::to_string).collect();
        write!(f, "{name}/{}{}", lengths.join("x"), if self.columns { "/columns" } else { "" })
    }
}

impl Problem {
    fn filling(elements: usize, dtype: DType, lengths: &[usize], columns: bool) -> Self {
        let batch = (elements / lengths.iter().product::<usize>()).max(1);
        Self { dtype, lengths: lengths.to_vec(), batch, columns }
    }

    /// Seeded problems of about so many elements: powers of two, lengths with small prime factors
    /// and any others, in one to three dimensions.
    pub fn sweep(count: usize, elements: usize) -> Vec<Self> {
        let (mut random, bits) = (fastrand::Rng::with_seed(15), f64::from(elements.ilog2()));
        let mut names = HashSet::new();
        let problem = |number: usize| {
            let rank = [1, 1, 1, 1, 2, 2, 3][random.usize(..7)];
            let columns = rank == 1 && random.u8(..4) == 0;
            let length = |_| {
                let most = if rank == 1 { bits - 2.0 } else { bits / rank as f64 };
                let least = (2.0 + random.f64() * (most - 2.0)).exp2() as usize;
                let is_smooth = |&len: &usize| 210u128.pow(16).is_multiple_of(len as u128);
                match number % 3 {
                    0 => 1 << least.ilog2(),
                    1 => (least..).find(is_smooth).expect("the range has no end"),
                    _ => least,
                }
            };
            let lengths: Vec<_> = (0..rank).map(length).collect();
            let types =
                [DType::ComplexF32, DType::F32, DType::ComplexF32, DType::ComplexF64, DType::F64];
            Self::filling(elements, types[number % types.len()], &lengths, columns)
        };
        (0..).map(problem).filter(|it| names.insert(it.to_string())).take(count).collect()
    }

    /// Times it beside cuFFT, or else for a peer's time.
    pub fn measure(&self, rig: &Rig, against_cufft: bool) -> Result<Measurement> {
        fn complex<U: Component>(it: &Problem, rig: &Rig, cufft: bool) -> Result<Measurement> {
            let input = |seed| data::complex::<U>(&it.shape(), seed);
            it.race(rig, cufft, input, fft::fft, fft::ifft)
        }
        fn real<U: Component>(it: &Problem, rig: &Rig, cufft: bool) -> Result<Measurement> {
            let input = |seed| data::signed::<U>(&it.shape(), seed);
            it.race(rig, cufft, input, fft::rfft, fft::irfft)
        }
        match self.dtype {
            DType::ComplexF32 => complex::<f32>(self, rig, against_cufft),
            DType::ComplexF64 => complex::<f64>(self, rig, against_cufft),
            DType::F32 => real::<f32>(self, rig, against_cufft),
            _ => real::<f64>(self, rig, against_cufft),
        }
    }

    fn shape(&self) -> Vec<usize> {
        let mut shape = self.lengths.clone();
        shape.insert(if self.columns { shape.len() } else { 0 }, self.batch);
        shape
    }

    fn race<T: AnyElement, U: Component>(
        &self,
        rig: &Rig,
        against_cufft: bool,
        input: impl Fn(u64) -> Result<Array<T>>,
        forward: impl Fn(&Array<T>, Transform) -> cuprum::Result<Array<Complex<U>>>,
        inverse: impl Fn(&Array<Complex<U>>, Transform) -> cuprum::Result<Array<T>>,
    ) -> Result<Measurement> {
        let first = usize::from(!self.columns);
        let axes: Vec<_> = (first..first + self.lengths.len()).collect();
        let (along, x) = (Transform::along(axes).lengths(&self.lengths), input(TIMED)?);
        let ours = || Ok(forward(&x, along.clone())?);
        let tolerance = if size_of::<U>() == 4 { 3e-6 } else { 1e-13 };
        let measurement = if against_cufft {
            let plan = rig.cufft().and_then(|cufft| cufft.plan::<T, U>(&x, self.columns));
            let bytes = x.len() * size_of::<T>() + ours()?.len() * size_of::<Complex<U>>();
            let ready = plan.as_ref().map_err(|cause| anyhow::anyhow!("{cause:#}"));
            let theirs = batch_of(ready, |plan, count| plan.run(count));
            let measurement =
                rig.race(Clock::Device, Amount::Bytes(bytes), repeat(ours), theirs)?;
            if let Ok(plan) = plan {
                let error = data::relative_error(&plan.output, &ours()?)?;
                verify!(error < 2.0 * tolerance, "cuFFT's result differs by {error:.1e}");
            }
            measurement
        } else {
            rig.alone(ours)?
        };

        // The way back covers every element, and the sums show that the way there is the right one.
        let x = input(CHECKED)?;
        let spectra = forward(&x, along.clone())?;
        let error = data::relative_error(&inverse(&spectra, along)?, &x)?;
        verify!(error < tolerance, "the inverse differs from the input by {error:.1e}");
        let (line, spectrum) = (self.last_of(&x)?, self.last_of(&spectra)?);
        let values = line.cast::<Complex<f64>>()?.to_vec()?;
        for at in data::positions(spectrum.len(), BINS, 1) {
            let (mut bin, mut rest) = (spectrum.shape().to_vec(), at);
            bin.iter_mut().rev().for_each(|len| (*len, rest) = (rest % *len, rest / *len));
            let found = spectrum.get(&bin)?;
            let found = Complex::new(found.re.cast::<f64>(), found.im.cast());
            let expected = sum(&values, &self.lengths, &bin);
            verify!(
                (found - expected).norm_sqr() < tolerance * tolerance * values.len() as f64,
                "bin {bin:?} is {found}, and should be {expected}"
            );
        }
        Ok(measurement)
    }

    /// The last of the batch.
    fn last_of<T: AnyElement>(&self, array: &Array<T>) -> Result<Array<T>> {
        let batch_first = if self.columns { array.move_axis(-1, 0)? } else { array.clone() };
        let flat = batch_first.reshape([self.batch, cuprum::INFER])?;
        Ok(flat.slice(s![-1, ..])?.reshape(&batch_first.shape()[1..])?)
    }
}

/// One bin of the transform of `values`, by its definition.
fn sum(values: &[Complex<f64>], lengths: &[usize], bin: &[usize]) -> Complex<f64> {
    const RUN: usize = 1024;
    let Some(last) = lengths.len().checked_sub(1) else { return values[0] };
    let root = |j: usize| {
        let turn = (j * bin[last] % lengths[last]) as f64 / lengths[last] as f64;
        let (sin, cos) = (-TAU * turn).sin_cos();
        Complex::new(cos, sin)
    };
    let near: Vec<_> = (0..RUN).map(root).collect();
    let run = |(i, run): (usize, &[Complex<f64>])| {
        root(i * RUN) * run.iter().zip(&near).map(|(x, root)| x * root).sum::<Complex<f64>>()
    };
    let lines = values.chunks(lengths[last]);
    let sums: Vec<_> = lines.map(|line| line.chunks(RUN).enumerate().map(run).sum()).collect();
    sum(&sums, &lengths[..last], bin)
}

/// A standard row: transforms of these lengths, one after another in memory.
pub fn transforms(rig: &Rig, dtype: DType, lengths: &[usize]) -> Result<Measurement> {
    Problem::filling(ELEMENTS, dtype, lengths, false).measure(rig, false)
}

/// A square image with a square filter of an odd side, into an image of the same size.
pub fn convolve(rig: &Rig, side: usize, taps: usize) -> Result<Measurement> {
    let operands = |seed| -> Result<_> {
        Ok((data::signed::<f32>(&[side; 2], seed)?, data::signed::<f32>(&[taps; 2], seed + 1)?))
    };
    let (image, filter) = operands(TIMED)?;
    let measurement = rig.alone(|| Ok(fft::convolve(&image, &filter, Mode::Same)?))?;

    let (image, filter) = operands(CHECKED)?;
    let out = fft::convolve(&image, &filter, Mode::Same)?;
    let (image, filter) = (data::to_f64(&image)?, data::to_f64(&filter)?);
    for at in data::positions(out.len(), SAMPLES, 1) {
        let term = |(tap, weight): (usize, &f64)| {
            let inside = |at: usize, tap| (at + taps / 2).checked_sub(tap).filter(|&it| it < side);
            Some(
                weight
                    * image[inside(at / side, tap / taps)? * side + inside(at % side, tap % taps)?],
            )
        };
        let expected: f64 = filter.iter().enumerate().filter_map(term).sum();
        let found = f64::from(out.get([at / side, at % side])?);
        verify!(
            (found - expected).abs() < 1e-5,
            "element {at} is {found}, and should be {expected}"
        );
    }
    verify_all_written(&out).map(|()| measurement)
}
