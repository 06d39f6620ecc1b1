//! A fused kernel with reduced axes.
//!
//! A *row* is one output, or a packet of them, with all that it reduces. Its threads sweep over it
//! once for each stage of the program: they absorb its elements into totals, fold those, and all
//! learn the results, which the next sweep may use. What does not change along a row is computed
//! between the sweeps. Elements are stored in the last sweep.

use cuda_std::__private::{ReduceKernel, THREADS};

use super::Joiner;
use super::spot::Spot;
use super::text::{Reg, Words, emit, make};
use crate::backend::plan::{Direction, Header, Node, Piece, Static, Sweep, Value};

/// A thread's place among those that share its row.
pub struct Team {
    pub sweep: Sweep,
    pub thread: Reg,
    pub sharer: Reg,
    pub sharers: Reg,
    /// The distance between neighbouring sharers, in threads.
    pub spacing: Reg,
    /// Whether the row exists.
    pub exists: Reg,
    /// Whether it does, and this is its first sharer.
    pub leads: Reg,
    chunk: Reg,
    /// The numbers, in the sense of `Order`, of the chunk's start, of its own first element and of the
    /// chunk's end, and the distance to its next, which is a word.
    pub start: Reg,
    pub first: Reg,
    pub end: Reg,
    pub turn: Reg,
}

/// A total that is being gathered.
pub struct Gathering<'a> {
    pub node: usize,
    pub kernel: Static<ReduceKernel>,
    arguments: &'a [Value],
    pub accumulators: Vec<Words>,
}

impl<'a> Joiner<'a> {
    pub(super) fn reduce(&mut self, sweep: Sweep) {
        let blueprint = self.blueprint;
        let (program, inputs) = (&blueprint.program, blueprint.inputs());
        let moves = |port: usize| blueprint.ports[port].moves >> sweep.kept != 0;
        let mut changes: Vec<bool> = Vec::new();
        for node in &program.nodes {
            changes.push(match node {
                Node::Input(port) => moves(*port as usize),
                Node::Call(_, arguments) => {
                    arguments.iter().any(|value| changes[value.node as usize])
                }
                Node::Total(..) => false,
            });
        }
        let (stages, sweeps) = (program.stages(), program.sweeps(|store| moves(inputs + store)));
        let steady = |stage: usize| -> Vec<Value> {
            let known = (0..changes.len()).filter(|&node| !changes[node] && stages[node] <= stage);
            known.map(|node| Value { node: node as u16, result: 0 }).collect()
        };
        let (element_stores, row_stores): (Vec<_>, Vec<_>) =
            (inputs..).zip(program.stores.iter().copied()).partition(|&(port, _)| moves(port));

        let (team, mut row) = self.team(sweep);
        sweep.cluster.inspect(|_| self.arrive());
        self.load(&mut row, &steady(0), None);
        let mut spots = Vec::new();
        for stage in 0..=sweeps {
            let end = self.text.only_if(team.exists);
            self.compute(&mut row, &steady(stage));
            self.text.place(end);
            if stage < sweeps {
                let mut totals = self.start_totals(sweep, |node| stages[node] == stage + 1);
                let stores = if stage + 1 == sweeps { &element_stores[..] } else { &[] };
                self.sweep(&team, &row, &mut spots, &mut totals, stores, stage == 0);
                for total in totals {
                    row.values.insert(total.node, self.conclude(&team, total));
                }
            }
        }

        let stores = match sweep.cluster {
            Some(_) => make!(self, Flag, "setp.eq.and.u64", "{},0,{}", team.chunk, team.leads),
            None => team.leads,
        };
        let end = self.text.only_if(stores);
        for &(port, _) in row_stores.iter().filter(|(port, _)| blueprint.ports[*port].has_extra()) {
            let (start, stride) = (self.word(self.starts[port]), self.word(self.starts[port] + 1));
            row.origins[port] =
                Some(make!(self, Long, "mad.lo.s64", "{},{stride},{start}", team.chunk));
        }
        self.store(&row, &row_stores);
        self.text.place(end);
        sweep.cluster.inspect(|_| self.await_cluster());
    }

    fn team(&mut self, sweep: Sweep) -> (Team, Spot) {
        let (lanes, is_across) = (self.blueprint.lanes, sweep.direction == Direction::Across);
        let thread = make!(self, Word, "mov.u32", "%tid.x");
        let sharer_bits = self.short_word(Header::SharerBits as usize);
        let member_bits = make!(self, Word, "sub.u32", "{},{sharer_bits}", THREADS.ilog2());
        let sharers = make!(self, Word, "shl.b32", "1,{sharer_bits}");

        // Neighbouring threads go along whichever direction the packets do.
        let low_bits = if is_across { member_bits } else { sharer_bits };
        let high = make!(self, Word, "shr.u32", "{thread},{low_bits}");
        let above = make!(self, Word, "shl.b32", "{high},{low_bits}");
        let low = make!(self, Word, "sub.u32", "{thread},{above}");
        let (sharer, member, spacing) = match is_across {
            true => (high, low, make!(self, Word, "shl.b32", "1,{member_bits}")),
            false => (low, high, make!(self, Word, "mov.u32", "1")),
        };

        let block = make!(self, Word, "mov.u32", "%ctaid.x");
        let block = make!(self, Long, "cvt.u64.u32", "{block}");
        let (chunk, block) = match (sweep.cluster, sweep.chunked) {
            (Some(cluster), _) => (
                make!(self, Long, "rem.u64", "{block},{}", cluster.blocks),
                make!(self, Long, "div.u64", "{block},{}", cluster.blocks),
            ),
            (None, true) => self.divide(block, Header::ChunkBlocks as usize),
            (None, false) => (make!(self, Long, "mov.u64", "0"), block),
        };
        let (first_group, groups) =
            (make!(self, Long, "shl.b64", "{block},{member_bits}"), self.header(Header::Groups));
        let group = make!(self, Long, "mad.wide.u32", "{member},1,{first_group}");
        let exists = make!(self, Flag, "setp.lt.u64", "{group},{groups}");
        let leads = make!(self, Flag, "setp.eq.and.u32", "{sharer},0,{exists}");

        let mut row = Spot::new(exists, None, self.coordinates(group, 0..sweep.kept));
        if is_across {
            let column = make!(self, Long, "mul.lo.s64", "{},{lanes}", row.coordinates[0].1);
            let columns = self.header(Header::PackedLen);
            (row.coordinates[0].1, row.valid) = (column, self.valid_lanes(columns, column, 0));
        }
        (row.values, row.origins) = (self.constants(), vec![None; self.blueprint.ports.len()]);

        let width = if sweep.direction == Direction::Along { lanes } else { 1 };
        let (chunk_len, all) = (self.header(Header::ChunkLen), self.header(Header::End));
        let start = make!(self, Long, "mul.lo.s64", "{chunk},{chunk_len}");
        let limit = make!(self, Long, "add.s64", "{start},{chunk_len}");
        let limit = make!(self, Long, "min.u64", "{limit},{all}");
        let end = make!(self, Long, "selp.b64", "{limit},0,{exists}");
        let first = make!(self, Long, "mad.wide.u32", "{sharer},{width},{start}");
        let turn = make!(self, Word, "mul.lo.u32", "{sharers},{width}");
        let team = Team {
            sweep,
            thread,
            sharer,
            sharers,
            spacing,
            exists,
            leads,
            chunk,
            start,
            first,
            end,
            turn,
        };
        (team, row)
    }

    fn start_totals(&mut self, sweep: Sweep, is_due: impl Fn(usize) -> bool) -> Vec<Gathering<'a>> {
        let count = if let Direction::Interleaved(count) = sweep.direction {
            count
        } else {
            self.blueprint.lanes
        };
        let mut totals = Vec::new();
        for (node, found) in self.blueprint.program.nodes.iter().enumerate() {
            if let (&Node::Total(kernel, ref arguments), true) = (found, is_due(node)) {
                let identity = |_| self.call(Piece::Identity(kernel), &[]).remove(0);
                totals.push(Gathering {
                    node,
                    kernel,
                    arguments,
                    accumulators: (0..count).map(identity).collect(),
                });
            }
        }
        totals
    }

    /// Goes over the row once. `spots` keeps a resident row from one sweep to the next.
    fn sweep(
        &mut self,
        team: &Team,
        row: &Spot,
        spots: &mut Vec<Spot>,
        totals: &mut [Gathering<'_>],
        stores: &[(usize, Value)],
        is_first: bool,
    ) {
        let ports = self.blueprint.ports.iter().enumerate();
        let moving =
            ports.map(|(port, class)| (class.moves >> team.sweep.kept != 0).then_some(port));
        let mut origins: Vec<_> =
            moving.map(|port| port.map(|port| self.address(row, port))).collect();
        let is_straight = self.is_straight(team.sweep);
        if is_straight {
            origins = self.moved_along(team, &origins, team.first);
        }
        if team.sweep.resident {
            if is_first {
                *spots = self.steps(team, row, &origins, team.first);
            }
            if is_first && is_straight && team.sweep.cluster.is_some() {
                self.prefetch(team, row);
            }
            // The row itself is fetched all at once. What later sweeps add would take more registers.
            let batch = if is_first { spots.len() } else { spots.len() / team.sweep.steps * 2 };
            spots.chunks_mut(batch).for_each(|batch| self.visit(team, row, batch, totals, stores));
            return;
        }
        // Addresses that move with the loop take fewer instructions than those worked out in it.
        let leap = make!(self, Long, "mul.wide.u32", "{},{}", team.turn, team.sweep.spots());
        let zero = make!(self, Long, "mov.u64", "0");
        let zeros: Vec<_> =
            origins.iter().map(|it| it.filter(|_| is_straight).and(Some(zero))).collect();
        let leaps = self.moved_along(team, &zeros, leap);
        let (next, again) = (make!(self, Long, "mov.b64", "{}", team.first), self.text.label());
        self.text.place(again);
        let more = make!(self, Flag, "setp.lt.u64", "{next},{}", team.end);
        let end = self.text.only_if(more);
        let mut spots = self.steps(team, row, &origins, next);
        self.visit(team, row, &mut spots, totals, stores);
        let addresses = origins.iter().zip(leaps).filter_map(|(origin, leap)| origin.zip(leap));
        for (place, leap) in addresses.chain([(next, leap)]) {
            emit!(self, "add.s64 {place},{place},{leap}");
        }
        emit!(self, "bra {again}");
        self.text.place(end);
    }

    /// Loads some spots, then absorbs and stores each.
    fn visit(
        &mut self,
        team: &Team,
        row: &Spot,
        spots: &mut [Spot],
        totals: &mut [Gathering<'_>],
        stores: &[(usize, Value)],
    ) {
        let absorbed = totals.iter().flat_map(|total| total.arguments).copied();
        let targets: Vec<Value> = absorbed.chain(stores.iter().map(|&(_, value)| value)).collect();
        // Without padding, a spot that does not exist is followed by none that does.
        let past_all = (!team.sweep.padded).then(|| self.text.label());
        let loaded = past_all.map(|_| self.text.label());
        for spot in spots.iter_mut() {
            spot.values.extend(row.values.iter().map(|(&node, lanes)| (node, lanes.clone())));
            self.load(spot, &targets, loaded);
        }
        loaded.into_iter().for_each(|label| self.text.place(label));
        for (number, spot) in spots.iter_mut().enumerate() {
            let end = self.text.label();
            emit!(self, "@!{} bra {}", spot.active, past_all.unwrap_or(end));
            self.compute(spot, &targets);
            for lane in 0..self.blueprint.lanes {
                // A lane across that does not exist only gathers a total which nobody stores.
                let valid = spot.valid.filter(|_| team.sweep.direction == Direction::Along);
                let guard = self.lane_guard(valid, lane);
                for total in totals.iter() {
                    let at = (number * self.blueprint.lanes + lane) % total.accumulators.len();
                    let arguments = total.arguments.iter().map(|&value| spot.get(value, lane));
                    let arguments: Vec<_> =
                        [&total.accumulators[at]].into_iter().chain(arguments).collect();
                    let results = self.call(Piece::Absorb(total.kernel), &arguments);
                    self.replace(&guard, &total.accumulators[at], &results[0]);
                }
            }
            self.store(spot, stores);
            self.text.place(end);
        }
        past_all.into_iter().for_each(|label| self.text.place(label));
    }

    pub(super) fn replace(&mut self, guard: &str, to: &Words, from: &Words) {
        to.iter().zip(from).for_each(|(to, from)| emit!(self, "{guard}mov.b32 {to},{from}"));
    }
}
