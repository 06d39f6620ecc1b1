//! Sequences.

use cuda_std::prelude::*;

#[elementwise(T = [f32, f64, f16, bf16, u8, u16, u32, u64], _others = [Wrapping])]
pub fn arange<T: Number>(index: Index) -> T {
    (index.get() as u64).cast()
}

/// The last element is given, because the steps need not add up to it exactly.
#[elementwise(T = floats)]
pub fn linspace<T: Float>(index: Index, start: f64, step: f64, last: f64) -> T {
    let i = index.get();
    let value = if step.is_finite() {
        start + i as f64 * step
    } else {
        // The distance between the ends has overflowed, and a weighted mean of them cannot.
        let share = i as f64 / (index.count() - 1) as f64;
        start * (1.0 - share) + last * share
    };
    if i + 1 == index.count() { last } else { value }.cast()
}
