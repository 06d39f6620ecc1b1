//! The shapes, values and errors of QR, eigh, svd and what rests on them.

use cuprum::{Array, Device, ErrorKind, Graph, Result, linalg, s};
use fastrand::Rng;

use super::{Means, by_each};
use crate::numpy::Cases;
use crate::refusal::assert_fails;
use crate::support::{on_each_device, random_view};

const CLOSE: f64 = 1e-10;

fn view(rng: &mut Rng, shape: &[usize]) -> Result<Array<f64>> {
    Ok(random_view(rng, shape, |rng| rng.f64() - 0.5)?.0)
}

#[test]
fn factors_of_any_view_are_numpys() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1);
        let full: [&[usize]; 5] = [&[4, 4], &[2, 3, 5, 2], &[2, 3, 7], &[2, 34, 34], &[70, 35]];
        for shape in full.into_iter().chain([&[0, 3, 3][..], &[0, 0], &[3, 0], &[2, 0, 4]]) {
            let x = view(rng, shape)?;
            cases.given("x", &x)?;
            cases.run("m, n = x.shape[-2:]; k = min(m, n); q, r = np.linalg.qr(x)");
            cases.run("signs = np.sign(np.diagonal(r, 0, -2, -1))");
            let ((q, r), factor) = (linalg::qr(&x)?, linalg::Qr::new(&x)?);
            for (q, r) in [(q, r), (factor.q()?, factor.r()?)] {
                assert!(q.is_contiguous() && r.is_contiguous());
                cases.close(&q, "q * signs[..., None, :]", CLOSE)?;
                cases.close(&r, "r * signs[..., None]", CLOSE)?;
            }
            let identity = "np.broadcast_to(np.eye(side), x.shape[:-2] + (side, side))";
            let square = |cases: &mut Cases, q: &Array<f64>, side: &str| {
                cases.run(format!("side = {side}"));
                cases.close(&q.matrix_transpose()?.matmul(q)?, identity, CLOSE)
            };
            let (q, r) = linalg::qr_complete(&x)?;
            cases.close(&q.matmul(&r)?, "x", CLOSE)?;
            square(cases, &q, "m")?;

            let (u, values, vt) = linalg::svd(&x)?;
            cases.run("u, s, vt = np.linalg.svd(x, full_matrices=False)");
            cases.close(&values, "s", CLOSE)?;
            cases.close(&u.abs()?, "abs(u)", CLOSE)?;
            cases.close(&vt.abs()?, "abs(vt)", CLOSE)?;
            let (full_u, _, full_vt) = linalg::svd_full(&x)?;
            square(cases, &full_u, "m")?;
            square(cases, &full_vt, "n")?;
            cases.given("U", &full_u)?;
            cases.given("VT", &full_vt)?;
            cases.close(&x, "U[..., :k] * s[..., None, :] @ VT[..., :k, :]", CLOSE)?;
            cases.close(&linalg::pinv(&x)?, "np.linalg.pinv(x)", 1e-8)?;
            cases.equal(&linalg::matrix_rank(&x)?, "np.full(x.shape[:-2], k)")?;

            if shape[shape.len() - 2] == shape[shape.len() - 1] {
                let (values, vectors) = linalg::eigh(&x)?;
                cases.close(&values, "np.linalg.eigvalsh(x)", CLOSE)?;
                cases.close(&vectors.abs()?, "abs(np.linalg.eigh(x)[1])", CLOSE)?;
            }
        }
        Ok(())
    });
}

#[test]
fn least_squares_have_numpys_rank_and_least_norm() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(2);
        for [m, n, rank] in [[9, 4, 4], [9, 4, 2], [3, 8, 3], [5, 5, 0], [80, 40, 25], [36, 50, 35]]
        {
            let x = view(rng, &[m, rank])?.matmul(&view(rng, &[rank, n])?)?;
            cases.given("x", &x)?;
            assert_eq!(linalg::matrix_rank(&x)?.item()?, rank as u64);
            cases.close(&linalg::pinv(&x)?, "np.linalg.pinv(x, 1e-13)", 1e-8)?;
            for b in [view(rng, &[m])?, view(rng, &[m, 3])?] {
                cases.given("b", &b)?;
                cases.close(&linalg::lstsq(&x, &b)?, "np.linalg.lstsq(x, b, None)[0]", 1e-8)?;
                cases.close(
                    &linalg::lstsq_rtol(&x, &b, 0.3)?,
                    "np.linalg.lstsq(x, b, 0.3)[0]",
                    1e-8,
                )?;
            }
            cases.close(&linalg::pinv_rtol(&x, 0.3)?, "np.linalg.pinv(x, 0.3)", 1e-8)?;
            let expected = "np.linalg.matrix_rank(x, 0.3 * np.linalg.norm(x, 2))";
            cases.equal(&linalg::matrix_rank_rtol(&x, 0.3)?, expected)?;
        }

        let pairs: [[&[usize]; 2]; 5] = [
            [&[2, 1, 40, 35], &[3, 40, 2]],
            [&[3, 6, 6], &[6]],
            [&[7, 3], &[2, 7, 0]],
            [&[4, 0], &[4]],
            [&[8192, 2], &[2, 8192, 1]],
        ];
        for [a, b] in pairs {
            let (x, b) = (view(rng, a)?, view(rng, b)?);
            cases.given("x", &x)?;
            cases.given("b", &b)?;
            cases.close(&linalg::lstsq(&x, &b)?, "np.linalg.pinv(x) @ b", 1e-8)?;
            cases.close(&linalg::Qr::new(&x)?.solve(&b)?, "np.linalg.pinv(x) @ b", 1e-8)?;
        }
        Ok(())
    });
}

#[test]
fn the_ends_of_the_range_neither_overflow_nor_underflow() {
    on_each_device(|| {
        for size in [f64::MAX / 8.0, f64::MIN_POSITIVE / 1024.0] {
            let a = Array::from_slice(&[3.0, 4.0, 4.0, -3.0])?.reshape([2, 2])?.try_mul(size)?;
            let is = |found: Array<f64>, expected: &[f64]| {
                found.try_div(size)?.flatten()?.allclose(&Array::from_slice(expected)?, 0.0, 1e-12)
            };
            assert!(is(linalg::qr(&a)?.1, &[5.0, 0.0, 0.0, 5.0])?);
            assert!(is(linalg::eigvalsh(&a)?, &[-5.0, 5.0])?);
            assert!(is(linalg::svdvals(&a)?, &[5.0, 5.0])?);
        }
        // Each column has a scale of its own.
        let a = Array::from_slice(&[3e300, 4e-300, 4e300, -3e-300])?.reshape([2, 2])?;
        let diagonal = linalg::qr(&a)?.1.diagonal(0, 0, 1)?;
        assert!(diagonal.allclose(&Array::from_slice(&[5e300, 5e-300])?, 1e-14, 0.0)?);
        // The singular value is out of range, but the rank is not.
        assert_eq!(linalg::matrix_rank(&Array::full([3, 3], f32::MAX)?)?.item()?, 1);
        Ok(())
    });
}

#[test]
fn least_squares_keep_the_range_and_the_rank_of_f32() {
    on_each_device(|| {
        let pair = |x: f64, y: f64| Array::from_slice(&[x, y]);
        let diagonal = |x, y| Array::<f64>::eye(2)?.try_mul(pair(x, y)?);
        let narrow =
            linalg::lstsq(&diagonal(1e35, 1e30)?.cast::<f32>()?, &pair(1e35, 1e35)?.cast()?)?;
        assert!(narrow.cast::<f64>()?.allclose(&pair(1.0, 1e5)?, 1e-6, 0.0)?);
        let wide = linalg::lstsq(&diagonal(1e305, 1e300)?, &pair(1e305, 1e305)?)?;
        assert!(wide.allclose(&pair(1.0, 1e5)?, 1e-14, 0.0)?);
        // The ratio of these units underflows.
        let least = linalg::lstsq(&diagonal(1e300, 1e286)?, &pair(0.0, 1e-20)?)?;
        assert!(least.allclose(&pair(0.0, 1e-306)?, 1e-14, 0.0)?);

        // With the epsilon of f32, the second singular value would be dropped.
        let x = Array::<f32>::linspace(1000.0, 1001.0, 2000)?;
        let (a, y) = (Array::stack(&[&x.ones_like()?, &x], 1)?, x.try_sub(999.0)?);
        let line = pair(-999.0, 1.0)?;
        assert!(linalg::lstsq(&a, &y)?.cast::<f64>()?.allclose(&line, 1e-6, 0.0)?);
        assert!(linalg::pinv(&a)?.cast::<f64>()?.matmul(&y.cast()?)?.allclose(&line, 1e-4, 0.0)?);
        Ok(())
    });
}

#[test]
fn a_matrix_that_is_not_finite_is_named_and_spoils_no_other() {
    type Call = fn(&mut linalg::Status, &Array<f64>) -> Result<Array<f64>>;
    let test = |n: usize, bad: f64| {
        let clean = Array::<f64>::random_normal([3, n, n], 1)?;
        let a = clean.copy()?;
        a.slice(s![1, -1, 0])?.assign(bad)?;
        let calls: [(&str, Call); 3] = [
            ("`qr`", |status, a| Ok(status.qr(a)?.0)),
            ("`eigh`", |status, a| Ok(status.eigh(a)?.1)),
            ("`svd`", |status, a| Ok(status.svd(a)?.0)),
        ];
        calls.into_iter().try_for_each(|(name, call)| {
            let mut status = linalg::Status::new();
            let found = call(&mut status, &a)?;
            assert_fails(status.check(), ErrorKind::LinAlg, &[name, "matrix [1]", "NaN"]);
            assert_eq!(status.failed()?.to_vec()?, [false, true, false]);
            let others = |all: Array<f64>| all.slice(s![..;2, .., ..])?.to_vec();
            assert_eq!(others(found)?, others(call(&mut status, &clean)?)?);
            Ok(())
        })
    };
    by_each(&[Means::Default], &|| test(34, f64::NAN).and(test(33, f64::INFINITY)));
    by_each(&[Means::Default, Means::Kernels], &|| {
        test(3, f64::NAN).and(test(5, -f64::NAN)).and(test(4, -f64::INFINITY))
    });
}

#[test]
fn eigh_reads_only_the_lower_triangle() {
    on_each_device(|| {
        let a = Array::from_slice(&[2.0, f32::NAN, 0.0, -1.0])?.reshape([2, 2])?;
        let (values, vectors) = linalg::eigh(&a)?;
        assert_eq!(
            (values.to_vec()?, vectors.to_vec()?),
            (vec![-1.0, 2.0], vec![0.0, 1.0, 1.0, 0.0])
        );
        Ok(())
    });
}

#[test]
fn misuse_of_the_orthogonal_factorisations_is_refused() {
    on_each_device(|| {
        let ones = |shape: &[usize]| Array::<f64>::ones(shape);
        let (vector, tall, wide) = (ones(&[3])?, ones(&[3, 2])?, ones(&[2, 3])?);
        assert_fails(linalg::qr(&vector), ErrorKind::Shape, &["`qr`", "[3]"]);
        assert_fails(linalg::svd(&vector), ErrorKind::Shape, &["`svd`", "[3]"]);
        assert_fails(linalg::lstsq(&vector, &vector), ErrorKind::Shape, &["`lstsq`", "[3]"]);
        assert_fails(linalg::eigh(&tall), ErrorKind::Shape, &["`eigh`", "square"]);
        assert_fails(linalg::lstsq(&wide, &vector), ErrorKind::Shape, &["`lstsq`", "2 rows"]);
        assert_fails(linalg::Qr::new(&tall)?.solve(&wide), ErrorKind::Shape, &["3 rows"]);
        assert_fails(linalg::Qr::new(&wide)?.solve(&wide), ErrorKind::Shape, &["`lstsq` accepts"]);
        for rtol in [-1.0, f64::NAN] {
            assert_fails(linalg::pinv_rtol(&tall, rtol), ErrorKind::InvalidInput, &["`rtol`"]);
        }
        let deficient = linalg::Qr::new(&tall.try_mul(Array::from_slice(&[1.0, 0.0])?)?)?;
        assert_fails(deficient.solve(&vector), ErrorKind::LinAlg, &["singular", "pivot 1"]);
        let infinite = tall.try_div(0.0)?;
        assert_fails(linalg::matrix_rank(&infinite), ErrorKind::LinAlg, &["`matrix_rank`", "NaN"]);
        if !tall.device().is_cpu() {
            let elsewhere = vector.to(&Device::cpu())?;
            assert_fails(linalg::lstsq(&tall, &elsewhere), ErrorKind::DeviceMismatch, &["`lstsq`"]);
        }
        Ok(())
    });
}

#[test]
fn a_graph_replays_the_orthogonal_factorisations() {
    on_each_device(|| {
        let mut a = Array::<f64>::zeros([8192, 34])?;
        let (square, b) = (a.slice(s![..34, ..])?, a.slice(s![.., 33])?);
        let tall = a.slice(s![.., ..2])?;
        let work = || -> Result<_> {
            let fit = linalg::Qr::new(&tall)?.solve(&b)?;
            Ok([fit, linalg::eigh(&square)?.1, linalg::pinv(&square)?])
        };
        let mut status = linalg::Status::new();
        let (graph, results) = Graph::capture(|| {
            let qr = status.qr_factor(&tall)?;
            Ok([status.qr_solve(&qr, &b)?, status.eigh(&square)?.1, status.pinv(&square)?])
        })?;
        for seed in 1..3 {
            a.assign(Array::random_normal([8192, 34], seed)?)?;
            graph.launch()?;
            status.check()?;
            for (found, expected) in results.iter().zip(work()?) {
                assert!(found.allclose(&expected, 0.0, 1e-12)?);
            }
        }
        a.assign(f64::NAN)?;
        graph.launch()?;
        assert_fails(status.check(), ErrorKind::LinAlg, &["`Qr::new`", "NaN"]);
        Ok(())
    });
}
