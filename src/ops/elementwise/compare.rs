//! Comparisons, and the functions that choose among their operands.

use cuprum_kernels::compare;

use super::forms::{call, methods};
use crate::{AnyElement, AnyOperand, Array, Element, Operand, Result};

methods! { AnyElement, AnyOperand<Value>:
    /// `self == other` for each element, with broadcasting. NaN equals nothing.
    eq(other) -> bool, eq_into = compare::eq;
    /// `self != other` for each element, with broadcasting.
    ne(other) -> bool, ne_into = compare::ne;
}

methods! { Element:
    /// `self < other` for each element, with broadcasting.
    lt(other) -> bool, lt_into = compare::lt;
    /// `self <= other` for each element, with broadcasting.
    le(other) -> bool, le_into = compare::le;
    /// The lesser of each pair, with broadcasting; NaN if either is.
    minimum(other) -> T, minimum_into = compare::minimum;
    /// The greater of each pair, with broadcasting; NaN if either is.
    maximum(other) -> T, maximum_into = compare::maximum;
    /// Each element limited to `low..=high`, with broadcasting. As in NumPy's `clip`, NaN in any
    /// operand gives NaN, and `high` wins where it is below `low`.
    clamp(low, high) -> T, clamp_into = compare::clamp;
}

/// Defines comparisons as others with their operands swapped, which saves their kernels.
macro_rules! mirrored {
    ($($symbol:literal $name:ident, $into:ident = $kernel:ident;)*) => {$(
        impl<T: Element> Array<T> {
            #[doc = concat!("`self ", $symbol, " other` for each element, with broadcasting.")]
            pub fn $name(&self, other: impl Operand<Element = T>) -> Result<Array<bool>> {
                call!(compare::$kernel, [other, self] -> bool).map_err(mirrored!($kernel => $name))
            }
        }

        #[doc = concat!("[`", stringify!($name), "`](Array::", stringify!($name), "), into `out`.")]
        pub fn $into<T: Element>(
            out: &mut Array<bool>,
            x: impl Operand<Element = T>,
            other: impl Operand<Element = T>,
        ) -> Result<()> {
            call!(compare::$kernel, [other, x] => out).map_err(mirrored!($kernel => $name))
        }
    )*};
    ($from:ident => $to:ident) => {
        |error| error.renamed(stringify!($from), stringify!($to))
    };
}

mirrored! {
    ">" gt, gt_into = lt;
    ">=" ge, ge_into = le;
}

impl Array<bool> {
    /// `if_true` where this mask is true and `if_false` elsewhere, with broadcasting: NumPy's
    /// `where`.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[-1.0f32, 2.0])?;
    /// assert_eq!(x.gt(0.0)?.select(&x, 9.0)?.to_vec()?, [9.0, 2.0]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn select<T: AnyElement>(
        &self,
        if_true: impl AnyOperand<Value = T>,
        if_false: impl AnyOperand<Value = T>,
    ) -> Result<Array<T>> {
        call!(compare::select, [self, if_true, if_false] -> T)
    }
}

/// [`select`](Array::select), into `out`.
pub fn select_into<T: AnyElement>(
    out: &mut Array<T>,
    mask: impl Operand<Element = bool>,
    if_true: impl AnyOperand<Value = T>,
    if_false: impl AnyOperand<Value = T>,
) -> Result<()> {
    call!(compare::select, [mask, if_true, if_false] => out)
}
