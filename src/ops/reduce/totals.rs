//! The built-in reductions, each over all axes, over some, and into an existing array.

use cuprum_kernels::{extremes, statistics, totals};

use crate::array::Untyped;
use crate::engine::builtin::{fold, fold_into};
use crate::engine::operand::Sealed;
use crate::error::ensure;
use crate::{AnyElement, Array, Axes, Element, Float, Operand, Result};

macro_rules! reductions {
    ($generics:tt $input:ty: $(
        $(#[$doc:meta])*
        $name:ident, $axis:ident, $into:ident -> $output:ty = $kernel:ty $(, if $check:ident)? $(, long $long:ty)?;
    )*) => {$(
        reductions!(@one $generics $input, $(#[$doc])* $name, $axis, $into, $output, $kernel $(, $check)? $(; $long)?);
    )*};
    (@one [$($generics:tt)*] $input:ty, $(#[$doc:meta])* $name:ident, $axis:ident, $into:ident,
     $output:ty, $kernel:ty $(, $check:ident)? $(; $long:ty)?) => {
        impl<$($generics)*> Array<$input> {
            $(#[$doc])*
            ///
            /// The result has no axes and stays on the device; [`item`](Self::item) fetches it.
            pub fn $name(&self) -> Result<Array<$output>> {
                self.$axis(..)
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") over one axis or several; see [`Axes`].")]
            pub fn $axis(&self, axes: impl Into<Axes>) -> Result<Array<$output>> {
                let (instances, axes) = (<$kernel>::INSTANCES, axes.into());
                $($check(instances[0].name, &self.raw, &axes)?;)?
                $(let instances = if self.len() > u32::MAX as usize { <$long>::INSTANCES } else { instances };)?
                fold(instances, <$output>::ELEMENT_TYPE, &[self.input()], &axes).map(Array::from_raw)
            }
        }

        #[doc = concat!("[`", stringify!($axis), "`](Array::", stringify!($axis), "), into `out`.")]
        pub fn $into<$($generics)*>(
            out: &mut Array<$output>,
            x: &Array<$input>,
            axes: impl Into<Axes>,
        ) -> Result<()> {
            let (instances, axes) = (<$kernel>::INSTANCES, axes.into());
            $($check(instances[0].name, &x.raw, &axes)?;)?
            $(let instances = if x.len() > u32::MAX as usize { <$long>::INSTANCES } else { instances };)?
            fold_into(instances, &out.raw, &[x.input()], &axes)
        }
    };
}

/// Refuses to pick one of no elements.
pub(super) fn has_elements(name: &str, x: &Untyped, axes: &Axes) -> Result<()> {
    let shape = x.shape();
    (0..shape.len()).filter(|&axis| axes.contains(axis, shape.len())).try_for_each(|axis| {
        ensure!(
            shape[axis] != 0,
            Shape,
            "`{name}` needs at least one element, and axis {axis} of shape {shape:?} is empty"
        );
        Ok(())
    })
}

reductions! { [T: AnyElement] T:
    /// The sum of the elements; 0 if there are none. Integers and `bool` add up in 64 bits, and the
    /// half types in `f32`.
    sum, sum_axis, sum_into -> T::Summed = totals::sum;
    /// The product of the elements; 1 if there are none. Integers and `bool` multiply in 64 bits,
    /// and the half types in `f32`.
    prod, prod_axis, prod_into -> T::Summed = totals::prod;
    /// The mean of the elements; NaN if there are none. That of integers or `bool` is an `f64`.
    mean, mean_axis, mean_into -> T::Averaged = statistics::mean;
}

reductions! { [T: Element] T:
    /// The least element, or NaN if there is one. No elements is an error.
    min, min_axis, min_into -> T = extremes::min, if has_elements;
    /// The greatest element, or NaN if there is one. No elements is an error.
    max, max_axis, max_into -> T = extremes::max, if has_elements;
    /// The row-major position, within the reduced axes, of the first NaN or else the first least
    /// element. No elements is an error.
    argmin, argmin_axis, argmin_into -> u64 = extremes::argmin, if has_elements, long extremes::long_argmin;
    /// The row-major position, within the reduced axes, of the first NaN or else the first greatest
    /// element. No elements is an error.
    argmax, argmax_axis, argmax_into -> u64 = extremes::argmax, if has_elements, long extremes::long_argmax;
}

reductions! { [T: Float] T:
    /// The square root of the sum of squares. Nothing overflows or underflows on the way.
    norm, norm_axis, norm_into -> T = statistics::norm;
}

reductions! { [] bool:
    /// Whether any element is true.
    any, any_axis, any_into -> bool = totals::any;
    /// Whether no element is false.
    all, all_axis, all_into -> bool = totals::all;
}

impl<T: AnyElement> Array<T> {
    /// The number of elements that are not zero or `false`. NaN counts.
    pub fn count_nonzero(&self) -> Result<Array<u64>> {
        self.count_nonzero_axis(..)
    }

    /// [`count_nonzero`](Self::count_nonzero) over one axis or several; see [`Axes`].
    pub fn count_nonzero_axis(&self, axes: impl Into<Axes>) -> Result<Array<u64>> {
        let axes = axes.into();
        axes.resolve("count_nonzero", self.shape())?;
        self.truth()?.sum_axis(axes).map(|counts| Array::from_raw(counts.raw.as_bits()))
    }

    /// Whether each element is not zero; for `bool`, this very array.
    pub(crate) fn truth(&self) -> Result<Array<bool>> {
        if T::ELEMENT_TYPE == bool::DTYPE {
            Ok(Array::from_raw(self.raw.clone()))
        } else {
            self.cast()
        }
    }
}

impl<T: Float> Array<T> {
    /// Whether `|self - other| <= atol + rtol * |other|` everywhere, with broadcasting. It waits
    /// for the answer.
    ///
    /// This is NumPy's rule, whose defaults are `1e-5` and `1e-8`: NaN is close to nothing, and an
    /// infinity only to itself.
    pub fn allclose(&self, other: impl Operand<Element = T>, rtol: f64, atol: f64) -> Result<bool> {
        ensure!(
            rtol >= 0.0 && atol >= 0.0,
            InvalidInput,
            "`allclose` needs tolerances of zero or more, and got rtol {rtol} and atol {atol}"
        );
        let (rtol, atol) = (rtol.cast::<T::Wide>(), atol.cast::<T::Wide>());
        let inputs = [self.input(), other.input(), rtol.input(), atol.input()];
        let close = fold(totals::allclose::INSTANCES, bool::DTYPE, &inputs, &(..).into())?;
        Array::from_raw(close).item()
    }
}
