//! Arithmetic on every number type.

use cuda_std::prelude::*;

#[elementwise(T = [f32, f64, f16, bf16, u8, u32, u64])]
pub fn add<T: Number>(a: T, b: T) -> T {
    a + b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u32, u64])]
pub fn sub<T: Number>(a: T, b: T) -> T {
    a - b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u32, u64])]
pub fn mul<T: Number>(a: T, b: T) -> T {
    a * b
}

#[elementwise(T = numbers)]
pub fn div<T: Number>(a: T, b: T) -> T {
    a / b
}

#[elementwise(T = numbers)]
pub fn rem<T: Number>(a: T, b: T) -> T {
    a % b
}

#[elementwise(T = numbers)]
pub fn floor_div<T: Number>(a: T, b: T) -> T {
    a.floor_div(b)
}

#[elementwise(T = numbers)]
pub fn pow<T: Number>(a: T, b: T) -> T {
    a.pow(b)
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u32, u64])]
pub fn neg<T: Number>(x: T) -> T {
    x.negate()
}

#[elementwise(T = numbers)]
pub fn abs<T: Number>(x: T) -> T {
    x.abs()
}

#[elementwise(T = numbers)]
pub fn remainder<T: Number>(a: T, b: T) -> T {
    math::remainder(a, b)
}

#[elementwise(T = numbers)]
pub fn sign<T: Number>(x: T) -> T {
    math::sign(x)
}
