//! Joining arrays along an axis.

mod batch;

use std::borrow::Borrow;

use crate::array::{Shape, Untyped};
use crate::engine::operand::Input;
use crate::error::{ensure, error};
use crate::{AnyElement, Array, Result};

impl<T: AnyElement> Array<T> {
    /// A new array with `arrays` one after another along `axis`. They must agree on the other axes.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let (a, b) = (Array::from_slice(&[1, 2])?, Array::from_slice(&[3, 4])?);
    /// assert_eq!(Array::concatenate(&[&a, &b], 0)?.to_vec()?, [1, 2, 3, 4]);
    /// assert_eq!(Array::stack(&[a, b], 1)?.to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn concatenate(arrays: &[impl Borrow<Self>], axis: usize) -> Result<Self> {
        Join::concatenation(untyped(arrays), axis)?.into_new().map(Self::from_raw)
    }

    /// A new array with `arrays`, which must have one shape, along a new axis at `axis`.
    pub fn stack(arrays: &[impl Borrow<Self>], axis: usize) -> Result<Self> {
        Join::stack(untyped(arrays), axis)?.into_new().map(Self::from_raw)
    }
}

/// [`Array::concatenate`], into `out`, which must have the result's shape.
pub fn concatenate_into<T: AnyElement>(
    out: &mut Array<T>,
    arrays: &[impl Borrow<Array<T>>],
    axis: usize,
) -> Result<()> {
    Join::concatenation(untyped(arrays), axis)?.write(&out.raw)
}

/// [`Array::stack`], into `out`, which must have the result's shape.
pub fn stack_into<T: AnyElement>(
    out: &mut Array<T>,
    arrays: &[impl Borrow<Array<T>>],
    axis: usize,
) -> Result<()> {
    Join::stack(untyped(arrays), axis)?.write(&out.raw)
}

fn untyped<T: AnyElement>(arrays: &[impl Borrow<Array<T>>]) -> Vec<&Untyped> {
    arrays.iter().map(|array| &array.borrow().raw).collect()
}

/// Parts that are known to fit together. There may be thousands, so they are only borrowed.
struct Join<'a> {
    operation: &'static str,
    /// In a stack they lack the axis.
    parts: Vec<&'a Untyped>,
    axis: usize,
    shape: Shape,
}

impl<'a> Join<'a> {
    fn concatenation(parts: Vec<&'a Untyped>, axis: usize) -> Result<Self> {
        let first = first("concatenate", &parts)?;
        first.layout.check_axis(axis)?;
        let (first, mut shape) = (first.shape(), Shape::from_slice(first.shape()));
        for (i, other) in parts.iter().map(|part| part.shape()).enumerate().skip(1) {
            ensure!(
                other.len() == first.len()
                    && (0..first.len()).all(|at| at == axis || other[at] == first[at]),
                Shape,
                "cannot concatenate along axis {axis}: array 0 has shape {first:?} and array {i} has {other:?}, which differ in another axis"
            );
            shape[axis] = shape[axis].checked_add(other[axis]).ok_or_else(|| {
                error!(Shape, "cannot concatenate {} arrays: axis {axis} overflows", parts.len())
            })?;
        }
        Ok(Self { operation: "concatenate", parts, axis, shape })
    }

    fn stack(parts: Vec<&'a Untyped>, axis: usize) -> Result<Self> {
        let first = first("stack", &parts)?;
        let mut shape = Shape::from_slice(first.layout.with_new_axis(axis)?.shape());
        shape[axis] = parts.len();
        for (i, other) in parts.iter().map(|part| part.shape()).enumerate() {
            ensure!(
                other == first.shape(),
                Shape,
                "cannot stack arrays of different shapes: array 0 has {:?} and array {i} has {other:?}",
                first.shape()
            );
        }
        Ok(Self { operation: "stack", parts, axis, shape })
    }

    fn into_new(self) -> Result<Untyped> {
        // SAFETY: the parts cover it, and nobody sees it before they are all queued.
        let out = unsafe { self.parts[0].unwritten_like(&self.shape)? };
        self.write(&out)?;
        Ok(out)
    }

    fn write(self, out: &Untyped) -> Result<()> {
        Untyped::common_device(self.operation, [self.parts[0], out])?;
        out.ensure_result(self.operation, &self.shape)?;
        // Writing one part must not change a later one.
        let overlapping = self.parts.iter().filter(|part| part.may_overlap(out));
        let copies = overlapping.map(|part| part.copy()).collect::<Result<Vec<_>>>()?;
        let mut copies = copies.iter();
        let apart =
            |part: &'a Untyped| if part.may_overlap(out) { copies.next() } else { Some(part) };
        let parts: Vec<_> = self.parts.into_iter().filter_map(apart).collect();

        if let Some(batch) = batch::Batch::new(out, self.axis, parts.len())? {
            return batch.write(&parts);
        }
        let mut start = 0;
        for part in parts {
            let is_stacked = part.shape().len() < self.shape.len();
            let end = start + if is_stacked { 1 } else { part.shape()[self.axis] };
            let place = out.layout.narrowed(self.axis, start..end);
            let place = place.without_axes(|axis| is_stacked && axis == self.axis);
            out.view(place).assign(Input::Array(part))?;
            start = end;
        }
        Ok(())
    }
}

fn first<'a>(operation: &str, parts: &[&'a Untyped]) -> Result<&'a Untyped> {
    ensure!(!parts.is_empty(), InvalidInput, "`{operation}` needs at least one array");
    Untyped::common_device(operation, parts.iter().copied()).map(|_| parts[0])
}
