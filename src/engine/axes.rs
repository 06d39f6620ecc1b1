//! Naming the axes that a reduction removes.

use std::ops::RangeFull;

use crate::Result;
use crate::array::{Shape, Untyped};
use crate::error::ensure;

/// The axes to reduce: one (`1`), several (`[0, 2]`) or all (`..`).
///
/// They leave the result's shape, unless [`Axes::keep`] leaves them there with length 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axes {
    /// `None` is all of them.
    listed: Option<Shape>,
    keep: bool,
}

impl Axes {
    /// These axes, kept in the result with length 1 so that it broadcasts against the input.
    pub fn keep(axes: impl Into<Axes>) -> Self {
        Self { keep: true, ..axes.into() }
    }

    pub(crate) fn contains(&self, axis: usize) -> bool {
        self.listed.as_ref().is_none_or(|listed| listed.contains(&axis))
    }

    /// Whether they stay in the result.
    pub(crate) fn are_kept(&self) -> bool {
        self.keep
    }

    /// The shape that reducing `shape` leaves.
    pub(crate) fn result_shape(&self, operation: &str, shape: &[usize]) -> Result<Shape> {
        let listed = self.listed.as_deref().unwrap_or_default();
        for (i, axis) in listed.iter().enumerate() {
            ensure!(
                *axis < shape.len(),
                Shape,
                "`{operation}` cannot reduce axis {axis} of shape {shape:?}, which has {} axes",
                shape.len()
            );
            ensure!(
                !listed[..i].contains(axis),
                Shape,
                "`{operation}` got axis {axis} twice, in {listed:?}"
            );
        }
        let len =
            |(axis, &len)| if self.contains(axis) { self.keep.then_some(1) } else { Some(len) };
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
        Self { listed: Some(axes.into()), keep: false }
    }
}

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

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { listed: None, keep: false }
    }
}
