//! Reading a selection.

use cuprum_kernels::gather::{Gather, gather};

use super::selection::Selection;
use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::engine::operand::{Input, Sealed};
use crate::engine::walk::instance;
use crate::{AnyElement, Array, Complex, Result};

impl Selection {
    /// A new array of the selected elements, with `fill` where an index is outside the axis.
    pub fn take<T: AnyElement>(self, fill: T) -> Result<Array<T>> {
        let out = Untyped::empty(self.array.device(), T::ELEMENT_TYPE, &self.shape)?;
        self.gather(&out, fill.input())?;
        Ok(Array::from_raw(out))
    }

    /// `fill` must be a scalar.
    pub fn gather(self, out: &Untyped, fill: Input<'_>) -> Result<()> {
        let Input::Scalar(_, fill) = fill else { unreachable!("the caller gives an element") };
        let device = Untyped::common_device(self.operation, [&self.array, out])?;
        out.ensure_result(self.operation, &self.shape)?;
        self.check()?;
        if self.shape.contains(&0) {
            return Ok(());
        }
        let this = self.with_indices_apart_from(out)?;
        let array = if out.may_overlap(&this.array) { &this.array.copy()? } else { &this.array };
        let (walk, lookup, grid) = this.plan(array, out);
        let kernel =
            instance!(gather, Gather, out.as_bits().dtype, [u8, u16, u32, u64, Complex<f64>]);
        let accesses = [array.read(), this.indices.read(), out.overwrite()];
        // SAFETY: the job describes exactly those arrays, and the output is apart from the others.
        unsafe { launch_with(device, kernel, grid, &Gather { walk, lookup, fill }, &accesses) }
    }
}
