//! `softmax` and `log_sum_exp`, against the formulas in `f64`.

use cuprum::ndarray::{ArrayD, Axis, IxDyn};
use cuprum::{Array, Axes, ErrorKind, Float, Graph, Result, bf16, f16};

use crate::isolated::on_mock;
use crate::refusal::assert_fails;
use crate::support::{flat, on_each_device};

const INFINITY: f64 = f64::INFINITY;

fn widened<T: Float>(array: &Array<T>) -> Result<Vec<f64>> {
    array.cast::<f64>()?.to_vec()
}

/// `tolerance` is relative, down to values of `floor`.
#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, floor: f64) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let close = (found - expected).abs() <= tolerance * expected.abs().max(floor);
        assert!(close, "{found} should be {expected}");
    }
}

fn compare<T: Float>(tolerance: f64) -> Result<()> {
    const SHAPE: [usize; 3] = [3, 20, 37];
    let mut rng = fastrand::Rng::with_seed(1);
    // Every type holds these exactly.
    let host = ArrayD::from_shape_simple_fn(IxDyn(&SHAPE), || f64::from(rng.i8(..)) / 32.0);
    let x = Array::from_slice(&flat(&host))?.reshape(SHAPE)?.cast::<T>()?;
    for axes in [&[0][..], &[1], &[2], &[0, 2], &[0, 1, 2]] {
        let weights = host.mapv(f64::exp);
        let sum = |sums: ArrayD<f64>, &axis| sums.sum_axis(Axis(axis)).insert_axis(Axis(axis));
        let totals = axes.iter().fold(weights.clone(), sum);
        let both = || Ok((x.softmax(axes)?, x.log_sum_exp(axes)?));
        // A capture is fused the first time.
        let (graph, captured) = Graph::capture(both)?;
        graph.launch()?;
        for (shares, logarithms) in [cuprum::unfused(both)?, captured] {
            let kept = (0..3).filter(|axis| !axes.contains(axis)).map(|axis| SHAPE[axis]);
            assert_eq!(
                (shares.shape(), logarithms.shape()),
                (&SHAPE[..], &Vec::from_iter(kept)[..])
            );
            // Below this, `f16` is subnormal.
            assert_close(&widened(&shares)?, &flat(&(&weights / &totals)), tolerance, 1e-4);
            assert_close(&widened(&logarithms)?, &flat(&totals.mapv(f64::ln)), tolerance, 1.0);
        }
    }
    assert_eq!(x.log_sum_exp(Axes::keep(1))?.shape(), [3, 1, 37]);
    Ok(())
}

fn extremes<T: Float>() -> Result<()> {
    let rows = [
        [4096.0, 4096.0],
        [-4096.0, -8192.0],
        [-INFINITY, 2.0],
        [-INFINITY, -INFINITY],
        [INFINITY, 2.0],
        [f64::NAN, 2.0],
    ];
    let x = Array::from_slice(rows.as_flattened())?.reshape([6, 2])?.cast::<T>()?;
    let shares = widened(&x.softmax(1)?)?;
    assert_eq!(shares[..6], [0.5, 0.5, 1.0, 0.0, 0.0, 1.0]);
    assert!(shares[6..].iter().all(|share| share.is_nan()), "{shares:?}");

    let logarithms = widened(&x.log_sum_exp(1)?)?;
    let first = widened(&Array::from_slice(&[4096.0 + 2f64.ln()])?.cast::<T>()?)?;
    assert_close(&logarithms[..1], &first, 1e-7, 1.0);
    assert_eq!(logarithms[1..5], [-4096.0, 2.0, -INFINITY, INFINITY]);
    assert!(logarithms[5].is_nan());

    let empty = Array::<T>::zeros([2, 0])?;
    assert_eq!(empty.softmax(1)?.shape(), [2, 0]);
    assert_eq!(widened(&empty.log_sum_exp(1)?)?, [-INFINITY; 2]);
    assert_eq!(empty.log_sum_exp(0)?.shape(), [0]);

    for x in [&x, &empty] {
        assert_fails(x.softmax(2), ErrorKind::Shape, &["softmax", "2"]);
        assert_fails(x.log_sum_exp(2), ErrorKind::Shape, &["log_sum_exp", "2"]);
    }
    Ok(())
}

#[test]
fn each_type_matches_the_formulas_on_any_axes() {
    on_each_device(|| {
        compare::<f64>(1e-14)?;
        compare::<f32>(1e-6)?;
        // Half a unit in the last place, as they are rounded once.
        compare::<f16>(0.000_49)?;
        compare::<bf16>(0.003_91)
    });
}

#[test]
fn large_infinite_and_missing_values_and_bad_axes() {
    on_each_device(|| {
        extremes::<f64>()?;
        extremes::<f32>()?;
        extremes::<f16>()?;
        extremes::<bf16>()
    });
}

#[test]
fn the_gpus_kernels_match_the_formulas_on_the_mock() {
    on_mock(&[], || {
        compare::<f32>(1e-6)?;
        compare::<bf16>(0.003_91)?;
        extremes::<f32>()
    });
}
