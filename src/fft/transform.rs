//! A transform's axes, lengths and scaling, and its steps along each axis in turn.

use super::axis::{AlongAxis, Direction, Kind};
use super::route::Limits;
use crate::array::{Shape, Untyped};
use crate::error::ensure;
use crate::{Axes, DType, Result};

/// Which of a transform and its inverse is divided by the number of points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The inverse.
    #[default]
    Backward,
    /// Both, by its square root. They then keep the sum of squares.
    Ortho,
    /// The forward transform.
    Forward,
}

/// The axes of a transform, with NumPy's other arguments. Whatever names [`Axes`] converts into one.
///
/// ```
/// use cuprum::Array;
/// use cuprum::fft::{self, Norm, Transform};
///
/// let x = Array::<f64>::ones([3, 5])?;
/// let padded = fft::rfft(&x, Transform::along(-1).lengths([16]).norm(Norm::Ortho))?;
/// assert_eq!(padded.shape(), [3, 9]);
/// assert_eq!(padded.get([0, 0])?.re, 5.0 / 4.0);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Transform {
    axes: Axes,
    lengths: Option<Shape>,
    norm: Norm,
    kernel_limits: Option<[usize; 2]>,
}

impl<A: Into<Axes>> From<A> for Transform {
    fn from(axes: A) -> Self {
        Self::along(axes)
    }
}

impl Transform {
    /// Along these axes, at the input's lengths and with [`Norm::Backward`].
    pub fn along(axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into(), lengths: None, norm: Norm::default(), kernel_limits: None }
    }

    /// With this length along each of the axes: NumPy's `n` or `s`. The input is cut to fit, or
    /// padded with zeros. For a real transform these are the lengths of the real array.
    pub fn lengths(self, lengths: impl AsRef<[usize]>) -> Self {
        Self { lengths: Some(Shape::from_slice(lengths.as_ref())), ..self }
    }

    /// With this scaling.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// For tests: with the GPU's kernels, also on the CPU, and as if a block had at most this much
    /// shared memory and a launch this many lines.
    #[doc(hidden)]
    pub fn __with_kernels(self, shared_bytes: usize, lines: usize) -> Self {
        Self { kernel_limits: Some([shared_bytes, lines]), ..self }
    }

    pub(super) fn apply(
        &self,
        operation: &'static str,
        kind: Kind,
        direction: Direction,
        input: &Untyped,
    ) -> Result<Untyped> {
        let (device, dtype) = (input.device(), complex_type(input.dtype));
        let (mut limits, calls_library) =
            (Limits::of(device, dtype), device.is_cpu() && self.kernel_limits.is_none());
        if let Some([shared_bytes, lines]) = self.kernel_limits {
            (limits.shared_bytes, limits.lines) =
                (limits.shared_bytes.min(shared_bytes), limits.lines.min(lines));
        }
        let mut steps = self.steps(operation, kind, input.shape())?;
        // The real axis is next to the real array. The others start from the innermost, where the
        // first transform, which cannot be in place anyway, takes the longest lines in one pass.
        steps.sort_by_key(|&(axis, _, kind)| (kind, usize::MAX - axis));
        // A line that a later step would cut off is not worth transforming.
        let cut = steps.iter().fold(input.layout, |layout, &(axis, len, _)| {
            layout.narrowed(axis, 0..len.min(layout.shape()[axis]))
        });
        let mut array = input.view(cut);
        for (number, &(axis, len, kind)) in steps.iter().enumerate() {
            let scale = match (self.norm, direction) {
                (Norm::Ortho, _) => (len as f64).sqrt().recip(),
                (Norm::Backward, Direction::Forward) | (Norm::Forward, Direction::Inverse) => 1.0,
                _ => (len as f64).recip(),
            };
            let step = AlongAxis {
                operation,
                kind,
                direction,
                dtype,
                axis,
                len,
                scale,
                limits,
                calls_library,
            };
            array = step.apply(&array, number > 0)?;
        }
        if steps.is_empty() { input.copy() } else { Ok(array) }
    }

    /// Each axis, with its length and the kind of its transform.
    fn steps(
        &self,
        operation: &str,
        kind: Kind,
        shape: &[usize],
    ) -> Result<Vec<(usize, usize, Kind)>> {
        let axes = self.axes.places(operation, shape)?;
        ensure!(
            kind == Kind::Complex || !axes.is_empty(),
            Shape,
            "`{operation}` needs an axis to transform, and got none of shape {shape:?}"
        );
        if let Some(lengths) = &self.lengths {
            ensure!(
                lengths.len() == axes.len(),
                Shape,
                "`{operation}` got the lengths {lengths:?} for the axes {axes:?}; give one for each"
            );
        }
        let step = |(place, &axis): (usize, &usize)| {
            let kind = if place + 1 == axes.len() { kind } else { Kind::Complex };
            let len = match &self.lengths {
                Some(lengths) => lengths[place],
                None if kind == Kind::ToReal => 2 * shape[axis].saturating_sub(1),
                None => shape[axis],
            };
            ensure!(
                len > 0,
                Shape,
                "`{operation}` cannot transform axis {axis} of shape {shape:?} at the length 0; give it a positive one with `Transform::lengths`"
            );
            Ok((axis, len, kind))
        };
        axes.iter().enumerate().map(step).collect()
    }
}

/// The complex type with the precision of this one.
fn complex_type(dtype: DType) -> DType {
    match dtype {
        DType::F32 | DType::ComplexF32 => DType::ComplexF32,
        _ => DType::ComplexF64,
    }
}
