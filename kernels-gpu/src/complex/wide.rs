//! The rarer functions. They have kernels only for `Complex<f64>`, to which `Complex<f32>` is widened.

use cuda_std::Complex;
use cuda_std::math::complex;
use cuda_std::prelude::*;

#[elementwise(_prefix = complex)]
pub fn pow(z: Complex<f64>, exponent: Complex<f64>) -> Complex<f64> {
    complex::pow(z, exponent)
}

#[elementwise(_prefix = complex)]
pub fn exp_m1(z: Complex<f64>) -> Complex<f64> {
    complex::exp_m1(z)
}

#[elementwise(_prefix = complex)]
pub fn ln_1p(z: Complex<f64>) -> Complex<f64> {
    complex::ln_1p(z)
}

#[elementwise(_prefix = complex)]
pub fn log2(z: Complex<f64>) -> Complex<f64> {
    complex::log2(z)
}

#[elementwise(_prefix = complex)]
pub fn log10(z: Complex<f64>) -> Complex<f64> {
    complex::log10(z)
}

#[elementwise(_prefix = complex)]
pub fn sin(z: Complex<f64>) -> Complex<f64> {
    complex::sin(z)
}

#[elementwise(_prefix = complex)]
pub fn cos(z: Complex<f64>) -> Complex<f64> {
    complex::cos(z)
}

#[elementwise(_prefix = complex)]
pub fn tan(z: Complex<f64>) -> Complex<f64> {
    complex::tan(z)
}

#[elementwise(_prefix = complex)]
pub fn asin(z: Complex<f64>) -> Complex<f64> {
    complex::asin(z)
}

#[elementwise(_prefix = complex)]
pub fn acos(z: Complex<f64>) -> Complex<f64> {
    complex::acos(z)
}

#[elementwise(_prefix = complex)]
pub fn atan(z: Complex<f64>) -> Complex<f64> {
    complex::atan(z)
}

#[elementwise(_prefix = complex)]
pub fn sinh(z: Complex<f64>) -> Complex<f64> {
    complex::sinh(z)
}

#[elementwise(_prefix = complex)]
pub fn cosh(z: Complex<f64>) -> Complex<f64> {
    complex::cosh(z)
}

#[elementwise(_prefix = complex)]
pub fn tanh(z: Complex<f64>) -> Complex<f64> {
    complex::tanh(z)
}

#[elementwise(_prefix = complex)]
pub fn asinh(z: Complex<f64>) -> Complex<f64> {
    complex::asinh(z)
}

#[elementwise(_prefix = complex)]
pub fn acosh(z: Complex<f64>) -> Complex<f64> {
    complex::acosh(z)
}

#[elementwise(_prefix = complex)]
pub fn atanh(z: Complex<f64>) -> Complex<f64> {
    complex::atanh(z)
}
