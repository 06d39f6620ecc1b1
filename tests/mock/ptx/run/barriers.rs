//! The barriers of a block.

use super::Failure;
use super::thread::{State, Thread};
use super::warp::tally;
use crate::ptx::Result;
use crate::ptx::program::{Barrier, Op};

const BARRIERS: usize = 16;

#[derive(Default)]
pub struct Barriers {
    /// At each, the threads that have arrived and gone on.
    passed: [usize; BARRIERS],
}

impl Barriers {
    /// Lets threads leave the barriers that are complete, and says whether there was any.
    pub fn release(&mut self, threads: &mut [Thread<'_>]) -> Result<bool, Failure> {
        let mut waiting: [Vec<(usize, Barrier)>; BARRIERS] = Default::default();
        let mut needed = [0; BARRIERS];
        let live = threads.iter().filter(|thread| thread.state != State::Exited).count();
        for thread in threads.iter_mut() {
            let Some(&Op::Barrier(barrier)) = thread.waits_at() else { continue };
            let number = thread.get(barrier.number) as u32 as usize;
            if number >= BARRIERS {
                return Err(Failure::misuse(thread.index, format!("there is no barrier {number}")));
            }
            needed[number] =
                barrier.threads.map_or(live, |count| thread.get(count) as u32 as usize);
            if barrier.waits {
                waiting[number].push((thread.index, barrier));
            } else {
                self.passed[number] += 1;
                thread.state = State::Ready;
            }
        }
        let mut released = false;
        for (number, waiting) in waiting.iter().enumerate() {
            if !waiting.is_empty() && waiting.len() + self.passed[number] >= needed[number] {
                let passed = self.passed[number].min(needed[number].saturating_sub(1));
                self.passed[number] -= passed;
                complete(threads, &waiting[..needed[number] - passed])?;
                released = true;
            }
        }
        Ok(released)
    }
}

fn complete(threads: &mut [Thread<'_>], members: &[(usize, Barrier)]) -> Result<(), Failure> {
    // Warps with different jobs meet at barriers with a count, each at an instruction of its own.
    let strays = |pair: &&[(usize, Barrier)]| {
        let [(first, _), (second, barrier)] = [pair[0], pair[1]];
        barrier.aligned
            && barrier.threads.is_none()
            && threads[first].origin() != threads[second].origin()
    };
    if let Some(pair) = members.windows(2).find(strays) {
        return Err(Failure::misuse(
            pair[1].0,
            format!("thread {} waits at another barrier", pair[0].0),
        ));
    }
    let agrees = |&&(thread, barrier): &&(usize, Barrier)| {
        barrier.vote.is_some_and(|(_, predicate, _)| threads[thread].get(predicate) & 1 == 1)
    };
    let ayes = members.iter().filter(agrees).count();
    for &(thread, barrier) in members {
        if let Some((vote, _, to)) = barrier.vote {
            threads[thread].set(to, tally(vote, ayes, members.len()));
        }
        threads[thread].state = State::Ready;
    }
    Ok(())
}
