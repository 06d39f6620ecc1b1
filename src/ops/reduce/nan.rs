//! Reductions that leave NaN out. They are formulas of the plain ones, which fusion joins.

use super::totals::has_elements;
use crate::{Array, Axes, Float, Result};

/// Defines each reduction over all axes, and over some by its formula.
macro_rules! ignoring_nan {
    ($(
        $(#[$doc:meta])*
        $name:ident, $axis:ident($x:ident, $axes:ident $(, $ddof:ident)?) -> $output:ty
        $(, if $check:ident)? = $formula:expr;
    )*) => {
        impl<T: Float> Array<T> {$(
            $(#[$doc])*
            pub fn $name(&self $(, $ddof: usize)?) -> Result<Array<$output>> {
                self.$axis(.. $(, $ddof)?)
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") over one axis or several; see [`Axes`].")]
            pub fn $axis(&self, axes: impl Into<Axes> $(, $ddof: usize)?) -> Result<Array<$output>> {
                let ($x, $axes) = (self, axes.into());
                $axes.resolve(stringify!($name), self.shape())?;
                $($check(stringify!($name), &self.raw, &$axes)?;)?
                $formula
            }
        )*}
    };
}

ignoring_nan! {
    /// The sum of the elements that are not NaN; 0 if there are none.
    nansum, nansum_axis(x, axes) -> T = x.nan_as(T::ZERO)?.sum_axis(axes)?.cast();
    /// The product of the elements that are not NaN; 1 if there are none.
    nanprod, nanprod_axis(x, axes) -> T = x.nan_as(T::ONE)?.prod_axis(axes)?.cast();
    /// The mean of the elements that are not NaN; NaN if there are none.
    nanmean, nanmean_axis(x, axes) -> T = match size_of::<T>() {
        2 => mean(&x.cast::<f32>()?, &axes)?.cast(),
        _ => mean(x, &axes),
    };
    /// The [`var`](Self::var) of the elements that are not NaN; NaN unless they outnumber `ddof`.
    nanvar, nanvar_axis(x, axes, ddof) -> T = match size_of::<T>() {
        2 => variance(&x.cast::<f32>()?, &axes, ddof)?.cast(),
        _ => variance(x, &axes, ddof),
    };
    /// The square root of [`nanvar`](Self::nanvar).
    nanstd, nanstd_axis(x, axes, ddof) -> T = match size_of::<T>() {
        2 => variance(&x.cast::<f32>()?, &axes, ddof)?.sqrt()?.cast(),
        _ => variance(x, &axes, ddof)?.sqrt(),
    };
    /// The least element that is not NaN, or NaN if all are. No elements is an error.
    nanmin, nanmin_axis(x, axes) -> T, if has_elements = {
        let least = x.nan_as(T::HIGHEST)?.min_axis(axes.clone())?;
        let none = x.is_nan()?.all_axis(axes)?;
        none.select(nan::<T>(), least)
    };
    /// The greatest element that is not NaN, or NaN if all are. No elements is an error.
    nanmax, nanmax_axis(x, axes) -> T, if has_elements = {
        let greatest = x.nan_as(T::LOWEST)?.max_axis(axes.clone())?;
        let none = x.is_nan()?.all_axis(axes)?;
        none.select(nan::<T>(), greatest)
    };
    /// [`argmin`](Self::argmin), with NaN taken for infinity. Where all are NaN it is 0: NumPy's
    /// error would need a wait.
    nanargmin, nanargmin_axis(x, axes) -> u64, if has_elements =
        x.nan_as(T::HIGHEST)?.argmin_axis(axes);
    /// [`argmax`](Self::argmax), with NaN taken for negative infinity. Where all are NaN it is 0:
    /// NumPy's error would need a wait.
    nanargmax, nanargmax_axis(x, axes) -> u64, if has_elements =
        x.nan_as(T::LOWEST)?.argmax_axis(axes);
}

impl<T: Float> Array<T> {
    fn nan_as(&self, value: T) -> Result<Self> {
        self.is_nan()?.select(value, self)
    }
}

fn nan<T: Float>() -> T {
    crate::Element::cast(f32::NAN)
}

/// How many elements are not NaN.
fn count<T: Float>(x: &Array<T>, axes: &Axes) -> Result<Array<i64>> {
    x.eq(x)?.sum_axis(axes.clone())
}

fn mean<T: Float>(x: &Array<T>, axes: &Axes) -> Result<Array<T>> {
    let (total, count) = (x.nansum_axis(axes.clone())?, count(x, axes)?);
    total.try_div(count.cast::<T>()?)
}

fn variance<T: Float>(x: &Array<T>, axes: &Axes, ddof: usize) -> Result<Array<T>> {
    let squares = {
        let centre = mean(x, &Axes::keep(axes.clone()))?;
        let deviations = x.is_nan()?.select(T::ZERO, x.try_sub(centre)?)?;
        deviations.try_mul(&deviations)?.sum_axis(axes.clone())?.cast::<T>()?
    };
    let freedom = count(x, axes)?.try_sub(i64::try_from(ddof).unwrap_or(i64::MAX))?;
    freedom.gt(0)?.select(squares.try_div(freedom.cast::<T>()?)?, nan::<T>())
}
