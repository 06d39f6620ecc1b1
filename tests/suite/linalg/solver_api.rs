//! The solvers and the formulas beside them, as a user meets them: NumPy's results, errors and graphs.

use cuprum::ErrorKind::{Capture, InvalidInput, LinAlg, Shape};
use cuprum::linalg::{self, Cholesky, Lu, MatrixNorm, Triangular};
use cuprum::{Array, Graph, Result, s};
use fastrand::Rng;

use super::{Means, by_each};
use crate::numpy::Cases;
use crate::refusal::assert_fails;
use crate::support::{on_each_device, random_view};

fn view(rng: &mut Rng, shape: &[usize]) -> Result<Array<f64>> {
    Ok(random_view(rng, shape, |rng| 2.0 * rng.f64() - 1.0)?.0)
}

/// Symmetric matrices whose diagonals dominate.
fn positive(batch: &[usize], n: usize, seed: u64) -> Result<Array<f64>> {
    let noise = Array::<f64>::random([batch, &[n, n]].concat(), seed)?;
    noise.try_add(noise.matrix_transpose()?)?.try_add(Array::<f64>::eye(n)? * (2.0 * n as f64))
}

fn solve_like_numpy(cases: &mut Cases) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let shapes: [(&[usize], usize, &[usize]); 12] = [
        (&[], 5, &[5]),
        (&[2, 3], 4, &[4]),
        (&[2, 1], 3, &[4, 3, 2]),
        (&[], 6, &[3, 6, 70]),
        (&[3], 3, &[1, 3, 3, 3]),
        (&[2], 34, &[2, 1, 34, 2]),
        (&[1], 4, &[2, 3, 4, 2]),
        (&[], 35, &[11, 35, 1]),
        (&[2], 0, &[0, 3]),
        (&[0], 3, &[3, 1]),
        (&[0], 40, &[40]),
        (&[], 3, &[3, 0]),
    ];
    for (batch, n, b_shape) in shapes {
        let (x, b) = (view(&mut rng, &[batch, &[n, n]].concat())?, view(&mut rng, b_shape)?);
        let (p, (sign, logarithm)) = (positive(batch, n, 2)?, linalg::slogdet(&x)?);
        for (name, array) in [("x", &x), ("b", &b), ("p", &p)] {
            cases.given(name, array)?;
        }
        for (found, expected) in [
            (linalg::solve(&x, &b)?, "solve(x, b)"),
            (Lu::new(&x)?.solve(&b)?, "solve(x, b)"),
            (linalg::inv(&x)?, "inv(x)"),
            (linalg::det(&x)?, "det(x)"),
            (sign, "slogdet(x)[0]"),
            (logarithm, "slogdet(x)[1]"),
            (linalg::cholesky(&p)?, "cholesky(p)"),
            (Cholesky::new(&p)?.solve(&b)?, "solve(p, b)"),
            (linalg::solve_triangular(&p, &b, Triangular::Upper)?, "solve(np.triu(p), b)"),
        ] {
            assert!(found.is_contiguous(), "{expected}");
            cases.close(&found, &format!("np.linalg.{expected}"), 1e-9)?;
        }
    }
    Ok(())
}

#[test]
fn solutions_and_determinants_are_numpys() {
    Cases::check(|cases| {
        solve_like_numpy(cases)?;
        Means::Kernels.run(|| solve_like_numpy(cases))
    });
}

#[test]
fn norms_traces_and_products_are_numpys() {
    use MatrixNorm::*;
    Cases::check(|cases| {
        let mut rng = Rng::with_seed(3);
        let (mut x, y) = (view(&mut rng, &[3, 4, 3])?.copy()?, view(&mut rng, &[4, 3])?);
        x.slice(s![0, 1, ..])?.assign(0.0)?;
        cases.given("x", &x)?;
        cases.given("y", &y)?;
        for order in ["0", "1", "2", "3.5", "0.5", "-1", "-2", "inf", "-inf"] {
            let found = linalg::vector_norm(&x, order.parse().unwrap(), [0, 2])?;
            let expected = format!("np.linalg.vector_norm(x, ord=float('{order}'), axis=(0, 2))");
            cases.close(&found, &expected, 1e-12)?;
        }
        let found = linalg::vector_norm(&x, 3.0, cuprum::Axes::keep(-1))?;
        cases.close(&found, "np.linalg.vector_norm(x, ord=3, axis=-1, keepdims=True)", 1e-12)?;
        let norms = [Frobenius, Nuclear, One, MinusOne, Two, MinusTwo, Infinity, MinusInfinity];
        for (norm, ord) in norms.into_iter().zip("'fro' 'nuc' 1 -1 2 -2 np.inf -np.inf".split(' '))
        {
            let expected = format!("np.linalg.matrix_norm(x, ord={ord})");
            cases.close(&linalg::matrix_norm(&x, norm)?, &expected, 1e-12)?;
        }
        for offset in [-5, -1, 0, 2] {
            cases.close(
                &linalg::trace(&x, offset)?,
                &format!("np.linalg.trace(x, offset={offset})"),
                1e-12,
            )?;
        }
        cases.close(&linalg::cross(&x, &y, -1)?, "np.cross(x, y)", 1e-12)?;
        cases.close(&linalg::cross(&x, &x.t(), 0)?, "np.cross(x, x.T, axis=0)", 1e-12)?;
        x = positive(&[2], 3, 4)? / 7.0;
        cases.given("x", &x)?;
        for exponent in [-3, -1, 0, 1, 2, 11] {
            let expected = format!("np.linalg.matrix_power(x, {exponent})");
            cases.close(&linalg::matrix_power(&x, exponent)?, &expected, 1e-12)?;
        }
        Ok(())
    });
}

#[test]
fn nothing_leaves_the_range_on_the_way() {
    by_each(&[Means::Default, Means::Kernels], &|| {
        let diagonal =
            |values: &[f64]| Array::<f64>::eye(values.len())?.try_mul(Array::from_slice(values)?);
        let det =
            linalg::det(&diagonal(&[1e200, -1e200, 1e200, 1e-200, 1e-200, 1e-200])?)?.item()?;
        assert!((det + 1.0).abs() < 1e-12, "{det}");
        let exact = Array::from_slice(&[1.0f32, 2.0, 4.0, 2.0])?.reshape([2, 2])?;
        assert_eq!(linalg::det(&exact)?.item()?, -6.0);
        let norm = linalg::vector_norm(&Array::<f32>::full([8], 1e30)?, 3.0, 0)?.item()?;
        assert!((norm / 2e30 - 1.0).abs() < 1e-6, "{norm}");
        assert_eq!(linalg::vector_norm(&Array::<f32>::zeros([0])?, f64::INFINITY, 0)?.item()?, 0.0);

        // The reciprocals of these pivots are infinite.
        for (n, columns) in [(3, 1), (33, 1), (33, 9)] {
            let (a, b) = (diagonal(&vec![1e-310; n])?, Array::full([n, columns], 1e-310)?);
            assert!(linalg::solve(&a, &b)?.allclose(1.0, 1e-12, 0.0)?);
            assert!(Cholesky::new(&a)?.solve(&b)?.allclose(1.0, 1e-12, 0.0)?);
        }
        Ok(())
    });
}

#[test]
fn a_failure_names_its_matrix_and_its_pivot() {
    by_each(&[Means::Default, Means::Kernels], &|| {
        for (batch, n, pivot) in [([2, 3], 4, 2), ([2, 1], 67, 65)] {
            let (b, at) = (Array::<f64>::ones([n])?, format!("pivot {pivot} "));
            let matrix = format!("matrix [1, 0] of a batch of {batch:?}");
            let spoiled = |rows: std::ops::Range<usize>, value: f64| {
                let a = positive(&batch, n, 5)?;
                a.slice(s![1, .., rows, pivot])?.assign(value).map(|()| a)
            };
            let (singular, with_nan) = (spoiled(0..n, 0.0)?, spoiled(n - 1..n, f64::NAN)?);
            assert_fails(
                linalg::solve(&singular, &b),
                LinAlg,
                &["`solve`", &matrix, "singular", &at],
            );
            assert_fails(linalg::cholesky(&singular), LinAlg, &[&matrix, "positive definite", &at]);
            assert_fails(Lu::new(&with_nan), LinAlg, &["`Lu::new`", &matrix, "NaN", &at]);
            assert_fails(linalg::cholesky(&with_nan), LinAlg, &["`cholesky`", &matrix, "NaN"]);
            let refused = linalg::solve_triangular(&singular, &b, Triangular::Upper);
            assert_fails(refused, LinAlg, &["`solve_triangular`", &matrix, "singular", &at]);
            let refused = linalg::solve_triangular(&with_nan, &b, Triangular::UnitLower);
            assert_fails(refused, LinAlg, &[&matrix, "NaN"]);
            if n < 32 {
                // No pivot is ever chosen from above the diagonal.
                assert_fails(
                    linalg::inv(&spoiled(0..1, f64::INFINITY)?),
                    LinAlg,
                    &["`inv`", "infinity"],
                );
                assert_fails(linalg::matrix_power(&singular, -2), LinAlg, &["`matrix_power`", &at]);
                assert!(linalg::det(&with_nan)?.get([1, 0])?.is_nan());
                assert_eq!(linalg::det(&singular)?.get([1, 0])?, 0.0);
                let (sign, logarithm) = linalg::slogdet(&singular)?;
                assert_eq!((sign.get([1, 0])?, logarithm.get([1, 0])?), (0.0, f64::NEG_INFINITY));
            }
        }
        Ok(())
    });
}

#[test]
fn shapes_that_make_no_system_are_named() {
    on_each_device(|| {
        let of = |shape: &[usize]| Array::<f32>::ones(shape);
        let (a, wide) = (of(&[2, 3, 3])?, of(&[2, 3])?);
        assert_fails(linalg::cholesky(&of(&[3])?), Shape, &["`cholesky`", "[3]", "two axes"]);
        assert_fails(linalg::det(&wide), Shape, &["`det`", "square", "2 rows and 3 columns"]);
        assert_fails(
            linalg::solve(&a, &wide),
            Shape,
            &["`solve`", "[2, 3, 3] and [2, 3]", "last axis"],
        );
        assert_fails(linalg::solve(&a, &of(&[])?), Shape, &["`solve`", "and []"]);
        assert_fails(linalg::solve(&a, &of(&[4, 3, 1])?), Shape, &["[2] and [4]", "broadcast"]);
        assert_fails(linalg::trace(&of(&[3])?, 0), Shape, &["`trace`", "[3]"]);
        assert_fails(linalg::cross(&a, &wide.t(), -1), Shape, &["`cross`", "3 and 2 elements"]);
        assert_fails(linalg::matrix_power(&wide, 2), Shape, &["`matrix_power`", "square"]);
        assert_fails(linalg::vector_norm(&a, 2.0, 3), Shape, &["`vector_norm`", "axis 3"]);
        assert_fails(linalg::vector_norm(&a, f64::NAN, 0), InvalidInput, &["`vector_norm`", "NaN"]);
        Ok(())
    });
}

/// A launch that kept the last one's status, tickets or mailbox would go wrong.
fn replay(count: usize, n: usize) -> Result<()> {
    let (mut a, b) = (Array::<f64>::zeros([count, n, n])?, Array::<f64>::random([n, 1], 1)?);
    assert_fails(
        Graph::capture(|| linalg::solve(&a, &b)),
        Capture,
        &["`solve`", "`linalg::Status`"],
    );
    let mut status = linalg::Status::new();
    let (graph, solutions) =
        Graph::capture(|| Ok([status.solve(&a, &b)?, status.cholesky_factor(&a)?.solve(&b)?]))?;
    for (seed, is_spoiled) in [(1, true), (2, false)] {
        a.assign(&positive(&[count], n, seed)?)?;
        if is_spoiled {
            a.slice(s![0, .., 1])?.assign(0.0)?;
        }
        graph.launch()?;
        assert!(
            status.failed()?.to_vec()?.into_iter().eq((0..count).map(|i| i == 0 && is_spoiled))
        );
        for x in &solutions {
            let products = a.matmul(x)?;
            assert!(
                products.slice(s![usize::from(is_spoiled).., .., ..])?.allclose(&b, 0.0, 1e-12)?
            );
        }
        match is_spoiled {
            true => {
                drop(assert_fails(status.check(), LinAlg, &["`solve`", "matrix [0]", "pivot 1 "]))
            }
            false => status.check()?,
        }
    }
    Ok(())
}

#[test]
fn a_graph_solves_anew_and_leaves_its_status_on_the_device() {
    by_each(&[Means::Default, Means::Kernels], &|| replay(3, 5).and_then(|()| replay(2, 66)));
    // With cooperative launches.
    crate::support::on_each_gpu(|| replay(2, 700));
}

#[test]
fn a_status_joins_the_masks_of_its_calls() {
    on_each_device(|| {
        let matrices = |values: &[f32], shape: &[usize]| Array::from_slice(values)?.reshape(shape);
        let (a, b) =
            (matrices(&[1.0, 0.0], &[2, 1, 1, 1])?, matrices(&[-1.0, 1.0, 1.0], &[3, 1, 1])?);
        let mut status = linalg::Status::new();
        status.inv(&a).and(status.cholesky(&b))?;
        assert_eq!(status.failed()?.to_vec()?, [true, false, false, true, true, true]);
        // A status changes no other call.
        assert_fails(linalg::inv(&a), LinAlg, &["`inv`"]);
        let mut status = linalg::Status::new();
        status.inv(&a.squeeze_axis(1)?).and(status.inv(&b))?;
        assert_fails(status.failed(), Shape, &["`Status::failed`", "[3] of `inv`", "[2]"]);
        assert!(!linalg::Status::new().failed()?.item()?);
        Ok(())
    });
}
