//! Cholesky, LU and triangular solves, by LAPACK's scaled residuals.

use cuprum::linalg::{self, Cholesky, Lu, Triangular};
use cuprum::ndarray::Axis;
use cuprum::{Array, Component, Result};
use fastrand::Rng;

use super::samples::{
    Host, Kind, THRESHOLD, download_all, factor_residual, solve_residual, uniform, upload_all,
};
use super::{Means, by_each};
use crate::support::on_each_gpu;

/// The count of matrices, their side, and their right-hand sides.
type Size = [usize; 3];

/// On each side of every change of kernel, for matrices and for right-hand sides.
const SMALL: [Size; 8] =
    [[3, 1, 1], [37, 3, 2], [5, 5, 65], [9, 16, 1], [2, 17, 3], [5, 32, 9], [2, 33, 1], [1, 64, 9]];
const MEDIUM: [Size; 3] = [[2, 65, 2], [1, 100, 40], [1, 131, 1]];

/// Stacks that are row-major, column-major and reversed, in turn.
fn laid_out<T: Component>(all: &[Host], layout: usize) -> Result<Array<T>> {
    let a = upload_all::<T>(all)?;
    match layout % 3 {
        0 => Ok(a),
        1 => a.matrix_transpose()?.copy()?.matrix_transpose(),
        _ => a.flip(..)?.copy()?.flip(..),
    }
}

fn assert_small(residual: f64, what: &str, kind: Kind, size: Size) {
    // LAPACK set its threshold for small matrices. Its own residuals grow with the pivots of large ones.
    let allowed = THRESHOLD * (size[1] as f64 / 256.0).max(1.0);
    assert!(residual < allowed, "{what}: {residual} for {kind:?} {size:?}");
}

/// Has `solve` solve with `a`, for right-hand sides whose solutions are of moderate size.
fn check_solution<T: Component>(
    a: &[Host],
    (kind, size): (Kind, Size),
    what: &str,
    solve: &dyn Fn(&Array<T>) -> Result<Array<T>>,
) -> Result<()> {
    let mut rng = Rng::with_seed(size[1] as u64);
    let b = Vec::from_iter(a.iter().map(|a| a.dot(&uniform(&mut rng, size[1], size[2]))));
    let b = laid_out::<T>(&b, size[1] + size[2])?;
    let x = solve(&b)?;
    assert!(x.is_contiguous() && x.shape() == b.shape());
    for ((a, x), b) in a.iter().zip(download_all(&x)?).zip(download_all(&b)?) {
        assert_small(solve_residual::<T>(a, &x, &b), what, kind, size);
    }
    Ok(())
}

fn check_cholesky<T: Component>(kind: Kind, size @ [count, n, _]: Size) -> Result<()> {
    let mut rng = Rng::with_seed(n as u64);
    let a = Vec::from_iter((0..count).map(|_| kind.positive::<T>(&mut rng, n)));
    let lower =
        |a: &Host| Host::from_shape_fn((n, n), |(i, j)| if j > i { f64::NAN } else { a[[i, j]] });
    let factor = Cholesky::new(&laid_out::<T>(&Vec::from_iter(a.iter().map(lower)), n)?)?;
    for (a, l) in a.iter().zip(download_all(&factor.l()?)?) {
        assert!(l.indexed_iter().all(|((i, j), &it)| if j > i {
            it == 0.0
        } else {
            i > j || it > 0.0
        }));
        assert_small(factor_residual::<T>(a, &l.dot(&l.t())), "L·Lᵀ", kind, size);
    }
    check_solution(&a, (kind, size), "Cholesky::solve", &|b| factor.solve(b))
}

fn check_lu<T: Component>(kind: Kind, size @ [count, n, _]: Size) -> Result<()> {
    let mut rng = Rng::with_seed(n as u64);
    let a = Vec::from_iter((0..count).map(|_| kind.general::<T>(&mut rng, n, n)));
    let given = laid_out::<T>(&a, n)?;
    let lu = Lu::new(&given)?;
    let (l, u, rows) =
        (download_all(&lu.l()?)?, download_all(&lu.u()?)?, lu.permutation()?.to_vec()?);
    for (i, a) in a.iter().enumerate() {
        let rows = Vec::from_iter(rows[i * n..][..n].iter().map(|&row| row as usize));
        assert!((0..n).all(|row| rows.contains(&row)), "{rows:?}");
        assert!(l[i].iter().all(|it| it.abs() <= 1.0), "a pivot is not its column's greatest");
        let residual = factor_residual::<T>(&a.select(Axis(0), &rows), &l[i].dot(&u[i]));
        assert_small(residual, "L·U", kind, size);
    }
    if n <= 33 {
        check_solution(&a, (kind, size), "solve", &|b| linalg::solve(&given, b))?;
    }
    check_solution(&a, (kind, size), "Lu::solve", &|b| lu.solve(b))
}

fn check_triangular<T: Component>(part: Triangular, size @ [count, n, _]: Size) -> Result<()> {
    let mut rng = Rng::with_seed(n as u64);
    let is_lower = matches!(part, Triangular::Lower | Triangular::UnitLower);
    let is_unit = matches!(part, Triangular::UnitLower | Triangular::UnitUpper);
    let is_read = |i: usize, j: usize| if i == j { !is_unit } else { (j < i) == is_lower };
    let mut given = vec![Host::from_elem((n, n), f64::NAN); count];
    let mut meant = vec![Host::eye(n); count];
    for (given, meant) in given.iter_mut().zip(&mut meant) {
        for ((i, j), &value) in
            uniform(&mut rng, n, n).indexed_iter().filter(|((i, j), _)| is_read(*i, *j))
        {
            given[[i, j]] = if i == j { 2.0f64.copysign(value) } else { value / 4.0 };
            meant[[i, j]] = given[[i, j]];
        }
    }
    let t = laid_out::<T>(&given, n + part as usize)?;
    let what = format!("{part:?}");
    check_solution(&meant, (Kind::Random, size), &what, &|b| linalg::solve_triangular(&t, b, part))
}

const PARTS: [Triangular; 4] =
    [Triangular::Lower, Triangular::Upper, Triangular::UnitLower, Triangular::UnitUpper];

/// Every operation at each size, with the types and the kinds of matrix taking turns.
fn check_sizes(sizes: &[Size], first: usize) -> Result<()> {
    for (turn, &size) in (first..).zip(sizes) {
        let (kind, part) = (Kind::FULL_RANK[turn / 2 % 6], PARTS[turn / 2 % 4]);
        if turn % 2 == 0 {
            check_cholesky::<f32>(kind, size)?;
            check_lu::<f64>(kind, size)?;
            check_triangular::<f32>(part, size)?;
        } else {
            check_cholesky::<f64>(kind, size)?;
            check_lu::<f32>(kind, size)?;
            check_triangular::<f64>(part, size)?;
        }
    }
    Ok(())
}

#[test]
fn every_kind_of_matrix_is_solved_as_lapack_would() {
    by_each(&[Means::Default], &|| {
        (0..12).try_for_each(|first| check_sizes(&[&SMALL[..], &MEDIUM].concat(), first))
    });
}

#[test]
fn the_kernels_solve_every_kind_of_matrix() {
    by_each(&[Means::Kernels], &|| {
        check_sizes(&SMALL, 0)?;
        check_sizes(&MEDIUM, 8)?;
        check_sizes(&[[3, 7, 2]; 12], 0)?;
        check_sizes(&[[1, 35, 1]; 6], 6)
    });
}

#[test]
fn a_panels_blocks_agree_on_its_pivots() {
    // Three small blocks; then two matrices of two large blocks, which take turns.
    by_each(&[Means::Kernels], &|| check_lu::<f64>(Kind::Random, [1, 260, 1]));
    by_each(&[Means::SmallCard], &|| check_lu::<f32>(Kind::Random, [2, 258, 1]));
}

#[test]
fn a_panel_may_have_more_rows_than_the_card_has_threads() {
    by_each(&[Means::SmallCard], &|| check_lu::<f64>(Kind::Random, [1, 535, 1]));
}

#[test]
fn a_batch_that_outgrows_the_cache_is_factored_in_groups_of_panels() {
    by_each(&[Means::Default], &|| {
        let a = Array::<f64>::random_normal([44, 270, 270], 1)?;
        let x = Array::random([270, 1], 2)?;
        assert!(linalg::solve(&a, &a.matmul(&x)?)?.allclose(&x, 0.0, 1e-8)?);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn blocks_that_wait_for_each_other_are_launched_cooperatively() {
    use cuprum::{Graph, Stream};

    use crate::runtime::mock::{calls, launches, with_mock};
    // The mock refuses such a launch of more than its four blocks. Nothing is computed.
    with_mock(&[], || {
        let a = Array::<f32>::zeros([3, 300, 300])?;
        let factor = || linalg::Status::new().lu_factor(&a).map(drop);
        factor()?;
        Stream::current()?.synchronize()?;
        // Only the first of five panels needs two blocks for a matrix, and so two launches.
        assert_eq!((launches("lu_panel"), calls("cooperative launch")), (6, 2));
        Graph::capture(factor)?.0.launch()?;
        assert_eq!(calls("cuGraphKernelNodeSetAttribute"), 2);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_batch_of_vectors_takes_little_scratch() {
    use crate::runtime::mock::{launches, with_mock};
    with_mock(&[], || {
        let solve = |t: &[usize], b: &[usize]| {
            let (t, b) = (Array::<f32>::empty(t)?, Array::empty(b)?);
            drop(linalg::Status::new().solve_triangular(&t, &b, Triangular::Lower)?);
            cuprum::Stream::current()?.synchronize()
        };
        solve(&[128, 128], &[9000, 128, 1])?;
        assert_eq!((launches("triangular_chain"), launches("triangular_leaf")), (0, 2));
        solve(&[9000, 65, 65], &[65])?;
        assert_eq!(launches("triangular_chain"), 2);
        Ok(())
    });
}

#[test]
fn large_matrices_are_solved_as_lapack_would() {
    on_each_gpu(|| {
        let sizes = [[1, 257, 3], [3, 300, 70], [70, 270, 1], [1, 1000, 9], [300, 100, 2]];
        (0..4).try_for_each(|first| check_sizes(&sizes[..4 + first % 2], 3 * first))?;
        // Two launches of the chained kernel.
        check_triangular::<f32>(Triangular::Upper, [1100, 65, 8])?;
        check_lu::<f64>(Kind::Random, [1, 2050, 1])
    });
}

#[test]
fn sanitize_each_leaf_of_the_solvers() {
    by_each(&[Means::Kernels], &|| check_sizes(&[[3, 5, 2], [1, 34, 9], [1, 33, 1]], 0));
}

/// The mock's run of the small tests leaves out those that name matmul, as it has no tensor cores.
#[test]
fn sanitize_leaves_that_a_matmul_joins() {
    by_each(&[Means::Kernels], &|| check_sizes(&[[1, 66, 1]], 0));
    on_each_gpu(|| check_sizes(&[[1, 260, 1]], 1));
}

/// There the products are scalar, so it runs every kernel's PTX.
#[test]
fn the_mock_solves_with_the_kernels_for_sm_70() {
    crate::isolated::on_mock(&[("CUPRUM_ARCH", "sm_70")], || check_sizes(&[[1, 67, 1]], 1));
}
