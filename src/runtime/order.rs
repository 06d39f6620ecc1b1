//! Orders every use of memory after the earlier uses that it conflicts with.
//!
//! A thread takes a *turn* on each storage that it is about to use, all in one step, so that any
//! two threads stand in the same order everywhere and cannot wait for each other in a circle. It
//! goes on once no earlier turn conflicts with its own, which also makes a writer's wait end. No
//! lock is held while it then calls the driver or runs a kernel on the CPU.

use std::sync::{Arc, PoisonError};

use smallvec::SmallVec;

use super::ledger::{Claim, Pending};
use super::storage::State;
use super::timeline::Timeline;
use super::{Access, Storage, Stream, Use, backlog, current};
use crate::Result;
use crate::backend::cuda::Queue;
use crate::error::ensure;

/// A place in a storage's line.
pub(super) struct Turn {
    ticket: u64,
    claim: Claim,
    /// A guard may live for ever, so others fail; an operation will end, so they wait.
    is_guard: bool,
}

type Awaited = SmallVec<[Pending; 1]>;

/// Whether one of `turns` is in the way of `claim`. A guard that is, is an error.
fn is_blocked(turns: &[Turn], claim: &Claim) -> Result<bool> {
    let mut blocked = false;
    for turn in turns.iter().filter(|turn| turn.claim.conflicts_with(claim)) {
        ensure!(
            !turn.is_guard,
            Borrowed,
            "cannot {} bytes {:?} of an array while a `{}` guard holds bytes {:?}; drop the guard first",
            if claim.writes { "write" } else { "read" },
            claim.bytes,
            if turn.claim.writes { "host_mut" } else { "host" },
            turn.claim.bytes
        );
        blocked = true;
    }
    Ok(blocked)
}

#[inline(always)]
fn note(state: &State, claim: &Claim, own: Option<&Arc<Timeline>>, awaited: &mut Awaited) {
    for pending in state.ledger.conflicts(claim, own) {
        awaited.push(pending.clone());
    }
}

/// Waits for a turn on all of `accesses`. Returns its ticket, and adds to `awaited` the queued work
/// that it conflicts with, but for that on `own`.
fn take_turn(
    accesses: &[Access<'_>],
    is_guard: bool,
    own: Option<&Arc<Timeline>>,
    awaited: &mut Awaited,
) -> Result<u64> {
    // Locking in the order of addresses cannot deadlock.
    let address = |access: &Access<'_>| std::ptr::from_ref(access.storage.root()).addr();
    let mut sorted = SmallVec::<[&Access<'_>; 8]>::new();
    accesses.iter().for_each(|access| sorted.push(access));
    sorted.sort_by_key(|access| address(access));
    let (ticket, mut blocked) = (current::ticket(), false);
    {
        let mut locked = SmallVec::<[_; 8]>::new();
        for same in sorted.chunk_by(|a, b| address(a) == address(b)) {
            let state = same[0].storage.state();
            for access in same.iter().filter(|_| !state.turns.is_empty()) {
                blocked |= is_blocked(&state.turns, &access.claim())?;
            }
            locked.push((state, same));
        }
        for (state, same) in locked.iter_mut() {
            for claim in same.iter().map(|access| access.claim()) {
                if !blocked {
                    note(state, &claim, own, awaited);
                }
                state.turns.push(Turn { ticket, claim, is_guard });
            }
        }
    }

    for access in accesses.iter().filter(|_| blocked) {
        let (mut state, claim) = (access.storage.state(), access.claim());
        let must_wait = |state: &mut State| {
            let mut earlier = state.turns.iter().take_while(|turn| turn.ticket != ticket);
            earlier.any(|turn| turn.claim.conflicts_with(&claim))
        };
        state.sleepers += 1;
        let woken = access.storage.root().turn_ended.wait_while(state, must_wait);
        state = woken.unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        note(&state, &claim, own, awaited);
    }
    Ok(ticket)
}

/// Ends one of the turns with this ticket: the last, so accesses are ended in reverse.
fn end_turn(storage: &Storage, state: &mut State, ticket: u64) {
    match state.turns.iter().rposition(|turn| turn.ticket == ticket) {
        // `remove` would call `memmove` even for this, the usual case.
        Some(at) if at + 1 == state.turns.len() => state.turns.truncate(at),
        Some(at) => _ = state.turns.remove(at),
        None => {}
    }
    if state.sleepers > 0 {
        storage.root().turn_ended.notify_all();
    }
}

/// Whether the storage must be zeroed before this access. It fails if the access cannot be made.
#[inline]
fn needs_zeroing(access: &Access<'_>) -> Result<bool> {
    access.ensure_allowed()?;
    if access.storage.is_initialised() || access.replaces_all() || access.bytes.is_empty() {
        return Ok(false);
    }
    access.storage.ensure_whole().map(|()| true)
}

/// Runs `work` on a GPU's stream, after whatever it conflicts with on other streams. The storages
/// must be bound, and deferred work that conflicts must have been started.
pub fn enqueue(
    timeline: &Arc<Timeline>,
    accesses: &[Access<'_>],
    work: impl FnOnce(&Queue) -> Result<()>,
) -> Result<()> {
    for access in accesses {
        if needs_zeroing(access)? {
            zero_on(timeline, access.storage)?;
        }
    }
    let mut awaited = Awaited::new();
    let ticket = take_turn(accesses, false, Some(timeline), &mut awaited)?;
    let mut crossed = false;
    let queued = awaited
        .iter()
        .try_for_each(|earlier| {
            timeline.follow(&earlier.timeline, earlier.tick).map(|waits| crossed |= waits)
        })
        .and_then(|()| work(&timeline.queue))
        .map(|()| timeline.advance());
    for access in accesses.iter().rev() {
        let mut state = access.storage.state();
        if let (Ok(tick), false) = (&queued, access.bytes.is_empty()) {
            state.ledger.record(timeline, *tick, access.claim());
            access.storage.set_initialised();
        }
        end_turn(access.storage, &mut state, ticket);
    }
    if crossed {
        // Memory that came from another stream is likely to go back, as in double buffering.
        timeline.queue.gpu.quietly(timeline.checkpoint());
    }
    queued.map(drop)
}

/// Whether `access` has to wait for the very last work on `stream`, so that queueing it there waits
/// for nothing more.
pub fn ends_stream(stream: &Stream, access: &Access<'_>) -> bool {
    backlog::settle(std::slice::from_ref(access));
    let Some(timeline) = stream.timeline() else { return false };
    let is_last = |pending: &Pending| {
        Arc::ptr_eq(&pending.timeline, timeline) && timeline.is_last(pending.tick)
    };
    stream.backlog().is_empty()
        && access.storage.state().ledger.conflicts(&access.claim(), None).any(is_last)
}

/// The host's right to use some memory, until this is dropped. Forgetting it keeps the memory alive
/// and held.
pub struct Hold {
    storages: SmallVec<[Arc<Storage>; 4]>,
    ticket: u64,
}

impl Hold {
    /// Waits for conflicting work, deferred or queued, and zeroes what nothing has written.
    pub fn new(accesses: &[Access<'_>], is_guard: bool) -> Result<Self> {
        backlog::settle(accesses);
        for access in accesses {
            access.storage.ensure_bound()?;
            if needs_zeroing(access)? {
                zero(access.storage)?;
            }
        }
        Self::acquire(accesses, is_guard)
    }

    fn acquire(accesses: &[Access<'_>], is_guard: bool) -> Result<Self> {
        let mut awaited = Awaited::new();
        let ticket = take_turn(accesses, is_guard, None, &mut awaited)?;
        let storages = accesses.iter().map(|access| access.storage.clone()).collect();
        let hold = Self { storages, ticket };
        awaited.iter().try_for_each(|earlier| earlier.timeline.wait_for(earlier.tick))?;
        Ok(hold)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        for storage in &self.storages {
            end_turn(storage, &mut storage.state(), self.ticket);
        }
    }
}

/// Runs `work` on the calling thread, with the memory to itself.
pub fn on_host<R>(accesses: &[Access<'_>], work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _hold = Hold::new(accesses, false)?;
    let result = work()?;
    for access in accesses.iter().filter(|access| access.replaces_all()) {
        access.storage.set_initialised();
    }
    Ok(result)
}

// In both of these another thread may have got there first, and may even hold a guard by now.

fn zero_on(timeline: &Arc<Timeline>, storage: &Arc<Storage>) -> Result<()> {
    let outcome = enqueue(timeline, &[storage.whole(Use::Overwrite)], |queue| {
        // SAFETY: ordered after all other uses.
        if storage.is_initialised() { Ok(()) } else { unsafe { storage.zeroing().enqueue(queue) } }
    });
    if storage.is_initialised() { Ok(()) } else { outcome }
}

fn zero(storage: &Arc<Storage>) -> Result<()> {
    let Some(host) = storage.host() else {
        let stream = storage.device.stream()?;
        let timeline = stream.timeline().expect("memory that the host cannot reach is a GPU's");
        return zero_on(timeline, storage);
    };
    let hold = Hold::acquire(&[storage.whole(Use::Overwrite)], false);
    if !storage.is_initialised() {
        let _hold = hold?;
        // SAFETY: held, all of it.
        unsafe { (host as *mut u8).write_bytes(0, storage.bytes) };
        storage.set_initialised();
    }
    Ok(())
}
