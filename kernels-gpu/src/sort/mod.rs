//! Sorting, selecting, searching and counting.
//!
//! A kernel that compares is compiled for each width of element, and learns what the bits mean from
//! a [`key::Order`]. Arrays are contiguous, and seen as rows of one length.

#![allow(
    clippy::needless_range_loop,
    reason = "the index of an array in registers also says whether, and where, its item exists"
)]

pub mod board;
pub mod groups;
pub mod key;
pub mod network;
pub mod onesweep;
pub mod rows;
pub mod search;
pub mod select;
pub mod stretch;
pub mod tally;

use cuda_std::tensor::opaque_word;
use cuda_std::{block, warp};

/// The threads of a block, in every kernel here: one for each value of a byte.
pub const THREADS: u32 = 256;

/// How many of this thread's `N` items are among a tile's first `count`; at least `N` if all are.
///
/// It is opaque, or LLVM would keep each item's number in a register to compare with `count`.
#[inline(always)]
fn held_items<const N: usize>(count: u32) -> u32 {
    let first = block::item_number::<N>(0) as u32;
    opaque_word(count.saturating_sub(first).div_ceil(warp::WARP_SIZE))
}
