//! The variance and the standard deviation. Neither comes from the squares of the values themselves,
//! which would lose every digit where the mean is large beside the spread.

use std::ops::RangeInclusive;

use cuprum_kernels::statistics;

use crate::array::{Layout, Untyped};
use crate::engine::builtin::{Maps, apply_into, fold, fold_into};
use crate::engine::operand::{Input, Sealed};
use crate::{Array, Axes, DType, Element, Result};

/// The rows that a fused kernel keeps on the chip, and does not unroll.
const FUSED_ROWS: RangeInclusive<usize> = 9..=16384;

/// Whether `axes` is the last of several, and so short that a second pass over it costs no memory.
fn are_fused_rows(x: &Untyped, axes: &Axes) -> bool {
    let ndim = x.shape().len();
    ndim > 1
        && (0..ndim).all(|axis| axes.contains(axis, ndim) == (axis == ndim - 1))
        && FUSED_ROWS.contains(&x.shape()[ndim - 1])
}

/// The mean over `axes`, which stay, before it is rounded to a half type.
fn mean(x: &Untyped, axes: &Axes) -> Result<Untyped> {
    let (mean, real) = match x.dtype {
        DType::F16 => (statistics::wide_mean::INSTANCES, DType::F32),
        DType::F32 => (statistics::mean::INSTANCES, DType::F32),
        _ => (statistics::mean::INSTANCES, DType::F64),
    };
    fold(mean, real, &[Input::Array(x)], &Axes::keep(axes.clone()))
}

/// The sums of the squared deviations from the mean, in `f64`. They take one pass where that has
/// digits to spare, and otherwise one for the mean and one for the squares. `needs_range` says that
/// the result may be in range where they are not.
fn squares(x: &Untyped, axes: &Axes, needs_range: bool) -> Result<Untyped> {
    // In `f64`, the variance in a layer norm would halve its speed.
    let stays_narrow = x.dtype == DType::F32 && !needs_range && are_fused_rows(x, axes);
    let (reduction, center) = match x.dtype {
        DType::BF16 | DType::F32 if !stays_narrow => {
            let reduced = (0..x.shape().len()).filter(|&axis| axes.contains(axis, x.shape().len()));
            let first = |layout: Layout, axis| layout.narrowed(axis, 0..x.shape()[axis].min(1));
            (statistics::moments::INSTANCES, x.view(reduced.fold(x.layout, first)))
        }
        _ => (statistics::squared_deviations::INSTANCES, mean(x, axes)?),
    };
    fold(reduction, DType::F64, &[Input::Array(x), Input::Array(&center)], axes)
}

/// `finish` makes the result from what [`squares`] returns.
fn spread(finish: Maps, dtype: DType, x: &Untyped, axes: &Axes, ddof: usize) -> Result<Untyped> {
    let out = Untyped::unbound(x.device(), dtype, &axes.result_shape(finish[0].name, x.shape())?)?;
    spread_into(finish, &out, x, axes, ddof).map(|()| out)
}

fn spread_into(finish: Maps, out: &Untyped, x: &Untyped, axes: &Axes, ddof: usize) -> Result<()> {
    let name = finish[0].name;
    axes.ensure_result(name, x.shape(), out)?;
    Untyped::common_device(name, [x, out])?;
    let count = x.layout.len().checked_div(out.layout.len()).unwrap_or(0);
    let divisor = count.saturating_sub(ddof) as u64;
    let is_root = name == statistics::std::INSTANCES[0].name;
    if x.dtype == DType::F64 && is_root {
        let inputs = [Input::Array(x), Input::Array(&mean(x, axes)?), divisor.input()];
        return fold_into(statistics::scaled_std::INSTANCES, out, &inputs, axes);
    }
    apply_into(finish, out, &[Input::Array(&squares(x, axes, is_root)?), divisor.input()])
}

macro_rules! spreads {
    ($($(#[$doc:meta])* $name:ident, $axis:ident, $into:ident;)*) => {$(
        impl<T: Element> Array<T> {
            $(#[$doc])*
            pub fn $name(&self, ddof: usize) -> Result<Array<T::Mean>> {
                self.$axis(.., ddof)
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") over one axis or several; see [`Axes`].")]
            pub fn $axis(&self, axes: impl Into<Axes>, ddof: usize) -> Result<Array<T::Mean>> {
                spread(statistics::$name::INSTANCES, T::Mean::DTYPE, &self.raw, &axes.into(), ddof)
                    .map(Array::from_raw)
            }
        }

        #[doc = concat!("[`", stringify!($axis), "`](Array::", stringify!($axis), "), into `out`.")]
        pub fn $into<T: Element>(
            out: &mut Array<T::Mean>,
            x: &Array<T>,
            axes: impl Into<Axes>,
            ddof: usize,
        ) -> Result<()> {
            spread_into(statistics::$name::INSTANCES, &out.raw, &x.raw, &axes.into(), ddof)
        }
    )*};
}

spreads! {
    /// The variance: the squared deviations from the mean, summed and divided by their number less
    /// `ddof`. Pass 0 for a population and 1 for a sample.
    ///
    /// As in NumPy, a `ddof` that leaves nothing to divide by gives infinity or NaN.
    var, var_axis, var_into;
    /// The standard deviation: the square root of [`var`](Self::var).
    std, std_axis, std_into;
}
