//! Sums, products and means.

use cuda_std::Complex;
use cuda_std::number::Component;
use cuda_std::prelude::*;

#[reduction(T = [f32, f64], identity = Complex::default(), reduce = |a, b| a + b, _prefix = complex)]
pub fn sum<T: Component>(z: Complex<T>) -> Complex<T> {
    z
}

#[reduction(
    T = [f32, f64],
    identity = Complex::new(T::ONE, T::ZERO),
    reduce = |a, b| a * b,
    _prefix = complex,
)]
pub fn prod<T: Component>(z: Complex<T>) -> Complex<T> {
    z
}

#[reduction(
    T = [f32, f64],
    identity = Complex::default(),
    reduce = |a, b| a + b,
    finish = |total, count| total / (count as u64).cast::<T>(),
    _prefix = complex,
)]
pub fn mean<T: Component>(z: Complex<T>) -> Complex<T> {
    z
}
