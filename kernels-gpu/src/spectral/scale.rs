//! Scaling by powers of two, which is exact.

use cuda_std::number::Component;
use cuda_std::prelude::*;

use super::of_type;
use crate::linalg::{Failure, Matrix, StatusWords};
use crate::walk::thread_number;

/// The greatest normal power of two that some magnitude reaches, or else the least. It is infinite
/// if any element is NaN or infinite.
#[reduction(
    T = [f32, f64],
    identity = 0,
    reduce = |a, b| a.max(b),
    finish = |exponent| power_of_two(exponent.max(1)),
    output = T,
)]
pub fn unit<T: Component>(x: T) -> u32 {
    match size_of::<T>() {
        4 => x.cast::<f32>().to_bits() >> 23 & 0xff,
        _ => (x.cast::<f64>().to_bits() >> 52) as u32 & 0x7ff,
    }
}

#[inline(always)]
fn power_of_two<T: Component>(biased_exponent: u32) -> T {
    of_type(f32::from_bits(biased_exponent << 23), f64::from_bits(u64::from(biased_exponent) << 52))
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Screen {
    /// A row for each matrix: its [`unit`](fn@unit)s, or the diagonal of its triangular factor.
    pub values: Matrix,
    pub status: StatusWords,
    pub are_pivots: bool,
}

/// Reports the matrices that are not finite, or have a pivot of zero. It needs a thread for each value.
#[kernel(T = [f32, f64])]
pub unsafe fn screen<T: Component>(job: Screen) {
    let (number, columns) = (thread_number() as usize, job.values.columns.max(1));
    let (matrix, column) = (number / columns, number % columns);
    if matrix >= job.values.count {
        return;
    }
    // SAFETY: the job's promise.
    unsafe {
        let value: T = *job.values.at(matrix, 0, column);
        if value == T::ZERO {
            job.status.report(matrix, column, Failure::Singular);
        } else if !value.is_finite() {
            let failure = if job.are_pivots { Failure::NotFinitePivot } else { Failure::NotFinite };
            job.status.report(matrix, column, failure);
        }
    }
}

/// The diagonal of T⁻¹ in a block reflector I − V·T·Vᵀ, from that of VᵀV. A vector of zeros stands
/// for the identity, and may have any but 0.
#[elementwise(T = [f32, f64])]
pub fn coupling_diagonal<T: Component>(squares: T) -> T {
    (squares * 0.5f32.cast::<T>()).maximum(0.5f32.cast())
}
