//! A driver stream whose work is numbered.
//!
//! A *tick* names a piece of work without any event. Events appear only once streams share memory.
//! One that is recorded when another stream has to wait covers everything submitted so far, which
//! may be more than was needed; the last few are kept as *checkpoints*, which make waits exact.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::Result;
use crate::backend::cuda::{Marker, Queue};
use crate::backend::lock;

/// Forgetting an earlier wait only costs another.
const REMEMBERED_WAITS: usize = 16;

/// The depth of a pipeline whose stages wait for each other exactly.
const CHECKPOINTS: usize = 8;

/// An event, and the last tick before it.
pub type Checkpoint = (Arc<Marker>, u64);

pub struct Timeline {
    pub queue: Queue,
    id: u64,
    submitted: AtomicU64,
    /// The last tick that the host knows to be done.
    completed: AtomicU64,
    /// The other timelines that this one has waited for, and up to which tick.
    waited: Mutex<Vec<(u64, u64)>>,
    /// Oldest first.
    checkpoints: Mutex<VecDeque<Checkpoint>>,
    /// Read by those who use the queue without a `Stream`, which [`Self::retire`] waits for.
    visitors: RwLock<()>,
}

impl Timeline {
    pub fn new(queue: Queue) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            queue,
            id: COUNT.fetch_add(1, Relaxed),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            waited: Mutex::default(),
            checkpoints: Mutex::default(),
            visitors: RwLock::default(),
        }
    }

    /// Numbers the work that was just enqueued.
    pub fn advance(&self) -> u64 {
        self.submitted.fetch_add(1, AcqRel) + 1
    }

    pub fn is_last(&self, tick: u64) -> bool {
        self.submitted.load(Acquire) == tick
    }

    pub fn has_completed(&self, tick: u64) -> bool {
        self.completed.load(Acquire) >= tick
    }

    /// Notes that the host has seen `tick` done.
    pub fn complete(&self, tick: u64) {
        self.completed.fetch_max(tick, AcqRel);
    }

    pub fn synchronize(&self) -> Result<()> {
        let submitted = self.submitted.load(Acquire);
        self.queue.synchronize().map(|()| self.complete(submitted))
    }

    pub fn is_idle(&self) -> Result<bool> {
        let submitted = self.submitted.load(Acquire);
        let idle = self.queue.is_idle()?;
        if idle {
            self.complete(submitted);
        }
        Ok(idle)
    }

    /// Waits for everything. Nothing uses the queue afterwards, so its owner may destroy it.
    pub fn retire(&self) {
        self.queue.gpu.quietly(self.synchronize());
        drop(self.visitors.write());
    }

    /// Runs `visit` unless `tick` is known to be done, and so never on a retired queue.
    fn unless_done<R>(&self, tick: u64, visit: impl FnOnce() -> R) -> Option<R> {
        let _visitor = self.visitors.read().unwrap_or_else(PoisonError::into_inner);
        (!self.has_completed(tick)).then(visit)
    }

    /// Makes the host wait for `tick`.
    pub fn wait_for(&self, tick: u64) -> Result<()> {
        let wait = || match self.checkpoint_after(tick) {
            Some((marker, reached)) => marker.synchronize().map(|()| self.complete(reached)),
            None => self.synchronize(),
        };
        self.unless_done(tick, wait).unwrap_or(Ok(()))
    }

    /// Whether `tick` is done, asking the driver if need be. A failure will surface elsewhere.
    pub fn poll(&self, tick: u64) -> bool {
        self.unless_done(tick, || self.queue.gpu.quietly(self.is_idle()) == Some(true))
            .unwrap_or(true)
    }

    /// Records `marker` here, and returns the last tick that it certainly covers.
    pub fn mark(&self, marker: &Marker) -> Result<u64> {
        let reached = self.submitted.load(Acquire);
        marker.record(&self.queue).map(|()| reached)
    }

    /// Records an event after everything submitted so far.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let mut checkpoints = lock(&self.checkpoints);
        let oldest = (checkpoints.len() == CHECKPOINTS).then(|| checkpoints.pop_front()).flatten();
        // An event that a thread is still waiting for must stay where it is.
        let marker = match oldest.filter(|(marker, _)| Arc::strong_count(marker) == 1) {
            Some((marker, _)) => marker,
            None => Arc::new(Marker::new(self.queue.gpu, false)?),
        };
        let reached = self.mark(&marker)?;
        checkpoints.push_back((marker.clone(), reached));
        Ok((marker, reached))
    }

    fn checkpoint_after(&self, tick: u64) -> Option<Checkpoint> {
        lock(&self.checkpoints).iter().find(|(_, reached)| *reached >= tick).cloned()
    }

    /// An event that follows `tick`, unless that is known to be done.
    pub fn cover(&self, tick: u64) -> Result<Option<Checkpoint>> {
        let find = || self.checkpoint_after(tick).map_or_else(|| self.checkpoint(), Ok);
        self.unless_done(tick, find).transpose()
    }

    /// Makes later work here wait for `marker`, which covers `other` up to `reached`.
    pub fn wait(&self, marker: &Marker, other: &Timeline, reached: u64) -> Result<()> {
        self.queue.wait(marker)?;
        let mut waited = lock(&self.waited);
        let earlier = waited.iter().position(|&(id, _)| id == other.id).map(|at| waited.remove(at));
        waited.insert(0, (other.id, earlier.map_or(reached, |(_, tick)| tick.max(reached))));
        waited.truncate(REMEMBERED_WAITS);
        Ok(())
    }

    /// Makes later work here wait for `other`'s `tick`, and returns whether that took a new wait.
    pub fn follow(&self, other: &Timeline, tick: u64) -> Result<bool> {
        let covers = |&(id, reached): &(u64, u64)| id == other.id && reached >= tick;
        if self.id == other.id || lock(&self.waited).iter().any(covers) {
            return Ok(false);
        }
        let Some((marker, reached)) = other.cover(tick)? else { return Ok(false) };
        self.wait(&marker, other, reached).map(|()| true)
    }
}
