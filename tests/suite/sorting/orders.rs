//! The sorts, `top_k` and `bottom_k`, bit for bit against `std`'s stable sort.

use cuprum::ndarray::{ArrayD, Axis, Slice};
use cuprum::{Array, Element, Result, bf16, f16};
use fastrand::Rng;

use super::{awkward, bits};
use crate::support::{flat, on_each_device, on_each_gpu, random_shape, random_view};

/// The sorted bits and their indices.
fn expected<T: Element>(x: &ArrayD<T>, axis: usize, descending: bool) -> [ArrayD<u64>; 2] {
    let compare = |a: T, b: T| match a.partial_cmp(&b) {
        Some(order) if descending => order.reverse(),
        Some(order) => order,
        None => a.is_nan().cmp(&b.is_nan()),
    };
    let [mut values, mut indices] = [(); 2].map(|()| ArrayD::zeros(x.shape()));
    let outputs = values.lanes_mut(Axis(axis)).into_iter().zip(indices.lanes_mut(Axis(axis)));
    for (line, (mut values, mut indices)) in x.lanes(Axis(axis)).into_iter().zip(outputs) {
        let (line, mut order) = (line.to_vec(), Vec::from_iter(0..line.len()));
        order.sort_by(|&a, &b| compare(line[a], line[b]));
        for (place, index) in order.into_iter().enumerate() {
            (values[place], indices[place]) = (bits(line[index]), index as u64);
        }
    }
    [values, indices]
}

/// Checks a sort, its indices and its first `k`, in a random direction.
fn check<T: Element>(
    rng: &mut Rng,
    (x, host): (Array<T>, ArrayD<T>),
    axis: usize,
    k: usize,
) -> Result<()> {
    let descending = rng.bool();
    let (sorted, first) = match descending {
        true => ((x.sort_descending(axis)?, x.argsort_descending(axis)?), x.top_k(k, axis)?),
        false => ((x.sort(axis)?, x.argsort(axis)?), x.bottom_k(k, axis)?),
    };
    let whole = expected(&host, axis, descending);
    for ((values, indices), len) in [(sorted, x.shape()[axis]), (first, k)] {
        let note = format!("{len} of {x:?} along axis {axis}, descending: {descending}");
        let expected = whole.each_ref().map(|it| it.slice_axis(Axis(axis), Slice::from(..len)));
        assert_eq!([values.shape(), indices.shape()], [expected[0].shape(); 2], "{note}");
        assert!(values.is_contiguous() && indices.is_contiguous(), "{note}");
        let found = [values.to_vec()?.into_iter().map(bits).collect(), indices.to_vec()?];
        assert!(found == expected.map(|it| flat(&it.to_owned())), "{note}");
    }
    Ok(())
}

fn check_rows<T: Element>(rng: &mut Rng, shape: [usize; 2], k: usize) -> Result<()> {
    let view = random_view(rng, &shape, awkward::<T>)?;
    check(rng, view, 1, k)
}

type Check = fn(&mut Rng, [usize; 2], usize) -> Result<()>;

const EACH_TYPE: &[Check] = &[
    check_rows::<bool>,
    check_rows::<u8>,
    check_rows::<i8>,
    check_rows::<i16>,
    check_rows::<u16>,
    check_rows::<f16>,
    check_rows::<bf16>,
    check_rows::<i32>,
    check_rows::<u32>,
    check_rows::<f32>,
    check_rows::<i64>,
    check_rows::<u64>,
    check_rows::<f64>,
];

#[test]
fn every_type_sorts_at_every_kind_of_length() {
    on_each_device(|| {
        let mut rng = Rng::with_seed(1);
        for check in EACH_TYPE {
            for shape in [[300, 5], [20, 96], [50, 97], [2, 4096], [3, 4097], [1, 20_011]] {
                let k = [1, shape[1] / 40, shape[1]][rng.usize(..3)];
                check(&mut rng, shape, k)?;
            }
        }
        Ok(())
    });
}

#[test]
fn any_axis_of_any_view_is_sorted() {
    on_each_device(|| {
        let mut rng = Rng::with_seed(2);
        let empty = [vec![0], vec![3, 0], vec![0, 5, 2]];
        let shapes =
            Vec::from_iter((0..60).map(|_| random_shape(&mut rng, 4, 30_000)).chain(empty));
        for shape in shapes.into_iter().filter(|shape| !shape.is_empty()) {
            let (view, axis) =
                (random_view(&mut rng, &shape, awkward::<f32>)?, rng.usize(..shape.len()));
            let k = rng.usize(..=shape[axis]) >> rng.u8(..8);
            check(&mut rng, view, axis, k)?;
        }
        Ok(())
    });
}

/// Every kernel of the sorts and of `top_k`, with more than one block.
#[test]
fn sanitize_each_kind_of_length() {
    on_each_device(|| {
        let mut rng = Rng::with_seed(3);
        check_rows::<f32>(&mut rng, [40, 27], 3)?;
        check_rows::<f16>(&mut rng, [2, 2100], 2100)?;
        check_rows::<u8>(&mut rng, [1, 13_000], 2)?;
        check_rows::<f32>(&mut rng, [1, 6200], 5)?;
        // Three bytes of eight differ.
        let view = random_view(&mut rng, &[4200], |rng| rng.i64(..) & 0x00ff_0000_0300_0001)?;
        check(&mut rng, view, 0, 7)
    });
}

/// Enough tiles to fill the card several times, so that blocks really wait for each other.
#[test]
fn long_rows_of_every_pattern_are_sorted() {
    const LEN: usize = 5_000_011;
    let patterns: [fn(usize, &mut Rng) -> f32; 5] = [
        |_, rng| awkward(rng),
        |i, _| i as f32,
        |i, _| -(i as f32),
        |_, _| 0.7,
        |_, rng| f32::from(rng.i8(-2..3)) * 0.7,
    ];
    on_each_gpu(|| {
        let mut rng = Rng::with_seed(4);
        for pattern in patterns {
            let values: Vec<_> = (0..LEN).map(|i| pattern(i, &mut rng)).collect();
            let x = Array::from_slice(&values)?;
            check(&mut rng, (x, ArrayD::from_shape_vec(vec![LEN], values).unwrap()), 0, 1000)?;
        }
        check_rows::<f64>(&mut rng, [3, 700_001], 100)?;
        check_rows::<f16>(&mut rng, [300, 8192], 16)
    });
}
