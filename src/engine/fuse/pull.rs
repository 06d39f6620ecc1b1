//! Getting a record's inputs into a kernel: by computing them there, or by loading them.

use cuda_std::__private::{Kind, ReduceKernel};
use smallvec::{SmallVec, smallvec};

use super::super::record::Function;
use super::flow::Write;
use super::group::{Group, Load};
use super::place::Place;
use super::{Refusal, SHORT, Scheduler, Target};
use crate::DType;
use crate::backend::plan::{Node, Piece, Port, Static, Value, fold_halves, seek};

/// In a loop this small, a launch costs more than computing a value again and again.
const SMALL: u64 = 1 << 16;

/// The CPU is bound by arithmetic, and starts a loop quickly. In any but the smallest, it computes
/// a value at most this many times for each element.
const CPU_REPEATS: u64 = 2;
const CPU_SMALL: u64 = 1 << 10;

/// A second kernel computes a value again, rather than load it, if that takes at most this many
/// operations and whole arrays.
const CHEAP_OPERATIONS: usize = 8;
const CHEAP_ARRAYS: usize = 2;

impl Scheduler<'_> {
    /// The value of input `port` of record `reader`, at `place`.
    pub(super) fn pull(
        &self,
        group: &mut Group,
        reader: usize,
        port: usize,
        place: Place,
    ) -> Result<Value, Refusal> {
        let source = self.records[reader].ports[port];
        let scalar = source.scalar.then_some((reader, port));
        let mut load = Load { port: source, place, scalar, sources: SmallVec::new() };
        if !source.has_storage() {
            return group.input(load, reader);
        }
        let (span, current) = (group.frame.span(&source, &load.place), Some(self.groups.len()));
        let is_in_memory = |write: &Write| {
            self.facts[write.record].is_root && self.facts[write.record].group != current
        };
        let refuse = |write: &Write, reason| match self.facts[write.record].is_root {
            true => Refusal::Cut(reason),
            false => Refusal::Promote(write.record, reason),
        };

        let visible = || self.flow.visible(source.slot, span.clone(), reader);
        if let Some(write) =
            visible().next_back().filter(|write| source.is_streamed() && !is_in_memory(write))
        {
            if source.kind.bytes() != self.records[write.record].ports[write.port].kind.bytes() {
                return Err(refuse(write, "it is read both as complex numbers and as their parts"));
            }
            return self
                .recompute(group, write, &load.place)?
                .map_err(|reason| refuse(write, reason));
        }
        for write in visible() {
            if !is_in_memory(write) {
                return Err(refuse(write, "it is read as a whole, or mixed with other writes"));
            }
            load.sources.push((write.record, write.port));
        }
        // The reader is running late. What an earlier kernel has overwritten since is gone.
        let is_past =
            |write: &&Write| self.facts[write.record].group.is_some() && is_in_memory(write);
        if let Some(write) = self.flow.later(source.slot, span, reader).find(is_past) {
            let waiting = group.path.iter().find(|&&record| record < write.record);
            return Err(Refusal::Promote(
                *waiting.unwrap_or(&reader),
                "its input is overwritten before it is used",
            ));
        }
        group.input(load, reader)
    }

    /// Computes what `write` leaves at `place`, or says why that must be stored instead.
    fn recompute(
        &self,
        group: &mut Group,
        write: &Write,
        place: &Place,
    ) -> Result<Result<Value, &'static str>, Refusal> {
        let (number, record, facts) =
            (write.record, &self.records[write.record], &self.facts[write.record]);
        let value = |node| Value { node, result: (write.port - record.input_count()) as u8 };
        if facts.is_long {
            let finishes = group.frame.rows.as_ref().is_some_and(|rows| rows.finishes);
            return Ok(match group.computed.get(&(number, place.clone())) {
                Some(&node) if finishes => Ok(value(node)),
                Some(_) => Err("the rows are too long to finish in one kernel"),
                None => Err("a total is read outside its own row"),
            });
        }
        let Some(places) = facts.domain.invert(write.port, place, &group.frame.lens) else {
            return Ok(Err("it is read through a view that strides cannot follow"));
        };
        if let Some(&node) = group.computed.get(&(number, places[record.input_count()].clone())) {
            return Ok(Ok(value(node)));
        }
        if let Some(reason) = self.wasteful(group, number, place) {
            return Ok(Err(reason));
        }
        let before = group.nodes.len();
        let node = self.compute(group, number, &places)?;
        if !facts.is_root {
            group.largest_pulled =
                group.largest_pulled.max(Some((group.nodes.len() - before, number)));
        }
        Ok(Ok(value(node)))
    }

    /// Why a record should not be computed at one more place, if it should not.
    fn wasteful(&self, group: &Group, number: usize, place: &Place) -> Option<&'static str> {
        let (record, frame) = (&self.records[number], &group.frame);
        // What does not change along a row is computed once for each.
        let still = (0..frame.lens.len()).filter(|&axis| place.strides[axis] == 0);
        let is_steady =
            (0..frame.lens.len()).all(|axis| !frame.is_reduced(axis) || place.strides[axis] == 0);
        let repeats: u64 = still
            .clone()
            .filter(|&axis| !(is_steady && frame.is_reduced(axis)))
            .map(|axis| frame.lens[axis])
            .product();
        let elsewhere =
            self.facts[number].computed_in.is_some_and(|first| first != self.groups.len());

        // The CPU cannot see whether a user's function has effects, which must not happen twice.
        if self.target == Target::Cpu && !record.function.is_built_in() {
            let is_known = group
                .nodes
                .iter()
                .any(|(node, of)| *of == number && !matches!(node, Node::Input(_)));
            if still.count() > 0 || elsewhere || is_known {
                return Some("a user's function would run more than once for an element");
            }
        }
        let is_constant = record.ports[..record.input_count()].iter().all(|port| port.scalar);
        let points = frame.lens.iter().product::<u64>();
        if repeats > SHORT && points > SMALL && !is_constant {
            return Some("it is broadcast, and would be computed many times");
        }
        if self.target == Target::Cpu && points > CPU_SMALL && !is_constant {
            let places = 1 + group.computed.keys().filter(|(known, _)| *known == number).count();
            let elements: u64 = record.axes_where(false).map(|axis| axis.len).product();
            if points.saturating_mul(places as u64) > elements.saturating_mul(CPU_REPEATS) {
                return Some("it would be computed many times");
            }
        }
        (elsewhere && !self.is_cheap(number)).then_some("several kernels use it")
    }

    fn is_cheap(&self, number: usize) -> bool {
        let (mut waiting, mut operations, mut arrays) = (vec![number], 0, Vec::new());
        while let Some(number) = waiting.pop().filter(|_| operations <= CHEAP_OPERATIONS) {
            let record = &self.records[number];
            operations += 1;
            for (port, source) in record.reads() {
                match self.flow.visible(source.slot, record.span(port).0, number).next_back() {
                    Some(write) if !self.facts[write.record].is_root => waiting.push(write.record),
                    _ if record.moves(port).count() < record.axes.len()
                        || arrays.contains(&source.slot) => {}
                    _ => arrays.push(source.slot),
                }
            }
        }
        operations <= CHEAP_OPERATIONS && arrays.len() <= CHEAP_ARRAYS
    }

    /// Adds a map or a short reduction with its ports at `places`, and returns its node.
    pub(super) fn compute(
        &self,
        group: &mut Group,
        number: usize,
        places: &[Place],
    ) -> Result<u16, Refusal> {
        let inputs = self.records[number].input_count();
        group.path.push(number);
        let value = match self.records[number].function {
            Function::Map(kernel) => {
                let pulled =
                    (0..inputs).map(|port| self.pull(group, number, port, places[port].clone()));
                let arguments = pulled.collect::<Result<_, _>>()?;
                group.push(Node::Call(Piece::Map(kernel), arguments), number)?
            }
            Function::Reduce(kernel) => self.unroll(group, number, kernel, places)?,
        };
        group.path.pop();
        group.computed.insert((number, places[inputs].clone()), value.node);
        Ok(value.node)
    }

    /// Writes a short reduction out, step for step as its unfused loop would take it.
    fn unroll(
        &self,
        group: &mut Group,
        number: usize,
        kernel: Static<ReduceKernel>,
        places: &[Place],
    ) -> Result<Value, Refusal> {
        let (plan, inputs) = (self.records[number].first_pass(kernel), places.len() - 1);
        let order = plan.order();
        let identity = group.push(Node::Call(Piece::Identity(kernel), SmallVec::new()), number)?;
        let mut slots = vec![identity; order.slots as usize];
        for element in 0..order.count {
            let mut offsets: SmallVec<[u64; 4]> =
                places.iter().map(|place| place.offset as u64).collect();
            seek(&mut offsets, &plan.reduced, element);
            let slot = &mut slots[order.slot_of(element) as usize];
            let mut arguments = smallvec![*slot];
            for port in 0..inputs {
                let place =
                    Place { offset: offsets[port] as i64, strides: places[port].strides.clone() };
                arguments.push(self.pull(group, number, port, place)?);
            }
            *slot = group.push(Node::Call(Piece::Absorb(kernel), arguments), number)?;
        }
        let total = fold_halves(slots.into_iter().map(Ok).collect(), |low, high| {
            group.push(Node::Call(Piece::Merge(kernel), smallvec![low?, high?]), number)
        })?;
        let port = Port {
            kind: Kind::Element(DType::U64),
            scalar: true,
            slot: 0,
            address: 0,
            extra: order.count,
        };
        let place = Place { offset: 0, strides: smallvec![0; group.frame.lens.len()] };
        let count =
            group.input(Load { port, place, scalar: None, sources: SmallVec::new() }, number)?;
        group.push(Node::Call(Piece::Finish(kernel), smallvec![total, count]), number)
    }
}
