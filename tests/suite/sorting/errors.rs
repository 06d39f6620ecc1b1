//! What is refused, and how the errors read.

use cuprum::ErrorKind::{Capture, InvalidInput, Shape};
use cuprum::{Array, Graph, Result, Rng};

use crate::refusal::assert_fails;

#[test]
fn bad_axes_counts_and_ranges_are_named() -> Result<()> {
    let x = Array::<f32>::zeros([2, 3])?;
    assert_fails(x.sort(2), Shape, &["`sort`", "axis 2", "[2, 3]"]);
    assert_fails(x.argsort_descending(-3), Shape, &["`argsort_descending`", "axis -3"]);
    assert_fails(x.top_k(4, 1), InvalidInput, &["`top_k`", "4 elements", "at most 3"]);
    assert_fails(x.median_axis([0, 0]), Shape, &["`median`", "twice"]);
    assert_fails(x.quantile(1.5), InvalidInput, &["`quantile`", "1.5"]);
    assert_fails(x.quantile(f64::NAN), InvalidInput, &["NaN"]);
    assert_fails(x.search_sorted(&x), Shape, &["`search_sorted`", "one axis", "[2, 3]"]);

    assert_fails(x.histogram(0, 0.0, 1.0), InvalidInput, &["`histogram`", "not 0"]);
    for [low, high] in [[2.0, 1.0], [0.0, f64::NAN], [0.0, 1e39], [f64::NEG_INFINITY, 0.0]] {
        assert_fails(x.histogram(3, low, high), InvalidInput, &[&format!("{low:?} to {high:?}")]);
    }
    assert_fails(x.histogram(1000, 1e6, 1e6 + 1.0), InvalidInput, &["1000 bins", "use fewer"]);
    assert_fails(x.histogram(1000, 0.0, 1e-50), InvalidInput, &["1000 bins", "use fewer"]);
    assert_fails(x.histogram_weighted(3, 0.0, 1.0, &x.t()), Shape, &["[2, 3]", "[3, 2]"]);
    assert_fails(Array::from_slice(&[1, -4])?.bincount(0), InvalidInput, &["`bincount`", "-4"]);
    assert_fails(Array::from_slice(&[u64::MAX])?.bincount(0), InvalidInput, &["unique_counts"]);

    let mut rng = Rng::new(1)?;
    assert_fails(rng.choice_distinct(&x, 3), InvalidInput, &["[2, 3]", "at least 3"]);
    assert_fails(rng.choice(&Array::<f32>::zeros([0])?, [1]), InvalidInput, &["`choice`", "[0]"]);
    assert_fails(rng.choice_weighted(&x, [1], &x), Shape, &["2 slices", "[2, 3]"]);
    for weights in [[0.0, 0.0], [-1.0, 2.0], [1.0, f32::NAN], [1.0, f32::INFINITY]] {
        let drawn = rng.choice_weighted(&x, [1], &Array::from_slice(&weights)?);
        assert_fails(drawn, InvalidInput, &["`choice_weighted`", "range from"]);
    }
    Ok(())
}

#[test]
fn what_waits_is_not_captured() -> Result<()> {
    let x = Array::<u32>::zeros([3])?;
    assert_fails(Graph::capture(|| x.unique()), Capture, &["`unique`"]);
    assert_fails(Graph::capture(|| x.bincount(0)), Capture, &["`bincount`", "`histogram`"]);
    Ok(())
}
