//! A fused program on the CPU: each function in turn, over a run that stays in the cache.

use std::cell::Cell;
use std::ops::Range;

use cuda_std::__private::{Cursor, Kind};
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::map::walk;
use super::uncached::UncachedStores;
use crate::Result;
use crate::backend::plan::{MapPlan, Node, Piece, Port, Program, Value, volume};

/// A program of so few calls is bound by memory once its arrays have outgrown the caches.
const FEW_CALLS: usize = 12;
const UNCACHED_ELEMENTS: u64 = 1 << 21;

/// Such a program takes this many elements at a time. The processor then sees all its arrays advance
/// together and fetches them side by side, which it does not if each rests for a whole page.
const SHORT_RUN: usize = 128;

/// No cache would keep an output of this size until it is read.
const UNCACHED_BYTES: u64 = 32 << 20;

/// Whether every output is large and contiguous, and none is read.
fn bypasses_caches(plan: &MapPlan) -> bool {
    let [axis] = &plan.axes[..] else { return false };
    let is_plain = |(i, output): (usize, &Port)| {
        let bytes = output.kind.bytes();
        axis.strides[i] == bytes as i64
            && axis.len * bytes as u64 >= UNCACHED_BYTES
            && plan.ports.iter().filter(|port| port.address == output.address).count() == 1
    };
    UncachedStores::EXIST && plan.ports.iter().enumerate().skip(plan.inputs).all(is_plain)
}

/// # Safety
///
/// The plan must describe live memory that nothing else uses meanwhile, with the program's ports.
pub unsafe fn fused(program: &Program, plan: &MapPlan) -> Result<()> {
    let calls = program.nodes.iter().filter(|node| matches!(node, Node::Call(..))).count();
    let is_streaming = calls <= FEW_CALLS && volume(&plan.axes) >= UNCACHED_ELEMENTS;
    let prepare = |longest: usize| {
        let longest = if is_streaming { longest.min(SHORT_RUN) } else { longest };
        let mut machine = Machine::new(program, plan, longest);
        move |ports: &[Cursor], len: usize, name: &Cell<_>| {
            for first in (0..len).step_by(longest) {
                // SAFETY: the cursors describe `len` contiguous elements of each port.
                unsafe { machine.run(ports, first..len.min(first + longest), name) };
            }
        }
    };
    // SAFETY: the caller's promise.
    unsafe { walk("fused", plan, prepare) }
}

/// Where a value is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Port(usize),
    Buffer(u64),
}

/// A program as a list of calls, with their cursors ready but for those of the ports.
#[derive(Default)]
struct Machine {
    /// Each with its cursors: its arguments, then its results.
    calls: Vec<(Piece, Range<usize>)>,
    /// The stored values that no call writes to their port: a pair of cursors, and an element's size.
    copies: Vec<(usize, usize)>,
    cursors: Vec<Cursor>,
    /// The cursors that follow a port, each with that port and its kind.
    moving: Vec<(usize, usize, Kind)>,
    /// With its element's size, and the node after which it is free.
    buffers: Vec<(Buffer, usize, usize)>,
    /// If it is there, every stored value is copied by it.
    uncached: Option<UncachedStores>,
}

impl Machine {
    /// A stored value is computed straight into its output, as the walk has copied any input that lies
    /// there; unless that bypasses the caches, or another store would overwrite the value.
    fn new(program: &Program, plan: &MapPlan, longest: usize) -> Self {
        let mut last_use: Vec<usize> = (0..program.nodes.len()).collect();
        for (at, node) in program.nodes.iter().enumerate() {
            node.arguments().iter().for_each(|value| last_use[value.node as usize] = at);
        }
        program.stores.iter().for_each(|value| last_use[value.node as usize] = usize::MAX);
        let uncached = bypasses_caches(plan).then(UncachedStores::default);
        let outputs = &plan.ports[plan.inputs..];
        let is_only_store = |store: usize| {
            outputs.iter().filter(|other| other.address == outputs[store].address).count() == 1
        };
        let (mut this, mut places) =
            (Self { uncached, ..Self::default() }, Vec::<SmallVec<[Place; 1]>>::new());
        let find = |places: &[SmallVec<_>], value: &Value| -> Place {
            places[value.node as usize][value.result as usize]
        };
        for (at, node) in program.nodes.iter().enumerate() {
            let (piece, arguments) = match node {
                Node::Input(port) => {
                    places.push([Place::Port(*port as usize)].into());
                    continue;
                }
                Node::Call(piece, arguments) => (*piece, arguments),
                Node::Total(..) => unreachable!("the CPU fuses only short reductions"),
            };
            let place = |(result, kind): (usize, Kind)| {
                let value = Value { node: at as u16, result: result as u8 };
                match program.stores.iter().position(|&stored| stored == value) {
                    Some(store) if this.uncached.is_none() && is_only_store(store) => {
                        Place::Port(plan.inputs + store)
                    }
                    _ => this.buffer(kind.bytes(), longest, at..last_use[at]),
                }
            };
            places.push(piece.results().into_iter().enumerate().map(place).collect());
            let arguments = arguments.iter().map(|value| find(&places, value));
            let cursors = this.add_cursors(plan, arguments.chain(places[at].iter().copied()));
            this.calls.push((piece, cursors));
        }
        for (value, port) in program.stores.iter().zip(plan.inputs..) {
            let (from, to) = (find(&places, value), Place::Port(port));
            if from != to {
                let pair = this.add_cursors(plan, [from, to]);
                this.copies.push((pair.start, plan.ports[port].kind.bytes()));
            }
        }
        this
    }

    /// Room for `len` elements, from one node until another. It serves later nodes after that.
    fn buffer(&mut self, bytes: usize, len: usize, nodes: Range<usize>) -> Place {
        let is_free = |&(_, size, until): &(_, usize, usize)| size == bytes && until < nodes.start;
        let free = self.buffers.iter().position(is_free).unwrap_or_else(|| {
            self.buffers.push((Buffer::new(len * bytes), bytes, 0));
            self.buffers.len() - 1
        });
        self.buffers[free].2 = nodes.end;
        Place::Buffer(self.buffers[free].0.address())
    }

    fn add_cursors(
        &mut self,
        plan: &MapPlan,
        places: impl IntoIterator<Item = Place>,
    ) -> Range<usize> {
        let start = self.cursors.len();
        for place in places {
            let mut cursor = Cursor::default();
            match place {
                Place::Buffer(address) => cursor.address = address,
                Place::Port(at) => self.moving.push((self.cursors.len(), at, plan.ports[at].kind)),
            }
            self.cursors.push(cursor);
        }
        start..self.cursors.len()
    }

    /// # Safety
    ///
    /// Each port's cursor must describe contiguous elements, up to the end of `elements`, of which
    /// there are no more than the buffers hold.
    unsafe fn run(&mut self, ports: &[Cursor], elements: Range<usize>, name: &Cell<&str>) {
        for &(cursor, port, kind) in &self.moving {
            let step = if kind == Kind::Index { ports[port].step } else { kind.bytes() as i64 };
            let address = ports[port].address.wrapping_add_signed(step * elements.start as i64);
            self.cursors[cursor] = Cursor { address, ..ports[port] };
        }
        for (piece, cursors) in &self.calls {
            name.set(piece.name());
            // SAFETY: the caller's promise.
            unsafe { call(*piece, &self.cursors[cursors.clone()], elements.len()) };
        }
        for &(pair, bytes) in &self.copies {
            let [from, to] = [pair, pair + 1].map(|at| self.cursors[at].address as *mut u8);
            let bytes = elements.len() * bytes;
            // SAFETY: the caller's promise; an output that bypasses the caches is not used again.
            unsafe {
                match &self.uncached {
                    Some(stores) => stores.copy(to, from, bytes),
                    None => to.copy_from_nonoverlapping(from, bytes),
                }
            }
        }
    }
}

/// The cursors are the piece's arguments, then its results.
unsafe fn call(piece: Piece, cursors: &[Cursor], len: usize) {
    let result = cursors[cursors.len() - 1].address as *mut u8;
    let first = cursors[0].address as *const u8;
    // SAFETY: the caller's promise.
    unsafe {
        match piece {
            Piece::Map(kernel) => (kernel.run)(cursors, len),
            Piece::Identity(kernel) => (kernel.start)(result, len),
            Piece::Absorb(kernel) | Piece::Merge(kernel) => {
                let pass =
                    if piece == Piece::Absorb(kernel) { &kernel.first } else { &kernel.combine };
                result.copy_from_nonoverlapping(first, len * kernel.accumulator_bytes);
                (pass.absorb)(result, &cursors[1..], len);
            }
            Piece::Finish(kernel) => (kernel.finish)(first, result, len, cursors[1].extra as usize),
        }
    }
}
