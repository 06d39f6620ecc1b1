//! Reading and writing by index and by mask.

mod against_numpy;
mod scatters;

use cuprum::ndarray::{ArrayD, Axis};
use cuprum::{Array, Element, ErrorKind, Graph, Integer, Number, Result, bf16, f16, ops, s};
use fastrand::Rng;

use crate::refusal::assert_fails;
use crate::support::{flat, on_each_device, on_each_large_gpu, random_shape, random_view};

/// Random indices along a random axis of a random shape.
struct Case<I> {
    shape: Vec<usize>,
    axis: usize,
    indices: Array<I>,
    /// The indices, counted from the start.
    positions: Vec<usize>,
    selected_shape: Vec<usize>,
}

impl<I: Integer> Case<I> {
    fn new(rng: &mut Rng) -> Result<Self> {
        let mut shape = random_shape(rng, 4, 300);
        let (axis, len) = (rng.usize(..=shape.len()), rng.i64(1..20));
        shape.insert(axis, len as usize);
        let least = if I::LOWEST < I::ZERO { -len } else { 0 };
        let index_shape = random_shape(rng, 3, 100);
        let (indices, host) =
            random_view(rng, &index_shape, |rng| rng.i64(least..len).cast::<I>())?;
        let positions = host.iter().map(|at| at.cast::<i64>().rem_euclid(len) as usize).collect();
        let selected_shape = [&shape[..axis], &index_shape, &shape[axis + 1..]].concat();
        Ok(Self { shape, axis, indices, positions, selected_shape })
    }
}

fn check_take<T: Element, I: Integer>(rng: &mut Rng) -> Result<()> {
    let case = Case::<I>::new(rng)?;
    let (x, host) = random_view(rng, &case.shape, |rng| rng.u8(..).cast::<T>())?;
    let expected = flat(&host.select(Axis(case.axis), &case.positions));
    let taken = x.take(&case.indices, case.axis)?;
    assert_eq!((taken.shape(), &taken.to_vec()?), (&case.selected_shape[..], &expected));
    let (mut out, _) = random_view(rng, taken.shape(), |_| T::ZERO)?;
    ops::take_into(&mut out, &x, &case.indices, case.axis)?;
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

#[test]
fn take_matches_ndarray() {
    let checks = [
        check_take::<bool, u8>,
        check_take::<u8, i32>,
        check_take::<bf16, u32>,
        check_take::<f32, i64>,
        check_take::<f64, u64>,
    ];
    on_each_device(|| {
        let rng = &mut Rng::with_seed(35);
        checks.iter().cycle().take(75).try_for_each(|check| check(rng))
    });
}

/// The sums stay small, so they are exact in every type and any order.
fn check_scatter_add<T: Number>(rng: &mut Rng) -> Result<()> {
    let case = Case::<i32>::new(rng)?;
    let (mut x, mut expected) = random_view(rng, &case.shape, |rng| rng.u8(..50).cast::<T>())?;
    let (values, host) = random_view(rng, &case.selected_shape, |rng| rng.u8(..3).cast::<T>())?;
    let mut lined_up = case.shape.clone();
    lined_up[case.axis] = case.positions.len();
    let host = ArrayD::from_shape_vec(lined_up, flat(&host)).unwrap();
    for (slice, &position) in host.axis_iter(Axis(case.axis)).zip(&case.positions) {
        expected
            .index_axis_mut(Axis(case.axis), position)
            .zip_mut_with(&slice, |sum, &it| *sum += it);
    }
    x.scatter_add(&case.indices, &values, case.axis)?;
    assert_eq!(x.to_ndarray()?, expected);
    Ok(())
}

#[test]
fn scatter_add_matches_a_plain_loop() {
    let checks = [
        check_scatter_add::<u8>,
        check_scatter_add::<i32>,
        check_scatter_add::<u32>,
        check_scatter_add::<i64>,
        check_scatter_add::<u64>,
        check_scatter_add::<f16>,
        check_scatter_add::<bf16>,
        check_scatter_add::<f32>,
        check_scatter_add::<f64>,
    ];
    on_each_device(|| {
        let rng = &mut Rng::with_seed(36);
        checks.iter().cycle().take(72).try_for_each(|check| check(rng))
    });
}

#[test]
fn contended_additions_are_all_counted() {
    on_each_device(|| {
        let indices = Array::from_slice(&[0, -1, 0])?.broadcast_to([100_000, 3])?;
        let mut counts = Array::<f32>::zeros([2])?;
        counts.scatter_add(&indices, 1.0, 0)?;
        assert_eq!(counts.to_vec()?, [200_000.0, 100_000.0]);
        Ok(())
    });
}

#[test]
fn filter_matches_a_plain_loop() {
    fn check<T: Element>(rng: &mut Rng) -> Result<()> {
        let shape = random_shape(rng, 5, 25_000);
        let (leading, row) = shape.split_at(rng.usize(..=shape.len()));
        let density = [0.0, 0.02, 0.5, 0.5, 1.0][rng.usize(..5)];
        let (x, host) = random_view(rng, &shape, |rng| rng.u8(..).cast::<T>())?;
        let (mask, flags) = random_view(rng, leading, |rng| rng.f64() < density)?;
        let values = flat(&host);
        let rows = values.chunks(row.iter().product()).zip(&flags);
        let rows: Vec<_> = rows.filter_map(|(row, &flag)| flag.then_some(row)).collect();
        let selected = x.filter(&mask)?;
        assert_eq!(selected.shape(), [&[rows.len()], row].concat());
        assert_eq!(selected.to_vec()?, rows.concat());
        Ok(())
    }
    on_each_device(|| {
        let rng = &mut Rng::with_seed(37);
        let checks = [check::<u8>, check::<f16>, check::<i32>, check::<f64>];
        checks.iter().cycle().take(100).try_for_each(|check| check(rng))
    });
}

#[test]
fn sanitize_filter_of_lengths_around_a_warps_words() {
    on_each_device(|| {
        let mut rng = Rng::with_seed(9);
        for len in [1, 511, 512, 513, 4096, 17_000] {
            let flags: Vec<_> = (0..len).map(|i| i + 1 == len || rng.bool()).collect();
            let kept = Array::<u16>::arange(len)?.filter(&Array::from_slice(&flags)?)?;
            assert!(kept.to_vec()?.into_iter().eq((0..len as u16).filter(|&i| flags[i as usize])));
        }
        Ok(())
    });
}

#[test]
fn sanitize_indexing_with_overlap() {
    on_each_device(|| {
        let mut x = Array::from_slice(&[2, 0, 1])?;
        let alias = x.clone();
        ops::take_into(&mut x, &alias, &alias, 0)?;
        assert_eq!(x.to_vec()?, [1, 2, 0]);
        x.scatter_add(&alias, &alias, 0)?;
        assert_eq!(x.to_vec()?, [1, 3, 2]);
        assert_eq!(x.filter(&Array::from_slice(&[false, true, true])?)?.to_vec()?, [3, 2]);
        let mut bytes = Array::<u8>::zeros([3])?;
        bytes.scatter_add(&Array::from_slice(&[2, 2])?, 200, 0)?;
        assert_eq!(bytes.to_vec()?, [0, 0, 144]);
        Ok(())
    });
}

#[test]
fn the_first_bad_index_is_named_and_nothing_is_written() {
    on_each_device(|| {
        let mut x = Array::<i32>::ones([2, 5])?;
        let indices = Array::from_slice(&[4, -5, -6, 5])?.reshape([2, 2])?;
        let words = ["index -6", "[1, 0]", "axis 1", "length is 5"];
        assert_fails(x.take(&indices, 1), ErrorKind::Index, &words);
        assert_fails(x.scatter_add(&indices, 1, 1), ErrorKind::Index, &words);
        assert_eq!(x.to_vec()?, [1; 10]);
        assert_fails(x.take(&indices.t(), 1), ErrorKind::Index, &["index -6", "[0, 1]"]);
        assert_fails(x.take(&Array::full([], 5u8)?, 1), ErrorKind::Index, &["index 5"]);
        let (most, least) = (Array::full([1], u64::MAX)?, Array::full([1], i64::MIN)?);
        assert_fails(x.take(&most, 0), ErrorKind::Index, &[&u64::MAX.to_string()]);
        assert_fails(x.take(&least, 0), ErrorKind::Index, &[&i64::MIN.to_string()]);
        Ok(())
    });
}

#[test]
fn empty_selections_keep_their_shapes() {
    on_each_device(|| {
        let (mut x, none) = (Array::<f32>::ones([2, 3])?, Array::<i64>::empty([0])?);
        assert_eq!(x.take(&none, 1)?.shape(), [2, 0]);
        x.scatter_add(&none, 1.0, 0)?;
        assert_eq!(x.to_vec()?, [1.0; 6]);
        let (empty, zero) = (Array::<f32>::empty([2, 0])?, Array::<i64>::zeros([4])?);
        assert_eq!(empty.take(&zero, 0)?.shape(), [4, 0]);
        assert_fails(empty.take(&zero, 1), ErrorKind::Index, &["length is 0"]);
        assert_eq!(empty.filter(&Array::ones([2])?)?.shape(), [2, 0]);
        assert_eq!(empty.filter(&Array::ones([2, 0])?)?.shape(), [0]);
        Ok(())
    });
}

#[test]
fn misfits_and_captures_are_refused() {
    on_each_device(|| {
        let (mut x, indices) = (Array::<f32>::ones([2, 3])?, Array::<i32>::zeros([4])?);
        let other = x.copy()?;
        assert_fails(x.take(&indices, 2), ErrorKind::Shape, &["axis 2", "[2, 3]"]);
        assert_fails(x.take(&Array::<u8>::zeros([1; 8])?, 0), ErrorKind::Shape, &["9 axes"]);
        assert_fails(ops::take_into(&mut x, &other, &indices, 0), ErrorKind::Shape, &["[4, 3]"]);
        assert_fails(x.scatter_add(&indices, &other, 0), ErrorKind::Shape, &["[2, 3]", "[4, 3]"]);
        let added = x.broadcast_to([2, 2, 3])?.scatter_add(&indices, 1.0, 0);
        assert_fails(added, ErrorKind::InvalidInput, &["broadcast"]);
        assert_fails(x.filter(&Array::ones([3])?), ErrorKind::Shape, &["[2, 3]", "[3]"]);

        let mask = Array::ones([2])?;
        assert_fails(Graph::capture(|| x.take(&indices, 0)), ErrorKind::Capture, &["take"]);
        assert_fails(Graph::capture(|| x.filter(&mask)), ErrorKind::Capture, &["filter"]);
        let captured = Graph::capture(|| x.scatter_add(&indices, 1.0, 0));
        assert_fails(captured, ErrorKind::Capture, &["scatter_add"]);
        Ok(())
    });
}

#[test]
fn positions_beyond_32_bits_are_reached() {
    const LEN: usize = (1 << 32) + 100;
    on_each_large_gpu("11 GiB", || {
        let (mut x, mask) = (Array::<u8>::zeros([LEN])?, Array::<bool>::zeros([LEN])?);
        x.scatter_add(&Array::from_slice(&[(1i64 << 32) + 1, -1, -1])?, 3, 0)?;
        assert_eq!(x.take(&Array::from_slice(&[1, (1u64 << 32) + 1])?, 0)?.to_vec()?, [0, 3]);
        mask.slice(s![-2..])?.assign(true)?;
        assert_eq!(x.filter(&mask)?.to_vec()?, [0, 6]);
        Ok(())
    });
}
