//! Kernels that take their time, so that a missing wait shows. The mock driver has a
//! stand-in for the first three, which must change with them.

use cuda_std::prelude::*;

fn linger(microseconds: u32) {
    (0..microseconds).for_each(|_| thread::nanosleep(1000));
}

/// The elements that this thread of a single block takes.
fn share(len: usize) -> impl Iterator<Item = usize> {
    let (first, threads) = (thread::thread_idx_x() as usize, thread::block_dim_x() as usize);
    core::iter::successors(Some(first), move |i| Some(i + threads)).take_while(move |&i| i < len)
}

#[kernel]
pub unsafe fn late_fill(to: *mut u32, len: usize, value: u32, microseconds: u32) {
    linger(microseconds);
    for i in share(len) {
        // SAFETY: `to` has `len` elements.
        unsafe { *to.add(i) = value };
    }
}

/// `to = to * factor + from`
#[kernel]
pub unsafe fn late_mix(from: &[u32], to: *mut u32, factor: u32, microseconds: u32) {
    linger(microseconds);
    for i in share(from.len()) {
        // SAFETY: `to` is as long as `from`.
        unsafe { *to.add(i) = (*to.add(i)).wrapping_mul(factor).wrapping_add(from[i]) };
    }
}

#[kernel]
pub unsafe fn pick_one(from: &[u32], index: usize, to: *mut u32) {
    // SAFETY: `to` has an element.
    unsafe { *to = from[index] };
}

/// Waits a few seconds at most for the word at `flag` to be set, and stores what it last saw. The
/// flag is a bare address, so that the runtime does not order this after the flag's writer.
#[kernel]
pub unsafe fn await_flag(flag: u64, seen: *mut u32) {
    for _ in 0..100_000 {
        // SAFETY: both are live words.
        unsafe {
            *seen = (flag as *const u32).read_volatile();
            if *seen != 0 {
                return;
            }
        }
        thread::nanosleep(100_000);
    }
}

/// Launched by one test alone, so that its first use is inside a capture.
#[elementwise]
pub fn first_used_in_a_capture(x: u32) -> u32 {
    x * 3 + 1
}
