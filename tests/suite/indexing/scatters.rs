//! Values that collide, and indices that nobody checks.

use cuprum::{Array, Element, Graph, Integer, Number, Result, bf16, f16, s};
use fastrand::Rng;

use crate::isolated::on_mock_and_devices;
use crate::support::on_each_device;

/// Scatters `count` rows of two values into every other column of `bins` rows, or into all.
fn collide<T: Number>(rng: &mut Rng, bins: usize, count: usize) -> Result<()> {
    let indices = Vec::from_iter((0..count).map(|_| rng.i32(-(bins as i32) - 1..=bins as i32)));
    let values = Vec::from_iter((0..2 * count).map(|_| rng.i32(-3..4).cast::<T>()));
    let (i, v) = (Array::from_slice(&indices)?, Array::from_slice(&values)?.reshape([count, 2])?);
    for operation in 0..3 {
        let step = rng.usize(1..3);
        let x = Array::full([bins, 2 * step], T::ONE)?.slice(s![.., ..;step])?;
        let mut at = x.at(&i, 0)?;
        match operation {
            0 => at.scatter_add(&v)?,
            1 => at.scatter_min(&v)?,
            _ => at.scatter_max(&v)?,
        }
        let mut expected = vec![1i128; 2 * bins];
        for (at, value) in values.iter().enumerate() {
            let value: i128 = if *value < T::ZERO {
                value.cast::<i64>().into()
            } else {
                value.cast::<u64>().into()
            };
            let index = indices[at / 2] + if indices[at / 2] < 0 { bins as i32 } else { 0 };
            let Some(row) = expected.chunks_mut(2).nth(index as usize) else { continue };
            let old = row[at % 2];
            row[at % 2] = [old + value, old.min(value), old.max(value)][operation];
        }
        let expected = Vec::from_iter(expected.into_iter().map(|it| (it as i64).cast::<T>()));
        assert!(x.to_vec()? == expected, "{} {operation}: {count} into {bins}", T::DTYPE);
    }
    Ok(())
}

/// Sizes with 32 copies of each bin, with fewer, with too many bins, and with too few values.
fn collide_in_every_type(sizes: &[(usize, usize)]) -> Result<()> {
    let checks = [
        collide::<u8>,
        collide::<i8>,
        collide::<u16>,
        collide::<i16>,
        collide::<i32>,
        collide::<u32>,
        collide::<i64>,
        collide::<u64>,
        collide::<f16>,
        collide::<bf16>,
        collide::<f32>,
        collide::<f64>,
    ];
    let rng = &mut Rng::with_seed(1407);
    let mut each = checks.iter().flat_map(|check| sizes.iter().map(move |size| (check, size)));
    each.try_for_each(|(check, &(bins, count))| check(rng, bins, count))
}

#[test]
fn colliding_values_match_a_plain_loop() {
    let sizes = [(1, 5000), (100, 30_001), (2047, 9000), (5000, 9000), (5000, 300)];
    on_each_device(|| collide_in_every_type(&sizes));
}

#[test]
fn sanitize_colliding_values() {
    on_each_device(|| collide_in_every_type(&[(300, 4200)]));
}

#[cfg(target_os = "linux")]
#[test]
fn the_gpu_s_kernels_match_on_the_mock() {
    use cuprum::ErrorKind;

    use crate::refusal::assert_fails;
    use crate::runtime::mock::{EXECUTE, launches, with_mock};
    with_mock(&[EXECUTE], || {
        collide_in_every_type(&[(3, 8300), (700, 4200), (50, 300), (2000, 70)])?;
        assert_eq!((launches("scatter_binned"), launches("scatter_")), (72, 144));
        crowd_a_large_array()?;
        assert_eq!(launches("scatter_claiming"), 3);
        skip_outside()?;
        let x = Array::<i32>::range(-40, 40, 1)? % 2;
        assert_eq!(x.nonzero()?[0].to_vec()?, Vec::from_iter((1..80).step_by(2)));
        assert_eq!(x.filter(&x.lt(0)?)?.cumprod()?.to_vec()?, [-1, 1].repeat(10));
        assert_fails(x.take(&(&x * 80), 0), ErrorKind::Index, &["index 80", "[41]"]);
        Ok(())
    });
}

/// Every other value hits one of three elements, in an array too large for shared memory.
fn crowd_a_large_array() -> Result<()> {
    fn check<T: Number>(indices: &[u32], expected: &[i32]) -> Result<()> {
        let mut x = Array::<T>::zeros([expected.len()])?;
        x.scatter_add(&Array::from_slice(indices)?, T::ONE, 0)?;
        assert!(
            x.to_vec()?.into_iter().eq(expected.iter().map(|it| it.cast::<T>())),
            "{}",
            T::DTYPE
        );
        Ok(())
    }
    let (mut rng, mut expected) = (Rng::with_seed(1408), vec![0; 9001]);
    let indices = Vec::from_iter((0..17_000).map(|i| 9000 - rng.u32(..[3, 9001][i % 2])));
    indices.iter().for_each(|&index| expected[index as usize] += 1);
    check::<f32>(&indices, &expected)?;
    check::<i64>(&indices, &expected)?;
    check::<u8>(&indices, &expected)
}

#[test]
fn sanitize_values_that_crowd_a_large_array() {
    on_each_device(crowd_a_large_array);
}

#[test]
fn half_types_count_beyond_their_precision() {
    on_each_device(|| {
        let mut counts = Array::<f16>::zeros([2])?;
        counts.scatter_add(&Array::<u8>::ones([5000])?, f16::ONE, 0)?;
        assert_eq!(counts.get([1])?.to_f32(), 5000.0);
        Ok(())
    });
}

#[test]
fn threads_that_share_a_narrow_array_lose_nothing() {
    on_each_device(|| {
        let (counts, indices) = (Array::<u8>::zeros([4000])?, Array::<u32>::arange(4000)?);
        let add = || (0..50).try_for_each(|_| counts.clone().scatter_add(&indices, 1, 0));
        std::thread::scope(|scope| {
            let threads = [(); 4].map(|()| scope.spawn(add));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!(counts.to_vec()?, [200; 4000]);
        Ok(())
    });
}

#[test]
fn nan_wins_a_scattered_minimum_or_maximum() {
    on_each_device(|| {
        for count in [9, 20_000] {
            let (indices, values) =
                (Array::<u32>::arange(count)? % 3, Array::<f32>::ones([count])?);
            values.slice(s![4])?.assign(f32::NAN)?;
            let mut least = Array::from_slice(&[f32::NAN, 2.0, 2.0])?;
            let mut greatest = least.copy()?;
            least.scatter_min(&indices, &values, 0)?;
            greatest.scatter_max(&indices, &values, 0)?;
            assert_eq!(format!("{:?}", least.to_vec()?), "[NaN, NaN, 1.0]");
            assert_eq!(format!("{:?}", greatest.to_vec()?), "[NaN, NaN, 2.0]");
        }
        Ok(())
    });
}

/// The array is the middle of a longer one, whose ends must stay as they are.
fn skip_outside() -> Result<()> {
    fn check<I: Integer>(outside: &[I]) -> Result<()> {
        let whole = Array::<i32>::arange(7)?;
        let (x, mut indices) =
            (whole.slice(s![2..5])?, Array::<I>::zeros([8 * outside.len() + 1])?);
        let (graph, taken) = Graph::capture(|| {
            x.at(&indices, 0)?.put(10)?;
            x.along(&indices, -1)?.scatter_add(1)?;
            x.at(&indices, 0)?.take_or(-1)
        })?;
        indices.copy_from_slice(&[outside.repeat(8), vec![I::ONE]].concat())?;
        graph.launch()?;
        assert_eq!(taken.to_vec()?, [vec![-1; 8 * outside.len()], vec![11]].concat());
        assert_eq!(whole.to_vec()?, [0, 1, 2, 11, 4, 5, 6]);
        let none = Array::<i32>::empty([0])?;
        none.at(&indices, 0)?.put(1)?;
        assert_eq!(none.at(&indices, 0)?.take_or(5)?.to_vec()?, vec![5; indices.len()]);
        Ok(())
    }
    check(&[3u8, 255])?;
    check(&[3, -4, i32::MIN, i32::MAX])?;
    check(&[3, u32::MAX])?;
    check(&[3, -4, i64::MIN, i64::MAX, 1 << 62])?;
    check(&[3, u64::MAX, 1 << 63])
}

#[test]
fn sanitize_captured_indices_outside_the_axis_touch_nothing() {
    on_each_device(skip_outside);
}

#[cfg(target_os = "linux")]
#[test]
fn narrow_indices_are_not_widened() {
    crate::runtime::mock::with_mock(&[], || {
        let (device, len) = (cuprum::Device::current()?, 30_000_000);
        let (table, indices) = (Array::<u8>::empty([256])?, Array::<u8>::empty([len])?);
        let taken = table.take(&indices, 0)?;
        let usage = device.memory_usage()?;
        assert!((2 * taken.len()..3 * len).contains(&(usage.in_use + usage.cached)), "{usage:?}");
        Ok(())
    });
}

#[test]
fn one_bad_index_among_many_leaves_every_bin_as_it_was() {
    on_mock_and_devices(&[], || {
        let mut indices = Vec::from_iter((0..20_000).map(|i| i % 10 - 5));
        let (mut bins, ones) = (Array::<f32>::full([5], 2.0)?, Array::ones([indices.len()])?);
        bins.scatter_add(&Array::from_slice(&indices)?, &ones, 0)?;
        assert_eq!(bins.to_vec()?, [4002.0; 5]);

        for (at, bad) in [(19_999, -6), (7, 5)] {
            indices[at] = bad;
            let error = bins.scatter_add(&Array::from_slice(&indices)?, &ones, 0).unwrap_err();
            assert!(error.to_string().contains(&format!("index {bad} (at [{at}]")), "{error}");
            assert_eq!(bins.to_vec()?, [4002.0; 5]);
        }
        Ok(())
    });
}
