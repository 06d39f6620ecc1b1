//! The functions that come from `libm`.
//!
//! They are long and they branch, and a vectorised kernel repeats its body up to 16 times, so they
//! stay out of line.

macro_rules! outlined {
    ($arguments:tt: $($single:ident $double:ident),*) => {$(
        outlined!(f32, $single $arguments);
        outlined!(f64, $double $arguments);
    )*};
    ($type:ty, $($name:ident($($argument:ident),*)),*) => {$(
        #[inline(never)]
        pub(crate) fn $name($($argument: $type),*) -> $type {
            libm::$name($($argument),*)
        }
    )*};
}

outlined!((x): cbrtf cbrt, exp2f exp2, log2f log2, log10f log10);
outlined!((x): sinf sin, cosf cos, tanf tan, asinf asin, acosf acos, atanf atan);
outlined!((x): sinhf sinh, coshf cosh, asinhf asinh, acoshf acosh, atanhf atanh);
outlined!((x, y): atan2f atan2, fmodf fmod, hypotf hypot);
outlined!(f64, pow(x, y), exp(x), expm1(x), log(x), log1p(x), tanh(x));
