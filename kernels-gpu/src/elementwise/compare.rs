//! Comparisons, and the functions that choose among their operands.

use cuda_std::prelude::*;

#[elementwise(T = [f32, f64, f16, bf16, u8, u32, u64])]
pub fn eq<T: Element>(a: T, b: T) -> bool {
    a == b
}

#[elementwise(T = [f32, f64, f16, bf16, u8, u32, u64])]
pub fn ne<T: Element>(a: T, b: T) -> bool {
    a != b
}

#[elementwise(T = numbers)]
pub fn lt<T: Element>(a: T, b: T) -> bool {
    a < b
}

#[elementwise(T = numbers)]
pub fn le<T: Element>(a: T, b: T) -> bool {
    a <= b
}

#[elementwise(T = numbers)]
pub fn minimum<T: Element>(a: T, b: T) -> T {
    a.minimum(b)
}

#[elementwise(T = numbers)]
pub fn maximum<T: Element>(a: T, b: T) -> T {
    a.maximum(b)
}

#[elementwise(T = numbers)]
pub fn clamp<T: Element>(x: T, low: T, high: T) -> T {
    x.maximum(low).minimum(high)
}

#[elementwise(T = [u32, u64, f16, u8])]
pub fn select<T: Element>(mask: bool, a: T, b: T) -> T {
    if mask { a } else { b }
}
