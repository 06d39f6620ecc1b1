//! A team on the GPU: part of a warp, one warp, or a whole block.
//!
//! In each tile a warp has one run of neighbouring elements, and its lanes take that run's packets
//! in turn, so every access is coalesced.
//!
//! No exchange here needs the threads to be at one instruction: from sm_70 on, shuffles, votes and
//! `barrier.sync`, unlike `bar.sync`, wait for each other wherever they stand.

use core::any::TypeId;
use core::cell::Cell;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::entry::{Function, Job, LONG_WARPS, MAX_WARPS, Plan, Shape};
use super::passes::VALUE_BYTES;
use super::tile::{ITEMS, Items, PACKET, PACKETS, Packets, RUN, Tile, each, join_parts, joined};
use crate::loops::{Cursor, Input, Mode, Outputs};
use crate::number::Element;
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

    /// Scans each packet's totals over the lanes. Returns the totals of each turn that the lanes take
    /// at the run and, with `SCANS`, what comes before this lane's packet in each.
    #[inline(always)]
    unsafe fn scan_lanes<T: Copy, const SCANS: bool>(
        &self,
        tile: Tile,
        mut totals: Packets<T>,
        join: &impl Fn(T, T) -> T,
    ) -> (Packets<T>, Packets<T>) {
        let (lane, lanes) = (self.lane, self.lanes);
        // SAFETY: the caller's promise. A lane that has a packet reads only from earlier ones.
        unsafe {
            for level in 0..WARP_SIZE.ilog2() {
                let half = 1 << level;
                if half < lanes {
                    let source = warp::source_in_left_half(lane, half);
                    totals = each(
                        #[inline(always)]
                        |turn| {
                            let receives = lane & half != 0 && totals[turn].is_some();
                            let left = self.read_some(totals[turn], source, receives);
                            joined(left, Some(totals[turn]?), join)
                        },
                    );
                }
            }
            let packets = match tile.room {
                None => lanes * PACKETS as u32,
                Some(_) => {
                    (self.len.saturating_sub(self.run_start(tile)) as u32).div_ceil(PACKET as u32)
                }
            };
            let turns = each(
                #[inline(always)]
                |turn| {
                    let count = match tile.room {
                        None => lanes,
                        Some(_) => packets.saturating_sub(turn as u32 * lanes).min(lanes),
                    };
                    self.read_some(totals[turn], count.saturating_sub(1), count > 0)
                },
            );
            let before = each(
                #[inline(always)]
                |turn| {
                    let exists = lane > 0 && totals[turn].is_some();
                    if SCANS {
                        self.read_some(totals[turn], lane.saturating_sub(1), exists)
                    } else {
                        None
                    }
                },
            );
            (turns, before)
        }
    }

    /// The total of a whole run, on at least [`PACKETS`] lanes. The tree is that of
    /// [`scan_lanes`](Self::scan_lanes) and [`join_parts`], but neighbouring lanes first divide the
    /// turns among them, which takes a third of the shuffles.
    #[inline(always)]
    unsafe fn join_run<T: Copy>(&self, totals: [T; PACKETS], join: &impl Fn(T, T) -> T) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            let early = self.trade(1, [totals[0], totals[1]], join);
            let late = self.trade(1, [totals[2], totals[3]], join);
            let mut total = self.trade(2, [early, late], join);
            for level in PACKETS.ilog2()..WARP_SIZE.ilog2() {
                if 1 << level < self.lanes {
                    total = self.trade(1 << level, [total; 2], join);
                }
            }
            let half = self.trade(1, [total; 2], join);
            self.trade(2, [half; 2], join)
        }
    }

    /// Of two lanes whose numbers differ in `bit`, the earlier gets their first `values` joined, and
    /// the later their second.
    #[inline(always)]
    unsafe fn trade<T: Copy>(&self, bit: u32, values: [T; 2], join: &impl Fn(T, T) -> T) -> T {
        let is_earlier = self.lane & bit == 0;
        let given = if is_earlier { values[1] } else { values[0] };
        // SAFETY: the caller's promise.
        let other = unsafe { self.read_lane(given, self.lane ^ bit) };
        let (left, right) = if is_earlier { (values[0], other) } else { (other, values[1]) };
        join(left, right)
    }

    #[inline(always)]
    fn run_start(&self, tile: Tile) -> usize {
        tile.start - self.lane as usize * PACKET
    }
}

/// What a reduction or a scan knows of the tiles so far: the start, joined with them all.
#[derive(Clone, Copy)]
pub struct Carry<T>(T);

impl<T: Copy> Carry<T> {
    #[inline(always)]
    pub fn new(start: T) -> Self {
        Self(start)
    }

    /// Adds the totals of a tile's packets. With `SCANS`, returns what comes before each.
    ///
    /// # Safety
    ///
    /// The tile must be the team's, with a total for each packet that exists.
    #[inline(always)]
    pub unsafe fn absorb<const SCANS: bool>(
        &mut self,
        team: &Team,
        tile: Tile,
        totals: Packets<T>,
        join: &impl Fn(T, T) -> T,
    ) -> Packets<T>
    where
        T: Send + 'static,
    {
        let rest = team.len - (team.run_start(tile) - team.warp as usize * team.run_len());
        let is_last = team.held.is_some() || rest <= team.warps as usize * team.run_len();
        let purpose = Purpose::exchange::<T>(SCANS, is_last);
        // SAFETY: after each meeting, the threads are known to be exchanging `T`s of like tiles.
        unsafe {
            team.meet_lanes(purpose);
            let (in_run, run) = match (tile.room, totals) {
                (None, [Some(a), Some(b), Some(c), Some(d)])
                    if !SCANS && team.lanes >= PACKETS as u32 =>
                {
                    ([None; PACKETS], Some(team.join_run([a, b, c, d], join)))
                }
                _ => {
                    let (turns, in_turn) = team.scan_lanes::<T, SCANS>(tile, totals, join);
                    join_parts(turns, in_turn, join)
                }
            };
            let mut base = self.0;
            if team.warps == 1 {
                self.0 = run.map_or(base, |run| join(base, run));
            } else {
                let runs = match team.held {
                    Some(_) => team.warps,
                    None => rest.div_ceil(RUN).min(team.warps as usize) as u32,
                };
                base = self.add_runs(team, team.meet_warps(purpose, run, runs), runs, join);
            }
            each(
                #[inline(always)]
                |i| totals[i].filter(|_| SCANS).and_then(|_| joined(Some(base), in_run[i], join)),
            )
        }
    }

    /// Adds the totals of a tile's runs, one in each lane. Returns what comes before this warp's.
    #[inline(always)]
    unsafe fn add_runs(&mut self, team: &Team, run: T, runs: u32, join: &impl Fn(T, T) -> T) -> T {
        let mut before = self.0;
        // A branch for each run would make each shuffle wait for the one before.
        for group in 0..MAX_WARPS as u32 / 4 {
            if 4 * group < runs {
                for warp in 4 * group..4 * group + 4 {
                    // SAFETY: the caller's promise.
                    let run = unsafe { team.read_lane(run, warp) };
                    before = if warp == team.warp { self.0 } else { before };
                    self.0 = if warp < runs { join(self.0, run) } else { self.0 };
                }
            }
        }
        before
    }

    #[inline(always)]
    pub fn total(self, _: &impl Fn(T, T) -> T) -> T {
        self.0
    }
}

/// The elements of `T` that one instruction moves.
const fn vector_len<T>() -> usize {
    if size_of::<T>() * PACKET > 16 { 16 / size_of::<T>() } else { PACKET }
}

/// Calls `access` with the address, first item and length of each vector or element of a tile.
#[inline(always)]
fn for_each_access<T>(row: *const T, tile: Tile, mut access: impl FnMut(Cursor, usize, usize)) {
    let len = vector_len::<T>();
    let is_aligned = row.addr().is_multiple_of(len * size_of::<T>());
    let cursor = |item: usize| {
        let packet =
            row.wrapping_add(tile.start).wrapping_add(item / PACKET * tile.spacing as usize);
        let address = packet.wrapping_add(item % PACKET) as u64;
        Cursor { address, mode: Mode::Vector, ..Cursor::default() }
    };
    // With no branch between them, the loads are all in flight at once.
    if is_aligned && tile.room.is_none() {
        for vector in 0..ITEMS / len {
            access(cursor(vector * len), vector * len, len);
        }
        return;
    }
    for vector in 0..ITEMS / len {
        let first = vector * len;
        if is_aligned && tile.position(first + len - 1).is_some() {
            access(cursor(first), first, len);
            continue;
        }
        for i in 0..len {
            if tile.position(first + i).is_some() {
                access(cursor(first + i), first + i, 1);
            }
        }
    }
}

/// # Safety
///
/// The tile must lie in the row that starts at `row`.
#[inline(always)]
pub unsafe fn load<T: Element>(row: *const T, tile: Tile) -> Items<T> {
    let mut values = [T::ZERO; ITEMS];
    for_each_access::<T>(
        row,
        tile,
        #[inline(always)]
        // SAFETY: the caller's promise; a vector is aligned and whole.
        |from, first, len| unsafe {
            let packet = <T as Input>::load(from, len, len);
            (0..len).for_each(|i| values[first + i] = <T as Input>::lane(&packet, i));
        },
    );
    each(|i| tile.position(i).map(|_| values[i]))
}

/// # Safety
///
/// As for [`load`], and nothing else may use those elements.
#[inline(always)]
pub unsafe fn store<T: Element>(row: *mut T, tile: Tile, items: Items<T>) {
    for_each_access::<T>(
        row,
        tile,
        #[inline(always)]
        |to, first, len| {
            let mut packets = Default::default();
            (0..len).for_each(|i| items[first + i].unwrap_or(T::ZERO).pack(&mut packets, i));
            // SAFETY: as in `load`.
            unsafe { <T as Outputs>::store(&packets, |_| to, len, len) };
        },
    );
}
