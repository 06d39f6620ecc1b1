//! The look-back of a warp that takes a *span* of a row: a [`Board`] whose leaves are the
//! spans' totals.

use cuda_std::__private::Divisor;
use cuda_std::block;
use cuda_std::prelude::*;
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::board::Board;
use super::scan::{CHUNK, Join, THREADS};

pub const LANES: usize = WARP_SIZE as usize;

/// The spans of a block.
pub const WARPS: usize = THREADS as usize / LANES;

const _: () = assert!(CHUNK == LANES, "a warp loads one chunk at a time, and joins as many");

/// Moves in 16-byte words.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Four<A>(pub [A; 4]);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Chain {
    /// It has each row's totals, level by level.
    pub board: Board,
    pub spans_per_row: Divisor,
    pub totals_per_row: usize,
}

impl Chain {
    /// This warp's row, which may lie past the last, and its span.
    ///
    /// # Safety
    ///
    /// The block must have [`THREADS`] threads, and each must make this call, once.
    #[inline(always)]
    pub unsafe fn draw_span(&self) -> (usize, usize) {
        // SAFETY: the caller's promise.
        let ticket = unsafe {
            block::assume_threads(THREADS);
            self.board.draw_ticket()
        };
        let warp = thread::thread_idx_x() / WARP_SIZE;
        let (row, span) =
            self.spans_per_row.divide(u64::from(ticket) * WARPS as u64 + u64::from(warp));
        (row as usize, span as usize)
    }

    /// Publishes a span's `total`, and returns what all before it in its row join to.
    ///
    /// # Safety
    ///
    /// The whole warp must make this call, for its own span and with a spare chunk of its own.
    #[inline(always)]
    pub unsafe fn carry<A: Number>(
        &self,
        join: Join,
        spare: Shared<A>,
        (row, span): (usize, usize),
        mut total: A,
    ) -> A {
        let (lane, last_span) = (warp::lane_id() as usize, self.spans_per_row.value as usize - 1);
        let node = |span: usize, level: u32| span >> (level * LANES.ilog2());
        // The totals before this span's ancestor among its siblings, in the level that starts there.
        let siblings = |first: usize, level: u32| {
            let (node, mut sibling) = (node(span, level), join.identity());
            // SAFETY: the caller's promise.
            unsafe {
                if lane < node % LANES {
                    let number = first + node / LANES * LANES + lane;
                    [sibling] = self.board.await_totals([Some(number)], sibling);
                }
                across_lanes(join, spare, sibling).1
            }
        };
        let (mut first, mut level, mut is_last) = (row * self.totals_per_row, 0, true);
        while node(last_span, level) > 0 {
            if is_last && lane == 0 {
                // SAFETY: the caller's promise.
                unsafe { self.board.publish(first + node(span, level), total) };
            }
            is_last &= node(span, level) % LANES == LANES - 1;
            if is_last {
                total = join.of(siblings(first, level), total);
            }
            (first, level) = (first + node(last_span, level) + 1, level + 1);
        }
        // The upper levels are the likeliest to be ready.
        let mut carry = join.identity();
        while level > 0 {
            level -= 1;
            first -= node(last_span, level) + 1;
            if node(span, level) % LANES > 0 {
                carry = join.of(carry, siblings(first, level));
            }
        }
        carry
    }
}

/// Replaces a chunk by its running results, and returns the last.
///
/// # Safety
///
/// The chunk must be written, and this lane's alone.
#[inline(always)]
pub unsafe fn accumulate<A: Number>(join: Join, chunk: Shared<A>) -> A {
    join.fixed(
        #[inline(always)]
        |join| {
            let (chunk, mut total) = (chunk.cast::<Four<A>>(), join.identity());
            for i in 0..CHUNK / 4 {
                // SAFETY: the caller's promise.
                unsafe {
                    let mut four = chunk.read(i);
                    for value in &mut four.0 {
                        total = join.of(total, *value);
                        *value = total;
                    }
                    chunk.write(i, four);
                }
            }
            total
        },
    )
}

/// Joins the lanes' values from left to right in `spare`. Returns the result before this lane's
/// value, and the last.
///
/// # Safety
///
/// The whole warp must make this call, with its spare chunk.
#[inline(always)]
pub unsafe fn across_lanes<A: Number>(join: Join, spare: Shared<A>, value: A) -> (A, A) {
    let lane = warp::lane_id() as usize;
    // SAFETY: the caller's promise. The warp meets between each write and read of a slot.
    unsafe {
        spare.write(lane, value);
        warp::sync_warp(FULL_MASK);
        if lane == 0 {
            accumulate(join, spare);
        }
        warp::sync_warp(FULL_MASK);
        let before = if lane == 0 { join.identity() } else { spare.read(lane - 1) };
        let total = spare.read(LANES - 1);
        warp::sync_warp(FULL_MASK);
        (before, total)
    }
}
