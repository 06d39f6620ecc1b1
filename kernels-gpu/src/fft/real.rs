//! Real lines of even length, which are transformed as half as many points.
//!
//! That transform holds the spectra of the even and the odd elements, *tangled*. Points `k` and
//! `half − k` together give bins `k` and `half − k` of the real line, and the same step undoes that.

use cuda_std::__private::Divisor32;
use cuda_std::prelude::*;

use super::{Circle, Point};

pub const THREADS: u32 = 256;

/// Twice bin `k`, from points `k` and `half − k` and the root of `k` on the real line's circle.
/// From the conjugates of those bins, it makes twice the conjugate of point `k`.
#[inline(always)]
pub fn tangle<T: Float>(own: Point<T>, mirror: Point<T>, root: Point<T>) -> Point<T> {
    tangle_both(own, mirror, root)[0]
}

/// [`tangle`] for `k` and for `half − k`, which share their product.
#[inline(always)]
fn tangle_both<T: Float>(own: Point<T>, mirror: Point<T>, root: Point<T>) -> [Point<T>; 2] {
    let (even, odd) = (own + mirror.conj(), ((own - mirror.conj()) * root).quarter_turned());
    [even + odd, (even - odd).conj()]
}

/// Twice the bins `k` and `half − k`. For the first point, both are real whatever it holds.
#[inline(always)]
pub fn untangle_both<T: Float>(
    own: Point<T>,
    mirror: Point<T>,
    root: Point<T>,
    is_first: bool,
) -> [Point<T>; 2] {
    let [low, high] = tangle_both(own, mirror, root);
    if is_first { [Point::real(low.re), Point::real(high.re)] } else { [low, high] }
}

/// Contiguous rows of `half` tangled points, which become rows of `half + 1` bins.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Untangle {
    pub input: u64,
    pub output: u64,
    pub period: Circle,
    /// A row has a thread for each `k` up to half of `half`.
    pub blocks_per_row: Divisor32,
    /// As in a [`Pass`](super::Pass).
    pub scale: [f64; 2],
}

/// For lines that no one block has held.
#[kernel(T = [f32, f64], max_threads = THREADS)]
pub unsafe fn fft_untangle<T: Float>(job: Untangle) {
    let (row, block) = job.blocks_per_row.divide(thread::block_idx_x());
    let (k, half) = (block * THREADS + thread::thread_idx_x(), job.period.parts / 2);
    if k > half / 2 {
        return;
    }
    let input = job.input + u64::from(row) * u64::from(half) * Point::<T>::BYTES;
    let output = |bin| u64::from(row) * u64::from(half + 1) + u64::from(bin);
    let output = |bin: u32| job.output + output(bin) * Point::<T>::BYTES;
    let (root, re, im) = (job.period.root::<T>(k), job.scale[0].cast(), job.scale[1].cast());
    // SAFETY: the caller's promise.
    unsafe {
        let own = Point::look_up(input, k);
        let mirror = Point::look_up(input, if k == 0 { 0 } else { half - k });
        let [low, high] = untangle_both(own, mirror, root, k == 0);
        high.scaled(re, im).store(output(half - k));
        low.scaled(re, im).store(output(k));
    }
}
