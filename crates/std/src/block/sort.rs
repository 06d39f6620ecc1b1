//! A stable radix sort of the items that a block's threads hold.

use super::{Warp, exclusive_scan, thread_count, thread_number};
use crate::shared::Shared;
use crate::tensor::opaque_word;
use crate::thread::sync_threads;
use crate::warp::{self, WARP_SIZE};

/// The bits that each pass of [`sort_by_key`] ranks.
const DIGIT_BITS: u32 = 8;

/// The place in the block's order of item `i` of the `N` that each thread holds.
///
/// The order is *warp-striped*: each warp has one run of the items, which its lanes take in turn.
/// So loads and stores at these places are coalesced.
#[inline(always)]
pub fn item_number<const N: usize>(i: usize) -> usize {
    let warp = Warp::current();
    (warp.number * WARP_SIZE * N as u32 + i as u32 * warp.lanes + warp::lane_id()) as usize
}

/// Finds the lanes of `mask` whose digit is this one's. A vote for each bit takes a fixed time, where
/// `match_any` slows with each distinct value. No higher bit of a digit may be set.
///
/// # Safety
///
/// The lanes of `mask` must make this call, and each call of its result, together.
#[inline(always)]
unsafe fn peer_finder(mask: u32, bits: u32) -> impl Fn(u32) -> u32 {
    per_target! {
        // SAFETY: the caller's promise.
        gpu: unsafe {
            // The pipe for logic limits a sort. With a -1 that `ptxas` cannot see through, a
            // complement goes to the multiplier instead.
            let minus_one = warp::ballot(mask, true) | !mask;
            #[inline(always)]
            move |digit| {
                (0..bits.div_ceil(2)).fold(mask, |mut peers, pair| {
                    let low = agreeing(mask, digit, 2 * pair, minus_one);
                    let high = agreeing(mask, digit, 2 * pair + 1, minus_one);
                    // `ptxas` would not join the two `and`s by itself.
                    core::arch::asm!(
                        "lop3.b32 {0}, {0}, {1}, {2}, 0x80;",
                        inout(reg32) peers, in(reg32) low, in(reg32) high,
                        options(pure, nomem, nostack),
                    );
                    peers
                })
            }
        },
        // SAFETY: the caller's promise.
        cpu: move |digit: u32| unsafe { warp::match_any(mask, digit & ((1 << bits) - 1)) },
    }
}

/// The lanes of `mask` in whose digits `bit` is as in this one's, and perhaps lanes outside it.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
unsafe fn agreeing(mask: u32, digit: u32, bit: u32, minus_one: u32) -> u32 {
    let lanes;
    crate::gpu::converge();
    // SAFETY: the caller's promise. From Rust, LLVM would test the bit twice, and select.
    unsafe {
        core::arch::asm!(
            "{{ .reg .pred p; .reg .b32 t; and.b32 t, {0}, {1}; setp.ne.u32 p, t, 0;",
            "vote.sync.ballot.b32 t, p, {2}; @!p mad.lo.u32 t, t, {3}, {3}; mov.b32 {4}, t; }}",
            in(reg32) digit, in(reg32) 1u32 << bit, in(reg32) mask, in(reg32) minus_one,
            lateout(reg32) lanes, options(nomem, nostack),
        );
    }
    lanes
}

/// An item's digit, and the number of earlier items in its warp with that digit. They share a
/// register, which lets a thread hold half as many items again.
#[derive(Clone, Copy)]
struct Ranked(u32);

impl Ranked {
    #[inline(always)]
    fn new(digit: u32, earlier: u32) -> Self {
        Self(opaque_word((earlier << 16) + digit))
    }

    #[inline(always)]
    fn digit(self) -> usize {
        self.0 as u16 as usize
    }

    #[inline(always)]
    fn earlier(self) -> u32 {
        self.0 >> 16
    }
}

/// Ranks each item in its warp. Leaves in `counts` how often the warp has each digit.
#[inline(always)]
unsafe fn rank_in_warp<const N: usize>(
    mask: u32,
    digits: [u32; N],
    bits: u32,
    counts: Shared<u32>,
) -> [Ranked; N] {
    const { assert!(N <= 2048, "a thread can rank at most 2,048 items") };
    let (mut ranked, lanes) = ([Ranked(0); N], mask.count_ones());
    // SAFETY: the counts are this warp's own, one lane writes each, and the warp meets between
    // writing and reading.
    unsafe {
        for turn in 0..(1u32 << bits).div_ceil(lanes) {
            let digit = turn * lanes + warp::lane_id();
            if digit < 1 << bits {
                counts.write(digit as usize, 0);
            }
        }
        let peers_of = peer_finder(mask, bits);
        for i in 0..N {
            let (digit, peers) = (digits[i] as usize, peers_of(digits[i]));
            warp::sync_warp(mask);
            let earlier = counts.read(digit) + (peers & warp::lanes_below()).count_ones();
            warp::sync_warp(mask);
            // The last of the peers.
            if peers <= warp::lanes_below() << 1 | 1 {
                counts.write(digit, earlier + 1);
            }
            ranked[i] = Ranked::new(digits[i], earlier);
        }
    }
    ranked
}

/// The place that each item would have if the block's items were sorted, stably, by the low `bits`
/// bits of their digits. Items start in the order of [`item_number`].
///
/// Afterwards `counters[d]` holds the first place of digit `d`. Other than by calling this again,
/// write to the counters only after a barrier.
///
/// # Safety
///
/// Every thread of the block must make this call, with the same `bits` and `counters`. Those must
/// have `1 << bits` elements for each warp.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn rank<const N: usize>(
    mut digits: [u32; N],
    bits: u32,
    counters: Shared<u32>,
) -> [u32; N] {
    let (warp, radix) = (Warp::current(), 1u32 << bits);
    let of_warp = |number: u32| counters.slice((number * radix) as usize, radix as usize);
    digits.iter_mut().for_each(|digit| *digit &= radix - 1);
    // SAFETY: the caller's promise. Between barriers each counter has one warp, then one thread,
    // and then only readers.
    unsafe {
        sync_threads();
        let ranked = warp.with_mask(
            #[inline(always)]
            |mask| rank_in_warp(mask, digits, bits, of_warp(warp.number)),
        );
        sync_threads();

        // Each count becomes the place of its warp's first item with its digit.
        let mut start = 0;
        for turn in 0..radix.div_ceil(thread_count()) {
            let digit = (turn * thread_count() + thread_number()) as usize;
            let mut count = 0;
            if digit < radix as usize {
                (0..Warp::count()).for_each(|other| count += of_warp(other).read(digit));
            }
            let mut place;
            (place, start) = exclusive_scan(count, start, |a, b| a + b);
            if digit < radix as usize {
                for other in 0..Warp::count() {
                    let count = of_warp(other).read(digit);
                    of_warp(other).write(digit, place);
                    place += count;
                }
            }
        }
        sync_threads();

        let (mut ranks, firsts) = ([0; N], of_warp(warp.number));
        (0..N).for_each(|i| ranks[i] = firsts.read(ranked[i].digit()) + ranked[i].earlier());
        ranks
    }
}

/// Sorts the block's items, stably, by the low `bits` bits of their keys. They start and end in the
/// order of [`item_number`]; `buffer` is left holding them all, sorted.
///
/// # Safety
///
/// Every thread of the block must make this call, with the same `bits`, at most 64, and the same
/// arrays. These must not overlap. `counters` must have 256 elements for each warp, and `buffer`
/// `N` for each thread. Other than by calling this again, write to them only after a barrier.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn sort_by_key<T: Copy, const N: usize>(
    mut items: [T; N],
    bits: u32,
    key: impl Fn(T) -> u64,
    counters: Shared<u32>,
    buffer: Shared<T>,
) -> [T; N] {
    // Even no bits take a pass, which fills the buffer.
    for pass in 0..bits.div_ceil(DIGIT_BITS).max(1) {
        let shift = pass * DIGIT_BITS;
        let (mut digits, wanted) = ([0; N], (1 << DIGIT_BITS.min(bits - shift)) - 1);
        (0..N).for_each(|i| digits[i] = (key(items[i]) >> shift) as u32 & wanted);
        // SAFETY: the caller's promise. The ranks are a permutation, and `rank` is a barrier.
        unsafe {
            let ranks = rank(digits, DIGIT_BITS, counters);
            (0..N).for_each(|i| buffer.write(ranks[i] as usize, items[i]));
            sync_threads();
            (0..N).for_each(|i| items[i] = buffer.read(item_number::<N>(i)));
        }
    }
    items
}
