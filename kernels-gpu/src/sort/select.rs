//! Finding the element of a given rank in each long row, and interpolating between two such.
//!
//! Each pass counts the next digit of the keys that share the digits found so far, from the top
//! down. The last of a row's blocks to finish picks the digit, so no block waits for another.

use cuda_std::block;
use cuda_std::prelude::*;

use super::THREADS;
use super::key::{Order, Word};
use super::stretch::{self, COUNTERS, Quad, Stretches};

pub const DIGIT_BITS: u32 = 11;
pub const DIGITS: usize = 1 << DIGIT_BITS;

/// The digits whose counts a thread adds up.
const OWNED: usize = DIGITS / THREADS as usize;

/// The copies of each counter, which keep equal keys from taking turns at one.
const COPIES: usize = COUNTERS / DIGITS;

/// What is known of a row. It starts as zero.
#[repr(C)]
pub struct Progress {
    /// The least key with the digits found so far, and the number of keys below it.
    floor: u64,
    below: u64,
    /// The blocks of this pass that have added their counts.
    arrived: u64,
    /// What the blocks of the last pass have seen: the complement of the least gap, and the greatest
    /// key.
    gap: u64,
    greatest: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Select {
    pub rows: Stretches,
    pub order: Order,
    /// A [`Progress`] for each row.
    pub progress: u64,
    /// `u64`s, `[row, digit]`, that start as zero; unused where a row is one stretch.
    pub counts: u64,
    /// Three elements for each row, which the last pass writes: that of `rank`, the next one if there
    /// is any, and the last.
    pub picks: u64,
    pub rank: u64,
    /// The bits of a key that are not yet known.
    pub unknown_bits: u32,
}

/// # Safety
///
/// As for [`Stretches::read`]. The earlier passes must have run, and `rank` must be in a row.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = stretch::BLOCKS)]
pub unsafe fn select_digit<W: Word>(job: Select) {
    let (thread, row) = (thread::thread_idx_x() as usize, job.rows.row());
    let shift = job.unknown_bits.saturating_sub(DIGIT_BITS);
    let span = W::cut(u64::MAX >> (64 - job.unknown_bits));
    // A copy's digits are rotated, so that the copies of one digit lie in different banks.
    let slot = |copy: usize, digit: u32| copy * DIGITS + (digit as usize ^ (copy * OWNED));

    // SAFETY: the caller's promise. A row's progress changes only once all its blocks have read it.
    unsafe {
        block::assume_threads(THREADS);
        let progress = (job.progress as *mut Progress).add(row);
        let (floor, below) = (W::cut((*progress).floor), (*progress).below);
        let counters = stretch::counters();

        // A key's gap is its distance above the candidates. That of any other wraps, and is greater.
        let beyond = floor.wrapping_add(span).wrapping_add(W::cut(1));
        let (mut gap, mut greatest) = (W::MAX, W::ZERO);
        job.rows.read(
            #[inline(always)]
            |batch| {
                batch.each(
                    #[inline(always)]
                    |_, bits: W| {
                        let key = job.order.key(bits);
                        (gap, greatest) = (gap.min(key.wrapping_sub(beyond)), greatest.max(key));
                        let rest = key.wrapping_sub(floor);
                        if rest <= span {
                            let digit = (rest >> shift).into() as u32;
                            counters.atomic_add(slot(thread % COPIES, digit), 1);
                        }
                    },
                );
            },
        );
        (gap, greatest) = block::reduce((gap, greatest), |a, b| (a.0.min(b.0), a.1.max(b.1)));

        let mut counts = [0u64; OWNED];
        for (copy, quad) in (0..COPIES * OWNED / 4).map(|i| (i % COPIES, i / COPIES * 4)) {
            let first = slot(copy, (thread * OWNED + quad) as u32);
            let Quad(four) = counters.cast::<Quad>().read(first / 4);
            (0..4).for_each(|i| counts[quad + i] += u64::from(four[i]));
        }

        if job.rows.per_row.value > 1 {
            let total = |i: usize| {
                (job.counts as *mut u64).add(row * DIGITS + i * THREADS as usize + thread)
            };
            for i in 0..OWNED {
                if counts[i] > 0 {
                    _ = atomic::add(total(i), counts[i]);
                }
            }
            if thread == 0 && shift == 0 {
                atomic::max(&raw mut (*progress).gap, !gap.into());
                atomic::max(&raw mut (*progress).greatest, greatest.into());
            }
            // Whoever sees this block arrive then sees its counts.
            thread::device_fence();
            thread::sync_threads();
            let arrived = &raw mut (*progress).arrived;
            let is_last = thread == 0 && atomic::add(arrived, 1) + 1 == job.rows.per_row.value;
            thread::device_fence();
            if thread::sync_threads_or(is_last.into()) == 0 {
                return;
            }
            // The next pass needs zeros again.
            (0..OWNED).for_each(|i| counts[i] = atomic::exchange(total(i), 0));
            if thread == 0 {
                atomic::exchange(arrived, 0);
                gap = W::cut(!atomic::exchange(&raw mut (*progress).gap, 0));
                greatest = W::cut(atomic::exchange(&raw mut (*progress).greatest, 0));
            }
        }

        let (mut before, end) = block::exclusive_scan(counts.iter().sum(), below, |a, b| a + b);
        let pick = |which: usize, key: W| {
            if shift == 0 {
                *(job.picks as *mut W).add(3 * row + which) = job.order.bits(key);
            }
        };
        for (i, &count) in counts.iter().enumerate() {
            let key = floor.wrapping_add(W::cut(((thread * OWNED + i) as u64) << shift));
            if job.rank.wrapping_sub(before) < count {
                ((*progress).floor, (*progress).below) = (key.into(), before);
                pick(0, key);
            }
            if (job.rank + 1).wrapping_sub(before) < count {
                pick(1, key);
            }
            before += count;
        }
        if thread == 0 {
            pick(2, greatest);
            if job.rank + 1 == end {
                pick(1, beyond.wrapping_add(gap));
            }
        }
    }
}

/// The value at `share` of the way from `low` to `high`, or NaN if the row's `last` is. It is NumPy's
/// formula, unless that would lose an infinity or `is_mean` asks for the median's.
#[elementwise]
pub fn interpolate(low: f64, high: f64, last: f64, share: f64, is_mean: bool) -> f64 {
    let distance = high - low;
    let value = if last.is_nan() {
        f64::NAN
    } else if share == 0.0 || low == high {
        low
    } else if is_mean || !distance.is_finite() {
        low * (1.0 - share) + high * share
    } else if share < 0.5 {
        low + distance * share
    } else {
        high - distance * (1.0 - share)
    };
    // Selection does not tell the zeros apart, so no route may.
    value + 0.0
}
