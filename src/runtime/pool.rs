//! Keeps freed memory for reuse, since the driver's allocator is slow and freeing waits for the GPU.
//!
//! A block comes back at once, with its [`Ledger`]. On the same stream it can be used again right
//! away, which costs no driver call at all.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::current;
use super::ledger::{Ledger, Pending};
use super::timeline::Timeline;
use crate::backend::cpu::memory;
use crate::backend::cuda::{Block, Gpu, Space};
use crate::backend::lock;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

const SMALLEST: usize = 512;

/// How many free blocks of one size a thread may have left busy before it takes the oldest and
/// waits for it. Without a bound, a host that runs ahead of the GPU would fill the card.
const MOST_BUSY: usize = 8;

/// The pool holds at most twice the most that was ever in use, and this much. A tighter bound would
/// have loops free and allocate in every round.
const SLACK: usize = 32 << 20;

pub struct Pool {
    gpu: &'static Gpu,
    space: Space,
    shelves: Mutex<Shelves>,
    /// Nearly [`Shelves::room`], which takes no lock to read.
    room: OwnLine<AtomicUsize>,
    /// What deferred work expects to find.
    promised: AtomicUsize,
}

/// Keeps a value off the cache line of the lock.
#[derive(Default)]
#[repr(align(128))]
struct OwnLine<T>(T);

/// A block that is in use.
pub struct Loan {
    pub block: Block,
    pool: &'static Pool,
    thread: u64,
}

struct Cached {
    block: Block,
    ledger: Ledger,
    /// The thread that took it last.
    thread: u64,
    /// When it came back.
    time: u64,
}

#[derive(Default)]
struct Shelves {
    /// By size, oldest first.
    free: BTreeMap<usize, Vec<Cached>>,
    in_use: usize,
    cached: usize,
    peak: usize,
    limit: Option<usize>,
    /// What the driver had left when it was last asked.
    unallocated: usize,
    clock: u64,
}

/// Sixteen sizes to each doubling, so at most a sixteenth is wasted.
pub fn size_class(bytes: usize) -> usize {
    let step = (bytes.next_power_of_two() / 32).max(SMALLEST);
    (bytes.max(1) + step - 1) & !(step - 1)
}

impl Pool {
    pub fn new(gpu: &'static Gpu, space: Space) -> Self {
        let (shelves, room, promised) = Default::default();
        Self { gpu, space, shelves, room, promised }
    }

    fn change<R>(&self, action: impl FnOnce(&mut Shelves) -> R) -> R {
        let mut shelves: MutexGuard<'_, Shelves> = lock(&self.shelves);
        let result = action(&mut shelves);
        shelves.peak = shelves.peak.max(shelves.in_use);
        // Every thread reads it for every operation, so a small change is not worth a cache miss.
        let room = shelves.room();
        if self.room().abs_diff(room) > room >> 10 {
            self.room.0.store(room, Relaxed);
        }
        result
    }

    /// A block for work that starts on `timeline`, or on the host. `bytes` fits an `isize`.
    pub fn take(
        &'static self,
        bytes: usize,
        timeline: Option<&Arc<Timeline>>,
    ) -> Result<(Loan, Ledger)> {
        self.gpu.ensure_alive()?;
        let (size, thread) = (size_class(bytes), current::thread());
        let reused = self.change(|shelves| shelves.take_clear(size, timeline, thread));
        let (block, ledger) = match reused.or_else(|| self.take_busy(size, timeline, thread)) {
            Some(Cached { block, ledger, .. }) => (block, ledger),
            None => (self.grow(bytes, size)?, Ledger::default()),
        };
        Ok((Loan { block, pool: self, thread }, ledger))
    }

    /// A block whose work turns out to be done, or else one that is worth waiting for or wasting.
    fn take_busy(
        &self,
        size: usize,
        timeline: Option<&Arc<Timeline>>,
        thread: u64,
    ) -> Option<Cached> {
        let oldest: Vec<Pending> = self.change(|shelves| {
            let blocks = shelves.free.get(&size).into_iter().flatten().take(MOST_BUSY);
            blocks.flat_map(|cached| cached.ledger.elsewhere(timeline).cloned()).collect()
        });
        oldest.iter().for_each(|pending| _ = pending.timeline.poll(pending.tick));
        self.change(|shelves| {
            let found = shelves
                .take_clear(size, timeline, thread)
                .or_else(|| shelves.take_own(size, thread));
            found.or_else(|| {
                let is_full = shelves.in_use + shelves.cached + size > shelves.bound(size);
                let larger = shelves.free.range(size + 1..=size.saturating_mul(2));
                let sizes: Vec<usize> = larger.filter(|_| is_full).map(|(&size, _)| size).collect();
                sizes.into_iter().find_map(|size| shelves.take_clear(size, timeline, thread))
            })
        })
    }

    /// A new block. If memory is short, it tries again with nothing cached and nothing rounded up.
    fn grow(&self, bytes: usize, size: usize) -> Result<Block> {
        let is_short = |cause: &Error| cause.kind() == ErrorKind::OutOfMemory;
        match self.allocate(size) {
            Err(cause) if is_short(&cause) => self.empty()?,
            outcome => return outcome,
        }
        match self.allocate(bytes.max(1)) {
            Err(cause) if is_short(&cause) => Err(self.shortage(bytes)?),
            outcome => outcome,
        }
    }

    fn allocate(&self, size: usize) -> Result<Block> {
        // Counting it at once keeps threads from passing the limit together.
        let (evicted, peak) = self.change(|shelves| {
            if shelves.limit.is_some_and(|limit| size > limit.saturating_sub(shelves.in_use)) {
                return Err(error!(OutOfMemory, "the limit is reached"));
            }
            let (bound, peak) = (shelves.bound(size), shelves.peak);
            shelves.in_use += size;
            Ok((shelves.evict(bound), peak))
        })?;
        free(evicted);
        // The system would kill the process sooner than refuse to lock the pages.
        let there = if self.space == Space::Host { memory::ensure_available(size) } else { Ok(()) };
        let block = there.and_then(|()| Block::new(self.gpu, self.space, size));
        if block.is_err() {
            self.change(|shelves| (shelves.in_use, shelves.peak) = (shelves.in_use - size, peak));
        }
        self.survey();
        block
    }

    fn survey(&self) {
        if self.space == Space::Device {
            let unallocated = self.gpu.quietly(self.gpu.free_memory()).unwrap_or(0);
            self.change(|shelves| shelves.unallocated = unallocated);
        }
    }

    fn shortage(&self, bytes: usize) -> Result<Error> {
        let (in_use, limit) = self.change(|shelves| (shelves.in_use, shelves.limit));
        let what = match self.space {
            Space::Device => format!("memory on cuda:{}", self.gpu.ordinal),
            Space::Host => "pinned host memory".into(),
        };
        let bound = match (limit.filter(|&limit| bytes > limit.saturating_sub(in_use)), self.space)
        {
            (Some(limit), _) => format!("a limit of {limit} and "),
            (None, Space::Device) => format!("{} free and ", self.gpu.free_memory()?),
            (None, Space::Host) => String::new(),
        };
        Ok(error!(
            OutOfMemory,
            "out of {what}: asked for {bytes} bytes, with {bound}{in_use} held by arrays"
        ))
    }

    /// Frees all that no array needs.
    fn empty(&self) -> Result<()> {
        let device = super::Device::cuda(self.gpu.ordinal)?;
        if self.space == Space::Device {
            super::tables::clear(device);
        }
        super::lending::reclaim_all(device)?;
        free(self.change(|shelves| shelves.evict(0)));
        self.survey();
        self.gpu.ensure_alive()
    }

    /// Frees all that is cached, and forgets how much was once in use.
    pub fn trim(&self) -> Result<()> {
        self.change(|shelves| shelves.peak = 0);
        self.empty()
    }

    pub fn set_limit(&self, limit: Option<usize>) -> Result<()> {
        free(self.change(|shelves| {
            shelves.limit = limit;
            shelves.evict(shelves.bound(0))
        }));
        self.survey();
        self.gpu.ensure_alive()
    }

    /// The bytes in use, and those cached.
    pub fn usage(&self) -> (usize, usize) {
        self.change(|shelves| (shelves.in_use, shelves.cached))
    }

    /// The bytes that could be taken, as far as the pool knows.
    pub fn room(&self) -> usize {
        self.room.0.load(Relaxed)
    }

    /// Counts on `bytes` for deferred work, if that leaves half the room to other processes and to
    /// waste.
    pub fn promise(&self, bytes: usize) -> bool {
        let more =
            |promised: usize| promised.checked_add(bytes).filter(|&all| all <= self.room() / 2);
        self.promised.fetch_update(Relaxed, Relaxed, more).is_ok()
    }

    /// Ends a [`promise`](Self::promise).
    pub fn redeem(&self, bytes: usize) {
        self.promised.fetch_sub(bytes, Relaxed);
    }
}

impl Loan {
    pub fn give_back(self, ledger: Ledger) {
        let Self { block, pool, thread } = self;
        free(pool.change(|shelves| {
            shelves.in_use -= block.bytes;
            shelves.cached += block.bytes;
            shelves.clock += 1;
            let cached = Cached { block, ledger, thread, time: shelves.clock };
            shelves.free.entry(cached.block.bytes).or_default().push(cached);
            // Arrays from before the limit was set may have exceeded it.
            shelves.evict(shelves.limit.unwrap_or(usize::MAX))
        }));
    }
}

fn free(blocks: Vec<Cached>) {
    for Cached { block, mut ledger, .. } in blocks {
        if !ledger.drain() {
            std::mem::forget(block);
        }
    }
}

impl Shelves {
    fn room(&self) -> usize {
        let allowed = self.limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.in_use));
        allowed.min(self.cached + self.unallocated)
    }

    /// The most that the pool may hold once `more` bytes are in use.
    fn bound(&self, more: usize) -> usize {
        let peak = self.peak.max(self.in_use.saturating_add(more));
        peak.saturating_mul(2).saturating_add(SLACK).min(self.limit.unwrap_or(usize::MAX))
    }

    fn remove(&mut self, size: usize, find: impl Fn(&[Cached]) -> Option<usize>) -> Option<Cached> {
        let shelf = self.free.get_mut(&size)?;
        let at = find(shelf)?;
        let found = if at + 1 == shelf.len() { shelf.pop()? } else { shelf.remove(at) };
        self.cached -= size;
        self.in_use += size;
        Some(found)
    }

    fn take_clear(
        &mut self,
        size: usize,
        timeline: Option<&Arc<Timeline>>,
        thread: u64,
    ) -> Option<Cached> {
        let is_clear = |cached: &Cached| cached.ledger.elsewhere(timeline).next().is_none();
        // Looking at other threads' blocks means reading what those threads are writing.
        let is_own = |cached: &Cached| cached.thread == thread && is_clear(cached);
        self.remove(size, |shelf| {
            shelf.iter().rposition(is_own).or_else(|| shelf.iter().rposition(is_clear))
        })
    }

    /// Another thread's block would make this one wait for that thread's stream.
    fn take_own(&mut self, size: usize, thread: u64) -> Option<Cached> {
        let is_own = |cached: &Cached| cached.thread == thread;
        let mut found = self.remove(size, |shelf| {
            let busy = shelf.iter().filter(|cached| is_own(cached)).count();
            shelf.iter().position(is_own).filter(|_| busy >= MOST_BUSY)
        })?;
        found.ledger.forget_lost();
        Some(found)
    }

    /// Removes the blocks that have been unused longest, until the pool holds at most `bound`.
    fn evict(&mut self, bound: usize) -> Vec<Cached> {
        let mut evicted = Vec::new();
        while self.in_use + self.cached > bound {
            let shelves = self.free.values_mut().filter(|shelf| !shelf.is_empty());
            let Some(shelf) = shelves.min_by_key(|shelf| shelf[0].time) else { break };
            self.cached -= shelf[0].block.bytes;
            evicted.push(shelf.remove(0));
        }
        evicted
    }
}
