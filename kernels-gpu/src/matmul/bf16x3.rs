//! bf16x3: decomposes each `f32` value into three `bf16` pieces that add up to it exactly. The
//! first, second and third pieces of a matrix each make a *plane*.

use core::array::from_fn;

use cuda_std::prelude::*;
use cuda_std::tensor::mma::round_pair;

use super::Vector;
use super::problem::Matrix;

pub const THREADS: usize = 256;

/// The neighbours that each thread takes: 16 bytes of each plane.
pub const RUN: usize = 8;

/// Between 2⁻⁵⁰ and 2⁵⁰ every product of pieces is a normal `f32`, and no sum of them overflows.
const SAFE_EXPONENT: u32 = 50;

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Decomposition {
    /// The `f32` matrices, whose lines are contiguous.
    pub from: Matrix,
    /// Three planes for each matrix, with lines padded to whole runs.
    pub to: Matrix,
    pub matrices: usize,
    pub lines: usize,
    pub line_len: usize,
    /// The address of the fallback flag, a `u32` to set if some value is neither zero nor in the
    /// safe range.
    pub fallback_flag: u64,
}

#[inline(always)]
fn is_safe(x: f32) -> bool {
    let (magnitude, smallest) = (x.to_bits() & !(1 << 31), (127 - SAFE_EXPONENT) << 23);
    magnitude == 0 || magnitude.wrapping_sub(smallest) < (2 * SAFE_EXPONENT) << 23
}

#[kernel(max_threads = THREADS as u32, arch = 80)]
pub unsafe fn matmul_decompose(job: Decomposition) {
    let run = thread::block_idx_x() as usize * THREADS + thread::thread_idx_x() as usize;
    let line_runs = job.line_len.div_ceil(RUN);
    let (line, start) = (run / line_runs, run % line_runs * RUN);
    let (matrix, line) = (line / job.lines, line % job.lines);
    if matrix >= job.matrices {
        return;
    }
    let (from, valid) = (job.from.at::<f32>(matrix, line, start), job.line_len - start);
    // SAFETY: only `valid` elements are read, and the planes have room for whole runs.
    unsafe {
        let mut rest: [f32; RUN] = if valid >= RUN && from.addr().is_multiple_of(16) {
            let vectors = *from.cast::<[Vector<f32, 4>; 2]>();
            from_fn(|i| vectors[i / 4].0[i % 4])
        } else {
            from_fn(|i| if i < valid { *from.add(i) } else { 0.0 })
        };
        if !rest.iter().fold(true, |safe, &x| safe & is_safe(x)) {
            atomic::exchange(job.fallback_flag as *mut u32, 1);
        }
        for plane in 0..3 {
            let pairs: [u32; 4] = from_fn(|i| round_pair::<bf16>([rest[2 * i], rest[2 * i + 1]]));
            *job.to.at::<bf16>(3 * matrix + plane, line, start).cast() = Vector(pairs);
            for i in 0..4 {
                rest[2 * i] -= f32::from_bits(pairs[i] << 16);
                rest[2 * i + 1] -= f32::from_bits(pairs[i] & 0xffff_0000);
            }
        }
    }
}
