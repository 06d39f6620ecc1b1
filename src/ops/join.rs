//! Joining arrays along an axis.

use std::borrow::Borrow;

use crate::array::{Shape, Untyped};
use crate::engine::operand::Input;
use crate::error::{ensure, error};
use crate::runtime::capture;
use crate::{Array, Element, Result};

impl<T: Element> Array<T> {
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
pub fn concatenate_into<T: Element>(
    out: &mut Array<T>,
    arrays: &[impl Borrow<Array<T>>],
    axis: usize,
) -> Result<()> {
    Join::concatenation(untyped(arrays), axis)?.write(&out.raw)
}

/// [`Array::stack`], into `out`, which must have the result's shape.
pub fn stack_into<T: Element>(
    out: &mut Array<T>,
    arrays: &[impl Borrow<Array<T>>],
    axis: usize,
) -> Result<()> {
    Join::stack(untyped(arrays), axis)?.write(&out.raw)
}

fn untyped<T>(arrays: &[impl Borrow<Array<T>>]) -> Vec<Untyped> {
    arrays.iter().map(|array| array.borrow().raw.clone()).collect()
}

/// Parts that are known to fit together.
struct Join {
    operation: &'static str,
    parts: Vec<Untyped>,
    axis: usize,
    shape: Shape,
}

impl Join {
    fn concatenation(parts: Vec<Untyped>, axis: usize) -> Result<Self> {
        Self::new("concatenate", parts, axis)
    }

    fn stack(parts: Vec<Untyped>, axis: usize) -> Result<Self> {
        let widen = |(i, part): (usize, &Untyped)| {
            let (first, shape) = (parts[0].shape(), part.shape());
            ensure!(
                shape == first,
                Shape,
                "cannot stack arrays of different shapes: array 0 has {first:?} and array {i} has {shape:?}"
            );
            Ok(part.view(part.layout.with_new_axis(axis)?))
        };
        Self::new("stack", parts.iter().enumerate().map(widen).collect::<Result<_>>()?, axis)
    }

    fn new(operation: &'static str, parts: Vec<Untyped>, axis: usize) -> Result<Self> {
        ensure!(!parts.is_empty(), InvalidInput, "`{operation}` needs at least one array");
        Untyped::common_device(operation, &parts)?;
        parts[0].layout.check_axis(axis)?;
        let first = parts[0].shape();
        let mut shape = Shape::from_slice(first);
        for (i, other) in parts.iter().map(Untyped::shape).enumerate().skip(1) {
            ensure!(
                other.len() == first.len()
                    && (0..first.len()).all(|at| at == axis || other[at] == first[at]),
                Shape,
                "cannot {operation} along axis {axis}: array 0 has shape {first:?} and array {i} has {other:?}, which differ in another axis"
            );
            shape[axis] = shape[axis].checked_add(other[axis]).ok_or_else(|| {
                error!(Shape, "cannot {operation} {} arrays: axis {axis} overflows", parts.len())
            })?;
        }
        Ok(Self { operation, parts, axis, shape })
    }

    fn into_new(self) -> Result<Untyped> {
        let out = Untyped::empty(self.parts[0].device(), self.parts[0].dtype, &self.shape)?;
        // A captured result has to stay marked as unwritten until the graph has run.
        if !capture::is_active() {
            // SAFETY: the parts cover it, and nobody sees it before they are all queued.
            unsafe { out.storage.skip_zeroing() };
        }
        self.write(&out)?;
        Ok(out)
    }

    fn write(mut self, out: &Untyped) -> Result<()> {
        Untyped::common_device(self.operation, [&self.parts[0], out])?;
        out.ensure_result(self.operation, &self.shape)?;
        // Writing one part must not change a later one.
        for part in self.parts.iter_mut().filter(|part| part.may_overlap(out)) {
            *part = part.copy()?;
        }
        let mut start = 0;
        for part in &self.parts {
            let end = start + part.shape()[self.axis];
            out.view(out.layout.narrowed(self.axis, start..end)).assign(Input::Array(part))?;
            start = end;
        }
        Ok(())
    }
}
