//! Runs the threads of a block. They go one after another on a single fiber; a thread that has to
//! wait keeps that fiber, and a new one takes the rest. So independent threads cost a plain loop.

use std::cell::Cell;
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

    /// Calls `body` once for each thread of the block with this number.
    pub fn run(&mut self, block: u64, body: &dyn Fn()) -> Result<(), Fault> {
        let Dimensions { grid, block: block_dim, shared_bytes } = self.dimensions;
        let threads = block_dim.iter().product::<u32>() as usize;
        let block_idx = unflatten(block, grid);
        POSITION.set(Some(Position {
            thread: 0,
            thread_idx: [0; 3],
            block_idx,
            block_dim,
            grid_dim: grid,
        }));
        let set_block = |block| BLOCK.with(|current| drop(current.replace(block)));
        set_block(Some(Block {
            shared: SharedMemory::new(shared_bytes, threads, self.checked),
            meetings: Meetings::new(threads),
            units: Default::default(),
        }));

        let next = Cell::new(0);
        let mut waiting = Vec::new();
        let result = Fault::catch(|| self.schedule(threads, &next, body, &mut waiting));
        for mut fiber in waiting {
            fiber.force_unwind();
            self.stacks.push(fiber.into_stack());
        }
        set_block(None);
        POSITION.set(None);
        result.and_then(|outcome| outcome)
    }

    fn schedule(
        &mut self,
        threads: usize,
        next: &Cell<usize>,
        body: &dyn Fn(),
        waiting: &mut Vec<Fiber>,
    ) -> Result<(), Fault> {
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
        while !waiting.is_empty() {
            PROGRESS.set(false);
            let done = waiting.extract_if(.., |fiber| fiber.resume(()).as_return().is_some());
            self.stacks.extend(done.map(Fiber::into_stack));
            if !PROGRESS.get() {
                let at = position();
                return Err(Fault {
                    message: with_block(|block| block.meetings.describe_deadlock()),
                    place: None,
                    culprit: Some((at.block_idx, at.thread_idx)),
                });
            }
        }
        Ok(())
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
