//! `concatenate` and `stack`.

use cuprum::ndarray::{self, Axis};
use cuprum::{Array, Element, ErrorKind, Graph, Result, f16, ops, s};
use fastrand::Rng;

use crate::refusal::assert_fails;
use crate::support::{on_each_device, random_shape, random_view};

#[test]
fn joins_match_ndarray() {
    on_each_device(|| {
        let rng = &mut Rng::with_seed(34);
        for round in 0..80 {
            let mut shape = random_shape(rng, 5, 1000);
            let stacking = round % 2 == 0 || shape.is_empty();
            let axis = rng.usize(..shape.len() + usize::from(stacking));
            let part = |_| {
                if !stacking {
                    shape[axis] = rng.usize(..9);
                }
                random_view(rng, &shape, |rng| rng.i64(..))
            };
            let (parts, hosts): (Vec<_>, Vec<_>) =
                (0..=round % 3).map(part).collect::<Result<_>>()?;
            let views: Vec<_> = hosts.iter().map(|host| host.view()).collect();
            let join = if stacking { ndarray::stack } else { ndarray::concatenate };
            let expected = join(Axis(axis), &views).unwrap();
            let (mut out, _) = random_view(rng, expected.shape(), |_| 0)?;
            let new = if stacking {
                ops::stack_into(&mut out, &parts, axis)?;
                Array::stack(&parts, axis)?
            } else {
                ops::concatenate_into(&mut out, &parts, axis)?;
                Array::concatenate(&parts, axis)?
            };
            assert_eq!(new.to_ndarray()?, expected);
            assert_eq!(out.to_ndarray()?, expected);
        }
        Ok(())
    });
}

/// Joins parts of these rows along axis 1. A width of `None` stacks them.
fn join_many<T: Element>(
    rng: &mut Rng,
    count: usize,
    rows: usize,
    widest: Option<usize>,
) -> Result<()> {
    let part = |_| {
        let shape = widest.map_or(vec![rows], |widest| vec![rows, rng.usize(..=widest), 2]);
        random_view(rng, &shape, |rng| rng.u8(..).cast::<T>())
    };
    let (parts, hosts): (Vec<_>, Vec<_>) = (0..count).map(part).collect::<Result<_>>()?;
    let views: Vec<_> = hosts.iter().map(|host| host.view()).collect();
    let join = if widest.is_none() { ndarray::stack } else { ndarray::concatenate };
    let expected = join(Axis(1), &views).unwrap();
    let (mut out, _) = random_view(rng, expected.shape(), |_| T::ZERO)?;
    let (graph, new) = Graph::capture(|| match widest {
        None => Array::stack(&parts, 1),
        Some(_) => Array::concatenate(&parts, 1),
    })?;
    graph.launch()?;
    match widest {
        None => ops::stack_into(&mut out, &parts, 1)?,
        Some(_) => ops::concatenate_into(&mut out, &parts, 1)?,
    }
    assert!(
        new.to_ndarray()? == expected && out.to_ndarray()? == expected,
        "{count} of {rows} rows"
    );
    Ok(())
}

fn join_many_of_each_size() -> Result<()> {
    let rng = &mut Rng::with_seed(1408);
    for check in [join_many::<u8>, join_many::<f16>, join_many::<f32>, join_many::<i64>] {
        check(rng, 3, 300, None)?;
        check(rng, 131, 33, None)?;
        check(rng, 45, 260, Some(2))?;
        check(rng, 250, 1, Some(30))?;
        check(rng, 11, 7, Some(70))?;
    }
    Ok(())
}

#[test]
fn sanitize_many_and_narrow_parts_match_ndarray() {
    on_each_device(join_many_of_each_size);
}

#[cfg(target_os = "linux")]
#[test]
fn many_parts_share_their_launches_on_the_mock() {
    use crate::runtime::mock::{EXECUTE, launches, with_mock};
    with_mock(&[EXECUTE], || {
        let parts = Array::<u32>::arange(4096)?.split(1024, 0)?;
        assert_eq!(Array::concatenate(&parts, 0)?.to_vec()?, Vec::from_iter(0..4096));
        assert_eq!((launches("join_wide"), launches("assign")), (9, 0));
        join_many_of_each_size()?;
        assert!(launches("join_narrow") >= 16);
        Ok(())
    });
}

#[test]
fn parts_may_overlap_the_destination_and_a_graph_repeats_it() {
    on_each_device(|| {
        let mut x = Array::from_slice(&[1, 2, 3, 4, 5])?;
        let parts = [x.slice(s![2..])?, x.slice(s![..2])?];
        let (graph, doubled) = Graph::capture(|| {
            ops::concatenate_into(&mut x, &parts, 0)?;
            Array::stack(&[&x, &x], 0)
        })?;
        for expected in [[3, 4, 5, 1, 2], [5, 1, 2, 3, 4]] {
            graph.launch()?;
            assert_eq!(doubled.to_vec()?, expected.repeat(2));
        }
        Ok(())
    });
}

#[test]
fn parts_that_do_not_fit_are_named() -> Result<()> {
    let (a, b) = (Array::<u8>::zeros([2, 3])?, Array::zeros([4, 3])?);
    let shapes = ["[2, 3]", "array 2", "[4, 3]"];
    assert_fails(Array::concatenate(&[&a, &a, &b], 1), ErrorKind::Shape, &shapes);
    assert_fails(Array::stack(&[&a, &a, &b], 0), ErrorKind::Shape, &shapes);
    assert_fails(Array::concatenate(&[&a, &a.reshape([6])?], 0), ErrorKind::Shape, &["[6]"]);
    assert_fails(Array::concatenate(&[&a], 2), ErrorKind::Shape, &["axis 2"]);
    assert_fails(Array::stack(&[&a], 3), ErrorKind::Shape, &["axis 3"]);
    assert_fails(Array::stack(&[Array::<u8>::zeros([1; 8])?], 0), ErrorKind::Shape, &["9 axes"]);
    assert_fails(Array::stack(&[] as &[Array<u8>], 0), ErrorKind::InvalidInput, &["at least one"]);
    let vast = Array::<u8>::zeros([])?.broadcast_to([1 << 59])?;
    assert_fails(Array::concatenate(&[&vast; 40], 0), ErrorKind::Shape, &["overflows"]);
    let written = ops::concatenate_into(&mut b.clone(), &[&a], 0);
    assert_fails(written, ErrorKind::Shape, &["[2, 3]", "[4, 3]"]);
    Ok(())
}
