//! Where a thread's elements lie along the row that it reduces.

use cuda_std::__private::CACHE_LINE;

use super::Joiner;
use super::reduce::Team;
use super::spot::Spot;
use super::text::{Reg, emit, make};
use crate::backend::plan::{Direction, Header, Packing, Sweep};

impl Joiner<'_> {
    /// Whether each port has one stride for the whole row.
    pub(super) fn is_straight(&self, sweep: Sweep) -> bool {
        self.blueprint.axes == sweep.kept + 1 && !sweep.padded
    }

    /// Each of `origins`, moved so many elements along a straight row, in a register of its own.
    pub(super) fn moved_along(
        &mut self,
        team: &Team,
        origins: &[Option<Reg>],
        elements: Reg,
    ) -> Vec<Option<Reg>> {
        let coordinates = vec![(team.sweep.kept, elements)];
        let spot = Spot { origins: origins.to_vec(), ..Spot::new(team.exists, None, coordinates) };
        let moved =
            |(port, origin): (usize, &Option<Reg>)| origin.map(|_| self.address(&spot, port));
        origins.iter().enumerate().map(moved).collect()
    }

    /// Has the L2 cache fetch the same chunk of a later, straight row. A cluster's blocks wait too
    /// long for each other to keep memory busy by their own loads. Short rows are slower for it.
    pub(super) fn prefetch(&mut self, team: &Team, row: &Spot) {
        let (blueprint, sweep) = (self.blueprint, team.sweep);
        let [(axis, number)] = &row.coordinates[..] else { return };
        let (ahead, rows) = (self.header(Header::RowsAhead), self.header(Header::Groups));
        let later = make!(self, Long, "add.s64", "{number},{ahead}");
        let exists = make!(self, Flag, "setp.lt.u64", "{later},{rows}");
        for (port, class) in blueprint.ports[..blueprint.inputs()].iter().enumerate() {
            let bytes = class.kind.bytes();
            if class.moves != 0b11 || class.packing == Packing::Strided || bytes == 0 {
                continue;
            }
            let per_line = CACHE_LINE / bytes;
            for line in 0..(sweep.spots() * blueprint.lanes).div_ceil(per_line) {
                let line =
                    make!(self, Word, "mad.lo.u32", "{},{line},{}", team.sharers, team.sharer);
                let column = make!(self, Long, "mad.wide.u32", "{line},{per_line},{}", team.start);
                let inside = make!(self, Flag, "setp.lt.and.u64", "{column},{},{exists}", team.end);
                let spot = Spot::new(inside, None, vec![(*axis, later), (sweep.kept, column)]);
                let address = self.address(&spot, port);
                emit!(self, "@{inside} prefetch.global.L2 [{address}]");
            }
        }
    }

    /// The spots of the steps that are unrolled, from element `first` on. In a straight row, `origins`
    /// must be at that element.
    pub(super) fn steps(
        &mut self,
        team: &Team,
        row: &Spot,
        origins: &[Option<Reg>],
        first: Reg,
    ) -> Vec<Spot> {
        let Team { sweep, end, turn, .. } = *team;
        let (axes, len) = (sweep.kept..self.blueprint.axes, self.header(Header::PackedLen));

        // The spots lie close together, so 32 bits tell them apart.
        let left = make!(self, Long, "sub.s64", "{end},{first}");
        let left = make!(self, Long, "max.s64", "{left},0");
        let left = make!(self, Long, "min.s64", "{left},{}", i32::MAX);
        let left = make!(self, Word, "cvt.u32.u64", "{left}");
        let is_straight = self.is_straight(sweep);

        let spot = |number: usize| {
            let offset = make!(self, Word, "mul.lo.u32", "{turn},{number}");
            let mut active = make!(self, Flag, "setp.lt.u32", "{offset},{left}");
            let offset = make!(self, Long, "cvt.u64.u32", "{offset}");
            let mut position = make!(self, Long, "add.s64", "{first},{offset}");
            let mut column = position;
            if sweep.padded {
                let line;
                (line, column) = self.divide(position, Header::PaddedRow as usize);
                active = make!(self, Flag, "setp.lt.and.u64", "{column},{len},{active}");
                position = make!(self, Long, "mad.lo.s64", "{line},{len},{column}");
            }
            let is_along = sweep.direction == Direction::Along;
            let valid = if is_along { self.valid_lanes(len, column, 0) } else { row.valid };
            let coordinates =
                self.coordinates(if is_straight { offset } else { position }, axes.clone());
            Spot { origins: origins.to_vec(), ..Spot::new(active, valid, coordinates) }
        };
        (0..sweep.spots()).map(spot).collect()
    }
}
