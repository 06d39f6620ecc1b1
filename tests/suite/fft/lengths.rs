//! Each route and each kind of transform, against the defining sum.

use std::f64::consts::TAU;

use cuprum::fft::{self, Transform};
use cuprum::{Array, Complex, Component, Result, s};
use fastrand::Rng;

use super::Means::{self, Default, Kernels, SmallCard, TinyBlocks};
use super::{Wide, relative_error, widened};
use crate::isolated::on_mock;
use crate::support::{on_each_device, on_each_large_gpu};

/// Of a long line, only so many bins are summed.
const BINS: usize = 24;

/// The defining sum, at some bins.
struct Sums {
    roots: Vec<Wide>,
    bins: Vec<usize>,
}

impl Sums {
    fn new(len: usize) -> Self {
        // The angle is reduced to the nearest quarter turn in integers.
        let root = |k: usize| {
            let quarters = (4 * k + len / 2) / len;
            let rest = (4 * k) as f64 - (quarters * len) as f64;
            let (sin, cos) = (-TAU / 4.0 * rest / len as f64).sin_cos();
            Wide::new(cos, sin) * Wide::new(0.0, -1.0).powu(quarters as u32)
        };
        let (mut rng, edges) = (Rng::with_seed(len as u64), [0, 1, len / 2, len - 1]);
        let bins = match len <= BINS {
            true => (0..len).collect(),
            false => (edges.len()..BINS).map(|_| rng.usize(..len)).chain(edges).collect(),
        };
        Self { roots: (0..len).map(root).collect(), bins }
    }

    /// Term `j` is `line[j]`; they are added in pairs.
    fn sum(&self, line: &[Wide], terms: std::ops::Range<usize>, bin: usize) -> Wide {
        if terms.len() <= 4 {
            return terms.map(|j| line[j] * self.roots[j * bin % line.len()]).sum();
        }
        let middle = terms.start.midpoint(terms.end);
        self.sum(line, terms.start..middle, bin) + self.sum(line, middle..terms.end, bin)
    }

    /// The error of those bins of `found` that it has, over the size that bins have on average.
    fn error(&self, line: &[Wide], found: &[Wide]) -> f64 {
        let bins = self.bins.iter().filter(|&&bin| bin < found.len());
        let error = |&bin: &usize| (found[bin] - self.sum(line, 0..line.len(), bin)).norm_sqr();
        let mean = bins.clone().map(error).sum::<f64>() / bins.count() as f64;
        (mean / line.iter().map(Wide::norm_sqr).sum::<f64>()).sqrt()
    }
}

/// The error that the manual promises.
fn allowed<T>(len: usize) -> f64 {
    let epsilon = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
    epsilon * (len as f64).log2().max(2.0)
}

/// Transforms `count` lines, as rows or as columns, in each way. The last line's bins are sampled;
/// that every other element is right then follows from the way back.
fn check<T: Component>(means: Means, len: usize, count: usize, axis: usize) -> Result<()> {
    let along = || means.of(Transform::along(axis).lengths([len]));
    let shape = if axis == 0 { [len, count] } else { [count, len] };
    let (x, sums) = (Array::<T>::random_normal(shape, len as u64)?, Sums::new(len));
    let z = Array::from_parts(&x, &Array::<T>::random_normal(shape, 0)?)?;
    let last_line = |array: &Array<Complex<T>>| {
        widened(&if axis == 0 { array.t() } else { array.clone() }.slice(s![-1, ..])?)
    };
    let assert_small = |name: &str, error: f64| {
        let share = error / allowed::<T>(len);
        assert!(share <= 1.0, "{name}, axis {axis} of {z:?}, {means:?}: {share} of the bound");
    };

    let spectrum = fft::fft(&z, along())?;
    assert_small("fft", sums.error(&last_line(&z)?, &last_line(&spectrum)?));
    let back = fft::ifft(&spectrum, along())?;
    assert_small("ifft", relative_error(&widened(&back)?, &widened(&z)?) / 2.0);

    let spectrum = fft::rfft(&x, along())?;
    assert_eq!(spectrum.shape()[axis], len / 2 + 1);
    assert_small("rfft", sums.error(&last_line(&x.cast()?)?, &last_line(&spectrum)?));
    let back = fft::irfft(&spectrum, along())?;
    assert_small("irfft", relative_error(&widened(&back)?, &widened(&x)?) / 2.0);
    Ok(())
}

fn check_both_types(means: Means, len: usize, count: usize, axis: usize) -> Result<()> {
    check::<f32>(means, len, count, axis).and_then(|()| check::<f64>(means, len, count, axis))
}

#[test]
fn every_short_length_is_right() {
    on_each_device(|| {
        for (len, means) in (1..=260).flat_map(|len| [(len, Default), (len, Kernels)]) {
            check::<f32>(means, len, 3, len / 2 % 2)?;
            check::<f64>(means, len, 2, 1 - len / 2 % 2)?;
        }
        Ok(())
    });
}

#[test]
fn every_power_of_two_is_right_along_both_axes() {
    on_each_device(|| {
        for (bits, axis) in (1..=15).flat_map(|bits| [(bits, 0), (bits, 1)]) {
            // Enough lines for a second block, which is not full.
            check::<f32>(Kernels, 1 << bits, (8192 >> bits) + 2 - axis, axis)?;
            check::<f64>(Kernels, 1 << bits, (4096 >> bits) + 2 - axis, axis)?;
        }
        check_both_types(SmallCard, 1 << 13, 1, 1)
    });
}

#[test]
fn long_and_awkward_lengths_are_right() {
    let in_one_pass = [1000, 1331, 2187, 4095, 61 * 60, 7000];
    let convolved_in_one_pass = [1021, 2 * 2039, 4099, 2 * 1031, 17 * 19 * 23];
    let in_two_passes = [30_000, 3 << 13, 19_683, 127 * 113, 17 << 10];
    let convolved_in_several = [8209, 2 * 8209];
    let lengths = [&in_one_pass[..], &convolved_in_one_pass, &in_two_passes, &convolved_in_several];
    on_each_device(|| {
        for (i, len) in lengths.concat().into_iter().enumerate() {
            check_both_types(Default, len, 2, 0)?;
            check::<f32>(Kernels, len, if len < 8000 { 2 } else { 1 }, 1)?;
            check::<f64>([Kernels, SmallCard][i % 2], len, if len < 5000 { 2 } else { 1 }, 0)?;
        }
        Ok(())
    });
}

#[test]
fn up_to_four_passes_and_split_launches_are_right() {
    let cases = [(60, 3, 0), (1200, 2, 0), (5400, 2, 1), (405, 15, 1), (101, 3, 0), (298, 9, 1)];
    on_each_device(|| {
        let mut cases = cases.into_iter().chain([(2, 1500, 1), (4, 1500, 0), (1024, 2, 1)]);
        cases.try_for_each(|(len, count, axis)| check_both_types(TinyBlocks, len, count, axis))
    });
}

/// Every kernel and each of its branches, in few blocks.
fn each_kernel() -> Result<()> {
    let powers = [(1, 2, 1), (8, 3, 1), (64, 3, 1), (128, 5, 0), (512, 1, 1), (256, 2, 0)];
    let convolved = [(67, 2, 0), (2 * 67, 2, 1), (127, 2, 0), (2 * 127, 1, 1)];
    let each_radix = (2..=17).map(|radix| (radix * radix.min(16), 2, radix % 2));
    for (len, count, axis) in powers.into_iter().chain(convolved).chain(each_radix) {
        check_both_types(Kernels, len, count, axis)?;
    }
    check_both_types(TinyBlocks, 2 * 101, 1, 1)?;
    check_both_types(SmallCard, 2048, 3, 0)
}

#[test]
fn sanitize_each_kernel() {
    on_each_device(each_kernel);
}

#[test]
fn the_ptx_of_each_kernel_is_right() {
    on_mock(&[], each_kernel);
}

#[test]
fn lines_of_millions_are_right() {
    on_each_large_gpu("2 GiB", || {
        let lengths = [1 << 20, 1_000_000, 1_000_003, 1 << 22, 3 << 21];
        lengths.into_iter().try_for_each(|len| check_both_types(Default, len, 1, 1))
    });
}

#[test]
fn more_than_2_to_the_32_elements_are_right() {
    on_each_large_gpu("33 GiB", || {
        // As a broadcast the input takes no memory, and the lines need several launches.
        let pair = Array::from_slice(&[Complex::new(3.0f32, 1.0), Complex::new(1.0, 5.0)])?;
        let spectra = fft::fft(&pair.broadcast_to([(1 << 31) + 5, 2])?, 1)?;
        for (bin, expected) in [Complex::new(4.0, 6.0), Complex::new(2.0, -4.0)].iter().enumerate()
        {
            let column = spectra.slice(s![.., bin])?;
            for (part, expected) in [(column.real(), expected.re), (column.imag(), expected.im)] {
                assert_eq!([part.min()?.item()?, part.max()?.item()?], [expected; 2]);
            }
        }
        Ok(())
    });
}
