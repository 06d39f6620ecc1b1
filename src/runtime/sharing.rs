//! Imported memory, whose bytes other storages may have too.
//!
//! Each import is a *window* onto a *root*, and its work is ordered in the root's marks, turns and
//! ledger. The root is the storage that was exported, if the memory has come back. Otherwise it is
//! one storage that stands for the whole address space. So imports meet however they overlap, and
//! none keeps another alive. Any other storage is its own root.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use super::ledger::{Claim, Ledger};
use super::release::{self, Owner};
use super::{Access, Device, Storage, Use, capture, order};
use crate::Result;
use crate::backend::lock;
use crate::error::ensure;

/// The storages that have been exported, as tensors or as pointers, by their addresses, and where
/// each ends. The host and all cards have one address space.
static EXPORTED: Mutex<BTreeMap<u64, (u64, Weak<Storage>)>> = Mutex::new(BTreeMap::new());

/// The root of all memory that Cuprum does not own. It is never read, written or bound.
static OUTSIDE: LazyLock<Arc<Storage>> = LazyLock::new(|| {
    let all = capture::suspended(|| Storage::unbound(Device::cpu(), isize::MAX as usize));
    all.set_initialised();
    all.state().ledger = Ledger::exact();
    all
});

/// Memory of another library.
pub struct Import {
    pub device: Device,
    pub addresses: Range<u64>,
    /// Whether it is the host's, and page-locked.
    pub pinned: bool,
    /// Why it must not be written, if it must not.
    pub read_only: Option<&'static str>,
}

pub(super) struct Window {
    root: Arc<Storage>,
    /// Its part of the root.
    pub bytes: Range<usize>,
    read_only: Option<&'static str>,
    owner: Option<Owner>,
}

impl Storage {
    /// Memory that `owner` keeps alive. A GPU's holds its contents once the current stream's work so
    /// far is done.
    pub fn import(import: Import, owner: Owner) -> Result<Arc<Self>> {
        let Import { device, addresses: Range { start, end }, pinned, read_only } = import;
        capture::forbid("import an array")?;
        release::catch_up(device);
        let own = exported_at(start);
        let pinned = pinned || own.as_ref().is_some_and(|(it, _)| it.on_host && it.dma().is_some());
        let (root, base) = own.unwrap_or_else(|| {
            // Its ledger outlives every import.
            OUTSIDE.state().ledger.forget_finished();
            (OUTSIDE.clone(), 0)
        });
        let bytes = (start - base) as usize..(end - base) as usize;
        if let Some(timeline) = device.stream()?.timeline() {
            // For other streams and the host, the producer's work is a write on this stream.
            let produced = Access { storage: &root, bytes: bytes.clone(), how: Use::Update };
            order::enqueue(timeline, &[produced], |_| Ok(()))?;
        }
        let window = Window { root, bytes, read_only, owner: Some(owner) };
        Ok(Self::through(window, device, start, pinned))
    }

    /// Makes it the root of later imports of its memory. It must be bound.
    pub fn share(self: &Arc<Self>) {
        let mut exported = lock(&EXPORTED);
        if let (false, 1.., Some(start)) = (self.set_shared(), self.bytes, self.bound_address()) {
            exported.insert(start, (start + self.bytes as u64, Arc::downgrade(self)));
        }
    }

    /// The storage in which its work is ordered.
    #[inline]
    pub(super) fn root(&self) -> &Storage {
        self.window.as_ref().map_or(self, |window| &window.root)
    }

    /// That root, if the memory is Cuprum's own.
    pub(super) fn own_root(self: &Arc<Self>) -> Option<&Arc<Self>> {
        let root = self.window.as_ref().map_or(self, |window| &window.root);
        (!Arc::ptr_eq(root, &OUTSIDE)).then_some(root)
    }

    #[inline]
    pub fn has_root_of(&self, other: &Storage) -> bool {
        std::ptr::eq(self.root(), other.root())
    }

    /// Where it starts in its root.
    #[inline]
    pub fn origin(&self) -> usize {
        self.window.as_ref().map_or(0, |window| window.bytes.start)
    }

    #[inline]
    pub fn ensure_writable(&self) -> Result<()> {
        let read_only = self.window.as_ref().and_then(|window| window.read_only);
        ensure!(
            read_only.is_none(),
            InvalidInput,
            "cannot write to a read-only array: {}; call `copy` first",
            read_only.unwrap_or_default()
        );
        Ok(())
    }
}

/// The exported storage that holds `address`, and its own address.
fn exported_at(address: u64) -> Option<(Arc<Storage>, u64)> {
    let exported = lock(&EXPORTED);
    let (&start, (end, storage)) = exported.range(..=address).next_back()?;
    // No handle may be dropped here, since the last one would take the lock.
    (address < *end).then(|| storage.upgrade()).flatten().map(|storage| (storage, start))
}

/// For the end of a shared storage, before its memory is freed.
pub(super) fn withdraw(storage: &Storage) {
    if let (None, 1.., Some(start)) = (&storage.window, storage.bytes, storage.bound_address()) {
        lock(&EXPORTED).remove(&start);
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let all = Claim { bytes: self.bytes.clone(), writes: true };
        let work = self.root.state().ledger.conflicts(&all, None).cloned().collect();
        release::after(work, self.bytes.len(), self.owner.take().expect("it is dropped once"));
    }
}
