//! Functions and kernels of the narrow and the complex types, as a user writes them.

use cuda_std::Complex;
use cuda_std::math::complex;
use cuda_std::number::AnyNumber;
use cuda_std::prelude::*;

#[elementwise(T = [i16, Complex<f32>, Complex<f64>])]
pub fn sum_and_quotient<T: AnyNumber>(x: T, y: T) -> (T, T) {
    (x + y, x / y)
}

#[elementwise]
pub fn looked_up(at: u16, table: &[Complex<f64>], shift: i8) -> (Complex<f64>, f64) {
    let z = table[usize::from(at)] + f64::from(shift);
    (z, complex::abs(z))
}

#[reduction(identity = Complex::default(), reduce = |a, b| a + b)]
pub fn mixed(z: Complex<f64>, weight: Complex<f64>) -> Complex<f64> {
    z * weight
}

#[kernel]
pub unsafe fn turn(from: &[Complex<f32>], by: Complex<f32>, to: *mut Complex<f32>) {
    let i = thread::index_1d() as usize;
    if i < from.len() {
        // SAFETY: the caller gives as many elements to write.
        unsafe { *to.add(i) = from[i] * by };
    }
}
