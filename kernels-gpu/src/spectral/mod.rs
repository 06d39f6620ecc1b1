//! Orthogonal factorisations: QR, symmetric eigenproblems and singular values.
//!
//! The host first [`scale`]s each matrix, so no sum of squares here overflows, and one that
//! underflows is negligible. Every loop ends, and stays in bounds, on NaN too.
//!
//! Except in [`panel`], a loop strides by however many threads share it. So the CPU runs the same
//! kernels as plain loops, with one thread where a GPU has many.
//!
//! Every kernel here is unsafe for one reason: its job must describe live memory of the kernel's
//! type, and the launch must have the blocks, threads and shared memory that the kernel names.

#![allow(clippy::missing_safety_doc, reason = "stated once, above")]
#![allow(clippy::needless_range_loop, reason = "constant indices keep arrays in registers")]

pub mod condense;
pub mod jacobi;
pub mod merge;
pub mod panel;
pub mod reflector;
pub mod scale;
pub mod secular;
pub mod tree;

use cuda_std::number::Component;
use cuda_std::prelude::*;

/// Whichever of the two has the type `T`.
#[inline(always)]
fn of_type<T: Component>(narrow: f32, wide: f64) -> T {
    if size_of::<T>() == 4 { narrow.cast() } else { wide.cast() }
}

#[inline(always)]
fn epsilon<T: Component>() -> T {
    of_type(f32::EPSILON, f64::EPSILON)
}

/// Whether `a` comes before `b` in a sort of values with their positions. It is a total order even
/// with NaN, so counting by it always gives a permutation.
#[inline(always)]
fn precedes(a: (f64, u32), b: (f64, u32)) -> bool {
    a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)).is_lt()
}

/// Calls `body` with `first`, `first + step` and so on below `end`. Unlike `step_by`, this divides
/// nothing and cannot panic.
#[inline(always)]
fn stride(first: u32, end: u32, step: u32, mut body: impl FnMut(u32)) {
    let mut i = first;
    while i < end {
        body(i);
        i += step;
    }
}

#[inline(always)]
fn add_each<T: Component>(a: [T; 4], b: [T; 4]) -> [T; 4] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
}
