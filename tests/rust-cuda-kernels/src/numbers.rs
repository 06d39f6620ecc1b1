//! Kernels on the atomic floats, the special functions and `glam`.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

use cuda_std::atomic::{AtomicF32, AtomicF64, BlockAtomicF32, SystemAtomicF64};
use cuda_std::glam::Vec3;
use cuda_std::prelude::*;
use cuda_std::FloatExt;

/// Every thread adds `term` to the first single and to its block's, and changes both doubles by it.
#[kernel]
pub unsafe fn accumulate(term: f32, singles: *mut f32, doubles: *mut f64) {
    (*singles.cast::<AtomicF32>()).fetch_add(term, Relaxed);
    let own = singles.add(1 + thread::block_idx_x() as usize);
    (*own.cast::<BlockAtomicF32>()).fetch_add(term, AcqRel);
    (*doubles.cast::<AtomicF64>()).fetch_sub(term.into(), SeqCst);
    (*doubles.add(1).cast::<SystemAtomicF64>()).fetch_add(term.into(), Acquire);
}

pub fn special_values(x: f64) -> [f64; 6] {
    let normal = Vec3::new(x as f32, 2.0, 3.0).cross(Vec3::Z).normalize();
    let scaled = (x as f32).scaled_complementary_error_function();
    [x.sinpi(), x.inv_norm_cdf(), x.jn(2), x.log_gamma(), scaled.into(), normal.x.into()]
}

#[kernel]
pub unsafe fn special(x: f64, out: *mut f64) {
    *out.cast() = special_values(x);
}
