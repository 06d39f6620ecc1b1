//! The operations that a stream has been given and has not started.

use std::sync::Arc;

use smallvec::SmallVec;

use super::cadence::Cadence;
use super::plans::Plans;
use super::policy::{self, Policy};
use super::record::Record;
use super::{compiler, lower};
use crate::backend::plan::Port;
use crate::runtime::backlog::{self, Backlog, Deferred, Touch};
use crate::runtime::work::Sink;
use crate::runtime::{Access, Storage, Stream, capture, kernels, pool};
use crate::{Device, Result};

/// A storage that the operations use.
pub struct Slot {
    /// Let go of after its last use, so that a temporary's memory serves the next one.
    pub storage: Option<Arc<Storage>>,
    last_use: usize,
}

/// The full lists that a capture sets aside. A loop's body needs only a few to come round.
const MOST_FULL_LISTS: usize = 64;

/// Operations that are planned together.
#[derive(Default)]
struct List {
    records: Vec<Record>,
    slots: Vec<Slot>,
}

#[derive(Default)]
struct Pending {
    /// In a capture, the lists before `list`. They wait so that their kernels compile side by side.
    full: Vec<List>,
    list: List,
    /// The size of the storages that have no memory yet.
    unbound_bytes: usize,
    /// What the pool has promised for those.
    promised: usize,
    cadence: Cadence,
    plans: Plans,
}

/// Gives an operation to this thread's current stream on `device`. Its slots are places in `touches`.
#[inline]
pub fn submit(device: Device, record: &mut Record, touches: &[Touch<'_>]) -> Result<()> {
    let unfused = capture::is_active().then(|| (record.launches(), accesses(record, touches)));
    device.with_stream(|stream| {
        let defer = |backlog: &Arc<Backlog>| defer(backlog, record, touches);
        let waits = policy::current()? != Policy::Off
            && backlog::offer(stream, touches, defer)?.transpose()? == Some(true);
        if waits { Ok(()) } else { start(stream, record.take(), touches) }
    })?;
    if let Some((launches, accesses)) = unfused {
        capture::count(launches, &accesses);
    }
    Ok(())
}

/// What an operation does to its storages if it is not fused.
fn accesses<'a>(record: &Record, touches: &[Touch<'a>]) -> Vec<Access<'a>> {
    let access = |(i, port): (usize, &Port)| {
        let (bytes, how) = lower::usage((i, port), record.axes.iter(), record.input_count());
        Access { storage: touches[port.slot as usize].0, bytes, how }
    };
    record.reads().chain(record.writes()).map(access).collect()
}

/// Takes the record unless it cannot wait, and returns whether it did.
fn defer(backlog: &Arc<Backlog>, record: &mut Record, touches: &[Touch<'_>]) -> Result<bool> {
    let device = backlog.sink.device;
    // A function that has no GPU code is its own call's error, and a lost context is.
    if let Some(card) = device.card() {
        card.gpu.ensure_alive()?;
        kernels::function(card, record.function.entry())?;
        card.backlogs.expect_room(card.device_pool.room());
    }
    let mut add =
        || backlog.add(touches, |pending: &mut Pending| pending.push(device, record, touches));
    let added = add() || {
        if capture::is_active() { capture::flush() } else { backlog.flush() }?;
        add()
    };
    capture::reserve(touches);
    Ok(added)
}

fn start(stream: &Stream, record: Record, touches: &[Touch<'_>]) -> Result<()> {
    backlog::clear_way(stream, touches.iter().copied())?;
    touches.iter().try_for_each(|(storage, _)| storage.ensure_bound())?;
    if let bytes @ 1.. = record.scratch_bytes() {
        backlog::make_room(stream, bytes);
    }
    lower::record(record, &|slot| touches[slot as usize].0, stream.sink())
}

/// What a storage takes from the pool, which for a small one is far more than its bytes.
fn block_size(storage: &Storage) -> usize {
    pool::size_class(storage.bytes)
}

impl Slot {
    /// Whether anything but the pending operations can reach the storage.
    pub fn is_live(&self) -> bool {
        self.storage.as_ref().is_some_and(|it| Arc::strong_count(it) > 1 || it.outlives_handles())
    }

    pub fn of(storage: Arc<Storage>) -> Self {
        Self { storage: Some(storage), last_use: 0 }
    }

    pub fn get(&self) -> &Arc<Storage> {
        self.storage.as_ref().expect("a storage is kept until its last use")
    }
}

impl Pending {
    fn push(&mut self, device: Device, record: &mut Record, touches: &[Touch<'_>]) -> bool {
        if self.cadence.is_due() {
            if !capture::is_active() || self.full.len() == MOST_FULL_LISTS {
                return false;
            }
            self.full.push(std::mem::take(&mut self.list));
            self.cadence.restart();
        }
        let unbound = touches
            .iter()
            .filter(|(storage, _)| !storage.is_bound() && self.list.find(storage).is_none());
        let bytes =
            unbound.fold(0usize, |sum, (storage, _)| sum.saturating_add(block_size(storage)));
        if !self.has_room(device, bytes.saturating_add(record.scratch_bytes())) {
            return false;
        }
        self.unbound_bytes = self.unbound_bytes.saturating_add(bytes);
        self.cadence.add(record.function, self.list.records.len() + 1);
        self.list.push(record, touches);
        true
    }

    /// Whether `bytes` more are sure to be had when the time comes, even if nothing is fused. If not,
    /// the operation runs at once, so that running out of memory is its own call's error.
    fn has_room(&mut self, device: Device, bytes: usize) -> bool {
        let Some(pool) =
            device.card().map(|card| &card.device_pool).filter(|_| !capture::is_active())
        else {
            return true;
        };
        if bytes == 0 || self.unbound_bytes.saturating_add(bytes) <= pool.room() / 16 {
            return true;
        }
        let alive = self.list.slots.iter().filter(|slot| !slot.get().is_bound() && slot.is_live());
        let needed = alive.fold(bytes, |sum, slot| sum.saturating_add(block_size(slot.get())));
        let has_room = needed <= self.promised || pool.promise(needed - self.promised);
        self.promised = self.promised.max(if has_room { needed } else { 0 });
        has_room
    }

    /// Compiles what a capture's lists need, and starts the full ones.
    #[cold]
    fn start_full_lists(&mut self, sink: &Sink) -> Result<()> {
        let lists = self.full.iter().chain([&self.list]);
        let missing = lists.flat_map(|it| self.plans.missing(&it.records, &it.slots, sink.device));
        compiler::compile_together(missing.collect());
        let started = self.full.drain(..).map(|mut list| list.start(&mut self.plans, sink));
        started.fold(Ok(()), Result::and)
    }
}

impl List {
    fn find(&self, storage: &Arc<Storage>) -> Option<usize> {
        self.slots.iter().rposition(|slot| Arc::ptr_eq(slot.get(), storage))
    }

    #[inline]
    fn push(&mut self, record: &mut Record, touches: &[Touch<'_>]) {
        for port in record.ports.iter_mut().filter(|port| port.has_storage()) {
            let storage = touches[port.slot as usize].0;
            let slot = self.find(storage).unwrap_or_else(|| {
                self.slots.push(Slot::of(storage.clone()));
                self.slots.len() - 1
            });
            (port.slot, self.slots[slot].last_use) = (slot as u16, self.records.len());
        }
        record.move_into(&mut self.records);
    }

    /// Starts every operation, and leaves the list empty.
    #[inline]
    fn start(&mut self, plans: &mut Plans, sink: &Sink) -> Result<()> {
        let outcome = match plans.find(&self.records, &self.slots, sink.device) {
            Some(plan) => plan.start(&self.records, &mut self.slots, sink),
            None => self.start_unfused(sink),
        };
        self.records.clear();
        self.slots.clear();
        outcome
    }

    fn start_unfused(&mut self, sink: &Sink) -> Result<()> {
        let (slots, mut outcome) = (&mut self.slots, Ok(()));
        for (number, record) in self.records.drain(..).enumerate() {
            let mut used = SmallVec::<[u16; 4]>::new();
            record
                .ports
                .iter()
                .filter(|port| port.has_storage())
                .for_each(|port| used.push(port.slot));
            let outputs = record.ports.len() - record.input_count();
            if let Err(cause) = lower::record(record, &|slot| slots[slot as usize].get(), sink) {
                let written = &used[used.len() - outputs..];
                written.iter().for_each(|&slot| slots[slot as usize].get().spoil(cause.clone()));
                outcome = outcome.and(Err(cause));
            }
            for &slot in &used {
                let slot = &mut slots[slot as usize];
                slot.storage.take_if(|_| slot.last_use == number);
            }
        }
        outcome
    }
}

impl Deferred for Pending {
    fn start(&mut self, sink: &Sink) -> Result<()> {
        let earlier = if capture::is_active() { self.start_full_lists(sink) } else { Ok(()) };
        let outcome = earlier.and(self.list.start(&mut self.plans, sink));
        self.cadence.restart();
        self.unbound_bytes = 0;
        if let Some(card) = sink.device.card().filter(|_| self.promised > 0) {
            card.device_pool.redeem(std::mem::take(&mut self.promised));
        }
        outcome
    }
}
