//! Questions to a sorted array.

use cuda_std::prelude::*;

use super::THREADS;
use super::key::{Order, Word};
use crate::walk::thread_number;

/// The elements of a thread, whose loads overlap.
pub const ITEMS: usize = 4;

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// How many elements precede the value: a `u64`.
    Before,
    /// How many precede or equal it: a `u64`.
    Through,
    /// Whether one equals it, as no NaN does: a `bool`.
    Contains,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Search {
    pub sorted: u64,
    pub len: usize,
    pub values: u64,
    pub answers: u64,
    pub count: usize,
    pub order: Order,
    pub question: Question,
}

/// The positions of this thread's items, each of which is coalesced with its neighbours'.
#[inline(always)]
fn position(i: usize) -> usize {
    let block = thread::block_idx_x() as usize * ITEMS + i;
    block * THREADS as usize + thread::thread_idx_x() as usize
}

/// A binary search for each value. Its steps depend on the length alone, so it ends, and stays in
/// bounds, even if the array is not sorted.
///
/// # Safety
///
/// `job` must describe arrays that are not empty, with the answers apart. Blocks must have
/// [`THREADS`] threads.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS)]
pub unsafe fn search<W: Word>(job: Search) {
    // SAFETY: the caller's promise. Each start stays at least `len` short of the end.
    unsafe {
        let key_at = |array: u64, at: usize| job.order.key(*(array as *const W).add(at));
        let (mut keys, mut starts, mut len) = ([W::ZERO; ITEMS], [0; ITEMS], job.len);
        (0..ITEMS).for_each(|i| keys[i] = key_at(job.values, position(i).min(job.count - 1)));
        let passes_equal = job.question != Question::Before;
        let passes = |found: W, key: W| (found < key) | (passes_equal & (found == key));
        while len > 1 {
            let (half, mut found) = (len / 2, keys);
            (0..ITEMS).for_each(|i| found[i] = key_at(job.sorted, starts[i] + half));
            (0..ITEMS).for_each(|i| starts[i] += if passes(found[i], keys[i]) { half } else { 0 });
            len -= half;
        }
        for i in 0..ITEMS {
            if position(i) < job.count {
                let found = key_at(job.sorted, starts[i]);
                if job.question == Question::Contains {
                    let is_there = found == keys[i] && !job.order.is_nan(found);
                    *(job.answers as *mut bool).add(position(i)) = is_there;
                } else {
                    let passed = starts[i] + usize::from(passes(found, keys[i]));
                    *(job.answers as *mut u64).add(position(i)) = passed as u64;
                }
            }
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Runs {
    pub sorted: u64,
    pub len: usize,
    /// A `bool` for each element, aligned for [`ITEMS`] of them.
    pub marks: u64,
    pub order: Order,
}

/// Marks each element whose key differs from the one before it, and the first.
///
/// # Safety
///
/// `job` must describe arrays that are apart.
#[kernel(W = [u8, u16, u32, u64], max_threads = THREADS)]
pub unsafe fn mark_runs<W: Word>(job: Runs) {
    let start = thread_number() as usize * ITEMS;
    if start >= job.len {
        return;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let key_at = |at: usize| job.order.key(*(job.sorted as *const W).add(at.min(job.len - 1)));
        let (mut previous, mut marks) = (key_at(start.saturating_sub(1)), [0; ITEMS]);
        for (i, mark) in marks.iter_mut().enumerate() {
            let key = key_at(start + i);
            (*mark, previous) = (u8::from((key != previous) | (start + i == 0)), key);
        }
        let to = (job.marks as *mut u8).add(start);
        if start + ITEMS <= job.len {
            *to.cast() = u32::from_ne_bytes(marks);
        } else {
            for i in 0..ITEMS {
                if start + i < job.len {
                    *to.add(i) = marks[i];
                }
            }
        }
    }
}
