//! What a piece of work does to memory.

use std::ops::Range;
use std::sync::Arc;

use super::Storage;
use super::ledger::Claim;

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
    pub(super) fn claim(&self) -> Claim {
        Claim { bytes: self.bytes.clone(), writes: self.how != Use::Read }
    }

    /// Whether nothing of the storage's earlier contents matters.
    pub(super) fn replaces_all(&self) -> bool {
        self.how == Use::Overwrite && self.bytes.len() == self.storage.bytes
    }
}
