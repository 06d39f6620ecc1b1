//! Runs the threads of a block. They go one after another on a single fiber; a thread that has to
//! wait keeps that fiber, and a new one takes the rest. So independent threads cost a plain loop.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::memory::SharedMemory;
use super::sync::Meetings;
use super::{BLOCK, Block, Dimensions, POSITION, Position, panics, position, with_block};

/// Address space only; twice the most that a GPU gives a thread.
const STACK_BYTES: usize = 1 << 20;

/// Mapping a stack costs more than running most threads, so stacks outlive launches.
static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

type Fiber = Coroutine<(), (), ()>;

thread_local! {
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(std::ptr::null()) };
    /// Set by whatever may end another thread's wait. A round without it is a deadlock.
    static PROGRESS: Cell<bool> = const { Cell::new(false) };
}

/// Why a kernel stopped.
#[derive(Clone, Debug)]
pub struct Fault {
    pub message: String,
    /// File and line.
    pub place: Option<String>,
    /// The block and the thread.
    pub culprit: Option<([u32; 3], [u32; 3])>,
}

impl Fault {
    /// Runs kernel code, and turns its panic into a fault instead of printing it.
    pub fn catch<R>(body: impl FnOnce() -> R) -> Result<R, Fault> {
        panics::catch(body).map_err(|(message, place)| {
            let culprit = POSITION.get().map(|at| (at.block_idx, at.thread_idx));
            Fault { message, place, culprit }
        })
    }
}

/// A block between two of its turns.
struct Paused {
    block: Option<Block>,
    position: Position,
    waiting: Vec<Fiber>,
}

impl Paused {
    /// Sets the running block aside.
    fn take(waiting: Vec<Fiber>) -> Self {
        Self { block: BLOCK.with(|block| block.take()), position: position(), waiting }
    }

    fn restore(self) -> Vec<Fiber> {
        set_block(self.block);
        POSITION.set(Some(self.position));
        self.waiting
    }
}

fn set_block(block: Option<Block>) {
    BLOCK.with(|current| drop(current.replace(block)));
}

/// Runs blocks of one launch on the calling thread.
pub struct BlockRunner {
    dimensions: Dimensions,
    checked: bool,
    stacks: Vec<DefaultStack>,
}

impl BlockRunner {
    pub fn new(dimensions: Dimensions, checked: bool) -> Self {
        Self { dimensions, checked, stacks: Vec::new() }
    }

    /// Calls `body` once for each thread of the blocks with these numbers. Several blocks take
    /// turns, so they may wait for each other.
    pub fn run(&mut self, blocks: Range<u64>, body: &dyn Fn()) -> Result<(), Fault> {
        let (next, mut unfinished) = (Cell::new(0), VecDeque::new());
        let mut outcome = blocks.into_iter().try_for_each(|block| {
            self.begin(block);
            let mut waiting = Vec::new();
            let started = Fault::catch(|| self.start(&next, body, &mut waiting));
            if !waiting.is_empty() {
                unfinished.push_back(Paused::take(waiting));
            }
            started
        });
        while let Some(paused) = unfinished.pop_front() {
            let mut waiting = paused.restore();
            outcome = outcome.and_then(|()| {
                Fault::catch(|| self.resume(&mut waiting)).and_then(|outcome| outcome)
            });
            if outcome.is_err() {
                for mut fiber in waiting {
                    fiber.force_unwind();
                    self.stacks.push(fiber.into_stack());
                }
            } else if !waiting.is_empty() {
                unfinished.push_back(Paused::take(waiting));
            }
        }
        set_block(None);
        POSITION.set(None);
        outcome
    }

    fn begin(&self, block: u64) {
        let Dimensions { grid, block: block_dim, shared_bytes, .. } = self.dimensions;
        POSITION.set(Some(Position {
            thread: 0,
            thread_idx: [0; 3],
            block_idx: unflatten(block, grid),
            block_dim,
            grid_dim: grid,
        }));
        set_block(Some(Block {
            shared: SharedMemory::new(shared_bytes, self.threads(), self.checked),
            meetings: Meetings::new(self.threads()),
            units: Default::default(),
        }));
    }

    fn threads(&self) -> usize {
        self.dimensions.block.iter().product::<u32>() as usize
    }

    /// Runs each thread until it returns or has to wait. `next` counts those that have started.
    fn start(&mut self, next: &Cell<usize>, body: &dyn Fn(), waiting: &mut Vec<Fiber>) {
        let threads = self.threads();
        next.set(0);
        while next.get() < threads {
            let run_threads = move |yielder: &Yielder<(), ()>, ()| {
                YIELDER.set(yielder);
                while next.get() < threads {
                    enter(next.replace(next.get() + 1));
                    body();
                    with_block(|block| block.meetings.leave(position().thread));
                }
            };
            // SAFETY: `run` finishes or unwinds every fiber before `next` and `body` end.
            let mut fiber = unsafe { Fiber::with_stack_unchecked(self.stack(), run_threads) };
            match fiber.resume(()) {
                CoroutineResult::Yield(()) => waiting.push(fiber),
                CoroutineResult::Return(()) => self.stacks.push(fiber.into_stack()),
            }
        }
    }

    /// Gives each waiting thread one turn.
    fn resume(&mut self, waiting: &mut Vec<Fiber>) -> Result<(), Fault> {
        PROGRESS.set(false);
        let done = waiting.extract_if(.., |fiber| fiber.resume(()).as_return().is_some());
        self.stacks.extend(done.map(Fiber::into_stack));
        if PROGRESS.get() {
            return Ok(());
        }
        let at = position();
        Err(Fault {
            message: with_block(|block| block.meetings.describe_deadlock()),
            place: None,
            culprit: Some((at.block_idx, at.thread_idx)),
        })
    }

    fn stack(&mut self) -> DefaultStack {
        let spare = || SPARE_STACKS.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let fresh = || DefaultStack::new(STACK_BYTES).expect("no memory for a thread's stack");
        self.stacks.pop().or_else(spare).unwrap_or_else(fresh)
    }
}

impl Drop for BlockRunner {
    fn drop(&mut self) {
        SPARE_STACKS.lock().unwrap_or_else(PoisonError::into_inner).append(&mut self.stacks);
    }
}

fn unflatten(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    if number < x {
        return [number as u32, 0, 0];
    }
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

fn enter(thread: usize) {
    let at = position();
    POSITION.set(Some(Position {
        thread,
        thread_idx: unflatten(thread as u64, at.block_dim),
        ..at
    }));
}

fn suspend() {
    let (at, yielder) = (position(), YIELDER.get());
    // SAFETY: there is a position only inside a fiber, which set `YIELDER` to its own yielder.
    unsafe { (*yielder).suspend(()) };
    YIELDER.set(yielder);
    POSITION.set(Some(at));
}

pub fn note_progress() {
    PROGRESS.set(true);
}

/// Lets the block's other threads run until `ready` gives a value.
pub fn wait_for<R>(mut ready: impl FnMut() -> Option<R>) -> R {
    loop {
        if let Some(result) = ready() {
            note_progress();
            return result;
        }
        suspend();
    }
}

/// Lets the block's other threads run once.
pub fn pause() {
    suspend();
    note_progress();
}
