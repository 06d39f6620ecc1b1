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

outlined!((x): cbrtf cbrt, lgammaf lgamma, sinf sin, cosf cos, tanf tan);
outlined!((x, y): fmodf fmod);
