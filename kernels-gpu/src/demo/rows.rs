//! Two `#[rowwise]` functions, and the raw kernels that they are timed against.

use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

#[rowwise]
pub fn softmax(x: Row<f32>) -> impl Values<f32> {
    let max = x.reduce(f32::NEG_INFINITY, f32::max);
    let powers = x.map(move |x| math::exp(x - max));
    let scale = 1.0 / powers.reduce(0.0, |a, b| a + b);
    powers.map(move |power| power * scale)
}

#[rowwise]
pub fn running_max(x: Row<f32>) -> impl Values<f32> {
    x.inclusive_scan(f32::NEG_INFINITY, f32::max)
}

/// The threads of a raw kernel's block, which has one row.
pub const THREADS: u32 = 256;

/// The only length of row that the raw kernels take. It stays in registers.
pub const LEN: usize = THREADS as usize * VECTORS * 4;

const VECTORS: usize = 4;
const WARPS: usize = (THREADS / WARP_SIZE) as usize;

#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Vector([f32; 4]);

/// Vector `i` of this thread, in an array of rows.
#[inline(always)]
fn vector(rows: *const f32, i: usize) -> *mut Vector {
    let row = rows.wrapping_add(thread::block_idx_x() as usize * LEN);
    row.cast::<Vector>().wrapping_add(block::item_number::<VECTORS>(i)).cast_mut()
}

/// # Safety
///
/// The block must have [`THREADS`] threads, and `x` an aligned row of [`LEN`] for it.
#[inline(always)]
unsafe fn load(x: *const f32) -> [[f32; 4]; VECTORS] {
    let mut values = [[0.0; 4]; VECTORS];
    // SAFETY: the caller's promise.
    unsafe {
        block::assume_threads(THREADS);
        (0..VECTORS).for_each(|i| values[i] = vector(x, i).read().0);
    }
    values
}

/// # Safety
///
/// Blocks must have [`THREADS`] threads, and each array a row of [`LEN`] for each block, aligned to
/// 16 bytes.
#[kernel(max_threads = THREADS)]
pub unsafe fn raw_softmax(x: *const f32, out: *mut f32) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut vectors = load(x);
        let values = vectors.as_flattened_mut();
        let max = block::reduce(values.iter().copied().fold(values[0], f32::max), f32::max);
        values.iter_mut().for_each(|value| *value = math::exp(*value - max));
        let scale = 1.0 / block::reduce(values.iter().sum::<f32>(), |a, b| a + b);
        values.iter_mut().for_each(|value| *value *= scale);
        (0..VECTORS).for_each(|i| vector(out, i).write(Vector(vectors[i])));
    }
}

/// # Safety
///
/// As for [`raw_softmax`].
#[kernel(max_threads = THREADS)]
pub unsafe fn raw_running_max(x: *const f32, out: *mut f32) {
    let (totals, warp) = (shared![f32; WARPS], (thread::thread_idx_x() / WARP_SIZE) as usize);
    // SAFETY: the caller's promise; one lane writes each total, before the barrier.
    unsafe {
        let mut vectors = load(x);
        let (mut before, mut total) = ([0.0; VECTORS], f32::NEG_INFINITY);
        for (values, before) in vectors.iter_mut().zip(&mut before) {
            (1..4).for_each(|i| values[i] = values[i - 1].max(values[i]));
            *before = warp::exclusive_scan(FULL_MASK, values[3], total, f32::max);
            total = warp::broadcast(FULL_MASK, before.max(values[3]), WARP_SIZE - 1);
        }
        if warp::lane_id() == 0 {
            totals.write(warp, total);
        }
        thread::sync_threads();
        let mut earlier = f32::NEG_INFINITY;
        for other in 0..WARPS - 1 {
            let total = totals.read(other);
            earlier = if other < warp { earlier.max(total) } else { earlier };
        }
        for (i, mut values) in vectors.into_iter().enumerate() {
            let before = earlier.max(before[i]);
            values.iter_mut().for_each(|value| *value = before.max(*value));
            vector(out, i).write(Vector(values));
        }
    }
}
