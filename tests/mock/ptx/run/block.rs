//! Taking turns among the threads of a block.

use super::barriers::Barriers;
use super::memory::Memory;
use super::thread::{Specials, Stack, State, Thread};
use super::{Failure, WARP, coordinates, warp};
use crate::launches::Dimensions;
use crate::ptx::Result;
use crate::ptx::program::Function;

/// The turns that threads may use up in one block. It takes some seconds to get there.
const MOST_TURNS: usize = 1 << 14;

pub struct Block<'a> {
    functions: &'a [Function],
    kernel: &'a Function,
    dimensions: Dimensions,
    memory: Memory<'a>,
    threads: Vec<Thread<'a>>,
    /// Those of threads that have exited. Threads that never wait all use one, which stays cached.
    spare: Vec<Stack<'a>>,
}

/// In the order of [`SPECIALS`](crate::ptx::program::SPECIALS).
fn specials(dimensions: Dimensions, block: [u64; 3], thread: usize) -> Specials {
    let (lane, warp) = ((thread % WARP) as u64, (thread / WARP) as u64);
    let (own, lower) = (1 << lane, (1 << lane) - 1);
    let [a, b, c] = coordinates(thread as u64, dimensions.block);
    let ([d, e, f], [g, h, i]) = (dimensions.block.map(u64::from), block);
    let ([j, k, l], shared) = (dimensions.grid.map(u64::from), dimensions.shared_bytes.into());
    [
        a,
        b,
        c,
        d,
        e,
        f,
        g,
        h,
        i,
        j,
        k,
        l,
        lane,
        warp,
        shared,
        WARP as u64,
        own,
        lower,
        own | lower,
        !(own | lower),
        !lower,
        0,
    ]
}

impl<'a> Block<'a> {
    pub fn new(
        functions: &'a [Function],
        kernel: &'a Function,
        dimensions: Dimensions,
        memory: Memory<'a>,
    ) -> Self {
        let threads =
            (0..dimensions.block.iter().product::<u32>() as usize).map(Thread::new).collect();
        Self { functions, kernel, dimensions, memory, threads, spare: Vec::new() }
    }

    pub fn origin_of(&self, thread: usize) -> usize {
        self.threads[thread].origin()
    }

    pub fn run(&mut self, position: [u64; 3]) -> Result<(), Failure> {
        self.memory.shared.start_block();
        self.threads.iter_mut().for_each(|thread| thread.state = State::New);
        let (mut barriers, mut turns) = (Barriers::default(), 0);
        loop {
            for first in (0..self.threads.len()).step_by(WARP).rev() {
                self.run_warp(position, first, &mut turns)?;
            }
            if barriers.release(&mut self.threads)? {
                self.memory.shared.sync_block();
            }
            if !self.threads.iter().any(|thread| thread.state == State::Ready) {
                return match self.threads.iter().rposition(|thread| thread.state == State::Waiting)
                {
                    Some(thread) => {
                        Err(Failure::misuse(thread, "it waits for threads that never come"))
                    }
                    None => Ok(()),
                };
            }
        }
    }

    fn run_warp(
        &mut self,
        position: [u64; 3],
        first: usize,
        turns: &mut usize,
    ) -> Result<(), Failure> {
        let end = self.threads.len().min(first + WARP);
        let lanes = &mut self.threads[first..end];
        loop {
            for thread in lanes.iter_mut().rev() {
                match thread.state {
                    State::New => {
                        let specials = specials(self.dimensions, position, thread.index);
                        thread.start(self.spare.pop().unwrap_or_default(), self.kernel, &specials);
                    }
                    State::Ready => {}
                    State::Waiting | State::Exited => continue,
                }
                thread
                    .run(self.functions, &mut self.memory)
                    .map_err(|stop| Failure { thread: thread.index, stop })?;
                *turns += usize::from(thread.state == State::Ready);
                if thread.state == State::Exited {
                    self.spare.push(thread.take_stack());
                } else if *turns > MOST_TURNS {
                    return Err(Failure::misuse(thread.index, "a loop does not end"));
                }
            }
            // A thread whose turn ran out may be waiting for another warp.
            let spinning = lanes.iter().any(|thread| thread.state == State::Ready);
            if !warp::release(lanes, &mut self.memory.shared)? || spinning {
                return Ok(());
            }
        }
    }
}
