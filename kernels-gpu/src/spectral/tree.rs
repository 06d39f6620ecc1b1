//! The tree of divide and conquer, and what [`merge`](super::merge) keeps about each of its nodes.
//!
//! A matrix is halved, rounding up, down to single elements. So all the nodes of a level have room for
//! equally many rows, and their eigenvectors make one batch of products.

use cuda_std::prelude::*;
use cuda_std::warp::FULL_MASK;

use super::stride;
use crate::linalg::Matrix;
use crate::walk::thread_number;

/// The group of what belongs to none.
pub(super) const NONE: u32 = u32::MAX;

/// An eigenvalue, with the first and the last element of its vector.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Pole {
    pub(super) value: f64,
    pub(super) z: f64,
    pub(super) ends: [f64; 2],
}

/// A child's eigenvector. Those with nearly equal values are rotated into one, and form its *group*.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Row {
    pub(super) z: f64,
    /// Its number among the children's.
    pub(super) source: u32,
    /// The number of a pole that is kept.
    pub(super) group: u32,
}

/// An eigenvector of the node, whose value is `origin + offset`. One that was deflated has `own` in
/// its `row`, and `factor` times z in the earlier rows of its `group`.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Column {
    pub(super) origin: f64,
    pub(super) offset: f64,
    pub(super) factor: f64,
    pub(super) own: f64,
    pub(super) row: u32,
    pub(super) group: u32,
    pub(super) rank: u32,
}

/// Each address is that of an array with an item for each row of each matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Level {
    /// Two rows of `f64`: the diagonal, and the elements beside it.
    pub band: Matrix,
    /// [`Pole`]s: each node's eigenvalues, ascending. The level replaces its children's.
    pub solved: u64,
    /// [`Pole`]s: both children's in one order.
    pub sorted: u64,
    /// [`Pole`]s: those that are kept, and then those that were deflated.
    pub poles: u64,
    pub rows: u64,
    pub columns: u64,
    /// `f64`: the z for which the computed roots are exact, over the z of the group.
    pub weights: u64,
    /// `u32`, at a node's start: how many poles are kept.
    pub kept: u64,
    /// Zeros, with a matrix for each node: twice the rows of a full child, by those of a full node.
    pub merges: Matrix,
    /// The root's is 0.
    pub depth: u32,
    /// The threads of a team: 1, or a warp.
    pub lanes: u32,
}

/// A team of threads, which has one row of one node.
pub(super) struct Team {
    pub lane: u32,
    pub lanes: u32,
    /// The team's row within the node.
    pub own: u32,
    /// The node's rows, and its left child's.
    pub len: u32,
    pub left: u32,
    /// The rows of a full child. A node has a right child only if its left one is full.
    pub half: u32,
    /// The node's number, and its first row's, among those of all matrices.
    pub node: usize,
    pub start: usize,
    /// The band's diagonal from the node's first row on, the elements beside it, and that row's number.
    pub diagonal: *const f64,
    pub beside: *const f64,
    pub first_row: u32,
}

impl Team {
    #[inline(always)]
    pub fn of(job: &Level, lanes: u32) -> Option<Self> {
        let (number, n) =
            (thread_number() as usize >> lanes.trailing_zeros(), job.band.columns.max(1));
        let (matrix, row) = (number / n, (number % n) as u32);
        let (mut node, mut own, mut len, mut half) = (matrix, row, n as u32, n.div_ceil(2) as u32);
        for _ in 0..job.depth {
            (node, own, len) = match own < half {
                true => (2 * node, own, len.min(half)),
                false => (2 * node + 1, own - half, len - half),
            };
            half = half.div_ceil(2);
        }
        let band = |line| job.band.at::<f64>(matrix, line, (row - own) as usize).cast_const();
        (matrix < job.band.count).then(|| Self {
            lane: thread::thread_idx_x() & (lanes - 1),
            lanes,
            own,
            len,
            left: len.min(half),
            half,
            node,
            start: number - own as usize,
            diagonal: band(0),
            beside: band(1),
            first_row: row - own,
        })
    }

    /// The node's item number `i` in one of the level's arrays.
    #[inline(always)]
    pub fn at<I>(&self, array: u64, i: u32) -> *mut I {
        (array as *mut I).wrapping_add(self.start + i as usize)
    }

    /// The element that joins the children. Its magnitude is ρ.
    #[inline(always)]
    pub unsafe fn link(&self) -> f64 {
        // SAFETY: it lies within the node.
        if self.left < self.len { unsafe { *self.beside.add(self.left as usize - 1) } } else { 0.0 }
    }

    /// Has `add` take in each number below `end`, and gives every lane the join of all their totals.
    #[inline(always)]
    pub unsafe fn fold<S: Copy>(
        &self,
        end: u32,
        mut total: S,
        add: impl Fn(&mut S, u32),
        join: impl Fn(S, S) -> S,
    ) -> S {
        stride(self.lane, end, self.lanes, |i| add(&mut total, i));
        // SAFETY: the lanes of a team have equal values, so they make the same calls.
        if self.lanes == 1 { total } else { unsafe { warp::reduce(FULL_MASK, total, join) } }
    }
}
