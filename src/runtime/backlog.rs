//! Deferred work, and what keeps the deferring invisible.
//!
//! Each stream has a backlog of operations that it has been given and has not started, so that the
//! engine can fuse them. The runtime does not know what they are. It starts them when something
//! could tell the difference: any other work or wait on that stream, and, through the *marks* that
//! they leave on their storages, any conflicting use from elsewhere.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;

use super::work::Sink;
use super::{Access, Storage, Stream, capture, current};
use crate::Result;
use crate::backend::lock;

/// The engine's list of operations.
pub trait Deferred: Any + Send {
    /// Starts them all, and leaves the list empty even if it fails.
    fn start(&mut self, sink: &Sink) -> Result<()>;
}

pub struct Backlog {
    pub sink: Sink,
    /// Whether it belongs to a capture, rather than to a stream.
    captured: bool,
    /// Locked while the operations are being started, so that whoever needs them waits for that.
    list: Mutex<Option<Box<dyn Deferred>>>,
    occupied: AtomicBool,
    /// How often it has been emptied. Marks from before then are void.
    round: AtomicU64,
}

/// Says that a backlog has work for a storage.
pub(super) struct Mark {
    backlog: Arc<Backlog>,
    round: u64,
    writes: bool,
}

impl Mark {
    fn is_void(&self) -> bool {
        self.round < self.backlog.round.load(Acquire)
    }
}

/// A storage, and whether an operation writes it.
pub type Touch<'a> = (&'a Arc<Storage>, bool);

type Rivals = SmallVec<[Arc<Backlog>; 1]>;

impl Backlog {
    pub(super) fn new(sink: Sink, captured: bool) -> Arc<Self> {
        let (list, occupied, round) = Default::default();
        Arc::new(Self { sink, captured, list, occupied, round })
    }

    /// Lets `push` add an operation to the list, unless one of its storages has a defect to report.
    /// Returns whether it was added, which `push` may decline too.
    pub fn add<L: Deferred + Default>(
        self: &Arc<Self>,
        touches: &[Touch<'_>],
        push: impl FnOnce(&mut L) -> bool,
    ) -> bool {
        let (mut list, mut rivals) = (lock(&self.list), Rivals::new());
        if !self.captured && !self.mark(touches, &mut rivals) {
            return false;
        }
        if !rivals.is_empty() {
            drop(list);
            rivals.drain(..).for_each(|rival| rival.flush_quietly());
            // Rivals that came meanwhile race with this call, so either order is right.
            list = lock(&self.list);
            if !self.mark(touches, &mut rivals) {
                return false;
            }
        }
        let list: &mut dyn Any = &mut **list.get_or_insert_with(|| Box::new(L::default()));
        let added = push(list.downcast_mut().expect("there is one kind of list"));
        if added {
            self.occupied.store(true, Release);
        }
        added
    }

    fn mark(self: &Arc<Self>, touches: &[Touch<'_>], rivals: &mut Rivals) -> bool {
        let round = self.round.load(Relaxed);
        for &(storage, writes) in touches {
            let mut state = storage.state();
            if state.defect.is_some() && !storage.is_initialised() {
                return false;
            }
            let is_ours = |mark: &Mark| Arc::ptr_eq(&mark.backlog, self);
            if !state.marks.iter().all(is_ours) {
                state.marks.retain(|mark| is_ours(mark) || !mark.is_void());
                let others = state.marks.iter().filter(|mark| !is_ours(mark));
                let conflicting = others.filter(|mark| writes || mark.writes);
                rivals.extend(conflicting.map(|mark| mark.backlog.clone()));
            }
            match state.marks.iter_mut().find(|mark| is_ours(mark)) {
                Some(mark) => {
                    mark.writes = writes || (mark.writes && mark.round == round);
                    mark.round = round;
                }
                None => state.marks.push(Mark { backlog: self.clone(), round, writes }),
            }
        }
        true
    }

    /// Starts everything in it. Whatever could not be started passes the error on to its results.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { self.start() }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.occupied.load(Acquire)
    }

    fn start(&self) -> Result<()> {
        let mut list = lock(&self.list);
        let mut start = || list.as_mut().map_or(Ok(()), |list| list.start(&self.sink));
        let outcome = if self.captured { start() } else { capture::suspended(start) };
        self.round.store(self.round.load(Relaxed) + 1, Release);
        self.occupied.store(false, Release);
        outcome
    }

    pub(super) fn flush_quietly(&self) {
        let outcome = self.flush();
        self.sink.device.card().map(|card| card.gpu.quietly(outcome));
    }

    /// For the end of its stream. Void marks may keep the backlog itself alive for long.
    pub(super) fn close(&self) {
        self.flush_quietly();
        *lock(&self.list) = None;
    }
}

/// The backlogs of one GPU's streams.
#[derive(Default)]
pub struct Backlogs {
    all: Mutex<Vec<Weak<Backlog>>>,
    /// The most room that the pool had when any of their work was deferred.
    expected_room: AtomicUsize,
}

impl Backlogs {
    pub(super) fn insert(&self, backlog: &Arc<Backlog>) {
        let mut all = lock(&self.all);
        if all.len() == all.capacity() {
            all.retain(|backlog| backlog.strong_count() > 0);
        }
        all.push(Arc::downgrade(backlog));
    }

    fn alive(&self) -> Vec<Arc<Backlog>> {
        lock(&self.all).iter().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn flush(&self) -> Result<()> {
        self.alive().iter().map(|backlog| backlog.flush()).fold(Ok(()), Result::and)
    }

    /// Comes before work is deferred while the pool has `room`.
    #[inline]
    pub fn expect_room(&self, room: usize) {
        if self.is_short(room) {
            self.claim_memory();
        }
        if room > self.expected_room.load(Relaxed) {
            self.expected_room.fetch_max(room, Relaxed);
        }
    }

    /// Comes before other work takes `bytes` of the pool's `room`.
    pub(super) fn make_way(&self, bytes: usize, room: usize) {
        if bytes > room / 4 || self.is_short(room - bytes) {
            self.claim_memory();
        }
    }

    /// Deferred work counts on up to half the room that it saw, which nothing sets aside. So it has
    /// to start once a quarter is gone.
    fn is_short(&self, room: usize) -> bool {
        room < self.expected_room.load(Relaxed) / 4 * 3
    }

    /// Starts all deferred work. Its errors go to its results, not to whoever needs the memory.
    fn claim_memory(&self) {
        self.expected_room.store(0, Relaxed);
        self.alive().iter().for_each(|backlog| backlog.flush_quietly());
    }
}

/// The backlogs that a thread has added to, which are started when it ends.
struct Unfinished(RefCell<Vec<Weak<Backlog>>>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        let backlogs = self.0.get_mut().iter().filter_map(Weak::upgrade);
        backlogs.for_each(|backlog| backlog.flush_quietly());
    }
}

thread_local! {
    static UNFINISHED: Unfinished = const { Unfinished(RefCell::new(Vec::new())) };
    static EAGER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body` with none of this thread's operations deferred.
pub fn eagerly<R>(body: impl FnOnce() -> R) -> R {
    let outer = EAGER.replace(true);
    current::restoring(body, || EAGER.set(outer))
}

/// Lends the backlog in which an operation for `stream` may wait, if there is one.
///
/// Outside a capture nothing waits that could be seen behind the runtime's back: through a guard,
/// a raw pointer or a borrowed stream. Nor does the CPU's work, which is done when its call returns.
/// Reading imported memory may wait, since its producer must not write it before a hand-over.
///
/// A write to shared memory never waits, so fusion may take different storages to be apart.
pub fn offer<R>(
    stream: &Stream,
    touches: &[Touch<'_>],
    action: impl FnOnce(&Arc<Backlog>) -> R,
) -> Result<Option<R>> {
    if EAGER.get() {
        return Ok(None);
    }
    if capture::is_active() {
        if touches.iter().any(|&(storage, writes)| writes && storage.is_shared()) {
            return Ok(None);
        }
        return capture::backlog(stream).map(|backlog| Some(action(&backlog)));
    }
    let is_hidden = |&(storage, writes): &Touch<'_>| {
        !(storage.on_host || storage.is_exposed() || (writes && storage.is_shared()))
    };
    if stream.device().is_cpu() || stream.is_borrowed() || !touches.iter().all(is_hidden) {
        return Ok(None);
    }
    let backlog = stream.backlog();
    let remember = |unfinished: &Unfinished| {
        let mut known = unfinished.0.borrow_mut();
        if !known.iter().rev().any(|known| known.as_ptr() == Arc::as_ptr(backlog)) {
            known.retain(|known| known.upgrade().is_some_and(|it| it.occupied.load(Acquire)));
            known.push(Arc::downgrade(backlog));
        }
    };
    Ok(UNFINISHED.try_with(remember).ok().map(|()| action(backlog)))
}

/// Starts the deferred work that conflicts with a use of these storages.
pub fn settle_touches<'a>(touches: impl IntoIterator<Item = Touch<'a>>) {
    let may_be_marked = |(storage, _): &Touch<'_>| !storage.on_host || storage.is_shared();
    for (storage, writes) in touches.into_iter().filter(may_be_marked) {
        let mut rivals = Rivals::new();
        for mark in &storage.state().marks {
            if (writes || mark.writes) && !mark.is_void() {
                rivals.push(mark.backlog.clone());
            }
        }
        rivals.iter().for_each(|rival| rival.flush_quietly());
    }
}

/// Starts the deferred work that conflicts with `accesses`.
pub fn settle(accesses: &[Access<'_>]) {
    settle_touches(accesses.iter().map(|access| (access.storage, access.claim().writes)));
}

/// Starts the deferred work that must precede new work on `stream`.
pub fn clear_way<'a>(stream: &Stream, touches: impl IntoIterator<Item = Touch<'a>>) -> Result<()> {
    if capture::is_active() {
        return capture::flush();
    }
    stream.backlog().flush()?;
    settle_touches(touches);
    Ok(())
}

/// Comes before `bytes` are allocated. Had nothing been deferred, earlier operations would have
/// taken and returned their memory by now, so they go first: those of `stream` always, and all
/// others when memory is getting short.
pub fn make_room(stream: &Stream, bytes: usize) {
    if capture::is_active() {
        // The capture keeps its failure, which must not become that of a storage from outside it.
        _ = capture::flush();
    }
    stream.backlog().flush_quietly();
    if let Some(card) = stream.device().card() {
        card.backlogs.make_way(bytes, card.device_pool.room());
    }
}
