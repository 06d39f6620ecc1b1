//! Comparisons, and the functions that choose among their operands.

use cuda_std::Complex;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping, Bool, In(crate::complex::eq::INSTANCES)])]
pub fn eq<T: Element>(a: T, b: T) -> bool {
    a == b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping, Bool, In(crate::complex::ne::INSTANCES)])]
pub fn ne<T: Element>(a: T, b: T) -> bool {
    a != b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], _others = [Bool])]
pub fn lt<T: Element>(a: T, b: T) -> bool {
    a < b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], _others = [Bool])]
pub fn le<T: Element>(a: T, b: T) -> bool {
    a <= b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], _others = [Bool])]
pub fn minimum<T: Element>(a: T, b: T) -> T {
    a.minimum(b)
}

#[elementwise(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], _others = [Bool])]
pub fn maximum<T: Element>(a: T, b: T) -> T {
    a.maximum(b)
}

#[elementwise(T = numbers, _others = [Bool, Widened])]
pub fn clamp<T: Element>(x: T, low: T, high: T) -> T {
    x.maximum(low).minimum(high)
}

#[elementwise(T = [u32, u64, u16, u8, Complex<f64>], _others = [Bits])]
pub fn select<T: AnyElement>(mask: bool, a: T, b: T) -> T {
    if mask { a } else { b }
}
