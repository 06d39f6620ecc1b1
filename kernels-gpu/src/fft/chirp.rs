//! The tables of Bluestein's algorithm, which turns a transform of any length into a convolution.

use cuda_std::prelude::*;

use super::{Circle, Point};

pub const THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Chirp {
    pub output: u64,
    /// Twice the transform's length `n`.
    pub circle: Circle,
    /// `n`, or at least `2n − 1` for a chirp that also runs backwards from the table's end.
    pub len: u32,
    /// What multiplies the imaginary parts: 1 or −1.
    pub sign: f64,
}

/// Writes exp(−πi·k²/n) for each `k` between −n and n, and zeros in the rest of the table.
#[kernel(T = [f32, f64], max_threads = THREADS)]
pub unsafe fn fft_chirp<T: Float>(job: Chirp) {
    let (index, parts) = (thread::index_1d(), job.circle.parts);
    if index >= job.len {
        return;
    }
    let k = if index < parts / 2 { index } else { job.len - index };
    let root = job.circle.root::<f64>((u64::from(k).pow(2) % u64::from(parts.max(1))) as u32);
    let point = Point::<T> { re: root.re.cast(), im: (root.im * job.sign).cast() };
    let address = job.output + u64::from(index) * Point::<T>::BYTES;
    // SAFETY: the caller's promise.
    unsafe { if k < parts / 2 { point } else { Point::ZERO }.store(address) };
}
