//! Recording a thread's work instead of running it. The driver takes no part in this.

mod recording;
mod spares;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use recording::{Node, Recording, Touched};

use super::backlog::{Backlog, Touch};
use super::ledger::Ledger;
use super::storage::Binding;
use super::work::{Sink, Work};
use super::{Access, Storage, Stream, current};
use crate::Result;
use crate::error::{ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(u64);

/// A place in a recording, for an event.
pub struct Point {
    id: Id,
    nodes: Vec<usize>,
}

thread_local! {
    static ACTIVE: Cell<Option<Id>> = const { Cell::new(None) };
    /// Empty between captures. It has no destructor, so that a capture can run in another's.
    static RECORDING: std::mem::ManuallyDrop<RefCell<Option<Recording>>> =
        const { std::mem::ManuallyDrop::new(RefCell::new(None)) };
}

pub fn id() -> Option<Id> {
    ACTIVE.get()
}

pub fn is_active() -> bool {
    id().is_some()
}

/// Fails during a capture, for an action that a graph could not repeat.
pub fn forbid(action: &str) -> Result<()> {
    ensure!(
        !is_active(),
        Capture,
        "cannot {action} during a capture: a graph could not repeat that; do it before or after `Graph::capture`"
    );
    Ok(())
}

/// Runs `body` with this thread's work going into a recording.
pub fn during<R>(body: impl FnOnce() -> Result<R>) -> Result<(Recording, R)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    forbid("start another capture")?;
    let id = Id(COUNT.fetch_add(1, Relaxed));
    RECORDING.with(|recording| recording.replace(Some(Recording::new(id))));
    ACTIVE.set(Some(id));
    let mut recording = None;
    let result = current::restoring(
        || body().and_then(|result| flush().map(|()| result)),
        || {
            ACTIVE.set(None);
            recording = RECORDING.with(|recording| recording.take());
        },
    )?;
    let recording = recording.expect("only this function ends a recording");
    Ok((recording.finish()?, result))
}

/// Runs `body` for real, even during a capture.
pub fn suspended<R>(body: impl FnOnce() -> R) -> R {
    let id = ACTIVE.take();
    current::restoring(body, || ACTIVE.set(id))
}

fn with_recording<R>(action: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    id().and_then(|_| RECORDING.with(|recording| recording.borrow_mut().as_mut().map(action)))
}

const ONLY_DURING: &str = "called only during a capture";

/// Adds a node, after its stream's last one and after those that it conflicts with.
pub fn record(sink: &Sink, accesses: &[Access<'_>], work: Work) -> Result<()> {
    with_recording(|recording| recording.record(sink, accesses, work)).expect(ONLY_DURING)
}

/// Counts launches as recorded, and the clearings that they need, whether or not they will be fused.
#[inline]
pub fn count(launches: usize, accesses: &[Access<'_>]) {
    with_recording(|recording| recording.count(launches, accesses));
}

/// Says what the last node was made from, for `Graph::explain`.
pub fn annotate(note: impl FnOnce() -> String) {
    with_recording(|recording| recording.nodes.last_mut().map(|node| node.note = Some(note())));
}

/// Notes that deferred work of this capture will write some of these storages.
pub fn reserve(touches: &[Touch<'_>]) {
    let written = touches.iter().filter(|(_, writes)| *writes);
    with_recording(|recording| written.for_each(|(storage, _)| recording.reserve(storage)));
}

/// The capture's backlog. It has one, which changes hands when another stream gets work.
pub(super) fn backlog(stream: &Stream) -> Result<Arc<Backlog>> {
    let current = with_recording(|recording| recording.backlog.clone()).flatten();
    if let Some(backlog) = current.filter(|backlog| backlog.sink.stream == stream.id()) {
        return Ok(backlog);
    }
    flush()?;
    let replace = |recording: &mut Recording| {
        recording.ensure_device(stream.device())?;
        Ok(recording.backlog.insert(Backlog::new(stream.sink().clone(), true)).clone())
    };
    with_recording(replace).expect(ONLY_DURING)
}

/// Turns the capture's deferred work into nodes. A failure spoils the whole capture, since the
/// calls that gave that work have succeeded.
pub fn flush() -> Result<()> {
    let backlog = with_recording(|recording| recording.backlog.clone()).flatten();
    backlog.map_or(Ok(()), |backlog| backlog.flush()).inspect_err(|cause| {
        with_recording(|recording| recording.failure = Some(cause.clone()));
    })
}

/// The memory of a temporary that is gone, for a storage that this capture made.
#[inline]
pub(super) fn recycle(storage: &Arc<Storage>, sink: &Sink) -> Option<(Binding, Ledger)> {
    if storage.born_in.is_none() || storage.born_in != id() || storage.is_exposed() {
        return None;
    }
    with_recording(|recording| recording.recycle(storage, sink)).flatten()
}

/// The end of `stream`'s recorded work, during a capture.
pub fn point(stream: &Stream) -> Result<Option<Point>> {
    flush()?;
    Ok(with_recording(|recording| Point {
        id: recording.id,
        nodes: recording.tails.get(&stream.id()).cloned().unwrap_or_default(),
    }))
}

/// Makes `stream`'s later nodes follow `point`.
pub fn wait(stream: &Stream, point: &Point) -> Result<()> {
    flush()?;
    let join = |recording: &mut Recording| {
        (recording.id == point.id)
            .then(|| recording.tails.entry(stream.id()).or_default().extend(&point.nodes))
    };
    with_recording(join).flatten().ok_or_else(|| {
        error!(Capture, "cannot wait for an event outside the capture that recorded it")
    })
}
