//! What is refused, and the ways to name axes.

use cuprum::ErrorKind::{Capture, InvalidInput, Shape};
use cuprum::ndarray::MeshIndex;
use cuprum::{Array, Axes, Graph, INFER, Pad, Result, ops, s};

use crate::refusal::assert_fails;

#[test]
fn axes_need_no_type_annotations() -> Result<()> {
    let x = Array::<f32>::ones([2, 3, 4])?;
    for axis in 0..2 {
        assert_eq!(x.sum_axis(axis)?.ndim(), 2);
    }
    assert_eq!(x.sum_axis([])?.shape(), [2, 3, 4]);
    assert_eq!(x.sum_axis(-1)?.shape(), [2, 3]);
    assert_eq!(x.sum_axis(vec![0, 2])?.shape(), [3]);
    assert_eq!(x.var_axis([0, x.ndim() - 1], 0)?.shape(), [3]);
    assert_eq!(x.argmax_axis(Axes::keep(-2))?.shape(), [2, 1, 4]);
    assert_eq!(x.softmax(-1)?.get([0, 0, 0])?, 0.25);
    assert_eq!(Axes::from(1), Axes::from(1usize));
    Ok(())
}

#[test]
fn mistakes_are_refused_with_their_values() -> Result<()> {
    let (x, empty) = (Array::<f32>::ones([2, 3])?, Array::<f32>::ones([2, 0])?);
    assert_fails(x.sum_axis(-3), Shape, &["`sum`", "axis -3", "[2, 3]"]);
    assert_fails(x.sum_axis(usize::MAX), Shape, &["[2, 3]"]);

    assert_fails(x.flip(Axes::keep(0)), InvalidInput, &["`flip`", "`Axes::keep`"]);
    assert_fails(x.flip([1, 1]), Shape, &["`flip`", "axis 1 twice", "[1, 1]"]);
    assert_fails(empty.max_axis(-1), Shape, &["`max`", "axis 1"]);
    assert_fails(empty.nanmax_axis(-1), Shape, &["`nanmax`", "axis 1"]);
    assert_fails(x.reshape([4, INFER]), Shape, &["[2, 3]", "[4, INFER]", "multiple of 4"]);
    assert_fails(x.reshape([INFER, INFER]), Shape, &["only one"]);
    assert_fails(empty.reshape([0, INFER]), Shape, &["[0, INFER]"]);
    assert_fails(x.move_axis([0, 1], 0), Shape, &["[0, 1]", "[0]"]);
    assert_fails(x.squeeze_axis(-1), Shape, &["axis 1", "[2, 3]"]);
    assert_fails(x.expand_dims(3), Shape, &["axis 3", "[2, 3]"]);
    assert_fails(x.diagonal(0, 1, -1), Shape, &["axis 1", "twice"]);
    assert_fails(x.flatten()?.tril(0), Shape, &["`tril`", "[6]"]);
    assert_fails(x.windows(4, 1), Shape, &["windows of 4", "1 to 3"]);
    assert_fails(x.windows(0, 1), Shape, &["windows of 0"]);
    assert_fails(x.split(2, 1), Shape, &["2 equal parts", "[2, 3]", "split_before"]);
    assert_fails(x.split(0, 1), Shape, &["0 equal parts"]);
    assert_fails(x.repeat(usize::MAX, 0), Shape, &["overflows"]);
    assert_fails(x.pad([(usize::MAX, 1)], Pad::Edge), Shape, &["overflows"]);
    assert_fails(x.pad([(1, 1); 3], Pad::Edge), Shape, &["[2, 3]", "(1, 1)"]);
    assert_fails(empty.pad([(1, 1)], Pad::Wrap), Shape, &["empty axis 1", "Wrap"]);
    let counts = Array::from_slice(&[1, -2])?;
    assert_fails(x.repeat_each(&counts, 0), InvalidInput, &["count -2"]);
    assert_fails(x.repeat_each(&counts, 1), Shape, &["[2, 3]", "[2]"]);
    assert_fails(x.repeat_each(&Array::full([], u64::MAX)?, 0), Shape, &["too large"]);
    assert_fails(Graph::capture(|| x.repeat_each(&counts, 0)), Capture, &["repeat_each"]);
    assert_fails(Array::range(0, 5, 0), InvalidInput, &["0 to 5", "steps of 0"]);
    assert_fails(Array::range(0.0, f64::NAN, 1.0), InvalidInput, &["NaN"]);
    assert_fails(Array::range(0.0, 1e30, 1.0), Shape, &["too large"]);
    assert_fails(Array::meshgrid(&[&x], MeshIndex::XY), Shape, &["[2, 3]"]);
    assert_fails(ops::broadcast_shapes(&[&[2], &[3]]), Shape, &["[[2], [3]]"]);
    assert_fails(x.tensordot(&x, 0, 1), Shape, &["axes [0]", "axes [1]", "[2, 3]"]);
    assert_fails(x.vecdot(&Array::ones([1])?, -1), Shape, &["[2, 3]", "[1]"]);
    Ok(())
}

#[test]
fn only_windows_that_share_no_element_are_writable() -> Result<()> {
    let x = Array::<i32>::zeros([6])?;
    let mut windows = x.windows(2, 0)?;
    assert_fails(windows.assign(1), InvalidInput, &["window", "[5, 2]", "copy"]);
    assert_fails(windows.t().flip(0)?.try_add_assign(1), InvalidInput, &["window"]);
    windows.slice(s![..;3])?.assign(1)?;
    assert_eq!(x.to_vec()?, [1, 1, 0, 1, 1, 0]);
    Ok(())
}
