//! A team on the CPU: one thread, which takes a row from left to right.

use core::marker::PhantomData;

use super::entry::{Function, Job};
use super::tile::{ITEMS, Items, PACKET, Packets, RUN, Tile, each, join_parts, joined};
use crate::loops::runs::widened;
use crate::number::Element;
use crate::{cpu, thread};

/// The threads that run a function for one row.
pub struct Team {
    pub(super) row: usize,
    pub(super) len: usize,
    /// As on the GPU, a team is neither `Send` nor `Sync`.
    local: PhantomData<*const ()>,
}

/// Runs the rows of this block, which has one thread.
///
/// # Safety
///
/// The job must describe live operands of `F`, and the output must overlap no input.
#[inline(always)]
pub unsafe fn run<F: Function, const N: usize>(job: &Job<N>) {
    let first = u64::from(thread::block_idx_x()) * job.shape.block_rows;
    cpu::outside_block(|| {
        widened(
            #[inline(always)]
            || {
                for row in first..job.shape.rows.min(first + job.shape.block_rows) {
                    let team =
                        Team { row: row as usize, len: job.shape.len as usize, local: PhantomData };
                    // SAFETY: the caller's promise.
                    unsafe { F::run(&team, &job.cursors(row)) }
                }
            },
        );
    });
}

impl Team {
    /// The only tile, if a thread keeps its elements in registers.
    pub(super) fn held_tile(&self) -> Option<Tile> {
        None
    }

    pub(super) fn is_leader(&self) -> bool {
        true
    }

    #[inline(always)]
    pub(super) fn for_each_tile(&self, mut visit: impl FnMut(Tile)) {
        let (whole, rest) = (self.len / ITEMS, self.len % ITEMS);
        let tile = |number, room| Tile { start: number * ITEMS, spacing: PACKET as u32, room };
        for number in 0..whole {
            visit(tile(number, None));
        }
        if rest > 0 {
            visit(tile(whole, Some(rest as u32)));
        }
    }
}

/// # Safety
///
/// The tile must lie in the row that starts at `row`.
#[inline(always)]
pub unsafe fn load<T: Element>(row: *const T, tile: Tile) -> Items<T> {
    // SAFETY: the caller's promise.
    each(|i| Some(unsafe { *row.add(tile.position(i)?) }))
}

/// # Safety
///
/// As for [`load`], and nothing else may use those elements.
#[inline(always)]
pub unsafe fn store<T: Element>(row: *mut T, tile: Tile, items: Items<T>) {
    for (i, item) in items.into_iter().enumerate() {
        if let Some((position, value)) = tile.position(i).zip(item) {
            // SAFETY: the caller's promise.
            unsafe { *row.add(position) = value };
        }
    }
}

/// The levels of a run's tree that lie above a tile.
const LEVELS: usize = (RUN / ITEMS).ilog2() as usize;

/// What a reduction or a scan knows of the tiles so far.
#[derive(Clone, Copy)]
pub struct Carry<T> {
    /// The start, joined with every finished run.
    base: T,
    /// The tiles of this run so far. For each bit `n` of that, `subtrees[n]` is the total of 2ⁿ.
    tiles: usize,
    subtrees: [T; LEVELS],
}

impl<T: Copy> Carry<T> {
    #[inline(always)]
    pub fn new(start: T) -> Self {
        Self { base: start, tiles: 0, subtrees: [start; LEVELS] }
    }

    /// Joins everything so far onto the left of `value`.
    #[inline(always)]
    fn before(&self, mut value: Option<T>, join: &impl Fn(T, T) -> T) -> T {
        for (level, &subtree) in self.subtrees.iter().enumerate() {
            if self.tiles >> level & 1 == 1 {
                value = joined(Some(subtree), value, join);
            }
        }
        value.map_or(self.base, |value| join(self.base, value))
    }

    /// Adds the totals of a tile's packets. With `SCANS`, returns what comes before each.
    ///
    /// # Safety
    ///
    /// None on this device.
    #[inline(always)]
    pub unsafe fn absorb<const SCANS: bool>(
        &mut self,
        _: &Team,
        _: Tile,
        totals: Packets<T>,
        join: &impl Fn(T, T) -> T,
    ) -> Packets<T> {
        let (in_tile, total) = join_parts(totals, Packets::default(), join);
        let before = each(
            #[inline(always)]
            |i| totals[i].filter(|_| SCANS).map(|_| self.before(in_tile[i], join)),
        );
        if let Some(total) = total {
            let level = self.tiles.trailing_ones() as usize;
            let total = self.subtrees[..level].iter().fold(total, |right, &left| join(left, right));
            match self.subtrees.get_mut(level) {
                Some(subtree) => *subtree = total,
                None => self.base = join(self.base, total),
            }
            self.tiles = (self.tiles + 1) % (1 << LEVELS);
        }
        before
    }

    #[inline(always)]
    pub fn total(self, join: &impl Fn(T, T) -> T) -> T {
        self.before(None, join)
    }
}
