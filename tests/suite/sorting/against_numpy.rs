//! Quantiles, searches, sets and counts, against NumPy.

use cuprum::{Array, Axes, Element, Result, Rng, f16, s};

use super::awkward;
use crate::numpy::Cases;
use crate::support::{on_each_device, random_view};

fn quantiles<T: Element>(cases: &mut Cases, x: &Array<T>, tolerance: f64) -> Result<()> {
    cases.given("x", x)?;
    cases.run(format!("w = x.astype('f8'); t = 'f{}'", size_of::<T::Mean>()));
    cases.equal(&x.median()?, "np.median(w).astype(t)")?;
    cases.equal(&x.median_axis(-1)?, "np.median(w, -1).astype(t)")?;
    cases.equal(&x.median_axis(Axes::keep(0))?, "np.median(w, 0, keepdims=True).astype(t)")?;
    for q in [0.0, 0.1, 0.999, 1.0] {
        cases.close(
            &x.quantile_axis(q, -1)?,
            &format!("np.quantile(w, {q:?}, -1).astype(t)"),
            tolerance,
        )?;
    }
    let (last, all) = (x.ndim() - 1, "np.quantile(w, 0.37, (-1, 0)).astype(t)");
    cases.close(&x.quantile_axis(0.37, [last, 0])?, all, tolerance)
}

#[test]
fn quantiles_are_numpys() {
    Cases::check(|cases| {
        let mut rng = fastrand::Rng::with_seed(1);
        for shape in [&[1, 1][..], &[5, 4, 6], &[3, 2049], &[2, 3, 10_000], &[1, 300_000]] {
            quantiles(cases, &random_view(&mut rng, shape, |rng| rng.f64() - 0.5)?.0, 0.0)?;
            quantiles(cases, &random_view(&mut rng, shape, |rng| rng.i32(-3..4))?.0, 0.0)?;
            let rare_nan = |rng: &mut fastrand::Rng| match rng.u32(..9000) {
                0 => -f32::NAN,
                _ => rng.f32() * 1e3,
            };
            quantiles(cases, &random_view(&mut rng, shape, rare_nan)?.0, 0.0)?;
        }
        quantiles(cases, &Array::<f16>::random_normal([3, 5000], 1)?, 0.0)?;
        quantiles(cases, &Rng::new(1)?.integers::<i8>([3, 5000], ..)?, 0.0)?;

        let x = Array::from_slice(&[1.0, f32::INFINITY, f32::INFINITY, -f32::INFINITY])?;
        cases.equal(&x.windows(2, 0)?.median_axis(1)?, "np.float32([np.inf, np.inf, np.nan])")?;
        cases.equal(&Array::<f32>::zeros([2, 0])?.median_axis(1)?, "np.float32([np.nan] * 2)")?;
        cases.equal(&Array::<u8>::zeros([2, 0])?.quantile_axis(0.3, 0)?, "np.zeros(0)")
    });
}

fn sets<T: Element>(cases: &mut Cases, rng: &mut fastrand::Rng, shape: &[usize]) -> Result<()> {
    let (x, y) =
        (random_view(rng, shape, awkward::<T>)?.0, random_view(rng, &[3, 9], awkward::<T>)?.0);
    cases.given("x", &x)?;
    cases.given("y", &y)?;
    let sorted = x.flatten()?.sort(0)?;
    cases.equal(&sorted.search_sorted(&y)?, "np.sort(x, None).searchsorted(y)")?;
    cases.equal(&sorted.search_sorted_right(&x)?, "np.sort(x, None).searchsorted(x, 'right')")?;
    cases.equal(&x.is_in(&y)?, "(x[..., None] == y.ravel()).any(-1)")?;
    cases.equal(&y.is_in(&x)?, "(y[..., None] == x.ravel()).any(-1)")?;

    cases.run("values, indices, inverse, counts = np.unique(x, True, True, True)");
    let (all, counted, inverted) = (x.unique_all()?, x.unique_counts()?, x.unique_inverse()?);
    cases.all_equal(&[x.unique()?, all.values, counted.0, inverted.0], "[values] * 4")?;
    let found = [all.indices, all.inverse, inverted.1, all.counts, counted.1];
    cases.all_equal(&found, "indices, inverse, inverse, counts, counts")
}

#[test]
fn searches_and_sets_are_numpys() {
    Cases::check(|cases| {
        let mut rng = fastrand::Rng::with_seed(2);
        for shape in [&[0, 3][..], &[1], &[7, 11], &[20_011]] {
            sets::<u8>(cases, &mut rng, shape)?;
            sets::<f16>(cases, &mut rng, shape)?;
            sets::<f32>(cases, &mut rng, shape)?;
            sets::<i64>(cases, &mut rng, shape)?;
        }
        Ok(())
    });
}

fn histogram<T: Element>(
    cases: &mut Cases,
    x: &Array<T>,
    bins: usize,
    [low, high]: [f64; 2],
) -> Result<()> {
    let weights = Rng::new(1)?.integers::<i64>(x.shape(), -9..9)?;
    cases.given("x", x)?;
    cases.given("w", &weights)?;
    // NumPy's arithmetic can miss a bin by more than it corrects, so only its edges are used.
    cases.run(format!("e = np.histogram_bin_edges(x, {bins}, ({low:?}, {high:?}))"));
    cases.equal(&x.histogram(bins, low, high)?, "np.histogram(x, e)[0]")?;
    cases.equal(
        &x.histogram_weighted(bins, low, high, &weights)?,
        "np.histogram(x, e, weights=w)[0]",
    )
}

#[test]
fn weights_add_up_beyond_the_precision_and_range_of_their_type() {
    on_each_device(|| {
        let weights = Array::<f32>::ones([1001])?;
        weights.slice(s![0])?.assign(16_777_216.0)?;
        let totals = Array::<u8>::zeros([1001])?.bincount_weighted(0, &weights)?;
        assert_eq!(totals.to_vec()?, [16_778_216.0]);
        let bytes = Array::<u8>::ones([1001])?;
        assert_eq!(bytes.bincount_weighted(0, &bytes)?.to_vec()?, [0, 1001u64]);
        Ok(())
    });
}

#[test]
fn counts_are_numpys() {
    Cases::check(|cases| {
        let (mut rng, mut host) = (Rng::new(3)?, fastrand::Rng::with_seed(3));
        for (bins, range) in [
            (1, [0.0, 1.0]),
            (10, [0.1, 0.7]),
            (257, [-3.3, 1e3]),
            (4096, [-1.0, 0.0]),
            (500, [1e3, 1000.3]),
            (9000, [1e3, 1001.0]),
        ] {
            // Each edge, and its neighbours in `f32`.
            let edges = Array::<f64>::linspace(range[0], range[1], bins + 1)?;
            let near =
                |&edge: &f64| [(edge as f32).next_down(), edge as f32, (edge as f32).next_up()];
            let near: Vec<_> = edges.to_vec()?.iter().flat_map(near).collect();
            histogram(cases, &edges, bins, range)?;
            histogram(cases, &Array::from_slice(&near)?, bins, range)?;
            let spread =
                rng.normal::<f32>([30_001])? * (range[1] - range[0]) as f32 + range[0] as f32;
            histogram(cases, &spread, bins, range)?;
            histogram(cases, &random_view(&mut host, &[30, 70], awkward::<f32>)?.0, bins, range)?;
        }
        histogram(cases, &rng.integers::<i16>([5000], -9..9)?, 30, [-0.1, 8.9])?;
        histogram(cases, &rng.integers::<u8>([5000], ..)?, 51, [0.0, 255.0])?;
        histogram(cases, &rng.integers::<i32>([5000], -40..40)?, 100, [-33.0, 17.0])?;
        histogram(cases, &Array::<f32>::full([20_000], 2.0)?, 3, [2.0, 2.0])?;
        histogram(cases, &Array::<f64>::zeros([0])?, 3, [0.0, 1.0])?;

        for (len, end, min_len) in
            [(0, 1, 0), (0, 1, 4), (9, 3, 7), (30_001, 200, 0), (30_001, 50_000, 0)]
        {
            let x = rng.integers::<i64>([2 * len], 0..end)?.slice(s![..;-2])?;
            cases.given("x", &x)?;
            let counts = [x.bincount(min_len)?, x.cast::<i32>()?.bincount(min_len)?];
            cases.all_equal(&counts, &format!("[np.bincount(x, minlength={min_len})] * 2"))?;
            cases
                .equal(&x.cast::<u8>()?.bincount(1)?, "np.bincount(x.astype('u1'), minlength=1)")?;
            let weighted = x.bincount_weighted(1, &(x.cast::<f64>()? * 0.5))?;
            cases.equal(&weighted, "np.bincount(x, x * 0.5, 1).astype('f8')")?;
        }
        Ok(())
    });
}
