//! Operations that only move or make elements.

use cuprum::ndarray::MeshIndex;
use cuprum::{Array, Device, Graph, INFER, Pad, Result, ops};
use fastrand::Rng;

use super::{any_axis, small_numbers, small_shape};
use crate::numpy::Cases;
use crate::support::on_each_device;

#[test]
fn views_match_numpy() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1401);
        for _ in 0..40 {
            let shape = small_shape(rng, 4);
            let x = small_numbers::<i32>(rng, &shape)?;
            let ((a, at), (b, other)) = (any_axis(rng, x.ndim()), any_axis(rng, x.ndim()));
            cases.given("x", &x)?;
            cases.equal(&x.flatten()?, "x.ravel()")?;
            cases.equal(&x.flip(a)?, &format!("np.flip(x, {a})"))?;
            cases.equal(&x.flip(..)?, "np.flip(x)")?;
            cases.equal(&x.swap_axes(a, b)?, &format!("x.swapaxes({a}, {b})"))?;
            cases.equal(&x.move_axis(a, b)?, &format!("np.moveaxis(x, {a}, {b})"))?;
            let expanded = x.expand_dims([x.ndim() + 1, at])?;
            cases.equal(&expanded, &format!("np.expand_dims(x, (-1, {at}))"))?;
            cases.equal(&expanded.squeeze_axis([at, x.ndim() + 1])?, "x")?;
            cases.all_equal(&x.unstack(a)?, &format!("np.unstack(x, axis={a})"))?;
            let cuts = [rng.usize(..4), rng.usize(..11)];
            cases.all_equal(&x.split_before(cuts, a)?, &format!("np.split(x, {cuts:?}, {a})"))?;
            let parts =
                [3, 2, 1].into_iter().find(|&parts| shape[at].is_multiple_of(parts)).unwrap();
            cases.all_equal(&x.split(parts, a)?, &format!("np.split(x, {parts}, {a})"))?;
            cases.equal(&x.reshape([parts, INFER])?, &format!("x.reshape({parts}, -1)"))?;
            if shape[at] > 0 {
                let len = rng.usize(1..=shape[at]);
                let expected = format!("np.lib.stride_tricks.sliding_window_view(x, {len}, {a})");
                cases.equal(&x.windows(len, a)?, &expected)?;
            }
            if at != other {
                let (offset, moved) =
                    (rng.isize(-5..6), x.move_axis([at, other], [x.ndim() - 1, 0])?);
                cases.equal(&moved, &format!("np.moveaxis(x, ({a}, {b}), (-1, 0))"))?;
                cases.equal(&x.matrix_transpose()?, "x.mT")?;
                let mut diagonal = x.diagonal(offset, a, b)?;
                cases.equal(&diagonal, &format!("x.diagonal({offset}, {a}, {b})"))?;
                diagonal.assign(99)?;
                assert_eq!(x.eq(99)?.sum()?.item()?, diagonal.len() as i64);
            }
        }
        Ok(())
    });
}

#[test]
fn copies_match_numpy() {
    let modes = [
        (Pad::Constant(7), "'constant', constant_values=7"),
        (Pad::Edge, "'edge'"),
        (Pad::Reflect, "'reflect'"),
        (Pad::Symmetric, "'symmetric'"),
        (Pad::Wrap, "'wrap'"),
    ];
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1402);
        for round in 0..50 {
            let shape = small_shape(rng, 3);
            let x = small_numbers::<i64>(rng, &shape)?;
            let ((a, at), shift, count) = (any_axis(rng, x.ndim()), rng.isize(-11..12), round % 4);
            cases.given("x", &x)?;
            cases.equal(&x.roll(shift, a)?, &format!("np.roll(x, {shift}, {a})"))?;
            cases.equal(&x.repeat(count, a)?, &format!("np.repeat(x, {count}, {a})"))?;
            let counts = Vec::from_iter((0..shape[at]).map(|_| rng.u8(..3)));
            let repeated = x.repeat_each(&Array::from_slice(&counts)?, a)?;
            cases.equal(&repeated, &format!("np.repeat(x, np.array({counts:?}, int), {a})"))?;
            let counts =
                Vec::from_iter((0..rng.usize(..5)).map(|_| [0, 1, 1, 2, 2, 3][rng.usize(..6)]));
            cases.equal(&x.tile(&counts)?, &format!("np.tile(x, {counts:?})"))?;
            let (mode, name) = modes[if x.is_empty() { 0 } else { round % modes.len() }];
            let pairs = if round % 3 == 0 { 1 } else { x.ndim() };
            let widths = Vec::from_iter((0..pairs).map(|_| (rng.usize(..8), rng.usize(..3))));
            cases.equal(&x.pad(&widths, mode)?, &format!("np.pad(x, {widths:?}, {name})"))?;
            if x.ndim() > 1 {
                cases.equal(&x.tril(shift / 2)?, &format!("np.tril(x, {})", shift / 2))?;
                cases.equal(&x.triu(shift / 2)?, &format!("np.triu(x, {})", shift / 2))?;
            }
        }
        Ok(())
    });
}

#[test]
fn new_arrays_match_numpy() {
    Cases::check(|cases| {
        let x = Array::from_slice(&[1.0f32, 2.0, 3.0])?;
        let (y, z) = (Array::from_slice(&[4.0, 5.0])?, Array::from_slice(&[6.0])?);
        [("x", &x), ("y", &y), ("z", &z)]
            .iter()
            .try_for_each(|(name, it)| cases.given(name, it))?;
        cases.all_equal(&Array::meshgrid(&[&x, &y, &z], MeshIndex::XY)?, "np.meshgrid(x, y, z)")?;
        let grid = Array::meshgrid(&[&x, &y], MeshIndex::IJ)?;
        cases.all_equal(&grid, "np.meshgrid(x, y, indexing='ij')")?;
        cases.all_equal(&Array::meshgrid(&[&x], MeshIndex::XY)?, "np.meshgrid(x)")?;
        let together = Array::broadcast_arrays(&[&x, &y.expand_dims(-1)?, &z])?;
        cases.all_equal(&together, "np.broadcast_arrays(x, y[:, None], z)")?;
        assert_eq!(ops::broadcast_shapes(&[&[2, 1], &[], &[4, 1, 0]])?, [4, 2, 0]);
        cases.equal(&grid[0].zeros_like()?, "np.zeros((3, 2), 'f')")?;
        cases.equal(&x.ones_like()?, "np.ones_like(x)")?;
        cases.equal(&x.full_like(2.5)?, "np.full_like(x, 2.5)")?;
        for (rows, columns, offset) in [(3, 5, 1), (5, 3, -1), (2, 2, 2), (0, 3, 0), (1, 1, -9)] {
            let eye = Array::<f64>::eye_offset(rows, columns, offset)?;
            cases.equal(&eye, &format!("np.eye({rows}, {columns}, {offset})"))?;
        }
        for (start, end, step) in [(2i64, 11, 3), (2, 12, 3), (5, -5, -4), (5, 0, 1), (1, 1, -1)] {
            cases.equal(
                &Array::range(start, end, step)?,
                &format!("np.arange({start}, {end}, {step})"),
            )?;
        }
        for (start, end, step) in [(1.0f64, 1.3, 0.1), (0.5, -2.0, -0.75), (3.0, 1.0, 0.5)] {
            let expected = format!("np.arange({start:?}, {end:?}, {step:?})");
            cases.close(&Array::range(start, end, step)?, &expected, 1e-15)?;
        }
        Ok(())
    });
}

#[test]
fn ranges_are_exact_at_the_ends_of_their_types() {
    on_each_device(|| {
        assert_eq!(
            Array::range(i64::MIN, i64::MAX, i64::MAX)?.to_vec()?,
            [i64::MIN, -1, i64::MAX - 1]
        );
        assert_eq!(
            Array::range(u64::MAX - 2, u64::MAX, 1)?.to_vec()?,
            [u64::MAX - 2, u64::MAX - 1]
        );
        assert_eq!(Array::range(250u8, 255, 4)?.to_vec()?, [250, 254]);
        Ok(())
    });
}

#[test]
fn results_stay_on_their_array_s_device() {
    on_each_device(|| {
        let x = Array::<f32>::ones([2, 2])?;
        let counts = Array::<u8>::ones([2])?;
        let results = Device::cpu().scope(|| {
            let padded = x.pad([(1, 1)], Pad::Wrap);
            [x.empty_like(), x.ones_like(), x.tril(0), padded, x.repeat_each(&counts, 0)]
        });
        results
            .into_iter()
            .try_for_each(|result| result.map(|it| assert_eq!(it.device(), x.device())))
    });
}

/// Windows and diagonals are the only views that step along two axes of their source at once.
#[test]
fn sanitize_captured_formulas_see_new_inputs() {
    on_each_device(captured_formulas);
}

#[cfg(target_os = "linux")]
#[test]
fn captured_formulas_see_new_inputs_on_the_mock() {
    use crate::runtime::mock::{EXECUTE, with_mock};
    with_mock(&[EXECUTE, ("CUPRUM_ARCH", "sm_70")], captured_formulas);
}

fn captured_formulas() -> Result<()> {
    let mut x = Array::<f32>::zeros([4, 4])?;
    let formulas = |x: &Array<f32>| -> Result<_> {
        let moving = (x * 2.0).windows(2, -1)?.sum_axis(-1)?;
        let both = (x + 1.0).windows(2, 0)?.windows(3, 1)?.flip(-1)? * 3.0;
        let diagonal = (x - x.t() * 2.0).diagonal(1, 0, 1)? + 1.0;
        let filtered = x.flatten()?.windows(8, 0)?.matmul(&x.reshape([8, 2])?)?;
        let padded = x.tril(0)?.roll(1, 0)?.tile([2, 1])?.pad([(1, 2)], Pad::Reflect)?;
        Ok([moving, both, diagonal, filtered, padded])
    };
    let (graph, results) = Graph::capture(|| formulas(&x))?;
    x.copy_from_slice(&Vec::from_iter((0..16u8).map(f32::from)))?;
    graph.launch()?;
    assert_eq!(results[2].to_vec()?, [-6.0, -11.0, -16.0]);
    let packed = x.flatten()?.windows(8, 0)?.copy()?.matmul(&x.reshape([8, 2])?)?;
    assert_eq!(results[3].to_vec()?, packed.to_vec()?);
    for (found, expected) in results.iter().zip(cuprum::unfused(|| formulas(&x))?) {
        assert_eq!(found.to_vec()?, expected.to_vec()?);
    }
    Ok(())
}
