//! Recording a thread's work instead of running it. The driver takes no part in this.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::ledger::Claim;
use super::work::Work;
use super::{Access, Device, Storage, Stream, Use, current};
use crate::Result;
use crate::error::{ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(u64);

pub struct Node {
    pub work: Work,
    /// The earlier nodes that it must follow.
    pub after: Vec<usize>,
    stream: u64,
}

/// A storage that a recording uses.
pub struct Touched {
    pub storage: Arc<Storage>,
    /// Whether its first use overwrites all of it.
    pub replaced: bool,
    /// The uses that no later one stands for, each with its node.
    pub uses: Vec<(Claim, usize)>,
}

pub struct Recording {
    id: Id,
    pub device: Option<Device>,
    pub nodes: Vec<Node>,
    pub touched: Vec<Touched>,
    /// Where each storage is in `touched`, by its address on the host's heap.
    places: HashMap<usize, usize>,
    /// For each stream, the nodes that its next one must follow.
    tails: HashMap<u64, Vec<usize>>,
}

/// A place in a recording, for an event.
pub struct Point {
    id: Id,
    nodes: Vec<usize>,
}

thread_local! {
    static ACTIVE: Cell<Option<Id>> = const { Cell::new(None) };
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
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
    let (nodes, touched, places, tails) = Default::default();
    RECORDING.set(Some(Recording { id, device: None, nodes, touched, places, tails }));
    ACTIVE.set(Some(id));
    let mut recording = None;
    let result = current::restoring(body, || {
        ACTIVE.set(None);
        recording = RECORDING.take();
    })?;
    Ok((recording.expect("only this function ends a recording"), result))
}

/// Runs `body` for real, even during a capture.
pub fn suspended<R>(body: impl FnOnce() -> R) -> R {
    let id = ACTIVE.take();
    current::restoring(body, || ACTIVE.set(id))
}

fn with_recording<R>(action: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    id().and_then(|_| RECORDING.with_borrow_mut(|recording| recording.as_mut().map(action)))
}

/// Adds a node, after its stream's last one and after those that it conflicts with.
pub fn record(stream: &Stream, accesses: &[Access<'_>], work: Work) -> Result<()> {
    let add = |recording: &mut Recording| {
        let (first, device) = (*recording.device.get_or_insert(stream.device()), stream.device());
        ensure!(
            first == device,
            Capture,
            "cannot capture work on {device} into a graph on {first}: a graph runs on one device"
        );
        for access in accesses.iter().filter(|access| !access.bytes.is_empty()) {
            if recording.is_blank(access.storage) {
                access.storage.state().awaits_graph = true;
                if !access.replaces_all() {
                    // Each launch must start from zeros, as the captured code would.
                    let whole = access.storage.whole(Use::Overwrite);
                    recording.add(stream.id(), &[whole], Work::zero(device, access.storage));
                }
            }
        }
        recording.add(stream.id(), accesses, work);
        Ok(())
    };
    with_recording(add).expect("called only during a capture")
}

impl Recording {
    /// Whether this capture allocated `storage`, and nothing has used it yet.
    fn is_blank(&self, storage: &Arc<Storage>) -> bool {
        storage.born_in == Some(self.id)
            && !self.places.contains_key(&Arc::as_ptr(storage).addr())
            && !storage.state().initialised
    }

    fn add(&mut self, stream: u64, accesses: &[Access<'_>], work: Work) {
        let node = self.nodes.len();
        let mut after = self.tails.insert(stream, vec![node]).unwrap_or_default();
        for access in accesses.iter().filter(|access| !access.bytes.is_empty()) {
            let (place, claim) = (self.place_of(access), access.claim());
            // A stream's own order needs no more edges, and the driver launches a plain chain fastest.
            let elsewhere = |by: usize| by != node && self.nodes[by].stream != stream;
            let uses = &mut self.touched[place].uses;
            after.extend(
                uses.iter()
                    .filter(|(old, by)| elsewhere(*by) && old.conflicts_with(&claim))
                    .map(|&(_, by)| by),
            );
            uses.retain(|(old, by)| !claim.covers(old) || (!claim.writes && elsewhere(*by)));
            uses.push((claim, node));
        }
        after.sort_unstable();
        after.dedup();
        self.nodes.push(Node { work, after, stream });
    }

    fn place_of(&mut self, access: &Access<'_>) -> usize {
        *self.places.entry(Arc::as_ptr(access.storage).addr()).or_insert_with(|| {
            self.touched.push(Touched {
                storage: access.storage.clone(),
                replaced: access.replaces_all(),
                uses: Vec::new(),
            });
            self.touched.len() - 1
        })
    }
}

/// The end of `stream`'s recorded work, during a capture.
pub fn point(stream: &Stream) -> Option<Point> {
    with_recording(|recording| Point {
        id: recording.id,
        nodes: recording.tails.get(&stream.id()).cloned().unwrap_or_default(),
    })
}

/// Makes `stream`'s later nodes follow `point`.
pub fn wait(stream: &Stream, point: &Point) -> Result<()> {
    let join = |recording: &mut Recording| {
        (recording.id == point.id)
            .then(|| recording.tails.entry(stream.id()).or_default().extend(&point.nodes))
    };
    with_recording(join).flatten().ok_or_else(|| {
        error!(Capture, "cannot wait for an event outside the capture that recorded it")
    })
}
