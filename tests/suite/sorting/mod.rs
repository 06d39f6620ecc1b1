//! Sorting, selection, sets and counting. The CPU device takes routes of its own, so the GPU's kernels
//! run here on the mock driver, and on the CPU in the library's unit tests.

mod against_numpy;
mod errors;
mod graphs;
mod orders;
mod sampling;
mod vast;

use cuprum::Element;
use fastrand::Rng;

/// An element's bytes, by which zeros and NaNs differ.
fn bits<T: Element>(value: T) -> u64 {
    let mut bits = 0u64;
    // SAFETY: no element is wider than 8 bytes, or has padding.
    unsafe { (&raw mut bits).cast::<T>().write(value) };
    bits
}

/// Any bits at all, and often the ends of the range, a zero or a small number, so that there are ties.
fn awkward<T: Element>(rng: &mut Rng) -> T {
    let special =
        [0.0, -0.0, 1.0, -1.0, 2.5, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    if T::DTYPE == cuprum::DType::Bool || rng.u8(..3) == 0 {
        return special[rng.usize(..special.len())].cast();
    }
    // SAFETY: all bits are valid for any element but `bool`.
    unsafe { std::mem::transmute_copy(&rng.u64(..)) }
}
