//! Naming axes. A negative number counts from the end.

use std::ops::RangeFull;

use smallvec::SmallVec;

use crate::Result;
use crate::array::{MAX_AXES, Shape, Untyped};
use crate::error::{ensure, error};

/// One axis: a `usize`, or an `i32` that counts from the end if it is negative.
pub trait AxisIndex: sealed::AxisIndex {}

mod sealed {
    pub trait AxisIndex: Copy {
        fn number(self) -> isize;
    }
}

impl AxisIndex for usize {}

impl sealed::AxisIndex for usize {
    fn number(self) -> isize {
        self.try_into().unwrap_or(isize::MAX)
    }
}

// With any other second type, a plain `1` would have none.
impl AxisIndex for i32 {}

impl sealed::AxisIndex for i32 {
    fn number(self) -> isize {
        self as isize
    }
}

/// An axis's place from the start, if `ndim` axes have it.
fn place(number: isize, ndim: usize) -> Option<usize> {
    let place = if number < 0 { ndim.checked_add_signed(number)? } else { number as usize };
    (place < ndim).then_some(place)
}

fn place_in(operation: &str, number: isize, shape: &[usize]) -> Result<usize> {
    place(number, shape.len()).ok_or_else(|| {
        error!(
            Shape,
            "`{operation}` cannot use axis {number} of shape {shape:?}, which has {} axes",
            shape.len()
        )
    })
}

/// The place of `axis` in `shape`.
pub(crate) fn resolve(operation: &str, axis: impl AxisIndex, shape: &[usize]) -> Result<usize> {
    place_in(operation, axis.number(), shape)
}

/// Axes to reduce or to rearrange: one (`1`, or `-1` for the last), several (`[0, 2]`) or all
/// (`..`).
///
/// Reduced axes leave the result's shape, unless [`Axes::keep`] leaves them there with length 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axes {
    /// `None` is all of them.
    listed: Option<SmallVec<[isize; MAX_AXES]>>,
    keep: bool,
}

impl Axes {
    /// These axes, kept in the result with length 1 so that it broadcasts against the input.
    pub fn keep(axes: impl Into<Axes>) -> Self {
        Self { keep: true, ..axes.into() }
    }

    fn of(axes: &[impl AxisIndex]) -> Self {
        Self { listed: Some(axes.iter().map(|axis| axis.number()).collect()), keep: false }
    }

    /// Whether they include this one of `ndim` axes.
    pub(crate) fn contains(&self, axis: usize, ndim: usize) -> bool {
        let names_it = |&number: &isize| place(number, ndim) == Some(axis);
        self.listed.as_ref().is_none_or(|listed| listed.iter().any(names_it))
    }

    /// Whether they stay in the result.
    pub(crate) fn are_kept(&self) -> bool {
        self.keep
    }

    /// How many are named, unless they are all.
    pub(crate) fn count(&self) -> Option<usize> {
        self.listed.as_ref().map(SmallVec::len)
    }

    /// Their places in `shape`, in the order in which they were named.
    pub(crate) fn resolve(&self, operation: &str, shape: &[usize]) -> Result<Shape> {
        let Some(listed) = &self.listed else { return Ok((0..shape.len()).collect()) };
        let mut places = Shape::new();
        for &number in listed {
            let axis = place_in(operation, number, shape)?;
            ensure!(
                !places.contains(&axis),
                Shape,
                "`{operation}` got axis {axis} twice, in {listed:?}"
            );
            places.push(axis);
        }
        Ok(places)
    }

    /// [`resolve`](Self::resolve), for an operation that does not reduce them.
    pub(crate) fn places(&self, operation: &str, shape: &[usize]) -> Result<Shape> {
        ensure!(
            !self.keep,
            InvalidInput,
            "`{operation}` cannot take `Axes::keep`, which is for reductions; name the axes without it"
        );
        self.resolve(operation, shape)
    }

    /// The shape that reducing `shape` leaves.
    pub(crate) fn result_shape(&self, operation: &str, shape: &[usize]) -> Result<Shape> {
        let reduced = self.resolve(operation, shape)?;
        let len =
            |(axis, &len)| if reduced.contains(&axis) { self.keep.then_some(1) } else { Some(len) };
        Ok(shape.iter().enumerate().filter_map(len).collect())
    }

    /// Checks that `out` can receive what reducing `shape` leaves.
    pub(crate) fn ensure_result(
        &self,
        operation: &str,
        shape: &[usize],
        out: &Untyped,
    ) -> Result<()> {
        let expected = self.result_shape(operation, shape)?;
        ensure!(
            out.shape() == &expected[..],
            Shape,
            "`{operation}` of shape {shape:?} gives {expected:?}, and the output has shape {:?}",
            out.shape()
        );
        out.ensure_writable(operation)
    }
}

impl From<&[usize]> for Axes {
    fn from(axes: &[usize]) -> Self {
        Self::of(axes)
    }
}

// A list of `i32` too would leave `[axis as _]` without a type.
impl<const N: usize> From<[usize; N]> for Axes {
    fn from(axes: [usize; N]) -> Self {
        axes[..].into()
    }
}

impl From<Vec<usize>> for Axes {
    fn from(axes: Vec<usize>) -> Self {
        axes[..].into()
    }
}

impl From<usize> for Axes {
    fn from(axis: usize) -> Self {
        [axis].into()
    }
}

impl From<i32> for Axes {
    fn from(axis: i32) -> Self {
        Self::of(&[axis])
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { listed: None, keep: false }
    }
}
