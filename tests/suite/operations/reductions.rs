//! Reductions, against plain loops in `i128` and `f64`.

use cuprum::ndarray::ArrayD;
use cuprum::{Array, Axes, DType, Device, Element, Result, f16, ops, s};
use fastrand::Rng;

use super::catalog::{self, Catalog};
use super::value::{Outcome, Value};
use crate::support::{on_each_device, on_each_gpu, random_shape, random_view};

/// Kahan's sum, so that the reference's own error does not grow with the length.
fn total(values: impl Iterator<Item = f64>) -> f64 {
    let step =
        |(sum, lost): (f64, f64), x: f64| (sum + (x - lost), sum + (x - lost) - sum - (x - lost));
    values.fold((0.0, 0.0), step).0
}

fn reference(name: &str, values: &[Value]) -> Value {
    let (reals, count) = (|| values.iter().map(|x| x.real()), values.len() as f64);
    let mean = total(reals()) / count;
    let squares = |center: f64| total(reals().map(|x| (x - center).powi(2)));
    let first = |better: fn(&Value, &Value) -> bool| {
        let best =
            (0..values.len()).reduce(|a, b| if better(&values[b], &values[a]) { b } else { a });
        values.iter().position(|x| x.is_nan()).or(best).unwrap()
    };
    let join = |whole: fn(i128, i128) -> i128, real: fn(f64, f64) -> f64| {
        let step = |a, b| match (a, b) {
            (Value::Whole(a), Value::Whole(b)) => Value::Whole(whole(a, b)),
            _ => Value::Real(real(a.real(), b.real())),
        };
        values.iter().copied().reduce(step).unwrap()
    };
    match name.trim_end_matches("_axis") {
        "sum" => join(i128::wrapping_add, |a, b| a + b),
        "prod" => join(i128::wrapping_mul, |a, b| a * b),
        "mean" => Value::Real(mean),
        "var" => Value::Real(squares(mean) / count),
        "std" => Value::Real((squares(mean) / (count - 1.0)).sqrt()),
        "norm" => Value::Real(squares(0.0).sqrt()),
        "min" => values[first(Value::lt)],
        "max" => values[first(Value::gt)],
        "argmin" => Value::Whole(first(Value::lt) as i128),
        "argmax" => Value::Whole(first(Value::gt) as i128),
        "any" => reals().any(|x| x != 0.0).into(),
        "all" => reals().all(|x| x != 0.0).into(),
        _ => panic!("no reference for {name}"),
    }
}

/// A choice of axes, and what it does to a shape.
#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    reduced: Vec<usize>,
    keep: bool,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let shape = random_shape(rng, 4, 30_000);
        let reduced = (0..shape.len()).filter(|_| rng.u8(..3) != 0).collect();
        Self { shape, reduced, keep: rng.bool() }
    }

    fn axes(&self) -> Axes {
        if self.keep { Axes::keep(&self.reduced[..]) } else { self.reduced[..].into() }
    }

    fn check(&self, name: &str, got: &Outcome, input: &ArrayD<Value>, what: &str) {
        let is_kept = |axis: &usize| !self.reduced.contains(axis);
        let len =
            |axis| if is_kept(&axis) { Some(self.shape[axis]) } else { self.keep.then_some(1) };
        let shape: Vec<_> = (0..input.ndim()).filter_map(len).collect();
        let order: Vec<_> = (0..input.ndim()).filter(is_kept).chain(self.reduced.clone()).collect();
        let grouped: Vec<_> = input.view().permuted_axes(order).iter().copied().collect();
        let groups = grouped.chunks(self.reduced.iter().map(|&axis| self.shape[axis]).product());
        let epsilons = match (name, got.dtype) {
            ("mean_axis" | "var_axis" | "std_axis" | "norm_axis", DType::F32 | DType::F64) => 16.0,
            ("mean_axis" | "var_axis" | "std_axis" | "norm_axis", _) => 1.0,
            _ => 0.0,
        };
        let exact: Vec<_> = groups.map(|group| reference(name, group)).collect();
        got.assert_near(&shape, &exact, epsilons, &format!("{name} of {what}, {self:?}"));
    }
}

/// Values with many ties, whose sums and products are exact in any order. Only the second kind has
/// NaN, and the third keeps a product from reaching zero or infinity.
fn float<T: Element>(rng: &mut Rng, kind: u64) -> T {
    match (kind, rng.u16(..1000)) {
        (1, 0) => f64::NAN,
        (2, 0..2) => [0.5, 2.0][rng.usize(..2)],
        (2, _) => [-1.0, 1.0][rng.usize(..2)],
        _ => f64::from(rng.i32(-400..=400)) / 4.0,
    }
    .cast()
}

fn integer<T: Element>(rng: &mut Rng, kind: u64) -> T {
    (rng.i64(-100..100) | i64::from(kind == 2)).cast()
}

fn agrees<T: Element>(catalog: Catalog<T>, value: fn(&mut Rng, u64) -> T) -> Result<()> {
    for seed in 0..18 {
        let (rng, kind) = (&mut Rng::with_seed(seed << 8 | T::DTYPE as u64), seed % 3);
        let case = Case::new(rng);
        let (x, host) = random_view(rng, &case.shape, |rng| value(rng, kind))?;
        let (host, what) = (host.mapv(Value::of), format!("{}, seed {seed}", T::DTYPE));
        for &(name, run) in catalog.reductions.iter().filter(|r| r.0 != "prod_axis" || kind == 2) {
            case.check(name, &run(&x, &case.axes())?, &host, &what);
        }
    }
    Ok(())
}

#[test]
fn integer_and_bool_reductions_match_the_reference() {
    on_each_device(|| {
        for_types!(integers, |T| agrees(catalog::integers::<T>(), integer));
        agrees(catalog::booleans(), |rng, kind| rng.f32() < [0.5, 0.002, 0.998][kind as usize])
    });
}

#[test]
fn float_reductions_match_the_reference() {
    on_each_device(|| {
        for_types!(floats, |T| agrees(catalog::floats::<T>(), float));
        Ok(())
    });
}

#[test]
fn extremes_find_the_first_nan_or_tie_sanitize() {
    on_each_device(|| {
        let x = Array::from_slice(&[1.0, f32::NAN, 3.0, f32::NAN])?;
        assert!(x.max()?.item()?.is_nan() && x.min()?.item()?.is_nan());
        assert_eq!((x.argmax()?.item()?, x.argmin()?.item()?), (1, 1));
        assert_eq!(Array::from_slice(&[-1.0f32, -0.0, 0.0])?.argmax()?.item()?, 1);
        assert_eq!(Array::full([1000], f32::NEG_INFINITY)?.argmax()?.item()?, 0);
        Ok(())
    });
}

#[test]
fn no_elements_reduce_as_in_numpy() {
    on_each_device(|| {
        let x = Array::<f32>::zeros([0, 3])?;
        assert_eq!(x.sum()?.item()?, 0.0);
        assert_eq!(x.prod_axis(0)?.to_vec()?, [1.0; 3]);
        assert_eq!(x.norm()?.item()?, 0.0);
        assert!(x.mean()?.item()?.is_nan() && x.var(0)?.item()?.is_nan());
        assert_eq!((x.max_axis(1)?.shape(), x.std_axis(1, 0)?.shape()), (&[0][..], &[0][..]));
        assert!(x.is_nan()?.all()?.item()? && !x.is_nan()?.any()?.item()?);
        assert!(x.allclose(1.0, 0.0, 0.0)?);
        let reversed = Array::<f32>::ones([2, 3])?.slice(s![..0, ..;-1])?;
        assert_eq!(reversed.sum_axis(0)?.to_vec()?, [0.0; 3]);
        Ok(())
    });
}

#[test]
fn half_types_accumulate_in_f32() {
    on_each_device(|| {
        let x = [32e3, 32e3, 32e3, 32e3, -32e3, -32e3, -32e3, -32e3].map(f16::from_f32);
        assert_eq!(Array::from_slice(&x)?.sum()?.item()?, f16::ZERO);
        // The mean, 1024.5, is not an f16.
        let x = Array::from_slice(&[1024.0, 1025.0].map(f16::from_f32))?;
        assert_eq!(x.var(0)?.item()?.to_f32(), 0.25);
        Ok(())
    });
}

#[test]
fn the_variance_survives_a_large_mean_sanitize() {
    on_each_device(|| {
        let x = Array::from_slice(&[4.0f32, 7.0, 13.0, 16.0])? + 1e6;
        assert_eq!((x.var(0)?.item()?, x.var(1)?.item()?), (22.5, 30.0));
        assert_eq!(x.std(9)?.item()?, f32::INFINITY);
        Ok(())
    });
}

#[test]
fn the_standard_deviation_neither_overflows_nor_underflows() {
    on_each_device(|| {
        let around = |center: f64, spread: f64| {
            Array::from_slice(&[center - spread, center + spread].repeat(500))
        };
        for (center, spread) in [(1e20, 1e19), (0.0, 3e38), (1e-30, 1e-31)] {
            let found = around(center, spread)?.cast::<f32>()?.std(0)?.item()?;
            assert!((f64::from(found) / spread - 1.0).abs() < 1e-6, "{found} for {spread}");
        }
        for (center, spread) in [(1e200, 1e199), (0.0, 1e304), (1e-200, 1e-201)] {
            let found = around(center, spread)?.std(0)?.item()?;
            assert!((found / spread - 1.0).abs() < 1e-13, "{found} for {spread}");
        }
        // The first value is as far from the rest as it can be.
        let mut values = vec![1000.0f32; 1 << 20];
        values[0] = -1048576.0 + 1000.0;
        assert_eq!(Array::from_slice(&values)?.var(1)?.item()?, 1048576.0);
        Ok(())
    });
}

#[test]
fn the_norm_neither_overflows_nor_underflows() {
    on_each_device(|| {
        // Every exponent, so the two values also fall on either side of each threshold.
        let scales = |least: f64, count| {
            std::iter::successors(Some(least), |x: &f64| Some(x * 2.0)).take(count)
        };
        let scales32: Vec<f64> = scales(f64::from(f32::from_bits(1)), 275).collect();
        let x = Array::from_slice(&scales32)?.cast::<f32>()?.insert_axis(1)?;
        let norms = (x * Array::from_slice(&[3.0, -4.0])?).norm_axis(1)?;
        assert_eq!(norms.to_vec()?, scales32.iter().map(|x| 5.0 * *x as f32).collect::<Vec<_>>());

        let scales64: Vec<f64> = scales(f64::from_bits(1), 2096).collect();
        let x = Array::from_slice(&scales64)?.insert_axis(1)?;
        let norms = (x * Array::from_slice(&[3.0, -4.0])?).norm_axis(1)?;
        assert_eq!(norms.to_vec()?, scales64.iter().map(|x| 5.0 * x).collect::<Vec<_>>());

        assert_eq!(Array::from_slice(&[1.0, f32::NEG_INFINITY])?.norm()?.item()?, f32::INFINITY);
        assert!(Array::from_slice(&[1e30, f32::NAN])?.norm()?.item()?.is_nan());
        Ok(())
    });
}

#[test]
fn allclose_follows_numpy() {
    on_each_device(|| {
        let close = |a: f32, b: f32, rtol, atol| Array::from_slice(&[a])?.allclose(b, rtol, atol);
        assert!(close(9.0, 10.0, 0.105, 0.0)? && !close(10.0, 9.0, 0.105, 0.0)?);
        assert!(close(0.0, 0.5, 0.0, 0.5)? && !close(0.0, 0.5, 0.5, 0.2)?);
        assert!(close(f32::INFINITY, f32::INFINITY, 0.0, 0.0)?);
        assert!(!close(1.0, f32::INFINITY, 1.0, 1.0)? && !close(f32::NAN, f32::NAN, 1.0, 1.0)?);

        let row = Array::<f16>::arange(500)?;
        let x = row.broadcast_to([300, 500])?.copy()?;
        assert!(x.allclose(&row, 0.0, 0.0)?);
        x.slice(s![299, 499])?.assign(f16::ZERO)?;
        assert!(!x.allclose(&row, 1e-3, 1e-3)?);
        Ok(())
    });
}

#[test]
fn a_reduction_may_write_into_its_input() {
    on_each_device(|| {
        let x = Array::<i64>::arange(6)?.reshape([2, 3])?;
        ops::sum_into(&mut x.slice(s![0, ..;-1])?, &x, 0)?;
        assert_eq!(x.to_vec()?, [7, 5, 3, 3, 4, 5]);
        Ok(())
    });
}

#[test]
fn a_long_f32_sum_stays_accurate() {
    on_each_device(|| {
        let len = if Device::current()?.is_cpu() { 1 << 24 } else { 1 << 28 };
        // Equal values are the hard case: their rounding errors all lean one way.
        for x in [Array::<f32>::random([len], 1)?, Array::full([len], 0.1)?] {
            let exact = total(x.to_vec()?.into_iter().map(f64::from));
            approx::assert_relative_eq!(f64::from(x.sum()?.item()?), exact, max_relative = 1e-6);
        }
        Ok(())
    });
}

#[test]
fn more_than_2_to_the_32_elements_reduce() {
    on_each_gpu(|| {
        let x = Array::<u8>::ones([65_537, 65_537])?;
        assert!(x.sum_axis(1)?.to_vec()? == [65_537; 65_537]);
        let mut last = x.slice(cuprum::s![-1, -2..])?;
        last.assign(2)?;
        assert_eq!(x.argmax()?.item()?, 65_537 * 65_537 - 2);
        last.assign(1)?;
        assert_eq!(x.sum()?.item()?, 4_295_098_369);
        x.slice(s![-1, -1])?.assign(2)?;
        assert_eq!(x.argmax()?.item()?, 4_295_098_368);
        Ok(())
    });
}
