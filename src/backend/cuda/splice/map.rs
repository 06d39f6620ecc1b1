//! A fused kernel with no reduced axes. Its packets are numbered as those of `MapShape` are.

use cuda_std::__private::THREADS;

use super::Joiner;
use super::spot::Spot;
use super::text::{Reg, make};
use crate::backend::plan::Header;

impl Joiner<'_> {
    pub(super) fn map(&mut self, packets: usize, tiled: bool, interleave_bits: u32) {
        let (constants, values) = (self.constants(), &self.blueprint.program.stores);
        let (block, thread) =
            (make!(self, Word, "mov.u32", "%ctaid.x"), make!(self, Word, "mov.u32", "%tid.x"));
        let thread = make!(self, Long, "cvt.u64.u32", "{thread}");
        let first =
            make!(self, Long, "mad.wide.u32", "{block},{},{thread}", THREADS as usize * packets);
        let fetch = |turn: usize| {
            let packet = make!(self, Long, "add.s64", "{first},{}", turn * THREADS as usize);
            let mut spot =
                Spot { values: constants.clone(), ..self.locate(packet, tiled, interleave_bits) };
            self.load(&mut spot, values, None);
            spot
        };
        let spots: Vec<Spot> = (0..packets).map(fetch).collect();

        let stores: Vec<_> = (self.blueprint.inputs()..).zip(values.iter().copied()).collect();
        for mut spot in spots {
            let end = self.text.only_if(spot.active);
            self.compute(&mut spot, values);
            self.store(&spot, &stores);
            self.text.place(end);
        }
    }

    fn locate(&mut self, packet: Reg, tiled: bool, interleave_bits: u32) -> Spot {
        let (lanes, axes) = (self.blueprint.lanes, self.blueprint.axes);
        let (packets, columns) = (self.header(Header::Groups), self.header(Header::PackedLen));
        let mut active = make!(self, Flag, "setp.lt.u64", "{packet},{packets}");
        let mut coordinates = match tiled {
            false => self.coordinates(packet, 0..axes),
            true => {
                let width = self.short_word(Header::TileWidthBits as usize);
                let height = self.short_word(Header::TileHeightBits as usize);
                let line = make!(self, Long, "shr.u64", "{packet},{width}");
                let tile = make!(self, Long, "shr.u64", "{line},{height}");
                let mut coordinates = self.coordinates(tile, 0..axes);
                coordinates[0].1 = self.within(coordinates[0].1, packet, line, width);
                coordinates[1].1 = self.within(coordinates[1].1, line, tile, height);
                let rows = self.header(Header::Rows);
                active =
                    make!(self, Flag, "setp.lt.and.u64", "{},{rows},{active}", coordinates[1].1);
                coordinates
            }
        };
        let across = coordinates[0].1;
        let within = make!(self, Long, "and.b64", "{across},{}", (1 << interleave_bits) - 1);
        let start = make!(self, Long, "sub.s64", "{across},{within}");
        let column = make!(self, Long, "mad.lo.s64", "{start},{lanes},{within}");
        coordinates[0].1 = column;
        active = make!(self, Flag, "setp.lt.and.u64", "{column},{columns},{active}");
        let valid = self.valid_lanes(columns, column, interleave_bits);
        Spot::new(active, valid, coordinates)
    }

    /// A coordinate from its tile's, and from the low `bits` of `number`, whose others are `high`.
    fn within(&mut self, tile: Reg, number: Reg, high: Reg, bits: Reg) -> Reg {
        let difference = make!(self, Long, "sub.s64", "{tile},{high}");
        let shifted = make!(self, Long, "shl.b64", "{difference},{bits}");
        make!(self, Long, "add.s64", "{shifted},{number}")
    }
}
