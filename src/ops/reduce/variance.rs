//! The variance and the standard deviation, in two passes: the mean, and then the squared
//! deviations from it. One pass would lose every digit where the mean is large beside the spread.

use cuprum_kernels::statistics;

use crate::array::Untyped;
use crate::engine::builtin::{Maps, apply, apply_into, fold};
use crate::engine::operand::{Input, Sealed};
use crate::{Array, Axes, DType, Element, Result};

/// The sums of squared deviations, and what to divide them by.
fn squares(x: &Untyped, axes: &Axes, ddof: usize) -> Result<(Untyped, u64)> {
    let (mean, real) = match x.dtype {
        DType::F16 | DType::BF16 => (statistics::wide_mean::INSTANCES, DType::F32),
        DType::F32 => (statistics::mean::INSTANCES, DType::F32),
        _ => (statistics::mean::INSTANCES, DType::F64),
    };
    let center = fold(mean, real, &[Input::Array(x)], &Axes::keep(axes.clone()))?;
    let inputs = [Input::Array(x), Input::Array(&center)];
    let squares = fold(statistics::squared_deviations::INSTANCES, real, &inputs, axes)?;
    let count = x.layout.len().checked_div(center.layout.len()).unwrap_or(0);
    Ok((squares, count.saturating_sub(ddof) as u64))
}

/// `finish` makes the result from what [`squares`] returns.
fn spread(finish: Maps, dtype: DType, x: &Untyped, axes: &Axes, ddof: usize) -> Result<Untyped> {
    axes.result_shape(finish[0].name, x.shape())?;
    let (squares, divisor) = squares(x, axes, ddof)?;
    apply(finish, dtype, &[Input::Array(&squares), divisor.input()])
}

fn spread_into(finish: Maps, out: &Untyped, x: &Untyped, axes: &Axes, ddof: usize) -> Result<()> {
    axes.ensure_result(finish[0].name, x.shape(), out)?;
    let (squares, divisor) = squares(x, axes, ddof)?;
    apply_into(finish, out, &[Input::Array(&squares), divisor.input()])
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
