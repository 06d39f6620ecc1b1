//! What one thread's results cannot show: ordering between threads, state between launches, and fused functions.

use core::sync::atomic::Ordering::*;
use core::sync::atomic::*;

use cuda_std::prelude::*;

/// The ways in which [`count_under_lock`] can take and give back its lock.
pub const LOCKS: [&str; 8] = [
    "u32 swap and fetch_and",
    "u64 fetch_or and swap",
    "u8 swap and fetch_sub",
    "u16 compare_exchange and store",
    "bool fetch_or and fetch_xor, SeqCst",
    "i32 fetch_max and fetch_min, AcqRel",
    "u32 swap and store, relaxed between fences",
    "u32 tickets from fetch_add",
];

#[inline(always)]
fn count(rounds: u32, total: *mut u32, taken: impl Fn() -> bool, give_back: impl Fn()) {
    for _ in 0..rounds {
        while !taken() {}
        // SAFETY: the lock is held.
        unsafe { *total += 1 };
        give_back();
    }
}

/// Each thread adds 1 to `total` in each round, with plain loads and stores. `lock` starts as zeros.
#[kernel]
pub unsafe fn count_under_lock(kind: u32, rounds: u32, lock: *mut u64, total: *mut u32) {
    // SAFETY: a launch uses only the atomics of its kind.
    unsafe {
        let word = || AtomicU32::from_ptr(lock.cast());
        match kind {
            0 => count(
                rounds,
                total,
                || word().swap(1, Acquire) == 0,
                || _ = word().fetch_and(0, Release),
            ),
            1 => {
                let x = AtomicU64::from_ptr(lock);
                count(rounds, total, || x.fetch_or(1, Acquire) == 0, || _ = x.swap(0, Release));
            }
            2 => {
                let x = AtomicU8::from_ptr(lock.cast());
                count(rounds, total, || x.swap(1, Acquire) == 0, || _ = x.fetch_sub(1, Release));
            }
            3 => {
                let x = AtomicU16::from_ptr(lock.cast());
                let taken = || x.compare_exchange_weak(0, 1, Acquire, Relaxed).is_ok();
                count(rounds, total, taken, || x.store(0, Release));
            }
            4 => {
                let x = AtomicBool::from_ptr(lock.cast());
                count(
                    rounds,
                    total,
                    || !x.fetch_or(true, SeqCst),
                    || _ = x.fetch_xor(true, SeqCst),
                );
            }
            5 => {
                let x = AtomicI32::from_ptr(lock.cast());
                count(rounds, total, || x.fetch_max(1, AcqRel) == 0, || _ = x.fetch_min(0, AcqRel));
            }
            6 => {
                let taken = || (word().swap(1, Relaxed) == 0, fence(Acquire)).0;
                count(rounds, total, taken, || {
                    fence(Release);
                    word().store(0, Relaxed);
                });
            }
            _ => {
                let serving = AtomicU32::from_ptr(lock.cast::<u32>().add(1));
                let taken = || {
                    let ticket = word().fetch_add(1, Relaxed);
                    while serving.load(Acquire) != ticket {}
                    true
                };
                count(rounds, total, taken, || _ = serving.fetch_add(1, Release));
            }
        }
    }
}

/// One update in each ordering, for a test that reads the PTX.
#[kernel]
pub unsafe fn each_ordering(cell: *mut u32) {
    // SAFETY: every access is atomic.
    let x = unsafe { AtomicU32::from_ptr(cell) };
    x.fetch_add(1, Relaxed);
    x.swap(2, Acquire);
    x.fetch_max(3, Relaxed);
    x.fetch_and(4, Release);
    x.fetch_or(5, AcqRel);
    x.fetch_min(6, Relaxed);
    x.fetch_xor(7, SeqCst);
}

static FACTOR: AtomicU32 = AtomicU32::new(1);
static mut HISTORY: [u32; 4] = [9; 4];
static LAUNCHES: AtomicU32 = AtomicU32::new(0);

#[kernel]
pub unsafe fn set_factor(factor: u32) {
    // SAFETY: the launch has one thread.
    unsafe { HISTORY[factor as usize % 4] = FACTOR.swap(factor, Relaxed) };
}

#[elementwise]
pub fn times_factor(x: u32) -> u32 {
    x * FACTOR.load(Relaxed)
}

/// A plain read, which nothing in the PTX tells from that of a constant table.
#[elementwise]
pub fn from_history(at: u32) -> u32 {
    // SAFETY: no launch of `set_factor` runs at the same time.
    unsafe { HISTORY[at as usize % 4] }
}

#[kernel]
pub unsafe fn count_launches(count: *mut u32) {
    // SAFETY: the launch has one thread.
    unsafe { *count = LAUNCHES.fetch_add(1, Relaxed) + 1 };
}

/// No optimiser turns this into a loop.
pub fn nest(depth: u32, x: u32) -> u32 {
    match depth {
        0 => x,
        _ => nest(depth - 1, x.wrapping_mul(31) ^ depth).rotate_left(depth).wrapping_sub(x),
    }
}

#[elementwise]
pub fn nested(depth: u32, x: u32) -> u32 {
    nest(depth, x)
}

/// Calls through a pointer, with a frame that is larger than the driver's default stack.
#[elementwise]
pub fn through_pointer(x: u32) -> u32 {
    fn spread(x: u32) -> u32 {
        let table: [u32; 600] = core::array::from_fn(|i| x ^ i as u32);
        core::hint::black_box(&table)[x as usize % 600]
    }
    core::hint::black_box([spread, u32::reverse_bits])[x as usize % 2](x)
}

#[elementwise]
pub fn wrapped(x: f32, period: f32) -> f32 {
    x % period
}

#[reduction(identity = 0.0, reduce = |a: f64, b| a.max(b), finish = |most| most % 0.75)]
pub fn largest_remainder(x: f32) -> f64 {
    f64::from(x) % 0.9 + (x as i128 % 5) as f64
}

#[kernel]
pub unsafe fn target_features(found: *mut u32) {
    let features = [
        cfg!(target_feature = "compute_61"),
        cfg!(target_feature = "compute_70"),
        cfg!(target_feature = "compute_75"),
    ];
    // SAFETY: the launch has one thread, and the array three elements.
    unsafe { found.cast::<[u32; 3]>().write(features.map(u32::from)) };
}
