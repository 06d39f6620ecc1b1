//! Arithmetic on every number type.

use cuda_std::prelude::*;

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping, In(crate::complex::add::INSTANCES)])]
pub fn add<T: Number>(a: T, b: T) -> T {
    a + b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping, In(crate::complex::sub::INSTANCES)])]
pub fn sub<T: Number>(a: T, b: T) -> T {
    a - b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping, In(crate::complex::mul::INSTANCES)])]
pub fn mul<T: Number>(a: T, b: T) -> T {
    a * b
}

#[elementwise(T = numbers, _others = [In(crate::complex::div::INSTANCES), Widened])]
pub fn div<T: Number>(a: T, b: T) -> T {
    a / b
}

#[elementwise(T = numbers, _others = [Widened])]
pub fn rem<T: Number>(a: T, b: T) -> T {
    a % b
}

#[elementwise(T = numbers, _others = [Widened])]
pub fn floor_div<T: Number>(a: T, b: T) -> T {
    a.floor_div(b)
}

#[elementwise(T = numbers, _others = [In(crate::complex::pow::INSTANCES), Widened])]
pub fn pow<T: Number>(a: T, b: T) -> T {
    a.pow(b)
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping, In(crate::complex::neg::INSTANCES)])]
pub fn neg<T: Number>(x: T) -> T {
    x.negate()
}

#[elementwise(T = numbers, _others = [Widened])]
pub fn abs<T: Number>(x: T) -> T {
    x.abs()
}

#[elementwise(T = numbers, _others = [Widened])]
pub fn remainder<T: Number>(a: T, b: T) -> T {
    math::remainder(a, b)
}

#[elementwise(T = numbers, _others = [In(crate::complex::sign::INSTANCES), Widened])]
pub fn sign<T: Number>(x: T) -> T {
    math::sign(x)
}
