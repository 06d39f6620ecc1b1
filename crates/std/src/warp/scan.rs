//! Reductions and scans over the lanes of a warp.
//!
//! All follow one tree: aligned runs of 2, 4, 8, 16 and 32 lanes each join their left half to their
//! right. Lanes outside the mask are left out, so no identity is needed.

use super::{FULL_MASK, WARP_SIZE, broadcast, lane_id, lanes_below};

/// The last lane of the left half of the aligned run of `2 * half` lanes that `lane` is in.
#[inline(always)]
pub(crate) fn source_in_left_half(lane: u32, half: u32) -> u32 {
    (lane & !half) | (half - 1)
}

/// The `value` of the nearest lane of `mask` below this one.
///
/// # Safety
///
/// As for [`reduce`].
#[inline(always)]
pub(crate) unsafe fn preceding<T: Copy>(mask: u32, value: T) -> Option<T> {
    let source = match mask {
        FULL_MASK => lane_id().checked_sub(1),
        _ => (mask & lanes_below()).checked_ilog2(),
    };
    // SAFETY: the caller's promise; the source is in the mask.
    let value = unsafe { broadcast(mask, value, source.unwrap_or(lane_id())) };
    source.map(|_| value)
}

/// Joins the values of the lanes of `mask`, in their order, and gives the result to each.
///
/// `join` must be associative, up to rounding, but need not be commutative.
///
/// # Safety
///
/// See the [module's](super) rule on masks. Every lane of `mask` must exist and take part.
#[inline(always)]
pub unsafe fn reduce<T: Copy>(mask: u32, value: T, join: impl Fn(T, T) -> T) -> T {
    // SAFETY: the caller's promise.
    unsafe { broadcast(mask, inclusive_scan(mask, value, join), (mask | 1).ilog2()) }
}

/// Joins the values of the lanes of `mask` up to and including this one.
///
/// # Safety
///
/// As for [`reduce`].
#[inline(always)]
pub unsafe fn inclusive_scan<T: Copy>(mask: u32, mut value: T, join: impl Fn(T, T) -> T) -> T {
    let lane = lane_id();
    for level in 0..WARP_SIZE.ilog2() {
        let half = 1 << level;
        let last = source_in_left_half(lane, half);
        let source = match mask {
            FULL_MASK => Some(last),
            _ => (mask & ((1 << half) - 1) << (last + 1 - half)).checked_ilog2(),
        };
        // SAFETY: the caller's promise; the source is in the mask.
        let left = unsafe { broadcast(mask, value, source.unwrap_or(lane)) };
        if lane & half != 0 && source.is_some() {
            value = join(left, value);
        }
    }
    value
}

/// Joins `start` and the values of the lanes of `mask` below this one.
///
/// # Safety
///
/// As for [`reduce`].
#[inline(always)]
pub unsafe fn exclusive_scan<T: Copy>(
    mask: u32,
    value: T,
    start: T,
    join: impl Fn(T, T) -> T,
) -> T {
    // SAFETY: the caller's promise.
    let before = unsafe { preceding(mask, inclusive_scan(mask, value, &join)) };
    before.map_or(start, |before| join(start, before))
}
