//! Running sums.

use cuprum::ndarray::Axis;
use cuprum::{Array, Device, Element, ErrorKind, Graph, INFER, Result, bf16, f16, ops, s};
use fastrand::Rng;

use crate::refusal::assert_fails;
use crate::support::{on_each_device, on_each_gpu, on_each_large_gpu, random_shape, random_view};

/// Small integers add up exactly in any order, so only the last conversion rounds.
fn check<T: Element>(rng: &mut Rng, shape: &[usize]) -> Result<()> {
    let (x, host) = random_view(rng, shape, |rng| rng.i32(-3..9).cast::<f32>().cast::<T>())?;
    let exact = host.mapv(|value| value.cast::<i64>());
    let add = |sum: &mut i64, value: &i64| {
        *sum += value;
        Some(sum.cast::<T::Sum>())
    };
    assert!(x.cumsum()?.to_vec()? == Vec::from_iter(exact.iter().scan(0, add)), "{x:?}");
    for axis in 0..shape.len() {
        let mut sums = exact.clone();
        sums.accumulate_axis_inplace(Axis(axis), |before, sum| *sum += before);
        let expected = sums.mapv(|sum| sum.cast::<T::Sum>());
        assert!(x.cumsum_axis(axis)?.to_ndarray()? == expected, "{x:?} along {axis}");
        let (mut out, _) = random_view(rng, shape, |_| T::Sum::ZERO)?;
        ops::cumsum_into(&mut out, &x, axis)?;
        assert!(out.to_ndarray()? == expected, "{x:?} along {axis}, into {:?}", out.strides());
    }
    Ok(())
}

#[test]
fn every_type_and_axis_matches_ndarray() {
    let checks = [
        check::<bool>,
        check::<u8>,
        check::<i16>,
        check::<u16>,
        check::<i32>,
        check::<u32>,
        check::<i64>,
        check::<u64>,
        check::<f16>,
        check::<bf16>,
        check::<f32>,
        check::<f64>,
    ];
    on_each_device(|| {
        let rng = &mut Rng::with_seed(38);
        checks.iter().cycle().take(60).try_for_each(|check| {
            let shape = random_shape(rng, 5, 25_000);
            check(rng, &shape)
        })
    });
}

#[test]
fn sanitize_lengths_around_a_chunk_and_a_tile() {
    on_each_device(|| {
        let rng = &mut Rng::with_seed(39);
        let shapes = [[32, 33], [33, 31], [1025, 2], [1, 4097], [257, 33], [520, 13], [0, 3]];
        shapes.iter().try_for_each(|shape| check::<f32>(rng, shape))
    });
}

fn fractions() -> Vec<f32> {
    let mut rng = Rng::with_seed(40);
    (0..1 << 20).map(|_| rng.f32()).collect()
}

#[test]
fn rounding_errors_stay_small() {
    let values = fractions();
    on_each_device(|| {
        let mut exact = 0.0;
        for (&value, sum) in values.iter().zip(Array::from_slice(&values)?.cumsum()?.to_vec()?) {
            exact += f64::from(value);
            assert!((f64::from(sum) - exact).abs() <= 1e-6 * exact, "{sum} is not {exact}");
        }
        Ok(())
    });
}

#[test]
fn a_gpu_gives_the_bits_of_the_cpu() {
    let values = fractions();
    let sums = |shape: [usize; 2], axis| {
        Array::from_slice(&values)?.reshape(shape)?.cumsum_axis(axis)?.to_vec()
    };
    on_each_gpu(|| {
        for (shape, axis) in [
            ([1, 1 << 20], 1),
            ([16, 1 << 16], 1),
            ([1 << 18, 4], 0),
            ([1 << 18, 4], 1),
            ([1024; 2], 0),
            ([1 << 12, 1 << 8], 1),
            ([1 << 9, 1 << 11], 0),
            ([1 << 6, 1 << 14], 0),
        ] {
            assert!(sums(shape, axis)? == Device::cpu().scope(|| sums(shape, axis))?, "{shape:?}");
        }
        // Four levels, and far more warps than the card holds.
        let long = Array::<f32>::random_normal([(1 << 25) + 3000], 1)?;
        for x in
            [long.clone(), long.reshape([INFER, 8])?, long.slice(s![..-24])?.reshape([INFER, 32])?]
        {
            let expected = x.to(&Device::cpu())?.cumsum_axis(0)?;
            assert!(x.cumsum_axis(0)?.to_vec()? == expected.to_vec()?, "{:?}", x.shape());
        }
        Ok(())
    });
}

/// Two levels of totals pass between warps, and must start afresh in each launch.
#[test]
fn sanitize_a_single_pass_gives_the_bits_of_the_cpu_in_each_launch() {
    const LEN: usize = 34_000;
    let mut rng = Rng::with_seed(41);
    let values: Vec<_> = (0..2 * LEN).map(|_| 0.99 + rng.f32() / 50.0).collect();
    let scans = |x: &Array<f32>| {
        let wide = x.slice(s![..4200])?.cast::<f64>()?;
        let down = |columns| wide.reshape([INFER, columns])?.cumprod_axis(0);
        Ok((x.cumsum()?, [down(1)?, down(2)?, down(7)?, down(15)?]))
    };
    on_each_device(|| {
        let mut x = Array::zeros([LEN])?;
        let (graph, (sums, products)) = Graph::capture(|| scans(&x))?;
        for values in values.chunks(LEN) {
            x.copy_from_slice(values)?;
            graph.launch()?;
            let expected = scans(&x.to(&Device::cpu())?)?;
            assert!(sums.to_vec()? == expected.0.to_vec()?);
            for (products, expected) in products.iter().zip(expected.1) {
                assert!(products.to_vec()? == expected.to_vec()?);
            }
        }
        Ok(())
    });
}

#[test]
fn special_values_behave_as_in_numpy() {
    on_each_device(|| {
        let sums = Array::from_slice(&[-0.0, 1.0, f32::INFINITY, f32::NAN, 1.0])?.cumsum()?;
        assert_eq!(format!("{:?}", sums.to_vec()?), "[-0.0, 1.0, inf, NaN, NaN]");
        assert_eq!(Array::full([2], i32::MAX)?.cumsum()?.get([1])?, 2 * i64::from(i32::MAX));
        assert_eq!(Array::full([2], i64::MAX)?.cumsum()?.get([1])?, -2);
        Ok(())
    });
}

#[test]
fn a_graph_repeats_it_in_place() {
    on_each_device(|| {
        let mut x = Array::<i64>::ones([100])?;
        let alias = x.clone();
        let (graph, ()) = Graph::capture(|| ops::cumsum_into(&mut x, &alias, 0))?;
        for expected in [100, 5050] {
            graph.launch()?;
            assert_eq!(x.get([99])?, expected);
        }
        Ok(())
    });
}

#[test]
fn misfits_are_refused() -> Result<()> {
    let x = Array::<f32>::ones([2, 3])?;
    assert_fails(x.cumsum_axis(2), ErrorKind::Shape, &["axis 2", "[2, 3]"]);
    assert_fails(ops::cumsum_into(&mut x.t(), &x, 0), ErrorKind::Shape, &["[2, 3]", "[3, 2]"]);
    let mut repeated = Array::zeros([3])?.broadcast_to([2, 3])?;
    assert_fails(ops::cumsum_into(&mut repeated, &x, 0), ErrorKind::InvalidInput, &["broadcast"]);
    Ok(())
}

#[test]
fn positions_beyond_32_bits_are_reached() {
    const ROWS: usize = (1 << 27) + 1;
    on_each_large_gpu("18 GiB", || {
        let x = Array::full([ROWS, 32], bf16::ONE)?;
        assert_eq!(x.cumsum_axis(1)?.get([ROWS - 1, 30])?, bf16::from_f32(31.0));
        assert_eq!(x.cumsum_axis(0)?.get([ROWS - 1, 31])?, bf16::from_f32(ROWS as f32));
        Ok(())
    });
}
