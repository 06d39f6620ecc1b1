//! One `mma.sync` step for each element type: how its fragments are loaded and multiplied.

use core::array::from_fn;
use core::marker::PhantomData;

use cuda_std::prelude::*;
use cuda_std::tensor::{mma, quad};

use super::cp_async_loads::Panel;
use super::problem::Formats;

/// A product of 16 lines of A and 8 of B, over `K` elements.
pub trait Atom: Formats {
    const K: usize;
    type Register: Copy + Default;

    /// The line and the K at which this lane's part of a fragment starts.
    #[inline(always)]
    fn lane_start(_k_major: bool) -> (usize, usize) {
        quad()
    }

    /// The fragment of 16 lines from `line` on, as A needs it. As a fragment of B it is two: the
    /// even registers for the first eight lines, and the odd ones for the rest.
    unsafe fn load(panel: Panel<Self::Value>, line: usize, k: usize) -> [Self::Register; 4];

    unsafe fn multiply(sum: &mut [Self::Sum; 4], a: [Self::Register; 4], b: [Self::Register; 2]);
}

/// Loads the first `count` registers of a fragment with one element in each.
#[inline(always)]
unsafe fn load_elements<T: Copy, R: Default>(
    panel: Panel<T>,
    line: usize,
    k: usize,
    count: usize,
    convert: impl Fn(T) -> R,
) -> [R; 4] {
    let index = |i: usize| panel.geometry.index(line + 8 * (i % 2), k + 4 * (i / 2));
    // SAFETY: the caller's promise.
    let read = |i| unsafe { panel.elements.read(index(i)) };
    from_fn(|i| if i < count { convert(read(i)) } else { R::default() })
}

/// `f64` arithmetic on `f64` or `f32` elements, with Hopper's instructions.
pub struct HopperF64<T>(PhantomData<T>);

impl<T: Float> Formats for HopperF64<T> {
    type Value = T;
    type Sum = f64;
}

impl<T: Float> Atom for HopperF64<T> {
    const K: usize = 8;
    // Widened only when it is used, which saves registers.
    type Register = T;

    #[inline(always)]
    unsafe fn load(panel: Panel<T>, line: usize, k: usize) -> [T; 4] {
        // SAFETY: the caller's promise.
        unsafe { load_elements(panel, line, k, 4, |x| x) }
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f64; 4], a: [T; 4], b: [T; 2]) {
        // SAFETY: the caller's promise.
        unsafe { mma::f64_k8(sum, a.map(T::cast), b.map(T::cast)) }
    }
}

/// `f64`, with the instructions of sm_80.
pub struct AmpereF64;

impl Formats for AmpereF64 {
    type Value = f64;
    type Sum = f64;
}

impl Atom for AmpereF64 {
    const K: usize = 4;
    type Register = f64;

    #[inline(always)]
    unsafe fn load(panel: Panel<f64>, line: usize, k: usize) -> [f64; 4] {
        // SAFETY: the caller's promise.
        unsafe { load_elements(panel, line, k, 2, |x| x) }
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f64; 4], a: [f64; 4], b: [f64; 2]) {
        // SAFETY: the caller's promise.
        unsafe { mma::f64_k4(sum, [a[0], a[1]], [b[0]]) }
    }
}

/// `f32` elements, rounded to ten bits of mantissa.
pub struct Tf32;

impl Formats for Tf32 {
    type Value = f32;
    type Sum = f32;
}

impl Atom for Tf32 {
    const K: usize = 8;
    type Register = u32;

    #[inline(always)]
    unsafe fn load(panel: Panel<f32>, line: usize, k: usize) -> [u32; 4] {
        // SAFETY: the caller's promise.
        unsafe { load_elements(panel, line, k, 4, |x| mma::round_to_tf32(x)) }
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { mma::tf32_k8(sum, a, b) }
    }
}

/// `f16` or `bf16`, summed in `f32`.
pub struct Half<T>(PhantomData<T>);

impl<T: Float> Formats for Half<T> {
    type Value = T;
    type Sum = f32;
}

impl<T: Float> Atom for Half<T> {
    const K: usize = 16;
    type Register = u32;

    /// Each lane names one row of one of the four 8×8 matrices.
    #[inline(always)]
    fn lane_start(k_major: bool) -> (usize, usize) {
        let (matrix, row) = (warp::lane_id() as usize / 8, warp::lane_id() as usize % 8);
        let (line, k) = (8 * (matrix % 2), 8 * (matrix / 2));
        if k_major { (line + row, k) } else { (line, k + row) }
    }

    #[inline(always)]
    unsafe fn load(Panel { elements, geometry }: Panel<T>, line: usize, k: usize) -> [u32; 4] {
        // SAFETY: the caller's promise.
        unsafe { mma::load_matrices(elements, geometry.index(line, k), !geometry.k_major) }
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { mma::half_k16::<T>(sum, a, b) }
    }
}
