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

use super::entry::{Function, Job, Shape};
use super::passes::VALUE_BYTES;
use super::tile::{
    ITEMS, Items, PACKET, PACKETS, Packets, RUN, Strip, Tile, each, join_parts, joined,
};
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
    /// Whether there is one tile, of which this warp has a whole run.
    holds_row: bool,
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
/// The job must describe live operands of `F`, the output must overlap no input, and the launch must
/// be the one that its shape asks for.
#[inline(always)]
pub unsafe fn run<F: Function, const N: usize>(job: &Job<N>) {
    let Shape { rows, len, block_rows, lanes, warps, .. } = job.shape;
    let id = thread::thread_idx_x();
    let (member, warp) =
        if warps > 1 { (0, id / WARP_SIZE) } else { (id >> lanes.trailing_zeros(), 0) };
    let row = u64::from(thread::block_idx_x()) * block_rows + u64::from(member);
    if row >= rows {
        return;
    }
    let (cursors, len) = (job.cursors(row), len as usize);
    let team = |lanes: u32, holds_row| Team {
        row: row as usize,
        len,
        lanes,
        mask: FULL_MASK >> (WARP_SIZE - lanes) << (id % WARP_SIZE & !(lanes - 1)),
        lane: id & (lanes - 1),
        warps,
        warp,
        holds_row,
        side: Cell::new(0),
        local: PhantomData,
    };
    // SAFETY: the caller's promise. The first copy has no loop and no checks of positions.
    unsafe {
        if ((warp as usize + 1) * RUN..=warps as usize * RUN).contains(&len) {
            team(WARP_SIZE, true).work::<F>(&cursors);
        } else {
            team(lanes, false).work::<F>(&cursors);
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
        self.holds_row.then(|| self.tile(self.warp as usize * RUN, None))
    }

    #[inline(always)]
    pub(super) fn is_leader(&self) -> bool {
        self.warp == 0 && self.lane == 0
    }

    /// This thread's part of the run that begins at `start` and has `room` elements.
    #[inline(always)]
    fn tile(&self, start: usize, room: Option<u32>) -> Tile {
        let offset = self.lane * PACKET as u32;
        Tile {
            start: start + offset as usize,
            spacing: self.lanes * PACKET as u32,
            room: room.map(|room| room.saturating_sub(offset)),
        }
    }

    #[inline(always)]
    pub(super) fn for_each_tile(&self, mut visit: impl FnMut(Tile)) {
        if let Some(tile) = self.held_tile() {
            return visit(tile);
        }
        let (run, mut done) = (self.lanes as usize * ITEMS, 0);
        while done < self.len {
            let start = done + self.warp as usize * run;
            match self.len.saturating_sub(start) {
                room if room >= run => visit(self.tile(start, None)),
                room => visit(self.tile(start, Some(room as u32))),
            }
            done += self.warps as usize * run;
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
                    for total in &mut totals {
                        let receives = lane & half != 0 && total.is_some();
                        *total = joined(self.read_some(*total, source, receives), *total, join);
                    }
                }
            }
            let packets = match tile.room {
                None => lanes * PACKETS as u32,
                Some(_) => (self.len.saturating_sub(self.run_start(tile)) as u32).div_ceil(PACKET as u32),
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
                    if SCANS { self.read_some(totals[turn], lane.saturating_sub(1), exists) } else { None }
                },
            );
            (turns, before)
        }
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
        let run = team.lanes as usize * ITEMS;
        let rest = team.len - (team.run_start(tile) - team.warp as usize * run);
        let is_last = team.holds_row || rest <= team.warps as usize * run;
        let (purpose, mut base) = (Purpose::exchange::<T>(SCANS, is_last), self.0);
        // SAFETY: after each meeting, the threads are known to be exchanging `T`s of like tiles.
        unsafe {
            team.meet_lanes(purpose);
            let (turns, in_turn) = team.scan_lanes::<T, SCANS>(tile, totals, join);
            let (in_run, run) = join_parts(turns, in_turn, join);
            if team.warps == 1 {
                self.0 = run.map_or(base, |run| join(base, run));
            } else {
                if let (0, Some(run)) = (team.lane, run) {
                    Slot::total(team.side.get(), team.warp).write(0, run);
                }
                let side = team.post(purpose);
                let theirs = Slot::purpose(side, team.lane.min(team.warps - 1)).read(0);
                assert!(warp::all(FULL_MASK, theirs == purpose), "{DIVERGED}");

                let runs = match team.holds_row {
                    true => team.warps,
                    false => rest.div_ceil(RUN).min(team.warps as usize) as u32,
                };
                for warp in 0..runs {
                    if warp == team.warp {
                        base = self.0;
                    }
                    self.0 = join(self.0, Slot::total(side, warp).read(0));
                }
            }
            each(
                #[inline(always)]
                |i| totals[i].filter(|_| SCANS).and_then(|_| joined(Some(base), in_run[i], join)),
            )
        }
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
fn for_each_access<T>(strip: Strip, tile: Tile, mut access: impl FnMut(Cursor, usize, usize)) {
    let (len, step) = (vector_len::<T>(), size_of::<T>() as i64);
    let is_dense = strip.step == step && strip.address.is_multiple_of(len as u64 * step as u64);
    let cursor = |strip: Strip, position| Cursor {
        address: strip.element::<T>(position) as u64,
        mode: Mode::Vector,
        ..Cursor::default()
    };
    let dense = Strip { step, ..strip };
    if is_dense && tile.room.is_none() {
        for vector in 0..ITEMS / len {
            if let Some(position) = tile.position(vector * len) {
                access(cursor(dense, position), vector * len, len);
            }
        }
        return;
    }
    for vector in 0..ITEMS / len {
        let first = vector * len;
        match tile.position(first + len - 1) {
            Some(last) if is_dense => access(cursor(dense, last + 1 - len), first, len),
            _ => {
                for item in first..first + len {
                    if let Some(position) = tile.position(item) {
                        access(cursor(strip, position), item, 1);
                    }
                }
            }
        }
    }
}

/// # Safety
///
/// The tile must lie in the strip, whose elements are `T`s.
#[inline(always)]
pub unsafe fn load<T: Element>(strip: Strip, tile: Tile) -> Items<T> {
    let mut values = [T::ZERO; ITEMS];
    for_each_access::<T>(
        strip,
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
pub unsafe fn store<T: Element>(strip: Strip, tile: Tile, items: Items<T>) {
    for_each_access::<T>(
        strip,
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
