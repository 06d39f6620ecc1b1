//! The building blocks of warps and blocks.

use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::warp::WarpReductionOp;

/// A hash of a sequence, which changes with its order. It has padding, and a field that is no `Pod`.
#[derive(Clone, Copy)]
pub struct Digest {
    sum: u32,
    factor: u64,
    is_odd: bool,
}

impl Digest {
    pub fn of(value: u32) -> Self {
        Self { sum: value, factor: 0x0100_0193, is_odd: true }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            sum: self.sum.wrapping_mul(next.factor as u32).wrapping_add(next.sum),
            factor: self.factor.wrapping_mul(next.factor),
            is_odd: self.is_odd != next.is_odd,
        }
    }

    pub fn bits(self) -> u64 {
        u64::from(self.sum) ^ self.factor << 32 ^ u64::from(self.is_odd) << 63
    }
}

/// The `N` results of this thread in one round.
unsafe fn put<const N: usize>(out: *mut u64, round: usize, results: [u64; N]) {
    let thread = round * block::thread_count() as usize + block::thread_number() as usize;
    // SAFETY: the launch has room for each thread's results in each round.
    unsafe { out.cast::<[u64; N]>().add(thread).write(results) }
}

/// Takes `values` a block at a time.
#[kernel(max_threads = 1024)]
pub unsafe fn block_scans(values: &[u32], out: *mut u64) {
    let mut carry = Digest::of(7);
    for (round, tile) in values.chunks(block::thread_count() as usize).enumerate() {
        let value = tile[block::thread_number() as usize];
        let own = Digest::of(value);
        // SAFETY: all that take part make the same calls, and each has room for its results.
        unsafe {
            let total = block::reduce(own, Digest::then);
            let (inclusive, again) = block::inclusive_scan(own, Digest::then);
            let (exclusive, next) = block::exclusive_scan(own, carry, Digest::then);
            let chosen = block::broadcast(own, tile[0] % block::thread_count());
            let sum = block::reduce(value as f32, |a, b| a + b);
            let digests = [total, inclusive, again, exclusive, chosen, Digest::of(sum.to_bits())];
            put(out, round, digests.map(Digest::bits));
            carry = next;
        }
    }
}

/// The lanes of each mask work apart from the rest, at the same time.
#[kernel]
pub unsafe fn warp_scans(values: &[u32], masks: &[u32], out: *mut u64) {
    let (lane, own) = (warp::lane_id(), Digest::of(values[warp::lane_id() as usize]));
    for (round, &mask) in masks.iter().enumerate() {
        let mask = if mask >> lane & 1 == 1 { mask } else { !mask };
        // SAFETY: all that take part make the same calls, and each has room for its results.
        unsafe {
            let digests = [
                warp::reduce(mask, own, Digest::then),
                warp::inclusive_scan(mask, own, Digest::then),
                warp::exclusive_scan(mask, own, Digest::of(7), Digest::then),
                warp::broadcast(mask, own, mask.trailing_zeros()),
            ];
            put(out, round, digests.map(Digest::bits));
        }
    }
}

pub const ITEMS: usize = 3;

/// Ranks the keys by `bits` bits, twice, and also gives the first place of each one's digit.
#[kernel]
pub unsafe fn rank(keys: &[u32], bits: u32, ranks: *mut u32, firsts: *mut u32) {
    let (counters, at) = (Shared::dynamic(), block::item_number::<ITEMS>);
    let digits: [u32; ITEMS] = core::array::from_fn(|i| keys[at(i)]);
    // SAFETY: all that take part make the same calls, and each has room for its results.
    unsafe {
        block::rank([5; ITEMS], bits, counters);
        for (i, rank) in block::rank(digits, bits, counters).into_iter().enumerate() {
            *ranks.add(at(i)) = rank;
            *firsts.add(at(i)) = counters.read((digits[i] % (1 << bits)) as usize);
        }
    }
}

pub const SORT_THREADS: usize = 96;

/// Writes the positions of the keys, in the order of their low `bits` bits.
#[kernel(max_threads = SORT_THREADS as u32)]
pub unsafe fn argsort(keys: &[u64], bits: u32, order: *mut u32) {
    let counters = shared![u32; 256 * SORT_THREADS / 32];
    let buffer = shared![(u64, u32); ITEMS * SORT_THREADS];
    // SAFETY: all that take part make the same calls, and each has room for its results.
    unsafe {
        block::assume_threads(SORT_THREADS as u32);
        let at = block::item_number::<ITEMS>;
        let pairs: [_; ITEMS] = core::array::from_fn(|i| (keys[at(i)], at(i) as u32));
        let sorted = block::sort_by_key(pairs, bits, |pair| pair.0, counters, buffer);
        (0..ITEMS).for_each(|i| *order.add(at(i)) = sorted[i].1);
    }
}

/// Only the lanes of `mask` take part, here and in the next two.
#[kernel]
pub unsafe fn shuffles(mask: u32, operand: u32, width: u32, out: *mut u64) {
    let lane = warp::lane_id();
    if mask >> lane & 1 == 1 {
        let pack = |value: u64, in_range: bool| value << 1 | u64::from(in_range);
        // SAFETY: all that take part make the same calls, and each has room for its results.
        unsafe {
            let up = warp::warp_shuffle_up(mask, -(lane as i8), operand, width);
            let down = warp::warp_shuffle_down(mask, u128::from(lane) << 99, operand, width);
            let xor = warp::warp_shuffle_xor(mask, f64::from(lane), operand, width);
            let idx = warp::warp_shuffle_idx(mask, f16::from_bits(lane as u16), operand, width);
            let results = [
                pack(up.0.unsigned_abs().into(), up.1),
                pack((down.0 >> 99) as u64, down.1),
                pack(xor.0 as u64, xor.1),
                pack(idx.0.to_bits().into(), idx.1),
            ];
            put(out, 0, results);
        }
    }
}

#[kernel]
pub unsafe fn tallies(mask: u32, values: &[u32], out: *mut u64) {
    use WarpReductionOp::{Add, And, Max, Min, Or, Xor};
    let lane = warp::lane_id();
    if mask >> lane & 1 == 1 {
        let value = values[lane as usize];
        let mut results = [0; 9];
        // SAFETY: all that take part make the same calls, and each has room for its results.
        unsafe {
            for (result, op) in results.iter_mut().zip([Add, Min, Max, And, Or, Xor]) {
                let signed = warp::warp_reduce(mask, value as i32, op) as u32;
                *result = u64::from(signed) << 32 | u64::from(warp::warp_reduce(mask, value, op));
            }
            results[6] = warp::warp_vote_all(mask, value & 1 == 1).into();
            results[7] = warp::warp_vote_any(mask, value & 1 == 1).into();
            results[8] = warp::warp_vote_ballot(mask, value & 1 == 1).into();
            put(out, 0, results);
        }
    }
}

#[kernel]
pub unsafe fn matches(mask: u32, values: &[u64], out: *mut u64) {
    let lane = warp::lane_id();
    if mask >> lane & 1 == 1 {
        let value = values[lane as usize];
        // SAFETY: all that take part make the same calls, and each has room for its results.
        unsafe {
            let results = [
                warp::match_any(mask, value as u8),
                warp::warp_match_any(mask, f64::from_bits(value)),
                warp::warp_match_all(mask, value as u32).unwrap_or(0),
                warp::warp_match_all(mask, value as i64).unwrap_or(0),
            ];
            put(out, 0, results.map(u64::from));
        }
    }
}

/// Asks for the active lanes inside a branch, shuffles among them, and asks again after it.
#[kernel]
pub unsafe fn active(out: *mut u64) {
    let (mut inside, mut count) = (0, 0);
    if warp::lane_id().is_multiple_of(3) {
        inside = warp::activemask();
        // SAFETY: the lanes of `inside` are the ones here.
        count = unsafe { warp::reduce(inside, 1, |a, b| a + b) };
    }
    // SAFETY: room for each thread's results.
    unsafe { put(out, 0, [inside.into(), count, warp::activemask().into()]) }
}
