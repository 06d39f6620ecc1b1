//! Reading long rows once, each block a stretch of one.

use core::mem::MaybeUninit;

use cuda_std::__private::Divisor;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::THREADS;

/// The blocks of such a kernel on a multiprocessor: with more, a batch would spill.
pub const BLOCKS: u32 = 4;

/// The 32-bit counters that such a block keeps in shared memory.
pub const COUNTERS: usize = 8192;

/// The loads that a thread has in flight.
pub const BATCH: usize = 16;

/// The elements of one batch of each thread.
pub const ROUND: usize = BATCH * THREADS as usize;

/// No stretch is longer, so that a counter cannot overflow.
pub const LONGEST: usize = 1 << 31;

/// Rows that are cut into stretches, of which none is empty.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Stretches {
    pub input: u64,
    pub row_len: usize,
    pub per_row: Divisor,
    /// The length of all but a row's last.
    pub len: usize,
}

/// What a thread reads at once: elements that lie [`THREADS`] apart.
pub struct Batch<T> {
    first: *const T,
    values: [MaybeUninit<T>; BATCH],
    /// The stretch's elements from the first on.
    left: u32,
}

impl<T: Copy> Batch<T> {
    /// Calls `visit` with the number and the value of each element.
    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(usize, T)) {
        // SAFETY: those are the values that were loaded.
        each_of(self.left, |i| visit(i, unsafe { self.values[i].assume_init() }));
    }

    /// For a `visit` that is too long to repeat. A loop cannot index registers, so it reads again.
    #[inline(always)]
    pub fn each_in_a_loop(&self, mut visit: impl FnMut(T)) {
        let (mut at, end) = (0, opaque_word(self.left.min(ROUND as u32)));
        while at < end {
            // SAFETY: it is one of the batch's elements.
            visit(unsafe { *self.first.add(at as usize) });
            at += THREADS;
        }
    }
}

/// Calls `visit` with the number of each element of a batch. A full one is spared the tests.
#[inline(always)]
fn each_of(left: u32, mut visit: impl FnMut(usize)) {
    if left > (BATCH as u32 - 1) * THREADS {
        for i in 0..BATCH {
            visit(i);
        }
    } else {
        for i in 0..BATCH {
            if i as u32 * THREADS < left {
                visit(i);
            }
        }
    }
}

impl Stretches {
    /// This block's row.
    #[inline(always)]
    pub fn row(&self) -> usize {
        self.per_row.divide(thread::block_idx_x().into()).0 as usize
    }

    /// Hands `visit` this thread's share of the block's stretch.
    ///
    /// # Safety
    ///
    /// The rows must hold `T`s, and the grid have a block of [`THREADS`] for each stretch.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(&self, mut visit: impl FnMut(&Batch<T>)) {
        let (row, number) = self.per_row.divide(thread::block_idx_x().into());
        let start = number as usize * self.len;
        let len = self.len.min(self.row_len - start) as u32;
        let mut at = thread::thread_idx_x();
        while at < len {
            // SAFETY: the caller's promise; only elements before `len` are read.
            unsafe {
                let first =
                    (self.input as *const T).add(row as usize * self.row_len + start + at as usize);
                let (mut values, left) = ([MaybeUninit::uninit(); BATCH], len - at);
                each_of(left, |i| _ = values[i].write(*first.add(i * THREADS as usize)));
                visit(&Batch { first, values, left });
            }
            at += ROUND as u32;
        }
    }
}

/// Four counters, which one instruction moves.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Quad(pub [u32; 4]);

/// The block's [`COUNTERS`], all zero.
///
/// # Safety
///
/// All [`THREADS`] threads of the block must make this call, once.
#[inline(always)]
pub unsafe fn counters() -> Shared<u32> {
    let quads = shared![Quad; COUNTERS / 4];
    for turn in 0..COUNTERS as u32 / 4 / THREADS {
        // SAFETY: each element has one thread.
        unsafe { quads.write((turn * THREADS + thread::thread_idx_x()) as usize, Quad([0; 4])) };
    }
    thread::sync_threads();
    quads.cast()
}

/// The sum of the `1 << copy_bits` neighbouring counters that stand for `bin`.
///
/// # Safety
///
/// They must exist, and a barrier must have followed their last update.
#[inline(always)]
pub unsafe fn total(counters: Shared<u32>, bin: u32, copy_bits: u32) -> u32 {
    let last = (1 << copy_bits) - 1;
    // Threads whose bins share banks start at different copies.
    let first = (bin << copy_bits) / warp::WARP_SIZE;
    (0..last + 1).fold(0, |total, copy| {
        // SAFETY: the caller's promise.
        total + unsafe { counters.read(((bin << copy_bits) + ((first + copy) & last)) as usize) }
    })
}
