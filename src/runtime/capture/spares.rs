//! Finding the temporaries of a capture that are gone, so that later ones can have their memory.

use std::collections::BTreeMap;

use super::Touched;
use crate::runtime::Storage;

/// Up to this many storages are all looked at for each allocation. Beyond it they are only when an
/// eighth of their bytes has been asked for again, which keeps a capture linear.
const FEW: usize = 256;

/// Memory from another stream ties two branches of the graph together, so it is taken only when
/// this many blocks would otherwise lie idle.
const MOST_IDLE: usize = 4;

/// Storages are named by their places among the recording's touched ones.
#[derive(Default)]
pub struct Spares {
    /// Each with the size of its memory.
    alive: Vec<(usize, usize)>,
    alive_bytes: usize,
    missed_bytes: usize,
    /// By the size of their memory.
    dead: BTreeMap<usize, Vec<usize>>,
}

impl Spares {
    pub fn watch(&mut self, place: usize, storage: &Storage) {
        if let Some(bytes) = storage.recyclable_bytes() {
            self.alive.push((place, bytes));
            self.alive_bytes += bytes;
        }
    }

    /// A dead storage with room for `bytes`, whose place then counts as alive again.
    pub fn find(&mut self, bytes: usize, stream: u64, touched: &[Touched]) -> Option<usize> {
        self.take(bytes, stream, touched).or_else(|| {
            self.missed_bytes += bytes;
            if self.alive.len() > FEW && self.missed_bytes < self.alive_bytes / 8 {
                return None;
            }
            self.missed_bytes = 0;
            for (place, bytes) in self.alive.extract_if(.., |(place, _)| touched[*place].is_dead())
            {
                self.alive_bytes -= bytes;
                if touched[place].storage.recyclable_bytes().is_some() {
                    self.dead.entry(bytes).or_default().push(place);
                }
            }
            self.take(bytes, stream, touched)
        })
    }

    fn take(&mut self, bytes: usize, stream: u64, touched: &[Touched]) -> Option<usize> {
        // The smallest block has 512 bytes.
        let fitting = self.dead.range_mut(bytes..=bytes.saturating_mul(2).max(512));
        let (place, size) = fitting.into_iter().find_map(|(&size, places)| {
            let own = places.iter().rposition(|&place| touched[place].is_used_only_on(stream));
            let at = own.or((places.len() >= MOST_IDLE).then_some(0))?;
            Some((places.remove(at), size))
        })?;
        self.alive.push((place, size));
        self.alive_bytes += size;
        Some(place)
    }
}
