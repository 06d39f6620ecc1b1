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
    /// A row of [`unit`](fn@unit)s for each matrix.
    pub units: Matrix,
    pub status: StatusWords,
}

/// Reports the matrices that are not finite. It needs a thread for each unit.
#[kernel(T = [f32, f64])]
pub unsafe fn screen<T: Component>(job: Screen) {
    let (number, columns) = (thread_number() as usize, job.units.columns.max(1));
    let (matrix, column) = (number / columns, number % columns);
    // SAFETY: the job's promise.
    unsafe {
        if matrix < job.units.count && !(*job.units.at::<T>(matrix, 0, column)).is_finite() {
            job.status.report(matrix, 0, Failure::NotFinite);
        }
    }
}

/// The diagonal of T⁻¹ in a block reflector I − V·T·Vᵀ, from that of VᵀV. A vector of zeros stands
/// for the identity, and may have any but 0.
#[elementwise(T = [f32, f64])]
pub fn coupling_diagonal<T: Component>(squares: T) -> T {
    (squares * 0.5f32.cast::<T>()).maximum(0.5f32.cast())
}
