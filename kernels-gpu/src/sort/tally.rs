//! Counting values into bins. A block counts in shared memory first, since atomics on one address
//! of global memory take turns.

use cuda_std::number::DType;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque;

use super::THREADS;
use super::stretch::{self, COUNTERS, Stretches};

/// The bin of a value that has none.
pub const OUTSIDE: u32 = u32::MAX;

/// Where there are more bins than counters, half of those count, for the bins that the rest name.
const CACHED: u32 = COUNTERS as u32 / 2;

/// Bins of one width, with NumPy's edges. Each includes its lower edge, and the last both.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Edges {
    pub low: f64,
    pub high: f64,
    pub step: f64,
    /// The bins in a unit.
    pub scale: f64,
    pub bins: u32,
    /// Whether the edges are rounded to `f32`.
    pub are_narrow: bool,
}

impl Edges {
    #[inline(always)]
    pub fn edge(&self, number: u32) -> f64 {
        let inner = f64::from(number) * self.step + self.low;
        let edge = if number == self.bins { self.high } else { inner };
        if self.are_narrow { f64::from(edge as f32) } else { edge }
    }

    #[inline(always)]
    fn bin(&self, x: f64) -> u32 {
        if !(self.edge(0)..=self.edge(self.bins)).contains(&x) {
            return OUTSIDE;
        }
        let mut bin = (((x - self.low) * self.scale) as u32).min(self.bins - 1);
        while x < self.edge(bin) {
            bin -= 1;
        }
        while bin + 1 < self.bins && x >= self.edge(bin + 1) {
            bin += 1;
        }
        bin
    }
}

/// The bin of each value, or [`OUTSIDE`]. The other parameters are the fields of [`Edges`].
#[elementwise(T = [f32, f64])]
pub fn bin_of<T: Float>(
    x: T,
    low: f64,
    high: f64,
    step: f64,
    scale: f64,
    bins: u32,
    are_narrow: bool,
) -> u32 {
    Edges { low, high, step, scale, bins, are_narrow }.bin(x.cast())
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tally {
    /// One row.
    pub values: Stretches,
    /// A `u64` for each bin, which is added to.
    pub counts: u64,
    /// An integer is its own bin, and needs only their number.
    pub edges: Edges,
    /// How far from a bin's middle, in bins, an estimate in the values' own type can be trusted.
    pub trusted: f64,
    /// The base-2 logarithm of a block's copies of each bin. With 32, no two lanes meet in a bank.
    pub copy_bits: u32,
}

/// # Safety
///
/// As for [`Stretches::read`]. The counts must be apart from the values, and the copies of the bins
/// must fit [`COUNTERS`] if the bins do.
#[kernel(T = [f32, f64, u32, u64], max_threads = THREADS, min_blocks = stretch::BLOCKS)]
pub unsafe fn tally<T: Number>(job: Tally) {
    let is_float = const { matches!(T::DTYPE, DType::F32 | DType::F64) };
    let (thread, bins) = (thread::thread_idx_x(), job.edges.bins);
    let (all_fit, copy) = (bins as usize <= COUNTERS, thread & ((1 << job.copy_bits) - 1));
    let [low, scale, trusted, half] =
        [job.edges.low.cast::<T>(), job.edges.scale.cast(), job.trusted.cast(), 0.5f32.cast()];
    // Rounding these cannot leave out a value that is inside.
    let (least, greatest) = (job.edges.edge(0).cast::<T>(), job.edges.edge(bins).cast::<T>());
    let own_bin = |x: T| if x < bins.cast() { x.cast() } else { OUTSIDE };

    // SAFETY: the caller's promise. Between the barriers, counters are only updated atomically.
    unsafe {
        let counters = stretch::counters();
        let total = |bin: u32| (job.counts as *mut u64).add(bin as usize);
        let own_copy = opaque(counters.slice(copy as usize, COUNTERS - copy as usize));
        let count = |bin: u32| own_copy.atomic_add((bin << job.copy_bits) as usize, 1);
        // The first bin to ask for a counter keeps it, so a frequent one is likely to have one.
        let count_cached = |bin: u32| {
            let slot = bin.wrapping_mul(0x9e37_79b9) >> (32 - CACHED.ilog2());
            let owner = counters.as_ptr().add((CACHED + slot) as usize);
            match atomic::compare_exchange(owner, 0, bin + 1) {
                Err(other) if other != bin + 1 => _ = atomic::add(total(bin), 1),
                _ => counters.atomic_add(slot as usize, 1),
            }
        };
        job.values.read(
            #[inline(always)]
            |batch| {
                // A bit for each value that needs the exact edges, or the cache.
                let mut left = 0u32;
                batch.each(
                    #[inline(always)]
                    |i, x: T| {
                        let (mut bin, mut is_sure, mut is_inside) = (own_bin(x), true, true);
                        if is_float {
                            let estimate = (x - low) * scale;
                            bin = estimate.cast();
                            is_sure = (estimate - bin.cast() - half).abs() < trusted;
                            is_inside = (x >= least) & (x <= greatest);
                        }
                        if all_fit & is_sure & (bin < bins) {
                            count(bin);
                        } else {
                            left |= u32::from(is_inside) << i;
                        }
                    },
                );
                while left != 0 {
                    let x = *batch.first.add((left.trailing_zeros() * THREADS) as usize);
                    match if is_float { job.edges.bin(x.cast()) } else { own_bin(x) } {
                        OUTSIDE => {}
                        bin if all_fit => count(bin),
                        bin => count_cached(bin),
                    }
                    left &= left - 1;
                }
            },
        );
        thread::sync_threads();

        let mut slot = thread;
        while slot < if all_fit { bins } else { CACHED } {
            let count = stretch::total(counters, slot, job.copy_bits);
            if count > 0 {
                let bin = if all_fit { slot } else { counters.read((CACHED + slot) as usize) - 1 };
                atomic::add(total(bin), count.into());
            }
            slot += THREADS;
        }
    }
}
