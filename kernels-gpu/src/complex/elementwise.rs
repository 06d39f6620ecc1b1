//! The common functions, in both precisions.

use cuda_std::Complex;
use cuda_std::math::complex;
use cuda_std::number::Component;
use cuda_std::prelude::*;

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn from_parts<T: Component>(re: T, im: T) -> Complex<T> {
    Complex::new(re, im)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn add<T: Component>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    z + w
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn sub<T: Component>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    z - w
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn mul<T: Component>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    z * w
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn div<T: Component>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    complex::div(z, w)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn neg<T: Component>(z: Complex<T>) -> Complex<T> {
    -z
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn conj<T: Component>(z: Complex<T>) -> Complex<T> {
    z.conj()
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn times_i<T: Component>(z: Complex<T>) -> Complex<T> {
    Complex::new(-z.im, z.re)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn scale<T: Component>(z: Complex<T>, factor: T) -> Complex<T> {
    z * factor
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn unscale<T: Component>(z: Complex<T>, divisor: T) -> Complex<T> {
    z / divisor
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn eq<T: Component>(z: Complex<T>, w: Complex<T>) -> bool {
    z == w
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn ne<T: Component>(z: Complex<T>, w: Complex<T>) -> bool {
    z != w
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn abs<T: Component>(z: Complex<T>) -> T {
    complex::abs(z)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn arg<T: Component>(z: Complex<T>) -> T {
    complex::arg(z)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn sign<T: Component>(z: Complex<T>) -> Complex<T> {
    complex::sign(z)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn sqrt<T: Component>(z: Complex<T>) -> Complex<T> {
    complex::sqrt(z)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn exp<T: Component>(z: Complex<T>) -> Complex<T> {
    complex::exp(z)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn ln<T: Component>(z: Complex<T>) -> Complex<T> {
    complex::ln(z)
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn round_ties_even<T: Component>(z: Complex<T>) -> Complex<T> {
    Complex::new(math::round_ties_even(z.re), math::round_ties_even(z.im))
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn is_nan<T: Component>(z: Complex<T>) -> bool {
    z.re.is_nan() | z.im.is_nan()
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn is_finite<T: Component>(z: Complex<T>) -> bool {
    z.re.is_finite() & z.im.is_finite()
}

#[elementwise(T = [f32, f64], _prefix = complex)]
pub fn is_infinite<T: Component>(z: Complex<T>) -> bool {
    math::is_infinite(z.re) | math::is_infinite(z.im)
}

#[elementwise]
pub fn to_double(z: Complex<f32>) -> Complex<f64> {
    Complex::new(z.re.into(), z.im.into())
}

#[elementwise]
pub fn to_single(z: Complex<f64>) -> Complex<f32> {
    Complex::new(z.re as f32, z.im as f32)
}
