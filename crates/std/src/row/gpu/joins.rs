//! Reductions and scans over a team: within its warps, and then across them.

use super::{Purpose, Team};
use crate::row::entry::MAX_WARPS;
use crate::row::tile::{PACKET, PACKETS, Packets, RUN, Tile, each, join_parts, joined};
use crate::warp::{self, WARP_SIZE};

impl Team {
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
