//! What all the threads of a block do together: reductions, scans, broadcasts and sorting.
//!
//! A block may have any shape. Its threads count in the order of [`thread_number`], an operator need
//! not be commutative, and every device gives the same bits.
//!
//! The functions are unsafe for one reason: every thread of the block must make the same call. Each
//! is also a barrier, and calls may follow one another with none between. Reductions, scans and
//! broadcasts keep 32 values of each size in static shared memory.

mod sort;

pub use self::sort::{item_number, rank, sort_by_key};
use crate::shared::Shared;
use crate::thread::{self, sync_threads};
use crate::warp::{self, FULL_MASK, WARP_SIZE};

const MAX_WARPS: usize = 32;

/// This thread's number in its block, with x changing fastest. Warps are runs of 32 such numbers.
#[inline(always)]
pub fn thread_number() -> u32 {
    let (at, sides) = (thread::thread_idx(), thread::block_dim());
    (at.z * sides.y + at.y) * sides.x + at.x
}

/// The number of threads in the block.
#[inline(always)]
pub fn thread_count() -> u32 {
    thread::block_dim().product()
}

/// Tells the compiler the block's size, so that it unrolls the later calls of this module.
///
/// # Safety
///
/// The block must have `threads` threads along x, and one along y and z. The CPU checks that.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn assume_threads(threads: u32) {
    let sides = thread::block_dim();
    per_target! {
        // SAFETY: the caller's promise.
        gpu: unsafe {
            let (at, assume) = (thread::thread_idx(), core::hint::assert_unchecked);
            assume((sides.x == threads) & (sides.y == 1) & (sides.z == 1));
            assume((at.x < threads) & (at.y == 0) & (at.z == 0));
        },
        cpu: assert!(
            sides.into_array() == [threads, 1, 1],
            "the kernel assumes blocks of {threads} threads, and was launched with {:?}",
            sides.into_array()
        ),
    }
}

/// This thread's warp, which may be part full if it is the last.
#[derive(Clone, Copy)]
struct Warp {
    number: u32,
    lanes: u32,
}

impl Warp {
    #[inline(always)]
    fn count() -> u32 {
        thread_count().div_ceil(WARP_SIZE)
    }

    #[inline(always)]
    fn current() -> Self {
        let (number, threads) = (thread_number() / WARP_SIZE, thread_count());
        let is_full = threads.is_multiple_of(WARP_SIZE) || number < threads / WARP_SIZE;
        Self { number, lanes: if is_full { WARP_SIZE } else { threads % WARP_SIZE } }
    }

    #[inline(always)]
    fn mask(self) -> u32 {
        FULL_MASK >> (WARP_SIZE - self.lanes)
    }

    /// Calls `exchange` with the mask, which for a full warp is a constant: shuffles are faster so.
    #[inline(always)]
    fn with_mask<R>(self, exchange: impl Fn(u32) -> R) -> R {
        if self.lanes == WARP_SIZE { exchange(FULL_MASK) } else { exchange(self.mask()) }
    }
}

/// A slot for each warp. Whatever uses them ends with a barrier, so all types of a size share them.
#[inline(always)]
fn slots<T: Copy>() -> Shared<T> {
    crate::shared![T; MAX_WARPS]
}

/// Joins `start` and the warps' totals from left to right. Returns the result before this warp's
/// total, and the last.
///
/// # Safety
///
/// Every thread must make this call, and the last lane of each warp pass that warp's total.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
unsafe fn across_warps<T: Copy>(
    start: Option<T>,
    value: T,
    join: impl Fn(T, T) -> T,
) -> (Option<T>, T) {
    let (slots, warp) = (slots::<T>(), Warp::current());
    // SAFETY: one thread writes each warp's slot, and barriers surround the reads.
    unsafe {
        if warp::lane_id() == warp.lanes - 1 {
            slots.write(warp.number as usize, value);
        }
        sync_threads();
        let (mut before, first) = (start, slots.read(0));
        let mut total = start.map_or(first, |start| join(start, first));
        let mut other = 1;
        while other < Warp::count() {
            if other == warp.number {
                before = Some(total);
            }
            total = join(total, slots.read(other as usize));
            other += 1;
        }
        sync_threads();
        (before, total)
    }
}

/// Joins the values of all threads, and gives the result to each.
///
/// `join` must be associative, up to rounding.
///
/// # Safety
///
/// Every thread of the block must make this call.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn reduce<T: Copy>(value: T, join: impl Fn(T, T) -> T) -> T {
    // SAFETY: the caller's promise.
    unsafe { across_warps(None, scan_warp(value, &join), &join).1 }
}

#[inline(always)]
unsafe fn scan_warp<T: Copy>(value: T, join: impl Fn(T, T) -> T) -> T {
    Warp::current().with_mask(
        #[inline(always)]
        // SAFETY: the caller's promise.
        |mask| unsafe { warp::inclusive_scan(mask, value, &join) },
    )
}

/// Joins the values of the threads up to and including this one. Also returns the block's total.
///
/// # Safety
///
/// Every thread of the block must make this call.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn inclusive_scan<T: Copy>(value: T, join: impl Fn(T, T) -> T) -> (T, T) {
    // SAFETY: the caller's promise.
    unsafe {
        let in_warp = scan_warp(value, &join);
        let (before, total) = across_warps(None, in_warp, &join);
        (before.map_or(in_warp, |before| join(before, in_warp)), total)
    }
}

/// Joins `start` and the values of the threads before this one. Also returns `start` joined with
/// all values, which is the `start` of a next tile.
///
/// # Safety
///
/// Every thread of the block must make this call.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn exclusive_scan<T: Copy>(value: T, start: T, join: impl Fn(T, T) -> T) -> (T, T) {
    // SAFETY: the caller's promise.
    unsafe {
        let inclusive = scan_warp(value, &join);
        let in_warp = Warp::current().with_mask(
            #[inline(always)]
            |mask| warp::preceding(mask, inclusive),
        );
        let (before, total) = across_warps(Some(start), inclusive, &join);
        let before = before.unwrap_or(start);
        (in_warp.map_or(before, |in_warp| join(before, in_warp)), total)
    }
}

/// The `value` of the thread whose [`thread_number`] is `from`.
///
/// # Safety
///
/// Every thread of the block must make this call, with the same `from`, and that thread must exist.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn broadcast<T: Copy>(value: T, from: u32) -> T {
    per_target! {
        gpu: (),
        cpu: assert!(
            from < thread_count(),
            "cannot broadcast from thread {from} of a block of {}",
            thread_count()
        ),
    };
    let slots = slots::<T>();
    // SAFETY: one thread writes the slot, and barriers surround the reads.
    unsafe {
        if thread_number() == from {
            slots.write(0, value);
        }
        sync_threads();
        let value = slots.read(0);
        sync_threads();
        value
    }
}
