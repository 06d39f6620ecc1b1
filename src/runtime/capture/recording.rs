//! A capture's nodes, and the edges that streams and memory put between them.

use std::collections::HashMap;
use std::sync::Arc;

use super::Id;
use super::spares::Spares;
use crate::error::ensure;
use crate::runtime::backlog::Backlog;
use crate::runtime::ledger::{Claim, Ledger};
use crate::runtime::storage::{Binding, Defect};
use crate::runtime::work::{Sink, Work};
use crate::runtime::{Access, Device, Storage, Use};
use crate::{Error, Result};

/// More uses of one storage than this are merged, which may cost a needless edge between streams
/// but keeps recording linear.
const MOST_USES: usize = 64;

pub struct Node {
    pub work: Work,
    /// The earlier nodes that it must follow.
    pub after: Vec<usize>,
    /// The operations in it, and why no more are.
    pub note: Option<String>,
    stream: u64,
}

/// A storage that a recording uses.
pub struct Touched {
    pub storage: Arc<Storage>,
    /// Whether its first use overwrites all of it.
    pub replaced: bool,
    /// Whether its memory holds a temporary for part of a launch.
    pub recycled: bool,
    /// All that is done to it.
    pub claims: Vec<Claim>,
    /// Whether it has taken over a temporary's memory, and no node has used it yet.
    unused: bool,
    /// The uses that no later one stands for.
    uses: Vec<LastUse>,
}

struct LastUse {
    claim: Claim,
    node: usize,
    stream: u64,
}

pub struct Recording {
    pub(super) id: Id,
    pub device: Option<Device>,
    pub nodes: Vec<Node>,
    /// The nodes that there would be if nothing were fused.
    pub recorded: usize,
    pub touched: Vec<Touched>,
    /// Where each storage is in `touched`, by its address on the host's heap.
    places: HashMap<usize, usize>,
    /// The places of the storages whose bytes others may have too.
    shared: Vec<usize>,
    /// For each stream, the nodes that its next one must follow.
    pub(super) tails: HashMap<u64, Vec<usize>>,
    spares: Spares,
    pub(super) backlog: Option<Arc<Backlog>>,
    pub(super) failure: Option<Error>,
}

impl Touched {
    /// Whether only the recording can reach the storage.
    pub(super) fn is_dead(&self) -> bool {
        Arc::strong_count(&self.storage) == 1
    }

    pub(super) fn is_used_only_on(&self, stream: u64) -> bool {
        self.uses.iter().all(|last| last.stream == stream)
    }

    /// A stream's later node follows its earlier ones, so it can stand for them.
    fn merge_uses(&mut self) {
        for next in std::mem::take(&mut self.uses) {
            let alike = |kept: &&mut LastUse| {
                kept.stream == next.stream && kept.claim.writes == next.claim.writes
            };
            match self.uses.iter_mut().find(alike) {
                Some(kept) => {
                    kept.claim.include(&next.claim);
                    kept.node = kept.node.max(next.node);
                }
                None => self.uses.push(next),
            }
        }
    }
}

impl Recording {
    pub(super) fn new(id: Id) -> Self {
        let (device, nodes, recorded, touched, places, shared, tails, spares, backlog, failure) =
            Default::default();
        Self {
            id,
            device,
            nodes,
            recorded,
            touched,
            places,
            shared,
            tails,
            spares,
            backlog,
            failure,
        }
    }

    pub(super) fn ensure_device(&mut self, device: Device) -> Result<()> {
        let first = *self.device.get_or_insert(device);
        ensure!(
            first == device,
            Capture,
            "cannot capture work on {device} into a graph on {first}: a graph runs on one device"
        );
        Ok(())
    }

    pub(super) fn record(
        &mut self,
        sink: &Sink,
        accesses: &[Access<'_>],
        work: Work,
    ) -> Result<()> {
        self.ensure_device(sink.device)?;
        accesses.iter().try_for_each(Access::ensure_allowed)?;
        for access in accesses.iter().filter(|access| !access.bytes.is_empty()) {
            if self.is_blank(access.storage) {
                self.reserve(access.storage);
                if !access.replaces_all() {
                    self.zero(sink.device, sink.stream, access.storage);
                }
            }
        }
        self.add(sink.stream, accesses, work);
        Ok(())
    }

    /// Each launch must start from zeros, as the captured code would.
    fn zero(&mut self, device: Device, stream: u64, storage: &Arc<Storage>) {
        self.add(stream, &[storage.whole(Use::Overwrite)], Work::zero(device, storage));
    }

    pub(super) fn count(&mut self, launches: usize, accesses: &[Access<'_>]) {
        self.recorded += launches;
        for access in accesses.iter().filter(|access| !access.bytes.is_empty()) {
            let storage = access.storage;
            let is_first_use = storage.born_in == Some(self.id)
                && !storage.is_initialised()
                && !std::mem::replace(&mut storage.state().counted, true);
            self.recorded += usize::from(is_first_use && !access.replaces_all());
        }
    }

    pub(super) fn reserve(&self, storage: &Storage) {
        if storage.born_in == Some(self.id) && !storage.is_initialised() {
            storage.state().defect = Some(Defect::AwaitsGraph);
        }
    }

    /// Whether this capture made `storage`, and nothing has used it yet.
    fn is_blank(&self, storage: &Arc<Storage>) -> bool {
        let place = self.places.get(&Arc::as_ptr(storage).addr());
        storage.born_in == Some(self.id)
            && place.is_none_or(|&place| self.touched[place].unused)
            && !storage.is_initialised()
    }

    fn add(&mut self, stream: u64, accesses: &[Access<'_>], work: Work) {
        let node = self.nodes.len();
        let mut after = self.tails.insert(stream, vec![node]).unwrap_or_default();
        for access in accesses.iter().filter(|access| !access.bytes.is_empty()) {
            let (place, claim) = (self.place_of(access.storage), access.claim());
            let places = if self.shared.contains(&place) { &self.shared[..] } else { &[place] };
            let aliases = places.iter().map(|&place| &self.touched[place]);
            let aliases = aliases.filter(|alias| alias.storage.has_root_of(access.storage));
            // A stream's own order needs no more edges, and the driver launches a plain chain fastest.
            let elsewhere = aliases.flat_map(|it| &it.uses).filter(|last| last.stream != stream);
            let conflicting = elsewhere.filter(|last| last.claim.conflicts_with(&claim));
            after.extend(conflicting.map(|last| last.node));
            let touched = &mut self.touched[place];
            if std::mem::take(&mut touched.unused) {
                touched.replaced = access.replaces_all();
            }
            touched.uses.retain(|last| {
                !claim.covers(&last.claim) || (!claim.writes && last.stream != stream)
            });
            if touched.claims.last().is_none_or(|last| !last.covers(&claim)) {
                touched.claims.push(claim.clone());
            }
            touched.uses.push(LastUse { claim, node, stream });
            if touched.uses.len() > MOST_USES {
                touched.merge_uses();
            }
        }
        after.sort_unstable();
        after.dedup();
        self.nodes.push(Node { work, after, note: None, stream });
    }

    fn place_of(&mut self, storage: &Arc<Storage>) -> usize {
        *self.places.entry(Arc::as_ptr(storage).addr()).or_insert_with(|| {
            let (place, (replaced, claims, uses)) = (self.touched.len(), Default::default());
            if storage.born_in == Some(self.id) {
                self.spares.watch(place, storage);
            }
            self.shared.extend(storage.is_shared().then_some(place));
            self.touched.push(Touched {
                storage: storage.clone(),
                replaced,
                recycled: false,
                claims,
                unused: true,
                uses,
            });
            place
        })
    }

    /// Puts `storage` in the place of a dead temporary, and returns that one's memory.
    pub(super) fn recycle(
        &mut self,
        storage: &Arc<Storage>,
        sink: &Sink,
    ) -> Option<(Binding, Ledger)> {
        if storage.bytes == 0 || self.device != Some(storage.device) {
            return None;
        }
        let place = self.spares.find(storage.bytes, sink.stream, &self.touched)?;
        let touched = &mut self.touched[place];
        let memory = Arc::get_mut(&mut touched.storage)?.surrender(storage.bytes)?;
        let dead = std::mem::replace(&mut touched.storage, storage.clone());
        self.places.remove(&Arc::as_ptr(&dead).addr());
        self.places.insert(Arc::as_ptr(storage).addr(), place);
        let all = Claim { bytes: 0..storage.bytes, writes: true };
        touched.uses.iter_mut().for_each(|last| last.claim = all.clone());
        (touched.unused, touched.recycled, touched.claims) = (true, true, vec![all]);
        self.reserve(storage);
        Some(memory)
    }

    /// Ends the recording. A storage that got a temporary's memory and no work would show that
    /// temporary after a launch, so it is zeroed.
    pub(super) fn finish(mut self) -> Result<Self> {
        self.backlog = None;
        self.failure.take().map_or(Ok(()), Err)?;
        for place in 0..self.touched.len() {
            let touched = &self.touched[place];
            if let Some(last) = self.nodes.last().filter(|_| touched.unused) {
                let storage = touched.storage.clone();
                self.zero(storage.device, last.stream, &storage);
            }
        }
        Ok(self)
    }
}
