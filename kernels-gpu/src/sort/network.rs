//! Sorts the values of short rows with a bitonic network, in the registers of a few lanes.
//!
//! A network is not stable. But that shows only in zeros and NaNs, the elements that share a key
//! without sharing their bits, and those are put back in their order afterwards.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::THREADS;
use super::key::Word;
use super::rows::Rows;

/// The neighbours in a row that a thread holds.
const ITEMS: usize = 16;
const TILE: usize = ITEMS * THREADS as usize;

/// The lengths of rows that suit the network. In shorter ones, a thread would hold mostly padding.
pub const SHORTEST: usize = ITEMS / 2 + 1;
pub const LONGEST: usize = ITEMS * WARP_SIZE as usize;

/// The lanes that share a row of `len`.
#[inline(always)]
pub fn lanes_per_row(len: u32) -> u32 {
    len.div_ceil(ITEMS as u32).next_power_of_two()
}

/// Where element `at` of a block lies in shared memory. The gaps spread the threads over the banks.
#[inline(always)]
const fn slot(at: u32) -> usize {
    (at + at / WARP_SIZE) as usize
}

/// For each number in turn, orders each two keys whose indices differ in just its bits.
macro_rules! order_pairs {
    ($keys:ident: $($bits:literal)*) => {$(
        for i in 0..ITEMS {
            let j = i ^ $bits;
            if i < j {
                ($keys[i], $keys[j]) = ($keys[i].min($keys[j]), $keys[i].max($keys[j]));
            }
        }
    )*};
}

/// Orders each key with the one whose lane differs in `bits`, of which `top` is the highest, and
/// whose index differs in `BITS`.
///
/// # Safety
///
/// The whole warp must make this call.
#[inline(always)]
unsafe fn order_across<W: Word, const BITS: usize>(keys: &mut [W; ITEMS], top: u32, bits: u32) {
    let (own, lane) = (*keys, warp::lane_id());
    for i in 0..ITEMS {
        // SAFETY: the caller's promise.
        let other = unsafe { warp::broadcast(FULL_MASK, own[i ^ BITS], lane ^ bits) };
        keys[i] = if (other < own[i]) != (lane & top != 0) { other } else { own[i] };
    }
}

/// Sorts the keys of each so many `lanes`. Two sorted runs are merged by ordering each key with its
/// mirror image, and then with those at ever shorter distances.
///
/// # Safety
///
/// The whole warp must make this call, with the same power of two.
#[inline(always)]
unsafe fn sort<W: Word>(keys: &mut [W; ITEMS], lanes: u32) {
    order_pairs!(keys: 1  3 1  7 2 1  15 4 2 1);
    let mut run = 1;
    while run < lanes {
        // SAFETY: the caller's promise.
        unsafe {
            order_across::<W, { ITEMS - 1 }>(keys, run, 2 * run - 1);
            let mut distance = run / 2;
            while distance > 0 {
                order_across::<W, 0>(keys, distance, distance);
                distance /= 2;
            }
        }
        order_pairs!(keys: 8 4 2 1);
        run *= 2;
    }
}

/// Calls `place` with each zero and NaN among the `held` floats at `own`, and with its column in
/// the sorted row.
///
/// # Safety
///
/// The whole warp must make this call, and those floats must be readable.
#[inline(always)]
unsafe fn place_ties<W: Word>(job: &Rows, own: *const W, held: usize, place: impl Fn(u32, W)) {
    // One word counts the keys below zero, the zeros and the NaNs, each in a field of its own.
    const FIELD: u32 = 2 * LONGEST as u32;
    const ZERO: u32 = FIELD;
    const NAN: u32 = FIELD * FIELD;
    let (order, len) = (&job.order, job.len.get());
    let (mut values, mut kinds, mut all, mut earlier) = ([W::ZERO; ITEMS], [0; ITEMS], 0, 0);
    for i in 0..ITEMS {
        if i < held {
            // SAFETY: the caller's promise.
            values[i] = unsafe { *own.add(i) };
        }
    }
    for i in 0..ITEMS {
        let key = if i < held { order.key(values[i]) } else { W::MAX };
        let tie = if order.is_nan(key) { NAN } else { ZERO };
        kinds[i] = if order.is_shared(key) { tie } else { (key < order.key(W::ZERO)).into() };
        all += kinds[i];
    }
    let mut distance = 1;
    while distance < lanes_per_row(len) {
        // SAFETY: the caller's promise.
        let theirs = unsafe { warp::shuffle_xor(FULL_MASK, all, distance) };
        earlier += if warp::lane_id() & distance != 0 { theirs } else { 0 };
        (all, distance) = (all + theirs, 2 * distance);
    }
    let (mut zero, mut nan) =
        (all % FIELD + earlier / ZERO % FIELD, len - all / NAN + earlier / NAN);
    for i in 0..ITEMS {
        if kinds[i] >= ZERO {
            place(if kinds[i] == ZERO { zero } else { nan }, values[i]);
        }
        zero += u32::from(kinds[i] == ZERO);
        nan += u32::from(kinds[i] == NAN);
    }
}

/// # Safety
///
/// `job` must describe an input and values that are apart, with elements as wide as `W` and rows of
/// at most [`LONGEST`]. A block must have [`THREADS`] threads, and [`lanes_per_row`] for each row.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS, min_blocks = if size_of::<W>() == 8 { 2 } else { 4 })]
pub unsafe fn sort_by_network<W: Word>(job: Rows) {
    let tile = shared![W; slot(TILE as u32)];
    let ((start, count), len, thread) = (job.share(), job.len.get(), thread::thread_idx_x());
    let lanes = lanes_per_row(len);
    let (row_start, column) =
        ((thread >> lanes.ilog2()) * len, (thread & (lanes - 1)) * ITEMS as u32);
    let held = opaque_word(if row_start < count { len.saturating_sub(column) } else { 0 }) as usize;
    let own = |i: usize| slot(row_start + column + i as u32);
    // To and from memory, a thread moves every `THREADS`th element instead.
    let moved = opaque_word(count.saturating_sub(thread).div_ceil(THREADS)) as usize;
    let moved_slot = |i: usize| slot(thread) + i * slot(THREADS);

    // SAFETY: the caller's promise. A row belongs to one warp, which meets between two writes.
    unsafe {
        let input = (job.input as *const W).wrapping_add(start + thread as usize);
        let (mut values, mut keys, mut has_ties) = ([W::ZERO; ITEMS], [W::MAX; ITEMS], false);
        for i in 0..ITEMS {
            if i < moved {
                values[i] = *input.add(i * THREADS as usize);
            }
        }
        (0..ITEMS).for_each(|i| tile.write(moved_slot(i), values[i]));
        thread::sync_threads();

        for i in 0..ITEMS {
            if i < held {
                values[i] = tile.read(own(i));
            }
        }
        for i in 0..ITEMS {
            keys[i] = if i < held { job.order.key(values[i]) } else { W::MAX };
            has_ties |= job.order.is_shared(keys[i]);
        }
        let has_ties = warp::any(FULL_MASK, has_ties);
        sort(&mut keys, lanes);
        for i in 0..ITEMS {
            let value = job.order.bits(keys[i]);
            if i < held {
                tile.write(own(i), value);
            }
        }
        if has_ties {
            warp::sync_warp(FULL_MASK);
            let own = (job.input as *const W).wrapping_add(start + (row_start + column) as usize);
            place_ties(&job, own, held, |at, value| tile.write(slot(row_start + at), value));
        }
        thread::sync_threads();

        let output = (job.values as *mut W).wrapping_add(start + thread as usize);
        (0..ITEMS).for_each(|i| values[i] = tile.read(moved_slot(i)));
        for i in 0..ITEMS {
            if i < moved {
                *output.add(i * THREADS as usize) = values[i];
            }
        }
    }
}
