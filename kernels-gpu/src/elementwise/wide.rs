//! The rarer functions of a float. They have no kernels for the half types, whose results are those
//! of `f32`, rounded: a fused cast on either side gives the same bits.

use cuda_std::prelude::*;

#[elementwise(T = [f32, f64], _others = [In(crate::complex::log2::INSTANCES), Widened])]
pub fn log2<T: Float>(x: T) -> T {
    math::log2(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::log10::INSTANCES), Widened])]
pub fn log10<T: Float>(x: T) -> T {
    math::log10(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::tan::INSTANCES), Widened])]
pub fn tan<T: Float>(x: T) -> T {
    math::tan(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::asin::INSTANCES), Widened])]
pub fn asin<T: Float>(x: T) -> T {
    math::asin(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::acos::INSTANCES), Widened])]
pub fn acos<T: Float>(x: T) -> T {
    math::acos(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::atan::INSTANCES), Widened])]
pub fn atan<T: Float>(x: T) -> T {
    math::atan(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::sinh::INSTANCES), Widened])]
pub fn sinh<T: Float>(x: T) -> T {
    math::sinh(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::cosh::INSTANCES), Widened])]
pub fn cosh<T: Float>(x: T) -> T {
    math::cosh(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::asinh::INSTANCES), Widened])]
pub fn asinh<T: Float>(x: T) -> T {
    math::asinh(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::acosh::INSTANCES), Widened])]
pub fn acosh<T: Float>(x: T) -> T {
    math::acosh(x)
}

#[elementwise(T = [f32, f64], _others = [In(crate::complex::atanh::INSTANCES), Widened])]
pub fn atanh<T: Float>(x: T) -> T {
    math::atanh(x)
}

#[elementwise(T = [f32, f64], _others = [Widened])]
pub fn erfc<T: Float>(x: T) -> T {
    math::erfc(x)
}

#[elementwise(T = [f32, f64], _others = [Widened])]
pub fn erf_inv<T: Float>(x: T) -> T {
    math::erf_inv(x)
}

#[elementwise(T = [f32, f64], _others = [Widened])]
pub fn ln_gamma<T: Float>(x: T) -> T {
    math::ln_gamma(x)
}
