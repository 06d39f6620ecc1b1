//! One `mma.sync` step, or its like, for each element type: how its fragments are loaded and multiplied.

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

    /// The line and the K at which this lane's part of a fragment of A starts.
    #[inline(always)]
    fn a_start(_k_major: bool) -> (usize, usize) {
        quad()
    }

    #[inline(always)]
    fn b_start(k_major: bool) -> (usize, usize) {
        Self::a_start(k_major)
    }

    /// The fragment of 16 lines of A, from `line` on.
    unsafe fn load_a(panel: Panel<Self::Value>, line: usize, k: usize) -> [Self::Register; 4];

    /// The two fragments of 16 lines of B.
    #[inline(always)]
    unsafe fn load_b(panel: Panel<Self::Value>, line: usize, k: usize) -> [[Self::Register; 2]; 2] {
        // SAFETY: the caller's promise.
        let all = unsafe { Self::load_a(panel, line, k) };
        [[all[0], all[2]], [all[1], all[3]]]
    }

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
    unsafe fn load_a(panel: Panel<T>, line: usize, k: usize) -> [T; 4] {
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
    unsafe fn load_a(panel: Panel<f64>, line: usize, k: usize) -> [f64; 4] {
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
    unsafe fn load_a(panel: Panel<f32>, line: usize, k: usize) -> [u32; 4] {
        // SAFETY: the caller's promise.
        unsafe { load_elements(panel, line, k, 4, mma::round_to_tf32) }
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { mma::tf32_k8(sum, a, b) }
    }
}

/// Each lane names one row of one of four 8×8 matrices, which `place` lays over the lines and K.
#[inline(always)]
fn matrix_row(k_major: bool, place: impl Fn(usize) -> (usize, usize)) -> (usize, usize) {
    let ((line, k), row) = (place(warp::lane_id() as usize / 8), warp::lane_id() as usize % 8);
    if k_major { (8 * line + row, 8 * k) } else { (8 * line, 8 * k + row) }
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

    #[inline(always)]
    fn a_start(k_major: bool) -> (usize, usize) {
        matrix_row(k_major, |matrix| (matrix % 2, matrix / 2))
    }

    /// The matrices come in another order, since an instruction needs a fragment in neighbouring
    /// registers.
    #[inline(always)]
    fn b_start(k_major: bool) -> (usize, usize) {
        matrix_row(k_major, |matrix| (matrix / 2, matrix % 2))
    }

    #[inline(always)]
    unsafe fn load_a(Panel { elements, geometry }: Panel<T>, line: usize, k: usize) -> [u32; 4] {
        let (elements, index) = geometry.beyond(elements, geometry.index(line, k));
        // SAFETY: the caller's promise.
        unsafe { mma::load_matrices(elements, index, !geometry.k_major) }
    }

    #[inline(always)]
    unsafe fn load_b(panel: Panel<T>, line: usize, k: usize) -> [[u32; 2]; 2] {
        // SAFETY: the caller's promise.
        let all = unsafe { Self::load_a(panel, line, k) };
        [[all[0], all[1]], [all[2], all[3]]]
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { mma::half_k16::<T>(sum, a, b) }
    }
}

/// `f32` with scalar arithmetic, for which older cards have no tensor cores. A lane has the sums that
/// `mma.sync` would give it, and reads their lines itself, two K at a time.
pub struct Single;

impl Formats for Single {
    type Value = f32;
    type Sum = f32;
}

impl Single {
    /// An element, and its neighbour in memory.
    #[inline(always)]
    unsafe fn pair(panel: Panel<f32>, line: usize, k: usize) -> [f32; 2] {
        let pair = panel.elements.slice(panel.geometry.index(line, k), 2).cast::<u64>();
        // SAFETY: the caller's promise.
        let bits = unsafe { pair.read(0) };
        [f32::from_bits(bits as u32), f32::from_bits((bits >> 32) as u32)]
    }
}

impl Atom for Single {
    const K: usize = 2;
    type Register = [f32; 2];

    #[inline(always)]
    fn a_start(_k_major: bool) -> (usize, usize) {
        (quad().0, 0)
    }

    #[inline(always)]
    fn b_start(_k_major: bool) -> (usize, usize) {
        (2 * quad().1, 0)
    }

    #[inline(always)]
    unsafe fn load_a(panel: Panel<f32>, line: usize, k: usize) -> [[f32; 2]; 4] {
        // SAFETY: the caller's promise.
        let read = |line| unsafe {
            match panel.geometry.k_major {
                true => Self::pair(panel, line, k),
                false => from_fn(|i| panel.elements.read(panel.geometry.index(line, k + i))),
            }
        };
        [read(line), read(line + 8), [0.0; 2], [0.0; 2]]
    }

    #[inline(always)]
    unsafe fn load_b(panel: Panel<f32>, line: usize, k: usize) -> [[[f32; 2]; 2]; 2] {
        // SAFETY: the caller's promise.
        let pair = |line, k| unsafe { Self::pair(panel, line, k) };
        let fragment = |line: usize| match panel.geometry.k_major {
            true => [pair(line, k), pair(line + 1, k)],
            false => {
                let (first, second) = (pair(line, k), pair(line, k + 1));
                [[first[0], second[0]], [first[1], second[1]]]
            }
        };
        [fragment(line), fragment(line + 8)]
    }

    #[inline(always)]
    unsafe fn multiply(sum: &mut [f32; 4], a: [[f32; 2]; 4], b: [[f32; 2]; 2]) {
        for (k, i) in (0..8).map(|at| (at / 4, at % 4)) {
            sum[i] = Number::mul_add(a[i / 2][k], b[i % 2][k], sum[i]);
        }
    }
}
