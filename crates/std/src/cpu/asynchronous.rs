//! The CPU's stand-ins for what a GPU does behind its threads' backs: `cp.async` groups, and the
//! transaction barriers that Hopper's copy engine signals.

use std::collections::{HashMap, VecDeque};

use super::runner::{note_progress, wait_for};
use super::{position, with_block, write_shared};

/// The first 4, 8 or 16 bytes of a buffer, on their way to a shared address.
pub struct Piece {
    pub to: u32,
    pub buffer: [u8; 16],
    pub len: usize,
}

impl Piece {
    fn land(&self) {
        let words: [u32; 4] = bytemuck::cast(self.buffer);
        // SAFETY: the kernel has given these bytes to the copy.
        unsafe {
            match self.len {
                4 => write_shared(self.to, words[0]),
                8 => write_shared(self.to, [words[0], words[1]]),
                _ => write_shared(self.to, words),
            }
        }
    }
}

#[derive(Default)]
struct Copies {
    open: Vec<Piece>,
    committed: VecDeque<Vec<Piece>>,
}

#[derive(Default)]
struct Barrier {
    expected: u32,
    arrived: u32,
    bytes_due: i64,
    phase: u32,
    /// For the checked mode: what this phase's arrivals had done, and the last phase's.
    gathering: Vec<u32>,
    published: Vec<u32>,
}

#[derive(Default)]
pub struct Units {
    /// By thread.
    copies: HashMap<usize, Copies>,
    /// By shared address.
    barriers: HashMap<u32, Barrier>,
}

fn with_copies<R>(action: impl FnOnce(&mut Copies) -> R) -> R {
    with_block(|block| action(block.units.copies.entry(position().thread).or_default()))
}

/// The destination holds NaNs until the copy is waited for, so a missing wait shows.
pub fn start_copy(piece: Piece) {
    Piece { buffer: [0xff; 16], ..piece }.land();
    with_copies(|copies| copies.open.push(piece));
}

pub fn commit_copies() {
    with_copies(|copies| copies.committed.push_back(std::mem::take(&mut copies.open)));
}

pub fn finish_copies(pending: usize) {
    while let Some(group) = with_copies(|copies| {
        (copies.committed.len() > pending).then(|| copies.committed.pop_front())?
    }) {
        group.iter().for_each(Piece::land);
    }
}

pub fn init_barrier(address: u32, expected: u32) {
    with_block(|block| {
        block.units.barriers.insert(address, Barrier { expected, ..Barrier::default() })
    });
}

/// Adds arrivals and bytes to wait for; bytes that have landed count as negative.
pub fn signal_barrier(address: u32, arrivals: u32, bytes: i64) {
    with_block(|block| {
        let barrier =
            block.units.barriers.get_mut(&address).expect("the barrier was never initialised");
        if let Some(checker) = &mut block.shared.checker {
            checker.release(position().thread, &mut barrier.gathering);
        }
        barrier.arrived += arrivals;
        barrier.bytes_due += bytes;
        if barrier.arrived == barrier.expected && barrier.bytes_due == 0 {
            (barrier.arrived, barrier.phase) = (0, barrier.phase ^ 1);
            barrier.published = std::mem::take(&mut barrier.gathering);
        }
    });
    note_progress();
}

pub fn wait_barrier(address: u32, phase: u32) {
    wait_for(|| {
        with_block(|block| {
            let barrier =
                block.units.barriers.get(&address).expect("the barrier was never initialised");
            (barrier.phase != phase).then(|| {
                if let Some(checker) = &mut block.shared.checker {
                    checker.acquire(position().thread, &barrier.published);
                }
            })
        })
    });
}
