//! Counting values into bins. A block counts in shared memory first, since atomics on one address
//! of global memory take turns.

use cuda_std::number::DType;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque;

use super::THREADS;
use super::stretch::{self, BATCH, COUNTERS, Stretches};
use crate::index::claims::Claims;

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
    /// The base-2 logarithm of a block's copies of each bin. With 32, no two lanes meet in a bank.
    pub copy_bits: u32,
    /// Whether the bins fit the counters. For floats, their edges must also fit the dynamic shared
    /// memory, and arithmetic in the values' own type must miss by less than half a bin.
    pub is_quick: bool,
}

/// The least `T` past edge `number`: in the bin that starts there, or else beyond the last.
#[inline(always)]
fn threshold<T: Number>(edges: &Edges, number: u32) -> T {
    let edge = edges.edge(number);
    let least = if number == edges.bins { edge.next_up() } else { edge };
    match least as f32 {
        narrow if size_of::<T>() == 4 && f64::from(narrow) < least => narrow.next_up().cast(),
        _ => least.cast(),
    }
}

/// # Safety
///
/// As for [`Stretches::read`]. The counts must be apart from the values, and the copies of the bins
/// must fit [`COUNTERS`] if the bins do.
#[kernel(T = [f32, f64, u32, u64], max_threads = THREADS, min_blocks = stretch::BLOCKS)]
pub unsafe fn tally<T: Number>(job: Tally) {
    let is_float = const { matches!(T::DTYPE, DType::F32 | DType::F64) };
    let (thread, bins, thresholds) = (thread::thread_idx_x(), job.edges.bins, Shared::dynamic());
    let (all_fit, copy) = (bins as usize <= COUNTERS, thread & ((1 << job.copy_bits) - 1));
    let [low, scale, half] = [job.edges.low.cast::<T>(), job.edges.scale.cast(), 0.5f32.cast()];
    let own_bin = |x: T| if x < bins.cast() { x.cast() } else { OUTSIDE };

    // SAFETY: the caller's promise. Between the barriers, counters are only updated atomically.
    unsafe {
        let mut number = thread;
        while is_float && job.is_quick && number <= bins {
            thresholds.write(number as usize, threshold::<T>(&job.edges, number));
            number += THREADS;
        }
        let counters = stretch::counters();
        let claims = Claims::<CACHED>(counters.slice(CACHED as usize, CACHED as usize));
        let total = |bin: u32| (job.counts as *mut u64).add(bin as usize);
        let own_copy = opaque(counters.slice(copy as usize, COUNTERS - copy as usize));
        let count = |bin: u32| own_copy.atomic_add((bin << job.copy_bits) as usize, 1);
        // A value is on one side or the other of the nearest edge. NaN is below the first.
        let quick_bin = |x: T| {
            let nearest = ((x - low) * scale + half).cast::<u32>().min(bins);
            if x >= thresholds.read(nearest as usize) { nearest } else { nearest.wrapping_sub(1) }
        };
        job.values.read(
            #[inline(always)]
            |batch| {
                if job.is_quick {
                    // All thresholds are read first, so that the reads overlap.
                    let mut found = [OUTSIDE; BATCH];
                    batch.each(
                        #[inline(always)]
                        |i, x| found[i] = if is_float { quick_bin(x) } else { own_bin(x) },
                    );
                    for &bin in &found {
                        if bin < bins {
                            count(bin);
                        }
                    }
                    return;
                }
                batch.each_in_a_loop(
                    #[inline(always)]
                    |x| match if is_float { job.edges.bin(x.cast()) } else { own_bin(x) } {
                        OUTSIDE => {}
                        bin if all_fit => count(bin),
                        bin => match claims.claim(bin) {
                            Some(slot) => counters.atomic_add(slot as usize, 1),
                            None => _ = atomic::add(total(bin), 1),
                        },
                    },
                );
            },
        );
        thread::sync_threads();

        let mut slot = thread;
        while slot < if all_fit { bins } else { CACHED } {
            let count = stretch::total(counters, slot, job.copy_bits);
            if count > 0 {
                let bin = if all_fit { slot } else { claims.owner(slot) };
                atomic::add(total(bin), count.into());
            }
            slot += THREADS;
        }
    }
}
