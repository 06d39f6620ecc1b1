//! Safe functions of rows. Each instance takes seconds to compile, so each does several things.

#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};

#[rowwise(T = [f32, bf16])]
pub fn row_softmax<T: Float>(x: Row<T>) -> impl Values<T> {
    let x = x.map(T::cast::<f32>);
    let max = x.reduce(f32::NEG_INFINITY, math::maximum);
    let powers = x.map(move |x| math::exp(x - max));
    let sum = powers.reduce(0.0, |a, b| a + b);
    powers.map(move |power| (power / sum).cast())
}

/// Composes two functions `x * factor + term`, which does not commute.
pub fn compose(first: (u8, u32), second: (u8, u32)) -> (u8, u32) {
    let term = (first.1 as u8).wrapping_mul(second.0).wrapping_add(second.1 as u8);
    (first.0.wrapping_mul(second.0), term.into())
}

/// An exclusive scan, then a reduction of it, and the scan again. Neither start is an identity.
#[rowwise]
pub fn chained(x: Row<u8>, y: Row<u32>) -> impl Values<u64> {
    let before = x.map(|x| x | 1).zip(y).exclusive_scan((3, 5), compose);
    let total = before.reduce((7, 11), compose);
    let pack = |(factor, term): (u8, u32)| u64::from(factor) << 8 | u64::from(term);
    before.enumerate().map(move |(i, before)| (i as u64) << 32 | pack(total) << 16 | pack(before))
}

#[rowwise]
pub fn running_sum(x: Row<f32>) -> impl Values<f32> {
    x.inclusive_scan(0.0, |a, b| a + b)
}

/// Panics on a label or a position that is out of range.
#[rowwise]
pub fn score(x: Row<f64>, label: u32, weights: &[f64]) -> f64 {
    if x.is_empty() {
        return x.number() as f64;
    }
    let weighted = x.enumerate().map(|(i, x)| x * weights[i]);
    weighted.reduce(x.get(label as usize), |a, b| a + b) + x.number() as f64
}

/// The ways in which [`stray`] makes the threads of a row differ.
pub mod stray_by {
    pub const NOTHING: u32 = 0;
    /// Those from `first` on return before a reduction.
    pub const RETURNING: u32 = 1;
    /// They reduce another type of the same size.
    pub const ANOTHER_TYPE: u32 = 2;
    /// They reduce once more.
    pub const STAYING: u32 = 3;
    /// They reduce the same type somewhere else, which does no harm.
    pub const ANOTHER_PLACE: u32 = 4;
}

/// A closure leaks the thread's share of the row, which must count from 0, into the control flow.
#[rowwise]
pub fn stray(x: Row<u32>, how: u32, first: u32) -> u32 {
    let seen = AtomicU32::new(u32::MAX);
    let note = |x: u32| {
        seen.store(seen.load(Relaxed).min(x), Relaxed);
        x
    };
    let sum = x.map(note).reduce(0, u32::wrapping_add);
    let strays = seen.load(Relaxed) >= first;
    match how {
        stray_by::RETURNING if strays => sum,
        stray_by::ANOTHER_TYPE if strays => x.map(|_| 'a').reduce('b', char::max).into(),
        stray_by::STAYING if !strays => sum,
        stray_by::ANOTHER_PLACE if strays => x.map(|x| x + 1).reduce(0, u32::max) - 1,
        _ => x.reduce(0, u32::max),
    }
}

/// For the CPU alone.
#[cfg(not(target_arch = "nvptx64"))]
#[rowwise]
pub fn trespass(x: Row<u32>) -> u32 {
    match x.get(0) {
        0 => thread::thread_idx_x(),
        1 => thread::sync_threads_count(1),
        2 => shared![u32; 4].len() as u32,
        _ => warp::activemask(),
    }
}
