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

/// The fallback flags of a product, a byte each. Every block writes its own, so they need no clearing.
/// A warp reads them all with one load, and as many blocks keep a card's memory busy.
pub const FLAGS: usize = 512;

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
}

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Job {
    pub a: Decomposition,
    pub b: Decomposition,
    /// The address of the flags. One is set if some value is neither zero nor in the safe range.
    pub fallback_flags: u64,
}

#[inline(always)]
fn is_safe(x: f32) -> bool {
    let (magnitude, smallest) = (x.to_bits() & !(1 << 31), (127 - SAFE_EXPONENT) << 23);
    magnitude == 0 || magnitude.wrapping_sub(smallest) < (2 * SAFE_EXPONENT) << 23
}

impl Decomposition {
    #[inline(always)]
    pub fn runs(&self) -> usize {
        self.matrices * self.lines * self.line_len.div_ceil(RUN)
    }

    /// Writes every `step`th run from `run` on, which then counts from this operand's end. Returns
    /// whether their values are safe.
    #[inline(always)]
    unsafe fn write_runs(&self, run: &mut usize, step: usize) -> bool {
        let mut safe = true;
        while *run < self.runs() {
            // SAFETY: the caller's promise, for a run that exists.
            safe &= unsafe { self.write_run(*run) };
            *run += step;
        }
        *run -= self.runs();
        safe
    }

    /// Writes the pieces of one of the [`runs`](Self::runs), and returns whether its values are safe.
    #[inline(always)]
    unsafe fn write_run(&self, run: usize) -> bool {
        let line_runs = self.line_len.div_ceil(RUN);
        let (line, start) = (run / line_runs, run % line_runs * RUN);
        let (matrix, line) = (line / self.lines, line % self.lines);
        let (from, valid) = (self.from.at::<f32>(matrix, line, start), self.line_len - start);
        // SAFETY: only `valid` elements are read, and the planes have room for whole runs.
        unsafe {
            let mut rest: [f32; RUN] = if valid >= RUN && from.addr().is_multiple_of(16) {
                let vectors = *from.cast::<[Vector<f32, 4>; 2]>();
                from_fn(|i| vectors[i / 4].0[i % 4])
            } else {
                from_fn(|i| if i < valid { *from.add(i) } else { 0.0 })
            };
            let safe = rest.iter().fold(true, |safe, &x| safe & is_safe(x));
            for plane in 0..3 {
                let pairs: [u32; 4] =
                    from_fn(|i| round_pair::<bf16>([rest[2 * i], rest[2 * i + 1]]));
                *self.to.at::<bf16>(3 * matrix + plane, line, start).cast() = Vector(pairs);
                for i in 0..4 {
                    rest[2 * i] -= f32::from_bits(pairs[i] << 16);
                    rest[2 * i + 1] -= f32::from_bits(pairs[i] & 0xffff_0000);
                }
            }
            safe
        }
    }
}

/// Decomposes both operands, on at most [`FLAGS`] blocks.
#[kernel(max_threads = THREADS as u32, min_blocks = 4, arch = 80)]
pub unsafe fn matmul_decompose(job: Job) {
    let (block, blocks) = (thread::block_idx_x() as usize, thread::grid_dim_x() as usize);
    let mut run = block * THREADS + thread::thread_idx_x() as usize;
    // SAFETY: each run has one thread, and so has each flag.
    unsafe {
        let safe = job.a.write_runs(&mut run, blocks * THREADS)
            & job.b.write_runs(&mut run, blocks * THREADS);
        let falls_back = thread::sync_threads_or(u32::from(!safe)) != 0;
        let first = block + thread::thread_idx_x() as usize * blocks;
        for flag in (first..FLAGS).step_by(blocks * THREADS) {
            *(job.fallback_flags as *mut u8).add(flag) = u8::from(falls_back);
        }
    }
}

/// Whether any of the flags at `address` is set. A whole warp must ask together.
#[inline(always)]
pub unsafe fn any_flag_is_set(address: u64) -> bool {
    const { assert!(FLAGS == 32 * size_of::<Vector<u32, 4>>()) };
    // SAFETY: the caller's promise.
    unsafe {
        let Vector(words) = *(address as *const Vector<u32, 4>).add(warp::lane_id() as usize);
        warp::any(warp::FULL_MASK, words.iter().fold(0, |all, word| all | word) != 0)
    }
}
