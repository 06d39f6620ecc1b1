//! One thread: its calls, its registers, and the loop that runs its operations.

use std::ops::Range;

use super::Stop;
use super::memory::{Memory, Request};
use crate::ptx::program::addresses::{FUNCTIONS, LOCAL};
use crate::ptx::program::{Access, FRAME, Function, Op, SPECIALS, Slot};
use crate::ptx::{GARBAGE, Result};

/// The branches after which a thread lets the others run, as it may be polling for one of them.
const TURN: usize = 1 << 16;
const MOST_CALLS: usize = 1000;
/// The most that a local variable can ask for.
const FRAME_ALIGNMENT: usize = 128;

pub type Specials = [u64; SPECIALS.len()];

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    New,
    Ready,
    /// For its warp, or at a barrier.
    Waiting,
    Exited,
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    function: &'a Function,
    /// The operation after the last one that was started.
    next: usize,
    /// Where its slot 0 is among the registers, and its variables in local memory.
    zero: usize,
    local: usize,
}

#[derive(Default)]
pub struct Stack<'a> {
    frames: Vec<Frame<'a>>,
    registers: Vec<u64>,
    local: Vec<u8>,
}

pub struct Thread<'a> {
    pub index: usize,
    pub state: State,
    stack: Stack<'a>,
}

impl<'a> Stack<'a> {
    fn top(&self) -> Frame<'a> {
        *self.frames.last().expect("a live thread is in a function")
    }

    fn push(&mut self, function: &'a Function, specials: &Specials) -> Frame<'a> {
        self.registers.extend(&function.constants);
        let (zero, local) =
            (self.registers.len(), self.local.len().next_multiple_of(FRAME_ALIGNMENT));
        self.registers.extend(specials);
        self.registers.resize(zero + function.registers, GARBAGE);
        self.registers[zero + FRAME as usize] = LOCAL + local as u64;
        self.local.resize(local + function.local_bytes, GARBAGE as u8);
        self.frames.push(Frame { function, next: 0, zero, local });
        self.top()
    }

    /// Copies parameters, each side given as a frame and places in it.
    fn pass(
        &mut self,
        from: (Frame<'_>, &[Range<usize>]),
        to: (Frame<'_>, &[Range<usize>]),
    ) -> Result {
        if !from.1.iter().map(Range::len).eq(to.1.iter().map(Range::len)) {
            return Err("a call's parameters differ from the function's".into());
        }
        for (source, target) in from.1.iter().zip(to.1) {
            let start = from.0.local + source.start;
            self.local.copy_within(start..start + source.len(), to.0.local + target.start);
        }
        Ok(())
    }

    fn call(&mut self, function: &'a Function, arguments: &[Range<usize>]) -> Result {
        if function.ops.is_empty() {
            return Err(format!("the function `{}` is not defined", function.name));
        }
        if self.frames.len() == MOST_CALLS {
            return Err("the stack overflows".into());
        }
        let caller = self.top();
        let specials = *self.registers[caller.zero..].first_chunk().expect("each frame has them");
        let callee = self.push(function, &specials);
        self.pass((caller, arguments), (callee, &function.parameters))
    }

    /// Returns to the caller, if there is one.
    fn pop(&mut self) -> Result<State> {
        let [.., caller, callee] = self.frames[..] else { return Ok(State::Exited) };
        self.frames.pop();
        if let Op::Call { results, .. } = &caller.function.ops[caller.next - 1] {
            self.pass((callee, &callee.function.results), (caller, results))?;
        }
        self.registers.truncate(caller.zero + caller.function.registers);
        self.local.truncate(caller.local + caller.function.local_bytes);
        Ok(State::Ready)
    }
}

impl<'a> Thread<'a> {
    pub fn new(index: usize) -> Self {
        Self { index, state: State::New, stack: Stack::default() }
    }

    pub fn start(&mut self, mut stack: Stack<'a>, kernel: &'a Function, specials: &Specials) {
        stack.frames.clear();
        stack.registers.clear();
        stack.local.clear();
        stack.push(kernel, specials);
        (self.stack, self.state) = (stack, State::Ready);
    }

    pub fn take_stack(&mut self) -> Stack<'a> {
        std::mem::take(&mut self.stack)
    }

    pub fn get(&self, slot: Slot) -> u64 {
        self.stack.registers[self.stack.top().zero.wrapping_add(slot as usize)]
    }

    pub fn set(&mut self, slot: Slot, value: u64) {
        let at = self.stack.top().zero.wrapping_add(slot as usize);
        self.stack.registers[at] = value;
    }

    /// Where in the source the operation that it stopped at comes from.
    pub fn origin(&self) -> usize {
        let Frame { function, next, .. } = self.stack.top();
        function.origins[next.saturating_sub(1)]
    }

    pub fn waits_at(&self) -> Option<&'a Op> {
        let frame = (self.state == State::Waiting).then(|| self.stack.top())?;
        Some(&frame.function.ops[frame.next - 1])
    }

    /// Runs until it exits or waits, or its turn is over.
    pub fn run(&mut self, functions: &'a [Function], memory: &mut Memory<'_>) -> Result<(), Stop> {
        let mut branches = 0;
        while self.state == State::Ready && branches < TURN {
            let mut next = self.stack.top().next;
            let reached = self.run_straight(&mut next, &mut branches, memory);
            self.stack.frames.last_mut().expect("a live thread is in a function").next = next;
            match reached.map_err(Stop::Misuse)? {
                Op::Call { function, arguments, .. } => {
                    let function =
                        functions.get(self.get(*function).wrapping_sub(FUNCTIONS) as usize);
                    let function = function.ok_or_else(|| "a call goes to no function".into());
                    function
                        .and_then(|function| self.stack.call(function, arguments))
                        .map_err(Stop::Misuse)?;
                }
                Op::Return => self.state = self.stack.pop().map_err(Stop::Misuse)?,
                Op::Exit => self.state = State::Exited,
                Op::Trap => return Err(Stop::Trap),
                Op::Warp(_) | Op::Barrier(_) => self.state = State::Waiting,
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs the operations that concern only this frame and memory, and returns the first other one.
    #[inline(always)]
    fn run_straight(
        &mut self,
        next: &mut usize,
        branches: &mut usize,
        memory: &mut Memory<'_>,
    ) -> Result<&'a Op> {
        let (Frame { function, zero, .. }, thread) = (self.stack.top(), self.index);
        let (registers, local) = (&mut self.stack.registers[..], &mut self.stack.local[..]);
        let at = |slot: Slot| zero.wrapping_add(slot as usize);
        let request = |access: &Access, registers: &[u64]| Request {
            thread,
            space: access.space,
            address: registers[at(access.base)].wrapping_add(access.offset as u64),
            bytes: access.element.bytes() * usize::from(access.elements),
            strong: access.strong,
            atomic: false,
        };
        let ops = &function.ops[..];
        loop {
            let op = &ops[*next];
            *next += 1;
            match op {
                &Op::Compute { to, from: [a, b, c, d], ref formula } => {
                    registers[at(to)] = formula(
                        registers[at(a)],
                        registers[at(b)],
                        registers[at(c)],
                        registers[at(d)],
                    );
                }
                Op::Load(access, to) => {
                    let mut bits = memory.read(request(access, registers), local)?;
                    for &to in &to[..access.elements.into()] {
                        registers[at(to)] = access.element.value(bits as u64) as u64;
                        bits >>= access.element.bits;
                    }
                }
                Op::Store(access, from) => {
                    let bits = from[..access.elements.into()].iter().rfold(0, |bits, &from| {
                        bits << access.element.bits
                            | u128::from(access.element.cut(registers[at(from)]))
                    });
                    memory.write(request(access, registers), local, bits)?;
                }
                &Op::Atomic { ref access, to, from: [b, c], ref formula } => {
                    let request = Request { atomic: true, ..request(access, registers) };
                    let old = memory.read(request, local)? as u64;
                    memory.write(
                        request,
                        local,
                        formula(old, registers[at(b)], registers[at(c)], 0).into(),
                    )?;
                    registers[at(to)] = old;
                }
                &Op::Branch { predicate, when, target } => {
                    if (registers[at(predicate)] & 1 == 1) == when {
                        (*next, *branches) = (target, *branches + 1);
                        if *branches >= TURN {
                            return Ok(op);
                        }
                    }
                }
                &Op::Switch { index, len } => match registers[at(index)] as u32 as usize {
                    index if index < len => *next += index,
                    index => return Err(format!("there is no branch target {index}")),
                },
                _ => return Ok(op),
            }
        }
    }
}
