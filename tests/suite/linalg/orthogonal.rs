//! QR, eigh and svd, by LAPACK's scaled residuals.

use cuprum::ndarray::{Array1, s};
use cuprum::{Array, Component, Result, linalg};
use fastrand::Rng;

use super::samples::{
    Host, Kind, THRESHOLD, download_all, factor_residual, orthogonality, rounded, roundoff,
    uniform, upload_all,
};
use super::{Means, by_each};
use crate::support::on_each_gpu;

fn kinds() -> impl Iterator<Item = Kind> {
    Kind::FULL_RANK.into_iter().chain([Kind::RankDeficient])
}

/// Matrices whose structure makes values equal, or reflectors and merges trivial.
fn structured<T: Component>(rng: &mut Rng, shape: (usize, usize)) -> Vec<Host> {
    let (middle, unit) = ((shape.0.min(shape.1) / 2) as f64, roundoff::<T>());
    let beside = |i: usize, j: usize| f64::from(i.abs_diff(j) == 1);
    let on = |i: usize, j: usize| f64::from(i == j);
    let noise = uniform(rng, shape.0, shape.1);
    let formulas: [&dyn Fn(usize, usize) -> f64; 11] = [
        &|_, _| 0.0,
        &|_, _| 1.0,
        &on,
        &beside,
        &|i, j| 2.0 * on(i, j) - beside(i, j),
        // Wilkinson's matrix, and several small ones that are barely joined.
        &|i, j| on(i, j) * (i as f64 - middle).abs() + beside(i, j),
        &|i, j| {
            on(i, j) * ((i % 7) as f64 - 3.0).abs()
                + beside(i, j) * if i / 7 == j / 7 { 1.0 } else { unit.sqrt() }
        },
        &|i, j| 1.0 / (i + j + 1) as f64,
        // Kahan's, whose least singular value is far below its diagonal's.
        &|i, j| 0.9f64.powi(i as i32) * (on(i, j) - 0.4 * f64::from(j > i)),
        &|i, j| noise[[i, j]] * f64::from(i % 3 > 0 && j % 3 > 0),
        // Graded upwards, over the whole range of `f32`.
        &|i, j| {
            noise[[i, j]]
                * 1e-20f64.powf(2.0 - i as f64 / shape.0 as f64 - j as f64 / shape.1 as f64)
        },
    ];
    formulas.iter().map(|it| Host::from_shape_fn(shape, |(i, j)| rounded::<T>(it(i, j)))).collect()
}

/// One batch of every kind, or of just so many.
fn general<T: Component>(rows: usize, columns: usize, count: usize) -> Vec<Host> {
    let rng = &mut Rng::with_seed((rows * 1000 + columns) as u64);
    let mut all = Vec::from_iter(kinds().take(count).map(|it| it.general::<T>(rng, rows, columns)));
    if count > all.len() {
        all.extend(structured::<T>(rng, (rows, columns)));
    }
    all
}

/// Each matrix's values.
fn rows_of<T: Component>(values: &Array<T>) -> Result<Vec<Array1<f64>>> {
    Ok(download_all(values)?[0].rows().into_iter().map(|row| row.to_owned()).collect())
}

#[track_caller]
fn assert_small(what: &str, number: usize, a: &Host, residuals: &[f64]) {
    assert!(
        residuals.iter().all(|&residual| residual < THRESHOLD),
        "{what} of matrix {number}, of {:?}, has the scaled residuals {residuals:?}",
        a.dim()
    );
}

fn check_qr<T: Component>(all: &[Host]) -> Result<()> {
    let (q, r) = linalg::qr(&upload_all::<T>(all)?)?;
    for (number, ((a, q), r)) in
        all.iter().zip(download_all(&q)?).zip(download_all(&r)?).enumerate()
    {
        assert_eq!(q.ncols(), a.nrows().min(a.ncols()));
        assert!(
            r.indexed_iter()
                .all(|((i, j), x)| i < j || x.is_sign_positive() && (i == j || *x == 0.0))
        );
        assert_small(
            "qr",
            number,
            a,
            &[factor_residual::<T>(a, &q.dot(&r)), orthogonality::<T>(&q)],
        );
    }
    Ok(())
}

fn check_eigh<T: Component>(all: &[Host]) -> Result<()> {
    let given = upload_all::<T>(all)?;
    let (values, vectors) = linalg::eigh(&given)?;
    assert_eq!(linalg::eigvalsh(&given)?.to_vec()?, values.to_vec()?);
    for (number, ((a, w), v)) in
        all.iter().zip(rows_of(&values)?).zip(download_all(&vectors)?).enumerate()
    {
        let a = Host::from_shape_fn(a.dim(), |(i, j)| a[[i.max(j), i.min(j)]]);
        assert!(w.iter().is_sorted(), "{w}");
        let residual = factor_residual::<T>(&a, &(&v * &w).dot(&v.t()));
        assert_small("eigh", number, &a, &[residual, orthogonality::<T>(&v)]);
    }
    Ok(())
}

fn check_svd<T: Component>(all: &[Host]) -> Result<()> {
    let given = upload_all::<T>(all)?;
    let (u, values, vt) = linalg::svd(&given)?;
    assert_eq!(linalg::svdvals(&given)?.to_vec()?, values.to_vec()?);
    let sides = download_all(&u)?.into_iter().zip(download_all(&vt)?);
    for (number, ((a, s), (u, vt))) in all.iter().zip(rows_of(&values)?).zip(sides).enumerate() {
        assert!(s.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b), "{s}");
        let residual = factor_residual::<T>(a, &(&u * &s).dot(&vt));
        let v = vt.reversed_axes();
        assert_small("svd", number, a, &[residual, orthogonality::<T>(&u), orthogonality::<T>(&v)]);
    }
    Ok(())
}

/// The checks of one factorisation, in `f32` and in `f64`.
type Checks = [fn(&[Host]) -> Result<()>; 2];
const QR: Checks = [check_qr::<f32>, check_qr::<f64>];
const EIGH: Checks = [check_eigh::<f32>, check_eigh::<f64>];
const SVD: Checks = [check_svd::<f32>, check_svd::<f64>];

const EVERY_KIND: usize = usize::MAX;

fn check([narrow, wide]: Checks, count: usize, shapes: &[[usize; 2]]) -> Result<()> {
    shapes.iter().try_for_each(|&[rows, columns]| {
        narrow(&general::<f32>(rows, columns, count))?;
        wide(&general::<f64>(rows, columns, count))
    })
}

#[test]
fn qr_is_as_accurate_as_lapacks() {
    by_each(&[Means::Default], &|| {
        check(QR, EVERY_KIND, &[[1, 1], [1, 5], [5, 1], [3, 3], [33, 32], [40, 97], [131, 70]])?;
        check(QR, 1, &[[300, 270], [259, 300]])
    });
}

#[test]
fn eigh_is_as_accurate_as_lapacks() {
    by_each(&[Means::Default], &|| {
        check(EIGH, EVERY_KIND, &[1, 2, 3, 8, 17, 32, 33, 65, 100].map(|n| [n, n]))?;
        check(EIGH, 1, &[[261, 261]])
    });
}

#[test]
fn eigh_separates_clusters_and_keeps_null_spaces_orthogonal() {
    by_each(&[Means::Default], &|| {
        let rng = &mut Rng::with_seed(1);
        [6, 31, 90].into_iter().try_for_each(|n| {
            check_eigh::<f32>(&Vec::from_iter(kinds().map(|kind| kind.positive::<f32>(rng, n))))?;
            check_eigh::<f64>(&Vec::from_iter(kinds().map(|kind| kind.positive::<f64>(rng, n))))
        })
    });
}

#[test]
fn svd_is_as_accurate_as_lapacks() {
    by_each(&[Means::Default], &|| {
        let small = [[1, 1], [1, 4], [2, 2], [3, 3], [9, 4], [32, 32], [17, 64]];
        check(SVD, EVERY_KIND, &small)?;
        check(SVD, EVERY_KIND, &[[65, 5], [33, 33], [40, 75], [83, 83]])
    });
}

#[test]
fn jacobi_converges_on_exact_ties_and_exact_zeros() {
    by_each(&[Means::Default], &|| {
        let rng = &mut Rng::with_seed(4);
        [2, 3, 4, 6].into_iter().try_for_each(|n| {
            let mut signs = || Host::from_shape_simple_fn((n, n), || rng.i8(-1..=1).into());
            let all = Vec::from_iter((0..200).map(|_| signs()));
            EIGH.iter().chain(&SVD).try_for_each(|check| check(&all))
        })
    });
}

#[test]
fn tall_matrices_of_any_condition_get_an_orthogonal_q() {
    by_each(&[Means::Default], &|| {
        let (rng, rows) = (&mut Rng::with_seed(2), 8200);
        // The last column nears the first, until Cholesky-QR must give way.
        for digits in [0, 2, 3, 4, 6, 7, 8, 9, 12, 30] {
            let mut a = uniform(rng, rows, 5);
            let near = &a.column(0) + &(&a.column(4) * 0.1f64.powi(digits));
            a.slice_mut(s![.., 4]).assign(&near);
            let (q, _) = linalg::qr(&upload_all::<f64>(&[a.clone()])?)?;
            // The usual scale, of the number of rows, would hide much here.
            assert!(
                orthogonality::<f64>(&download_all(&q)?[0]) * (rows as f64) < 300.0,
                "{digits}"
            );
            check_qr::<f32>(&[a.mapv(rounded::<f32>)])?;
            check_qr::<f64>(&[a])?;
        }
        check(SVD, 2, &[[3, rows]])
    });
}

#[test]
fn the_kernels_are_as_accurate_on_any_card() {
    by_each(&[Means::Kernels, Means::SmallCard], &|| {
        // Several blocks, whose rows on the small card do not fit in shared memory.
        check(QR, 1, &[[900, 7], [70, 67]])?;
        check(QR, 3, &[[400, 3]])
    });
    by_each(&[Means::Kernels], &|| {
        check(EIGH, EVERY_KIND, &[[3, 3], [10, 10]])?;
        check(SVD, EVERY_KIND, &[[3, 3], [7, 12]])?;
        check_eigh::<f64>(&general::<f64>(67, 67, 1))?;
        check_svd::<f32>(&general::<f32>(35, 35, 1))
    });
}

#[test]
fn a_panel_may_just_fill_a_blocks_shared_memory() {
    on_each_gpu(|| {
        // A matrix for each multiprocessor gets one block. Its rows take 256 bytes there, beside 9 KiB.
        let card = cuprum::Device::current()?.properties();
        let most = (card.shared_memory_per_block - (9 << 10)) / 256;
        (most..most + 3).try_for_each(|rows| {
            let a = Array::<f64>::random_normal([card.multiprocessors, rows, 2], 1)?;
            let (q, r) = linalg::qr(&a)?;
            assert!(q.matmul(&r)?.allclose(&a, 0.0, 1e-11)?);
            Ok(())
        })
    });
}

#[test]
fn large_matrices_are_as_accurate() {
    on_each_gpu(|| {
        check(QR, 1, &[[5000, 100], [600, 700], [20_000, 40]])?;
        // The second is rank-deficient, so Householder's panels stream from memory.
        check_qr::<f64>(&[uniform(&mut Rng::with_seed(3), 150_000, 3), Host::ones((150_000, 3))])?;
        check(EIGH, 2, &[[530, 530]])?;
        check(SVD, 2, &[[300, 300]])
    });
}

#[test]
fn sanitize_orthogonal_factorisations_with_matmul() {
    by_each(&[Means::Kernels], &|| {
        check_qr::<f32>(&general::<f32>(390, 3, 1))?;
        check_qr::<f64>(&general::<f64>(37, 34, 2))?;
        check_eigh::<f64>(&general::<f64>(5, 5, 3))?;
        check_svd::<f32>(&general::<f32>(4, 6, EVERY_KIND))?;
        check_eigh::<f32>(&general::<f32>(35, 35, 1))?;
        check_svd::<f64>(&general::<f64>(33, 33, 1))
    });
}
