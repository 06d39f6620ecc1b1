//! Convolutions, against the defining sum.

use cuprum::fft::{self, Mode};
use cuprum::ndarray::{ArrayD, IxDyn, Slice};
use cuprum::{AnyFloat, Array, Complex, Result, f16, s};
use fastrand::Rng;

use super::{Wide, relative_error, widened};
use crate::isolated::on_mock;
use crate::support::{flat, on_each_device, random_view};

/// The full convolution.
fn sums(a: &ArrayD<Wide>, b: &ArrayD<Wide>) -> ArrayD<Wide> {
    let shape: Vec<_> = a.shape().iter().zip(b.shape()).map(|(m, n)| m + n - 1).collect();
    let mut full = ArrayD::zeros(IxDyn(&shape));
    for (at, &weight) in b.indexed_iter() {
        let shifted = |axis: usize| Slice::from(at[axis]..at[axis] + a.shape()[axis]);
        full.slice_each_axis_mut(|it| shifted(it.axis.index())).scaled_add(weight, a);
    }
    full
}

/// SciPy takes each mode's shape from the middle of the full result.
fn middle(full: &ArrayD<Wide>, shape: &[usize]) -> ArrayD<Wide> {
    let part = |len: usize, kept: usize| Slice::from((len - kept) / 2..(len - kept) / 2 + kept);
    full.slice_each_axis(|it| part(it.len, shape[it.axis.index()])).to_owned()
}

fn check<T: AnyFloat>(
    shapes: [&[usize]; 2],
    value: fn(&mut Rng) -> T,
    tolerance: f64,
) -> Result<()> {
    let rng = &mut Rng::with_seed(shapes.concat().iter().sum::<usize>() as u64);
    let (a, b) = (random_view(rng, shapes[0], value)?.0, random_view(rng, shapes[1], value)?.0);
    let on_host = |x: &Array<T>, values| ArrayD::from_shape_vec(x.shape(), values).unwrap();
    let (host_a, host_b) = (on_host(&a, widened(&a)?), on_host(&b, widened(&b)?));
    let mirrored =
        on_host(&b, host_b.iter().map(Wide::conj).collect::<Vec<_>>().into_iter().rev().collect());
    let full = [sums(&host_a, &host_b), sums(&host_a, &mirrored)];

    let lens = || shapes[0].iter().zip(shapes[1]);
    let valid: Vec<_> = lens().map(|(m, n)| m.abs_diff(*n) + 1).collect();
    let is_nested = lens().all(|(m, n)| m >= n) || lens().all(|(m, n)| m <= n);
    let modes = [(Mode::Full, full[0].shape()), (Mode::Same, shapes[0]), (Mode::Valid, &valid)];
    for &(mode, shape) in &modes[..2 + usize::from(is_nested)] {
        let found = [fft::convolve(&a, &b, mode)?, fft::correlate(&a, &b, mode)?];
        for (found, full) in found.iter().zip(&full) {
            assert_eq!(found.shape(), shape);
            let error = relative_error(&widened(found)?, &flat(&middle(full, shape)));
            assert!(error < tolerance, "{mode:?} of {a:?} and {b:?} is off by {error}");
        }
    }
    Ok(())
}

fn check_real(shapes: [&[usize]; 2]) -> Result<()> {
    check(shapes, |rng| rng.f32() - 0.3, 2e-6)?;
    check(shapes, |rng| rng.f64() - 0.3, 1e-14)
}

fn small_filters() -> Result<()> {
    check_real([&[1], &[1]])?;
    check_real([&[1800], &[9]])?;
    check_real([&[9, 230], &[3, 8]])?;
    check_real([&[2, 5], &[4, 2]])
}

#[test]
fn sanitize_small_filters() {
    on_each_device(small_filters);
}

#[test]
fn the_ptx_of_small_filters_is_right() {
    on_mock(&[], small_filters);
}

#[test]
fn every_mode_matches_the_sum_on_both_routes() {
    let shapes: [[&[usize]; 2]; 12] = [
        [&[700], &[512]],
        [&[700], &[513]],
        [&[6], &[41]],
        [&[600], &[1001]],
        [&[600], &[600]],
        [&[40, 33], &[7, 7]],
        [&[300, 3], &[20, 1]],
        [&[4, 4], &[9, 17]],
        [&[30, 41], &[24, 23]],
        [&[20, 50], &[40, 14]],
        // Too tall for a tile.
        [&[400, 120], &[300, 1]],
        [&[5, 6, 7], &[2, 3, 4]],
    ];
    on_each_device(|| {
        shapes.into_iter().try_for_each(check_real)?;
        for shapes in [shapes[1], shapes[2], shapes[5], shapes[7]] {
            check(shapes, |rng| Complex::new(rng.f32(), rng.f32() - 0.5), 2e-6)?;
            check(shapes, |rng| f16::from_f32(rng.f32()), 1e-3)?;
        }
        Ok(())
    });
}

#[test]
fn a_small_filter_spreads_an_infinity_no_further_than_it_reaches() {
    on_each_device(|| {
        let x = Array::<f32>::ones([20, 30])?;
        x.slice(s![10, 10])?.assign(f32::INFINITY)?;
        let blurred = fft::convolve(&x, &Array::ones([3, 5])?, Mode::Same)?;
        assert_eq!(blurred.is_infinite()?.sum()?.item()?, 15);
        assert_eq!(blurred.is_nan()?.sum()?.item()?, 0);

        // However short the result, and for complex numbers too.
        let z = Array::<Complex<f32>>::ones([230])?;
        z.real().slice(s![0])?.assign(f32::NAN)?;
        let sums = fft::correlate(&z, &Array::ones([224])?, Mode::Valid)?.to_vec()?;
        assert!(sums[0].is_nan());
        assert_eq!(sums[1..], [Complex::from(224.0); 6]);
        Ok(())
    });
}
