//! What a piece of work does to memory.

use std::ops::Range;
use std::sync::Arc;

use super::Storage;
use super::ledger::Claim;
use crate::Result;

/// What work does to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Read,
    /// May read and write any of them.
    Update,
    /// Writes all of them, and reads none that it has not written.
    Overwrite,
}

/// One range of one storage, as a piece of work uses it.
#[derive(Clone)]
pub struct Access<'a> {
    pub storage: &'a Arc<Storage>,
    pub bytes: Range<usize>,
    pub how: Use,
}

impl Access<'_> {
    /// What it does to the storage's root.
    #[inline]
    pub(super) fn claim(&self) -> Claim {
        let origin = self.storage.origin();
        let bytes = origin + self.bytes.start..origin + self.bytes.end;
        Claim { bytes, writes: self.how != Use::Read }
    }

    /// Whether the two have a byte in common.
    #[inline]
    pub fn overlaps(&self, other: &Access<'_>) -> bool {
        self.storage.has_root_of(other.storage)
            && Claim { writes: true, ..self.claim() }.conflicts_with(&other.claim())
    }

    /// Fails for a write to read-only memory. All work is checked by this, to be run or captured.
    #[inline]
    pub(super) fn ensure_allowed(&self) -> Result<()> {
        if self.how == Use::Read { Ok(()) } else { self.storage.ensure_writable() }
    }

    /// Whether nothing of the storage's earlier contents matters.
    pub(super) fn replaces_all(&self) -> bool {
        self.how == Use::Overwrite && self.bytes.len() == self.storage.bytes
    }
}
