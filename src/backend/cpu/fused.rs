//! A fused program on the CPU: each function in turn, over a run that stays in the cache.

use std::cell::Cell;

use cuda_std::__private::Cursor;
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::map::walk;
use crate::Result;
use crate::backend::plan::{MapPlan, Node, Piece, Program, Value};

/// # Safety
///
/// The plan must describe live memory that nothing else uses meanwhile, with the program's ports.
pub unsafe fn fused(program: &Program, plan: &MapPlan) -> Result<()> {
    let prepare = |longest| {
        let mut machine = Machine::new(program, longest);
        // SAFETY: the cursors describe that many contiguous elements of each port.
        move |ports: &[Cursor], len, name: &Cell<_>| unsafe { machine.run(plan, ports, len, name) }
    };
    // SAFETY: the caller's promise.
    unsafe { walk("fused", plan, prepare) }
}

struct Machine<'a> {
    program: &'a Program,
    /// Where each node's results are.
    results: Vec<SmallVec<[Cursor; 1]>>,
    _buffers: Vec<Buffer>,
}

impl<'a> Machine<'a> {
    /// A buffer serves a later node once its own has been used for the last time.
    fn new(program: &'a Program, longest: usize) -> Self {
        let mut last_use: Vec<usize> = (0..program.nodes.len()).collect();
        for (at, node) in program.nodes.iter().enumerate() {
            node.arguments().iter().for_each(|value| last_use[value.node as usize] = at);
        }
        program.stores.iter().for_each(|value| last_use[value.node as usize] = usize::MAX);

        // With its element's size, and the node after which it is free.
        let mut buffers: Vec<(Buffer, usize, usize)> = Vec::new();
        let mut place = |at: usize, bytes: usize| {
            let free = buffers.iter().position(|&(_, size, until)| size == bytes && until < at);
            let free = free.unwrap_or_else(|| {
                buffers.push((Buffer::new(longest * bytes), bytes, 0));
                buffers.len() - 1
            });
            buffers[free].2 = last_use[at];
            Cursor { address: buffers[free].0.address(), ..Cursor::default() }
        };
        let results = program.nodes.iter().enumerate().map(|(at, node)| match node {
            Node::Call(piece, _) => {
                piece.results().iter().map(|kind| place(at, kind.bytes())).collect()
            }
            _ => [Cursor::default()].into(),
        });
        let results = results.collect();
        Self {
            program,
            results,
            _buffers: buffers.into_iter().map(|(buffer, ..)| buffer).collect(),
        }
    }

    fn cursor(&self, value: &Value) -> Cursor {
        self.results[value.node as usize][value.result as usize]
    }

    unsafe fn run(&mut self, plan: &MapPlan, ports: &[Cursor], len: usize, name: &Cell<&str>) {
        for (at, node) in self.program.nodes.iter().enumerate() {
            match node {
                Node::Input(port) => self.results[at][0] = ports[*port as usize],
                Node::Call(piece, arguments) => {
                    let arguments = arguments.iter().map(|value| self.cursor(value));
                    let cursors: SmallVec<[_; 12]> =
                        arguments.chain(self.results[at].iter().copied()).collect();
                    name.set(piece.name());
                    // SAFETY: the caller's promise, and the buffers hold the longest run.
                    unsafe { call(*piece, &cursors, len) };
                }
                Node::Total(..) => unreachable!("the CPU fuses only short reductions"),
            }
        }
        for (value, port) in self.program.stores.iter().zip(plan.inputs..) {
            let (from, bytes) = (self.cursor(value).address, plan.ports[port].kind.bytes());
            // SAFETY: the caller's promise; a stored value is in a buffer.
            unsafe {
                (ports[port].address as *mut u8).copy_from_nonoverlapping(from as _, len * bytes)
            };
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
