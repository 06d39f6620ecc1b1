//! What a [`#[rowwise]`](crate::rowwise) function works with: a [`Row`] of each input, and the
//! [`Values`] that it makes from them.
//!
//! ```
//! # extern crate cuprum_std as cuda_std;
//! use cuda_std::prelude::*;
//! use cuda_std::row::{Row, Values};
//!
//! #[rowwise]
//! fn centre(x: Row<f32>) -> impl Values<f32> {
//!     let mean = x.reduce(0.0, |a, b| a + b) / x.len() as f32;
//!     x.map(move |x| x - mean)
//! }
//! # fn main() {}
//! ```

// A *team* runs the function for one row: on the GPU up to 512 threads, on the CPU one. Each use of
// some values is a *pass* over the row, a *tile* at a time. Why that is sound for any safe code:
//
// - Only `entry` writes the output, each element from one thread, and nothing can read it.
// - A team is neither `Send` nor `Sync`, and closures must be `Sync`. So no closure holds a row, and
//   no pass starts inside another.
// - Safe code can still make threads differ, by their indices or by an atomic. So the GPU's team
//   checks before each exchange that all its threads have come to one of the same kind and type,
//   and panics if not. They meet once more at the end, so that none goes missing.

#[cfg(not(target_arch = "nvptx64"))]
#[path = "cpu.rs"]
mod device;
#[cfg(target_arch = "nvptx64")]
#[path = "gpu/mod.rs"]
mod device;
#[doc(hidden)]
pub mod entry;
mod passes;
mod tile;

use self::device::Team;
use self::passes::{Enumerate, Map, Pass, Scan, Zip};
use self::tile::{Items, Tile};
use crate::number::Element;

/// One row of an input: its elements along the last axis.
#[derive(Clone, Copy)]
pub struct Row<'a, T> {
    team: &'a Team,
    first: *const T,
    /// This thread's elements, if they fit in its registers.
    held: Option<Items<T>>,
}

impl<T: Element> Row<'_, T> {
    /// The element at `index`.
    ///
    /// # Panics
    ///
    /// If the row is not that long.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub fn get(&self, index: usize) -> T {
        assert!(index < self.len(), "index {index} is out of range for a row of {}", self.len());
        // SAFETY: just checked.
        unsafe { *self.first.add(index) }
    }

    /// The row's position among all rows, in row-major order.
    #[inline(always)]
    pub fn number(&self) -> usize {
        self.team.row
    }
}

impl<T: Element> Pass<T> for Row<'_, T> {
    #[inline(always)]
    fn team(&self) -> &Team {
        self.team
    }

    #[inline(always)]
    unsafe fn advance(&mut self, tile: Tile) -> Items<T> {
        match self.held {
            Some(items) => items,
            // SAFETY: the tile is the team's, and so inside the row.
            None => unsafe { device::load(self.first, tile) },
        }
    }
}

/// A value for each element of a row. The trait is sealed.
///
/// As with an iterator, nothing is computed until the values are reduced or returned. They are
/// `Copy`, and each use may compute them again, so closures should have no side effects. Closures
/// must be `Sync`, which rules out a `Cell` and also the use of a row inside one.
///
/// `join` must be associative, up to rounding, but need not be commutative. Values are joined in a
/// balanced tree within each run of 512, and the runs from left to right, on every device. What is
/// joined may take up to 128 bytes.
pub trait Values<T: Copy>: Pass<T> {
    /// The length of the row.
    #[inline(always)]
    fn len(&self) -> usize {
        self.team().len
    }

    /// Whether the row has no elements.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `function` of each value.
    #[inline(always)]
    fn map<U: Copy>(self, function: impl Fn(T) -> U + Copy + Sync) -> impl Values<U> {
        Map::new(self, function)
    }

    /// Each value, paired with the one at the same position in `other`.
    #[inline(always)]
    fn zip<U: Copy>(self, other: impl Values<U>) -> impl Values<(T, U)> {
        // Rows of two launches could meet only through a scoped thread-local on the CPU.
        assert!(self.len() == other.len(), "cannot zip rows of different lengths");
        Zip(self, other)
    }

    /// Each position in the row, paired with its value.
    #[inline(always)]
    fn enumerate(self) -> impl Values<(usize, T)> {
        Enumerate(self)
    }

    /// Joins `start` and all the values.
    #[inline(always)]
    fn reduce(self, start: T, join: impl Fn(T, T) -> T + Copy + Sync) -> T
    where
        T: Send + 'static,
    {
        passes::reduce(self, start, join)
    }

    /// For each position, `start` joined with the values up to and including that one.
    #[inline(always)]
    fn inclusive_scan(self, start: T, join: impl Fn(T, T) -> T + Copy + Sync) -> impl Values<T>
    where
        T: Send + 'static,
    {
        Scan::<_, _, _, true>::new(self, start, join)
    }

    /// For each position, `start` joined with the values before that one.
    #[inline(always)]
    fn exclusive_scan(self, start: T, join: impl Fn(T, T) -> T + Copy + Sync) -> impl Values<T>
    where
        T: Send + 'static,
    {
        Scan::<_, _, _, false>::new(self, start, join)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Copy, P: Pass<T>> Values<T> for P {}
