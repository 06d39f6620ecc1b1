//! Maths that gives the same bits on the CPU and on the GPU, NaN payloads aside.
//!
//! On the CPU, `x.exp()` on a concrete `f32` is `std`'s own method, whose last bit depends on the
//! platform. `math::exp(x)` is the same everywhere, and so is `x.exp()` on a type parameter.
//!
//! ```
//! use cuprum_std::math;
//!
//! fn softplus(x: f32) -> f32 {
//!     math::maximum(x, 0.0) + math::ln_1p(math::exp(-math::abs(x)))
//! }
//! assert_eq!(softplus(0.0), core::f32::consts::LN_2);
//! ```

pub(crate) mod exponential;
pub(crate) mod instruction;
pub(crate) mod logarithm;
pub(crate) mod outlined;
mod polynomial;
pub(crate) mod power;
pub(crate) mod trigonometry;

use crate::number::{Element, Float, Number};

macro_rules! functions {
    ($trait:ident: $($name:ident($($argument:ident),+)),+) => {$(
        #[doc = concat!("[`", stringify!($trait), "::", stringify!($name), "`] as a function.")]
        #[inline(always)]
        pub fn $name<T: $trait>($($argument: T),+) -> T {
            T::$name($($argument),+)
        }
    )+};
}

functions!(Element: minimum(x, y), maximum(x, y));
functions!(Number: abs(x), mul_add(x, factor, addend), floor_div(x, divisor), pow(x, exponent));
functions!(Float: floor(x), ceil(x), round(x), trunc(x), sqrt(x), cbrt(x), hypot(x, y));
functions!(Float: exp(x), exp2(x), exp_m1(x), ln(x), ln_1p(x), log2(x), log10(x));
functions!(Float: sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), atan2(y, x));
functions!(Float: sinh(x), cosh(x), tanh(x), asinh(x), acosh(x), atanh(x));

/// The exact remainder of `x / divisor`, with the sign of `x`. An integer divisor of zero gives 0.
#[inline(always)]
pub fn fmod<T: Number>(x: T, divisor: T) -> T {
    x.portable_rem(divisor)
}
