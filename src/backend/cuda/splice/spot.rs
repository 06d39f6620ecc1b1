//! One packet's worth of a program: finding its elements, loading, computing and storing them.

use std::collections::HashMap;

use cuda_std::__private::{Kind, TOTAL_ARGUMENT};
use smallvec::{SmallVec, smallvec};

use super::Joiner;
use super::text::{Class, Label, Reg, Words, emit, make, moved};
use crate::backend::plan::{Form, Header, Node, Packing, Piece, Program, Value};

/// A node's results in each lane; in just one if they are the same in all.
pub type Lanes = Vec<SmallVec<[Words; 1]>>;

/// A place in the loop, and what is known there.
pub struct Spot {
    /// Whether it exists. All that follows is defined only where it does.
    pub active: Reg,
    /// How many of its lanes exist, at least one, unless all do. The others repeat the last.
    pub valid: Option<Reg>,
    /// Some axes, with the coordinate on each.
    pub coordinates: Vec<(usize, Reg)>,
    /// Each port's address on the other axes, if there are others.
    pub origins: Vec<Option<Reg>>,
    /// Vectors stay packed until they are used, so that no load has to wait for the one before it.
    pub packets: HashMap<usize, Vec<Reg>>,
    pub values: HashMap<usize, Lanes>,
}

impl Spot {
    pub fn new(active: Reg, valid: Option<Reg>, coordinates: Vec<(usize, Reg)>) -> Self {
        let (origins, packets, values) = Default::default();
        Self { active, valid, coordinates, origins, packets, values }
    }

    pub fn knows(&self, node: usize) -> bool {
        self.values.contains_key(&node)
    }

    pub fn get(&self, value: Value, lane: usize) -> &Words {
        let lanes = &self.values[&(value.node as usize)];
        &lanes[lane.min(lanes.len() - 1)][value.result as usize]
    }

    /// The lanes in which any of `values` differs.
    pub fn width(&self, values: &[Value]) -> usize {
        values.iter().map(|value| self.values[&(value.node as usize)].len()).max().unwrap_or(1)
    }
}

impl Joiner<'_> {
    pub fn word(&mut self, at: usize) -> Reg {
        make!(self, Long, "ld.param.u64", "[$words+{}]", 8 * at)
    }

    pub fn header(&mut self, at: Header) -> Reg {
        self.word(at as usize)
    }

    pub fn short_word(&mut self, at: usize) -> Reg {
        make!(self, Word, "ld.param.u32", "[$words+{}]", 8 * at)
    }

    /// The quotient and the remainder, by the `Divisor` at word `at`.
    pub fn divide(&mut self, number: Reg, at: usize) -> (Reg, Reg) {
        let (value, multiplier, shift) =
            (self.word(at), self.word(at + 1), self.short_word(at + 2));
        let high = make!(self, Long, "mul.hi.u64", "{number},{multiplier}");
        let sum = make!(self, Long, "add.s64", "{high},{number}");
        let quotient = make!(self, Long, "shr.u64", "{sum},{shift}");
        let product = make!(self, Long, "mul.lo.s64", "{quotient},{value}");
        (quotient, make!(self, Long, "sub.s64", "{number},{product}"))
    }

    /// The coordinates of position `number` among `axes`. The last takes all that is left.
    pub fn coordinates(
        &mut self,
        mut number: Reg,
        axes: std::ops::Range<usize>,
    ) -> Vec<(usize, Reg)> {
        let last = axes.end - 1;
        let split = |axis: usize| {
            let mut coordinate = number;
            if axis < last {
                (number, coordinate) = self.divide(number, Header::Axes as usize + 3 * axis);
            }
            (axis, coordinate)
        };
        axes.map(split).collect()
    }

    /// The lanes that exist, given the elements that are left, which are `2^bits` apart.
    pub fn valid_lanes(&mut self, len: Reg, position: Reg, bits: u32) -> Option<Reg> {
        let lanes = Some(self.blueprint.lanes).filter(|_| self.blueprint.ragged)?;
        let mut left = make!(self, Long, "sub.s64", "{len},{position}");
        if bits > 0 {
            left = make!(self, Long, "add.s64", "{left},{}", (1 << bits) - 1);
            left = make!(self, Long, "shr.u64", "{left},{bits}");
        }
        let valid = make!(self, Long, "min.u64", "{left},{lanes}");
        Some(make!(self, Word, "cvt.u32.u64", "{valid}"))
    }

    /// A port's stride on an axis that it moves on, as an operand.
    fn stride(&mut self, port: usize, axis: usize) -> String {
        let class = self.blueprint.ports[port];
        if axis == self.blueprint.packed && class.packing != Packing::Strided {
            return class.kind.bytes().max(1).to_string();
        }
        let earlier = (class.moves & ((1 << axis) - 1)).count_ones() as usize;
        self.word(self.starts[port] + 1 + usize::from(class.has_extra()) + earlier).to_string()
    }

    pub fn address(&mut self, spot: &Spot, port: usize) -> Reg {
        let origin = spot.origins.get(port).copied().flatten();
        let mut address = origin.unwrap_or_else(|| self.word(self.starts[port]));
        for &(axis, coordinate) in &spot.coordinates {
            if self.blueprint.ports[port].moves_on(axis) {
                let stride = self.stride(port, axis);
                address = make!(self, Long, "mad.lo.s64", "{coordinate},{stride},{address}");
            }
        }
        address
    }

    /// The lanes in which a port differs.
    pub fn port_width(&self, port: usize) -> usize {
        let blueprint = self.blueprint;
        if blueprint.ports[port].moves_on(blueprint.packed) { blueprint.lanes } else { 1 }
    }

    /// The address of a lane, as a register and an offset. With `last`, no later lane than that.
    pub fn lane_address(
        &mut self,
        port: usize,
        first: Reg,
        lane: usize,
        last: Option<Reg>,
    ) -> (Reg, usize) {
        let class = self.blueprint.ports[port];
        let bits = if let Form::Map { interleave_bits, .. } = self.blueprint.form {
            interleave_bits
        } else {
            0
        };
        if lane == 0 || (last.is_none() && class.packing != Packing::Strided) {
            return (first, (lane << bits) * class.kind.bytes().max(1));
        }
        let steps = match last {
            Some(last) => {
                let lane = make!(self, Word, "min.u32", "{last},{lane}");
                make!(self, Long, "mul.wide.u32", "{lane},{}", 1 << bits).to_string()
            }
            None => (lane << bits).to_string(),
        };
        let stride = self.stride(port, self.blueprint.packed);
        let stride = make!(self, Long, "mov.b64", "{stride}");
        (make!(self, Long, "mad.lo.s64", "{stride},{steps},{first}"), 0)
    }

    fn halves(&mut self, long: Reg, words: &[Reg]) {
        emit!(self, "mov.b64 {{{},{}}},{long}", words[0], words[1]);
    }

    /// The values of the ports that are the same everywhere and read no memory.
    pub fn constants(&mut self) -> HashMap<usize, Lanes> {
        let mut values = HashMap::new();
        for (at, node) in self.blueprint.program.nodes.iter().enumerate() {
            let Node::Input(port) = *node else { continue };
            let (class, start) = (self.blueprint.ports[port as usize], self.starts[port as usize]);
            let bytes = match class.kind {
                Kind::Slice(_) => 16,
                kind if class.scalar => kind.bytes(),
                _ => continue,
            };
            let offsets = (0..bytes.div_ceil(4)).map(|word| 8 * start + 4 * word);
            let words =
                offsets.map(|offset| make!(self, Word, "ld.param.b32", "[$words+{offset}]"));
            values.insert(at, vec![smallvec![words.collect()]]);
        }
        values
    }

    /// Loads the inputs that `targets` need and the spot lacks. If it is not active, threads go on
    /// at `skip`, or else after the loads.
    pub fn load(&mut self, spot: &mut Spot, targets: &[Value], skip: Option<Label>) {
        let nodes = &self.blueprint.program.nodes;
        let is_known = |node| spot.knows(node) || spot.packets.contains_key(&node);
        let needed = Program::needed_for(nodes, targets.iter().copied(), is_known);
        let wanted = nodes.iter().enumerate().filter(|&(at, _)| needed[at]);
        let inputs: Vec<_> = wanted
            .filter_map(|(at, node)| {
                if let Node::Input(port) = node { Some((at, *port as usize)) } else { None }
            })
            .collect();
        if inputs.is_empty() {
            return;
        }

        let end = self.text.label();
        emit!(self, "@!{} bra {}", spot.active, skip.unwrap_or(end));
        let mut varying = Vec::new();
        for (node, port) in inputs {
            let (class, width) = (self.blueprint.ports[port], self.port_width(port));
            let bytes = if class.kind == Kind::Index { 16 } else { class.kind.bytes() };
            let lanes: Vec<Words> = (0..width).map(|_| self.text.words(bytes)).collect();
            let address = self.address(spot, port);
            if class.packing == Packing::Vector {
                spot.packets.insert(node, self.text.words(bytes * width).to_vec());
            } else {
                spot.values
                    .insert(node, lanes.iter().map(|words| smallvec![words.clone()]).collect());
            }
            match width {
                1 => self.load_lanes(port, address, &lanes, None),
                _ => varying.push((node, port, address, lanes)),
            }
        }
        let partial = self.only_if_whole(spot.valid.filter(|_| !varying.is_empty()));
        for (node, port, address, lanes) in &varying {
            match spot.packets.get(node) {
                Some(packet) => self.move_packet("ld", *port, *address, packet),
                None => self.load_lanes(*port, *address, lanes, None),
            }
        }
        if let Some((partial, valid)) = partial.zip(spot.valid) {
            emit!(self, "bra {end}");
            self.text.place(partial);
            let last = make!(self, Word, "sub.u32", "{valid},1");
            for (node, port, address, lanes) in &varying {
                self.load_lanes(*port, *address, lanes, Some(last));
                if let Some(packet) = spot.packets.get(node) {
                    self.pack(*port, packet, lanes);
                }
            }
        }
        self.text.place(end);
    }

    /// Makes threads whose packet may lack lanes, and does, skip to the label that this returns.
    fn only_if_whole(&mut self, valid: Option<Reg>) -> Option<Label> {
        let whole = make!(self, Flag, "setp.eq.u32", "{},{}", valid?, self.blueprint.lanes);
        Some(self.text.only_if(whole))
    }

    fn load_lanes(&mut self, port: usize, first: Reg, lanes: &[Words], last: Option<Reg>) {
        let kind = self.blueprint.ports[port].kind;
        for (lane, words) in lanes.iter().enumerate() {
            let (address, offset) = self.lane_address(port, first, lane, last);
            if kind == Kind::Index {
                let position = make!(self, Long, "add.s64", "{address},{offset}");
                let count = self.word(self.starts[port] + 1);
                self.halves(position, words);
                self.halves(count, &words[2..]);
            } else {
                let (suffix, operand) = moved(words, kind.bytes());
                emit!(self, "ld.global.{suffix} {operand},[{address}+{offset}]");
            }
        }
    }

    /// Loads (`ld`) or stores (`st`) a whole, aligned packet.
    fn move_packet(&mut self, opcode: &str, port: usize, address: Reg, packet: &[Reg]) {
        let bytes = self.blueprint.ports[port].kind.bytes() * self.blueprint.lanes;
        for (i, words) in packet.chunks(4).enumerate() {
            let ((suffix, operand), place) =
                (moved(words, bytes), format!("[{address}+{}]", 16 * i));
            match opcode {
                "ld" => emit!(self, "ld.global.{suffix} {operand},{place}"),
                _ => emit!(self, "st.global.{suffix} {place},{operand}"),
            }
        }
    }

    fn pack(&mut self, port: usize, packet: &[Reg], lanes: &[Words]) {
        let bytes = self.blueprint.ports[port].kind.bytes().min(4);
        for (i, word) in lanes.iter().flatten().enumerate() {
            match (packet[i * bytes / 4], i * bytes % 4 * 8) {
                (to, 0) => emit!(self, "mov.b32 {to},{word}"),
                (to, bit) => emit!(self, "bfi.b32 {to},{word},{to},{bit},{}", 8 * bytes),
            }
        }
    }

    fn unpack(&mut self, port: usize, packet: &[Reg]) -> Lanes {
        let bytes = self.blueprint.ports[port].kind.bytes();
        let lane = |lane: usize| {
            let (at, bit) = (lane * bytes / 4, lane * bytes % 4 * 8);
            smallvec![match bytes {
                1 | 2 =>
                    smallvec![make!(self, Word, "bfe.u32", "{},{bit},{}", packet[at], 8 * bytes)],
                _ => packet[at..at + bytes / 4].into(),
            }]
        };
        (0..self.blueprint.lanes).map(lane).collect()
    }

    /// Pastes a piece, and returns its results.
    pub fn call(&mut self, piece: Piece, arguments: &[&Words]) -> SmallVec<[Words; 1]> {
        let results: SmallVec<[Words; 1]> =
            piece.results().iter().map(|kind| self.text.words(kind.bytes())).collect();
        let first = usize::from(!matches!(piece, Piece::Map(_)));
        let argument =
            |at: usize| &arguments[if at == TOTAL_ARGUMENT { 0 } else { first + at }][..];
        let (number, template) = &self.templates[&piece];
        template.paste(&mut self.text.code, *number, argument, &results);
        results
    }

    /// Computes `targets` from what has been loaded. The spot must be active.
    pub fn compute(&mut self, spot: &mut Spot, targets: &[Value]) {
        let nodes = &self.blueprint.program.nodes;
        let needed = Program::needed_for(nodes, targets.iter().copied(), |node| spot.knows(node));
        for (at, node) in nodes.iter().enumerate().filter(|&(at, _)| needed[at]) {
            let lanes = match node {
                Node::Input(port) => self.unpack(*port as usize, &spot.packets[&at]),
                Node::Call(piece, arguments) => {
                    let lane = |lane: usize| {
                        let words: Vec<_> =
                            arguments.iter().map(|&value| spot.get(value, lane)).collect();
                        self.call(*piece, &words)
                    };
                    (0..spot.width(arguments)).map(lane).collect()
                }
                Node::Total(..) => unreachable!("a total is known before anything uses it"),
            };
            spot.values.insert(at, lanes);
        }
    }

    /// Stores each value, which the spot must know, in its port. The spot must be active.
    pub fn store(&mut self, spot: &Spot, stores: &[(usize, Value)]) {
        for &(port, value) in stores {
            let (class, width) = (self.blueprint.ports[port], self.port_width(port));
            let lanes: Vec<Words> = (0..width).map(|lane| spot.get(value, lane).clone()).collect();
            let (address, end) = (self.address(spot, port), self.text.label());
            let valid = spot.valid.filter(|_| width > 1);
            if class.packing == Packing::Vector {
                let (partial, packet) =
                    (self.only_if_whole(valid), self.text.words(class.kind.bytes() * width));
                self.pack(port, &packet, &lanes);
                self.move_packet("st", port, address, &packet);
                let Some(partial) = partial else { continue };
                emit!(self, "bra {end}");
                self.text.place(partial);
            }
            for (lane, words) in lanes.iter().enumerate() {
                let (address, offset) = self.lane_address(port, address, lane, None);
                let guard = self.lane_guard(valid, lane);
                self.store_element(&guard, class.kind, (address, offset), words);
            }
            self.text.place(end);
        }
    }

    /// What goes before an instruction that only a lane which exists may run.
    pub fn lane_guard(&mut self, valid: Option<Reg>, lane: usize) -> String {
        let exists = valid
            .filter(|_| lane > 0)
            .map(|valid| make!(self, Flag, "setp.gt.u32", "{valid},{lane}"));
        exists.map_or(String::new(), |flag| format!("@{flag} "))
    }

    fn store_element(
        &mut self,
        guard: &str,
        kind: Kind,
        (address, offset): (Reg, usize),
        words: &[Reg],
    ) {
        let bytes = kind.bytes();
        if let Kind::Element(_) = kind {
            let (suffix, operand) = moved(words, bytes);
            return emit!(self, "{guard}st.global.{suffix} [{address}+{offset}],{operand}");
        }
        // An accumulator is aligned to the largest power of two in its size.
        let unit = 1 << bytes.trailing_zeros().min(2);
        for at in (0..bytes).step_by(unit) {
            let part = self.text.make(
                Class::Word,
                "shr.u32",
                format_args!("{},{}", words[at / 4], at % 4 * 8),
            );
            emit!(self, "{guard}st.global.u{} [{address}+{}],{part}", 8 * unit, offset + at);
        }
    }
}
