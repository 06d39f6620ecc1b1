//! Narrowing the search for a row's first `k` elements.
//!
//! Cut the row into groups of neighbours, and order the groups by their least keys, stably. An
//! element outside the first `k` groups has one before it in each of those, so it is not wanted.

use cuda_std::__private::Divisor;
use cuda_std::prelude::*;

use super::THREADS;
use super::key::{Order, Word};
use crate::walk::{BATCH, thread_number};

/// The longest group: a batch for each lane of a warp.
pub const LONGEST: usize = BATCH * warp::WARP_SIZE as usize;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Groups {
    pub input: u64,
    pub output: u64,
    pub order: Order,
    pub rows: usize,
    pub len: usize,
    /// The output's elements in each row.
    pub columns: Divisor,
    /// The base-2 logarithm of a group's length. A row's last group may be shorter.
    pub group_bits: u32,
    /// For [`least_of_groups`]: that of the lanes that share a group.
    pub lane_bits: u32,
    /// For the others: `u64`s, `[row, k]`, the numbers of the chosen groups in rising order.
    pub chosen: u64,
}

impl Groups {
    /// The place in its row of element `at` of the chosen groups.
    ///
    /// # Safety
    ///
    /// The row must exist, and have `k` chosen groups that reach as far.
    #[inline(always)]
    unsafe fn origin(&self, row: u64, k: u64, at: u64) -> u64 {
        let chosen = self.chosen as *const u64;
        // SAFETY: the caller's promise.
        let group = unsafe { *chosen.add((row * k + (at >> self.group_bits)) as usize) };
        group << self.group_bits | at & ((1 << self.group_bits) - 1)
    }
}

/// Writes each group's least key.
///
/// # Safety
///
/// `job` must describe arrays that are apart, and the grid have whole warps that cover the groups.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS)]
pub unsafe fn least_of_groups<W: Word>(job: Groups) {
    let (number, lanes) = (thread_number() >> job.lane_bits, 1 << job.lane_bits);
    let ((row, group), lane) = (job.columns.divide(number), thread::thread_idx_x() & (lanes - 1));
    let (exists, mut least) = ((row as usize) < job.rows, W::MAX);
    // SAFETY: the caller's promise. Every lane reaches the shuffles.
    unsafe {
        if exists {
            let start = (group as usize) << job.group_bits;
            let input = (job.input as *const W).add(row as usize * job.len + start);
            let last = (job.len - start).min(1 << job.group_bits) as u32 - 1;
            let mut at = lane;
            while at <= last {
                let mut values = [W::ZERO; BATCH];
                for value in &mut values {
                    (*value, at) = (*input.add(at.min(last) as usize), at + lanes);
                }
                least = values.iter().fold(least, |least, &bits| least.min(job.order.key(bits)));
            }
        }
        for level in 0..job.lane_bits {
            let partner = warp::lane_id() ^ 1 << level;
            least = least.min(warp::broadcast(warp::FULL_MASK, least, partner));
        }
        if exists && lane == 0 {
            *(job.output as *mut W).add(number as usize) = least;
        }
    }
}

/// Writes the keys of the chosen groups side by side. The greatest key fills up a short group.
///
/// # Safety
///
/// `job` must describe arrays that are apart, and the grid have a thread for each key.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS)]
pub unsafe fn gather_groups<W: Word>(job: Groups) {
    let (row, at) = job.columns.divide(thread_number());
    if (row as usize) < job.rows {
        // SAFETY: the caller's promise.
        unsafe {
            let origin = job.origin(row, job.columns.value >> job.group_bits, at) as usize;
            let input = (job.input as *const W).add(row as usize * job.len);
            let key = if origin < job.len { job.order.key(*input.add(origin)) } else { W::MAX };
            *(job.output as *mut W).add(thread_number() as usize) = key;
        }
    }
}

/// Turns the first `k` of each row of `u64` places in what [`gather_groups`] wrote into places in
/// the original row.
///
/// # Safety
///
/// As for [`gather_groups`], with a thread for each place.
#[kernel(max_threads = THREADS)]
pub unsafe fn trace_origins(job: Groups) {
    let (row, column) = job.columns.divide(thread_number());
    if (row as usize) < job.rows {
        // SAFETY: the caller's promise.
        unsafe {
            let at = *(job.input as *const u64).add(row as usize * job.len + column as usize);
            *(job.output as *mut u64).add(thread_number() as usize) =
                job.origin(row, job.columns.value, at);
        }
    }
}
