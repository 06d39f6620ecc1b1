//! Products that update a block of a larger matrix or only a triangle, and those that broadcast:
//! none may copy more than it must. The values are small whole numbers, so every sum is exact.

use cuprum::ndarray::{Array2, ArrayD, Dimension};
use cuprum::{Array, Device, Gemm, Graph, Number, Result, bf16, s};
use fastrand::Rng;

use crate::support::on_each_device;

fn whole_numbers<T: Number>(rng: &mut Rng, shape: &[usize]) -> Result<(Array<T>, ArrayD<f64>)> {
    let host = ArrayD::from_shape_fn(shape, |_| f64::from(rng.i8(-1..=1)));
    let values: Vec<T> = host.iter().map(|&x| cuprum::Element::cast(x)).collect();
    Ok((Array::from_slice(&values)?.reshape(shape)?, host))
}

fn values<T: Number>(array: &Array<T>) -> Result<Vec<f64>> {
    Ok(array.to_vec()?.into_iter().map(T::cast).collect())
}

fn subtraction<T: Number>() -> Gemm<T::Wide> {
    Gemm::new().alpha(<T::Wide as cuprum::Element>::ONE.negate()).beta(cuprum::Element::ONE)
}

/// The library's own choice, and each GPU kernel.
fn each_way<T: Number<Wide = S>, S: Number>(
    gemm: Gemm<S>,
    splits: usize,
) -> Result<Vec<(&'static str, Gemm<S>)>> {
    let mut ways = gemm.__with_each_kernel::<T>(&Device::current()?, splits);
    ways.push(("the chosen kernel", gemm));
    Ok(ways)
}

/// A22 -= A21·A12, where A11 has `k` rows.
fn check_update<T: Number>(side: usize, k: usize) -> Result<()> {
    let (start, host) = whole_numbers::<T>(&mut Rng::with_seed(7), &[side, side])?;
    let host: Array2<f64> = host.into_dimensionality().unwrap();
    let expected = Array2::from_shape_fn([side, side], |(i, j)| {
        let terms = if i.min(j) < k { 0 } else { k };
        host[[i, j]] - (0..terms).map(|t| host[[i, t]] * host[[t, j]]).sum::<f64>()
    });
    for (kernel, gemm) in each_way::<T, _>(subtraction::<T>(), 1)? {
        let a = start.copy()?;
        let (left, above) = (a.slice(s![k.., ..k])?, a.slice(s![..k, k..])?);
        gemm.apply_into(&mut a.slice(s![k.., k..])?, &left, &above)?;
        assert!(values(&a)? == expected.as_slice().unwrap(), "{kernel}, side {side}, k {k}");
    }
    Ok(())
}

#[test]
fn every_kernel_updates_a_block_of_its_operands_matrix() {
    on_each_device(|| {
        check_update::<f64>(104, 32)?;
        check_update::<f64>(77, 9)?;
        check_update::<f32>(88, 13)?;
        check_update::<bf16>(96, 24)
    });
}

#[test]
fn only_a_block_that_shares_elements_is_copied() {
    on_each_device(|| {
        let a = Array::<f64>::ones([160, 160])?;
        let nodes = |columns: std::ops::Range<usize>| {
            let (left, above) = (a.slice(s![32.., ..32])?, a.slice(s![..32, 32..])?);
            let mut c = a.slice(s![32.., columns])?;
            let (graph, ()) =
                Graph::capture(|| subtraction::<f64>().apply_into(&mut c, &left, &above))?;
            Ok::<_, cuprum::Error>(graph.kernel_count())
        };
        assert_eq!(nodes(32..160)?, 1);
        assert!(nodes(31..159)? > 1);
        Ok(())
    });
}

fn check_triangle<T: Number>(
    [batches, m, n, k]: [usize; 4],
    lower: bool,
    splits: usize,
) -> Result<()> {
    let rng = &mut Rng::with_seed(8);
    let ((a, left), (b, right)) =
        (whole_numbers::<T>(rng, &[batches, m, k])?, whole_numbers::<T>(rng, &[k, n])?);
    let (left, right) = (left.as_slice().unwrap(), right.as_slice().unwrap());
    let term = |at: usize, t: usize| left[at / n * k + t] * right[t * n + at % n];
    let updated: Vec<_> =
        (0..batches * m * n).map(|at| 0.5 - (0..k).map(|t| term(at, t)).sum::<f64>()).collect();

    let (gemm, mut skipping) = (subtraction::<T>().__only_triangle(lower), 0);
    for (kernel, gemm) in each_way::<T, _>(gemm, splits)? {
        // With several matrices C is column-major, so that the kernels see the other triangle.
        let mut c = match batches {
            1 => Array::<T>::full([1, m, n], cuprum::Element::cast(0.5))?,
            _ => Array::full([batches, n, m], cuprum::Element::cast(0.5))?.permute([0, 2, 1])?,
        };
        gemm.apply_into(&mut c, &a, &b)?;
        let found = values(&c)?;
        for (at, (&found, &updated)) in found.iter().zip(&updated).enumerate() {
            let (row, column) = (at / n % m, at % n);
            let is_outside = if lower { row < column } else { row > column };
            assert!(
                found == updated || (is_outside && found == 0.5),
                "{kernel}: [{row}, {column}]"
            );
        }
        skipping += usize::from(found != updated);
    }
    assert!(skipping >= 3, "only {skipping} kernels left anything out");
    Ok(())
}

#[test]
fn every_kernel_updates_a_triangle() {
    on_each_device(|| {
        check_triangle::<f64>([1, 270, 140, 10], true, 1)?;
        check_triangle::<f64>([2, 135, 150, 20], true, 3)?;
        check_triangle::<f32>([1, 140, 135, 10], false, 1)
    });
}

/// The batch axes of A and of B: crossed, grouped, with a gap, and with gaps in both.
const BATCHES: [[&[usize]; 2]; 4] =
    [[&[3, 1], &[2]], [&[2, 3], &[2, 1]], [&[2, 3, 2], &[2, 1, 2]], [&[2, 1, 2, 1], &[3, 1, 2]]];

fn check_broadcast<T: Number>(batches: [&[usize]; 2], [m, n, k]: [usize; 3]) -> Result<()> {
    let rng = &mut Rng::with_seed(9);
    let (a, left) = whole_numbers::<T>(rng, &[batches[0], &[m, k]].concat())?;
    let (b, right) = whole_numbers::<T>(rng, &[batches[1], &[k, n]].concat())?;
    let batch = cuprum::ops::broadcast_shapes(&[batches[0], batches[1]])?;
    let full = |matrix: [usize; 2]| [&batch[..], &matrix].concat();
    let (left, right) =
        (left.broadcast(full([m, k])).unwrap(), right.broadcast(full([k, n])).unwrap());
    let expected = ArrayD::from_shape_fn(full([m, n]), |at| {
        let (batch, &[i, j]) = at.slice().split_last_chunk().unwrap();
        let term = |t| left[&[batch, &[i, t]].concat()[..]] * right[&[batch, &[t, j]].concat()[..]];
        (0..k).map(term).sum::<f64>()
    });
    for (kernel, gemm) in each_way::<T, _>(Gemm::new(), 1)? {
        let found = values(&gemm.apply(&a, &b)?)?;
        assert!(found == expected.as_slice().unwrap(), "{kernel}, batches {batches:?}");
    }
    assert!(values(&a.matmul(&b)?)? == expected.as_slice().unwrap(), "batches {batches:?}");
    Ok(())
}

#[test]
fn every_kernel_finds_its_matrices_in_batches_that_broadcast() {
    on_each_device(|| {
        for size in [[3, 5, 4], [2, 3, 1], [1, 1, 70]] {
            BATCHES.into_iter().try_for_each(|batches| check_broadcast::<i32>(batches, size))?;
        }
        check_broadcast::<f32>(BATCHES[0], [5, 8, 8])
    });
}

#[cfg(target_os = "linux")]
#[test]
fn broadcasting_takes_no_more_memory_than_the_arrays() {
    crate::runtime::mock::with_mock(&[], || {
        let device = Device::current()?;
        let held = || device.memory_usage().map(|usage| usage.in_use + usage.cached);
        let (a, b) = (Array::<f32>::empty([300, 1, 8, 256])?, Array::empty([300, 256, 8])?);
        let c = a.matmul(&b)?;
        assert!(held()? < (a.len() + b.len() + c.len()) * 4 * 3 / 2, "{} bytes", held()?);
        Ok(())
    });
}
