//! Copying and converting elements: within a device, between devices, and from the host.

use cuprum::ndarray::{Array2, SliceInfoElem};
use cuprum::{Array, ErrorKind, Result, ops, s};
use fastrand::Rng;

use crate::refusal::assert_fails;
use crate::support::{devices, flat, on_each_device, random_shape, random_view};

/// A slice of `len` elements, in either direction, of an axis of 40.
fn window(rng: &mut Rng, len: isize) -> SliceInfoElem {
    let step: isize = [1, 1, -1, 2, -2][rng.usize(..5)];
    let start = rng.isize(0..=40 - len * step.abs());
    SliceInfoElem::Slice { start, end: Some(start + len * step.abs()), step }
}

#[test]
fn writes_to_a_view_read_their_source_first_and_touch_nothing_else() {
    on_each_device(|| {
        let rng = &mut Rng::with_seed(44);
        let mut host = Array2::<i32>::zeros((40, 40)).into_dyn();
        for round in 0..150 {
            host.mapv_inplace(|_| rng.i32(..));
            let x = Array::from_ndarray(&host)?;
            let len = rng.isize(0..=20);
            let [to, from] = [(); 2].map(|()| [window(rng, len), window(rng, len)]);
            let (mut target, mut source) = (x.slice(to)?, x.slice(from)?);
            let mut values = host.slice(&from[..]).to_owned();
            if rng.bool() {
                (source, values) = (source.t(), values.reversed_axes());
            }
            match round % 3 {
                0 => target.assign(&source)?,
                1 => target.copy_from(&source)?,
                _ => target.copy_from_slice(&flat(&values))?,
            }
            host.slice_mut(&to[..]).assign(&values);
            assert_eq!(x.to_ndarray()?, host, "{from:?} to {to:?}");
        }
        Ok(())
    });
}

#[test]
fn assign_broadcasts_even_a_part_of_its_destination() {
    on_each_device(|| {
        let mut x = Array::from_slice(&[1, 2, 3, 4])?.reshape([2, 2])?;
        let copy = x.copy()?;
        x.assign(x.slice(s![.., 1])?)?;
        assert_eq!(x.to_vec()?, [2, 4, 2, 4]);
        assert_eq!(copy.to_vec()?, [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn casts_of_views_convert_like_as() {
    on_each_device(|| {
        let rng = &mut Rng::with_seed(45);
        for _ in 0..30 {
            let shape = random_shape(rng, 4, 2000);
            let odd = [f64::NAN, f64::INFINITY, -1e30, -0.0];
            let value = |rng: &mut Rng| {
                odd.get(rng.usize(..20)).copied().unwrap_or(rng.f64() * 900.0 - 300.0)
            };
            let (x, host) = random_view(rng, &shape, value)?;
            assert_eq!(x.cast::<u8>()?.to_ndarray()?, host.mapv(|it| it as u8));
            assert_eq!(x.cast::<bool>()?.to_ndarray()?, host.mapv(|it| it != 0.0));
            let (mut out, _) = random_view(rng, &shape, |_| 0u32)?;
            ops::cast_into(&mut out, &x.cast::<i64>()?)?;
            assert_eq!(out.to_ndarray()?, host.mapv(|it| it as i64 as u32));
        }
        Ok(())
    });
}

#[test]
fn views_move_between_every_pair_of_devices() {
    on_each_device(|| {
        let rng = &mut Rng::with_seed(46);
        for device in devices().iter().cycle().take(24) {
            let shape = random_shape(rng, 4, 5000);
            let (x, expected) = random_view(rng, &shape, |rng| rng.u64(..))?;
            let moved = x.to(device)?;
            assert_eq!((moved.device(), &moved.to_ndarray()?), (*device, &expected));
            let (strided, _) = device.scope(|| random_view(rng, &shape, |_| 0))?;
            let mapped = device.scope(|| Array::mapped(&shape))?;
            for mut target in [strided, mapped, Array::pinned(&shape)?] {
                target.copy_from(&x)?;
                assert_eq!(target.to(&x.device())?.to_ndarray()?, expected);
            }
        }
        Ok(())
    });
}

#[test]
fn what_nothing_wrote_reads_as_zero() {
    on_each_device(|| {
        for len in [3, 1000, 100_000] {
            // The next array is likely to get this one's memory.
            let soil = || Array::full([len], 7u32).map(drop);
            soil()?;
            assert_eq!(Array::<u32>::empty([len])?.to_vec()?, vec![0; len]);
            soil()?;
            assert_eq!((Array::<u32>::empty([len])? + 1).to_vec()?, vec![1; len]);
            soil()?;
            let x = Array::<u32>::empty([len])?;
            x.slice(s![1..;2])?.assign(1)?;
            assert_eq!(x.to_vec()?, Vec::from_iter((0..len as u32).map(|i| i % 2)));
        }
        Ok(())
    });
}

#[test]
fn broadcast_views_and_misfits_are_not_written() -> Result<()> {
    let (row, mut x) = (Array::from_slice(&[1, 2])?, Array::zeros([3, 2])?);
    let mut rows = row.broadcast_to([3, 2])?;
    let writes = [
        rows.assign(0),
        rows.copy_from(&x),
        rows.copy_from_slice(&[0; 6]),
        ops::cast_into(&mut rows, &x),
    ];
    writes.into_iter().for_each(|it| _ = assert_fails(it, ErrorKind::InvalidInput, &["broadcast"]));
    assert_eq!(row.to_vec()?, [1, 2]);

    assert_fails(x.assign(x.t()), ErrorKind::Shape, &["[2, 3]", "[3, 2]"]);
    assert_fails(x.copy_from(&row), ErrorKind::Shape, &["[2]", "[3, 2]"]);
    assert_fails(x.copy_from_slice(&[0; 5]), ErrorKind::Shape, &["5 values", "[3, 2]"]);
    assert_fails(x.copy_to_slice(&mut [0; 7]), ErrorKind::Shape, &["7 values", "[3, 2]"]);
    Ok(())
}

#[test]
fn large_transposed_operands_meet_the_right_elements() {
    on_each_device(|| {
        // No length is a multiple of a tile, and the transposed axis is not always next to the rows.
        for (shape, order) in
            [([2100, 1, 70], [2, 1, 0]), ([301, 7, 67], [2, 1, 0]), ([2, 300, 270], [0, 2, 1])]
        {
            let x = Array::<u32>::arange(shape.iter().product())?.reshape(shape)?;
            let turned = x.permute(order)?;
            let positions = Array::<u32>::arange(x.len())?.reshape(turned.shape())?;
            let expected = x.to_ndarray()?.permuted_axes(&order[..]);
            let expected =
                expected.iter().zip(0..).map(|(element, position)| element + 2 * position);
            assert!((&turned + positions * 2).to_vec()?.into_iter().eq(expected), "{shape:?}");
        }
        Ok(())
    });
}
