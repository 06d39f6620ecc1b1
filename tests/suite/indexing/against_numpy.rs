//! Every way to index, on views and on empty arrays.

use cuprum::{Array, ErrorKind, Graph, Result};
use fastrand::Rng;

use crate::numpy::Cases;
use crate::refusal::assert_fails;
use crate::shapes::{any_axis, small_numbers, small_shape};
use crate::support::{on_each_device, random_view};

#[test]
fn indexed_reads_and_writes_match_numpy() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1405);
        for _ in 0..40 {
            let mut shape = small_shape(rng, 3);
            let (a, at) = any_axis(rng, shape.len());
            shape[at] += 1;
            let (mut x, len) = (small_numbers::<f32>(rng, &shape)?, shape[at] as i32);
            let mut lines =
                Vec::from_iter(shape.iter().map(|&len| if rng.u8(..4) == 0 { 1 } else { len }));
            lines[at] = rng.usize(..6);
            let (i, _) = random_view(rng, &lines, |rng| rng.i32(-len..len))?;
            cases.given("x", &x)?;
            cases.given("i", &i)?;
            cases.equal(&x.take_along_axis(&i, a)?, &format!("np.take_along_axis(x, i, {a})"))?;
            // A value that depends on its target alone makes the order of the writes immaterial.
            x.put_along_axis(&i, (&x * 2.0).take_along_axis(&i, a)?, a)?;
            cases.run(format!("np.put_along_axis(x, i, np.take_along_axis(x * 2, i, {a}), {a})"));
            cases.equal(&x, "x # put_along_axis")?;

            let index_shape = small_shape(rng, 2);
            let (i, _) =
                random_view(rng, &index_shape, |rng| rng.i64(-i64::from(len)..len.into()))?;
            let taken = x.at(&i, a)?.take_or(f32::NAN)?;
            let v = small_numbers::<f32>(rng, taken.shape())?;
            cases.given("i", &i)?;
            cases.given("v", &v)?;
            cases.equal(&taken, &format!("x.take(i, {a})"))?;
            cases.run(format!("at = (slice(None),) * {at} + (i,)"));
            x.put(&i, taken + 1.0, a)?;
            x.scatter_max(&i, &v, a)?;
            cases.run("x[at] += 1; np.maximum.at(x, at, v)");
            cases.equal(&x, "x # put, scatter_max")?;
            x.scatter_min(&i, -&v, a)?;
            x.at(&i, a)?.scatter_add(&v)?;
            cases.run("np.minimum.at(x, at, -v); np.add.at(x, at, v)");
            cases.equal(&x, "x # scatter_min, scatter_add")?;
        }
        Ok(())
    });
}

#[test]
fn masked_reads_and_writes_match_numpy() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1406);
        for _ in 0..40 {
            let shape = small_shape(rng, 4);
            let mut x = small_numbers::<i64>(rng, &shape)?;
            let (leading, trailing) = shape.split_at(rng.usize(..=shape.len()));
            cases.given("x", &x)?;
            cases.all_equal(&(&x / 5).nonzero()?, "np.nonzero(abs(x) >= 5)")?;

            let (mask, _) = random_view(rng, leading, Rng::bool)?;
            let values = small_numbers::<i64>(rng, x.filter(&mask)?.shape())?;
            cases.given("mask", &mask)?;
            cases.given("values", &values)?;
            x.assign_filtered(&mask, &values)?;
            cases.run("x[mask] = values");
            cases.equal(&x, "x # assign_filtered")?;

            let (mask, _) = random_view(rng, trailing, Rng::bool)?;
            cases.given("mask", &mask)?;
            x.assign_where(&mask, x.flip(..)?)?;
            cases.run("np.copyto(x, np.flip(x).copy(), where=mask)");
            cases.equal(&x, "x # assign_where")?;
        }
        Ok(())
    });
}

#[test]
fn sanitize_nonzero_counts_nan_and_not_negative_zero() {
    on_each_device(|| {
        let x = Array::from_slice(&[-0.0, f32::NAN, 0.0, 1e-45])?.tile([20])?;
        assert_eq!(x.nonzero()?[0].to_vec()?, Vec::from_iter((1..80).step_by(2)));
        Ok(())
    });
}

#[test]
fn misfits_name_their_shapes_and_captures_the_way_out() -> Result<()> {
    let (mut x, i) = (Array::<f32>::ones([2, 3])?, Array::<i32>::full([3, 1], 3)?);
    assert_fails(x.take_along_axis(&i, 1), ErrorKind::Shape, &["[3, 1]", "[2, 3]"]);
    assert_fails(x.along(&i.flatten()?, 1), ErrorKind::Shape, &["[3]", "as many axes"]);
    assert_fails(x.take_along_axis(&i.t(), -1), ErrorKind::Index, &["index 3", "axis 1"]);
    assert_fails(x.put(&i, 0.0, -1), ErrorKind::Index, &["`put`", "index 3"]);
    assert_fails(x.at(&i, -3), ErrorKind::Shape, &["axis -3"]);
    let (mask, values) = (x.gt(0.0)?, Array::ones([5])?);
    assert_fails(x.assign_filtered(&mask, &values), ErrorKind::Shape, &["[5]", "[6]"]);
    assert_fails(x.assign_where(&mask, &values), ErrorKind::Shape, &["`assign_where`", "[5]"]);
    assert_fails(x.sum()?.nonzero(), ErrorKind::Shape, &["one axis"]);
    assert_fails(Graph::capture(|| x.nonzero()), ErrorKind::Capture, &["nonzero"]);
    assert_fails(Graph::capture(|| x.put(&i, 0.0, 0)), ErrorKind::Capture, &["put", "Array::at"]);
    assert_eq!(x.to_vec()?, [1.0; 6]);
    Ok(())
}
