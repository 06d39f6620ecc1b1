//! A team on the GPU: part of a warp, one warp, or a whole block.
//!
//! In each tile a warp has one run of neighbouring elements, and its lanes take that run's packets
//! in turn, so every access is coalesced.
//!
//! No exchange here needs the threads to be at one instruction: from sm_70 on, shuffles, votes and
//! `barrier.sync`, unlike `bar.sync`, wait for each other wherever they stand.

mod joins;
mod memory;

use core::any::TypeId;
use core::cell::Cell;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

pub use self::joins::Carry;
pub use self::memory::{load, store};
use super::entry::{Function, Job, LONG_WARPS, Plan, Shape};
use super::passes::VALUE_BYTES;
use super::tile::{ITEMS, PACKET, Tile};
use crate::loops::Cursor;
use crate::shared::Shared;
use crate::thread;
use crate::warp::{self, FULL_MASK, WARP_SIZE};

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.all"]
    fn barrier(id: u32);
}

/// Not the barrier of `sync_threads`, which must not be able to stand in for a team's.
const BARRIER: u32 = 1;

const DIVERGED: &str = "the threads of a row took different paths through its function";

/// The threads that run a function for one row.
pub struct Team {
    pub(super) row: usize,
    pub(super) len: usize,
    /// Its lanes in each warp, a power of two; their mask; and this thread's place among them.
    lanes: u32,
    mask: u32,
    lane: u32,
    warps: u32,
    warp: u32,
    /// The one tile of a row that stays in registers.
    held: Option<Tile>,
    /// Meetings alternate between two sets of slots, so each needs one barrier: a warp can be a
    /// meeting ahead of one that is still reading, and no further.
    side: Cell<u32>,
    /// A team is neither `Send` nor `Sync`.
    local: PhantomData<*const ()>,
}

/// Runs this thread's share of its row.
///
/// # Safety
///
/// The job must describe live operands of `F`, the output must overlap no input, and the plan and the
/// launch must be those that its shape asks for.
#[inline(always)]
pub unsafe fn run<F: Function, const N: usize, const PLAN: u8>(job: &Job<N>) {
    let (shape, id) = (&job.shape, thread::thread_idx_x());
    let lanes = if PLAN == Plan::Short as u8 { shape.lanes } else { WARP_SIZE };
    let warps = [1, shape.warps, LONG_WARPS][PLAN as usize];
    let (member, warp) =
        if warps > 1 { (0, id / WARP_SIZE) } else { (id >> lanes.trailing_zeros(), 0) };
    let row = u64::from(thread::block_idx_x()) * shape.block_rows + u64::from(member);
    if row >= shape.rows {
        return;
    }
    let cursors = job.cursors(row);
    let team = Team {
        row: row as usize,
        len: shape.len as usize,
        lanes,
        mask: FULL_MASK >> (WARP_SIZE - lanes) << (id % WARP_SIZE & !(lanes - 1)),
        lane: id & (lanes - 1),
        warps,
        warp,
        held: None,
        side: Cell::new(0),
        local: PhantomData,
    };
    // SAFETY: the caller's promise.
    unsafe {
        if const { PLAN == Plan::Long as u8 } {
            team.work::<F>(&cursors);
        } else {
            team.with_tile(
                0,
                #[inline(always)]
                |tile| Team { held: Some(tile), side: Cell::new(0), ..team }.work::<F>(&cursors),
            );
        }
    }
}

/// What threads compare when they meet.
#[derive(Clone, Copy, PartialEq)]
struct Purpose(u64);

impl Purpose {
    const FINISH: Self = Self(0);

    /// Which lanes have values depends only on whether the tile is the last. The type's part is a
    /// constant, as the hasher only passes on the compiler's own hash.
    #[inline(always)]
    fn exchange<T: 'static>(scans: bool, is_last: bool) -> Self {
        let mut purpose = Self(0);
        TypeId::of::<T>().hash(&mut purpose);
        Self(purpose.0 << 3 | u64::from(is_last) << 2 | u64::from(scans) << 1 | 1)
    }
}

impl Hasher for Purpose {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.0 = self.0.rotate_left(8) ^ u64::from(byte));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Where a warp leaves its total and its purpose for the others.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Slot([u8; Shape::SLOT_BYTES]);

impl Slot {
    #[inline(always)]
    fn total<T: Copy>(side: u32, warp: u32) -> Shared<T> {
        Shared::<Self>::dynamic().slice((2 * warp + side) as usize, 1).cast()
    }

    #[inline(always)]
    fn purpose(side: u32, warp: u32) -> Shared<Purpose> {
        Self::total::<u8>(side, warp).slice(VALUE_BYTES, size_of::<Purpose>()).cast()
    }
}

impl Team {
    #[inline(always)]
    unsafe fn work<F: Function>(self, cursors: &[Cursor]) {
        // SAFETY: the caller's promise; every thread of the team comes to the meeting.
        unsafe {
            F::run(&self, cursors);
            self.meet_lanes(Purpose::FINISH);
            if self.warps > 1 {
                // A warp that is elsewhere sees this purpose, and panics.
                self.post(Purpose::FINISH);
            }
        }
    }

    /// The only tile, if a thread keeps its elements in registers.
    #[inline(always)]
    pub(super) fn held_tile(&self) -> Option<Tile> {
        self.held
    }

    #[inline(always)]
    pub(super) fn is_leader(&self) -> bool {
        self.warp == 0 && self.lane == 0
    }

    /// The elements of each warp in a tile.
    #[inline(always)]
    fn run_len(&self) -> usize {
        self.lanes as usize * ITEMS
    }

    /// Calls `visit` with this thread's part of the tile that follows `done` elements. A warp whose
    /// run is whole gets a copy of `visit` with no checks of positions.
    #[inline(always)]
    fn with_tile(&self, done: usize, mut visit: impl FnMut(Tile)) {
        let (start, offset) =
            (done + self.warp as usize * self.run_len(), self.lane * PACKET as u32);
        let tile = |room| Tile {
            start: start + offset as usize,
            spacing: self.lanes * PACKET as u32,
            room,
        };
        match self.len.saturating_sub(start) {
            room if room >= self.run_len() => visit(tile(None)),
            room => visit(tile(Some((room as u32).saturating_sub(offset)))),
        }
    }

    #[inline(always)]
    pub(super) fn for_each_tile(&self, mut visit: impl FnMut(Tile)) {
        if let Some(tile) = self.held {
            return visit(tile);
        }
        let mut done = 0;
        while done < self.len {
            self.with_tile(
                done,
                #[inline(always)]
                |tile| visit(tile),
            );
            done += self.warps as usize * self.run_len();
        }
    }

    /// The `value` of one of the team's lanes in this warp.
    #[inline(always)]
    unsafe fn read_lane<T: Copy>(&self, value: T, lane: u32) -> T {
        let first = thread::thread_idx_x() % WARP_SIZE - self.lane;
        // SAFETY: the caller's promise.
        unsafe { warp::broadcast(self.mask, value, first + lane) }
    }

    /// [`read_lane`](Self::read_lane) for a value that the other lane has if `exists`.
    #[inline(always)]
    unsafe fn read_some<T: Copy>(&self, value: Option<T>, lane: u32, exists: bool) -> Option<T> {
        let value = value.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        // SAFETY: the caller's promise.
        unsafe {
            let value = self.read_lane(value, lane);
            if exists { Some(value.assume_init()) } else { None }
        }
    }

    /// Returns only if the team's lanes have all come for this purpose.
    #[inline(always)]
    unsafe fn meet_lanes(&self, purpose: Purpose) {
        // SAFETY: whatever a lane does next with the others starts with these same instructions.
        let agreed = unsafe { warp::all(self.mask, self.read_lane(purpose, 0) == purpose) };
        assert!(agreed, "{DIVERGED}");
    }

    /// Shows the other warps this one's purpose and waits for theirs. Returns the side that has them.
    #[inline(always)]
    unsafe fn post(&self, purpose: Purpose) -> u32 {
        let side = self.side.replace(self.side.get() ^ 1);
        // SAFETY: the slot is this warp's, and its readers have since been to a barrier.
        unsafe {
            if self.lane == 0 {
                Slot::purpose(side, self.warp).write(0, purpose);
            }
            barrier(BARRIER);
        }
        side
    }

    /// Returns only if the team's warps have all come for this purpose. The first `runs` of them have
    /// a `total`, and lane `n` gets that of warp `n`.
    #[inline(always)]
    unsafe fn meet_warps<T: Copy>(&self, purpose: Purpose, total: Option<T>, runs: u32) -> T {
        // SAFETY: as in `post`; totals are read only once they are known to be there.
        unsafe {
            if let (0, Some(total)) = (self.lane, total) {
                Slot::total(self.side.get(), self.warp).write(0, total);
            }
            let side = self.post(purpose);
            let theirs = Slot::purpose(side, self.lane.min(self.warps - 1)).read(0);
            assert!(warp::all(FULL_MASK, theirs == purpose), "{DIVERGED}");
            Slot::total(side, self.lane.min(runs - 1)).read(0)
        }
    }
}
