//! The checked mode: before a call, ranks compare *notes* that say what each is about to do.

use std::sync::atomic::Ordering::Relaxed;

use super::Communicator;
use crate::array::{Untyped, transfer};
use crate::backend::lock;
use crate::error::ensure;
use crate::runtime::capture;
use crate::{DType, Result};

/// The size of a note on its way through NCCL. A longer one ends in a digest.
const NOTE_BYTES: usize = 256;

/// Who takes part in a call, and what they must agree on.
pub(super) enum Terms<'a> {
    /// Every rank, on this note.
    All(&'a dyn Fn() -> String),
    /// Each of these peers, on its note.
    Pairs(&'a [usize], &'a dyn Fn(usize) -> String),
}

/// FNV-1a, which is the same on every machine.
pub(super) fn digest(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// How notes name an array.
pub(super) fn describe(array: &Untyped) -> String {
    format!("{} {:?}", array.dtype, array.shape())
}

fn shortened(note: String) -> String {
    if note.len() <= NOTE_BYTES {
        return note;
    }
    format!("{}... ({:016x})", &note[..note.floor_char_boundary(NOTE_BYTES - 22)], digest(&note))
}

impl Communicator {
    /// Runs `body`, which makes the call `name`, unless the ranks are checked and disagree.
    pub(super) fn call<R>(
        &self,
        name: &'static str,
        terms: Terms<'_>,
        body: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let _calling = lock(&self.calling);
        let notes = self.agree(name, &terms)?;
        let result = body()?;
        self.await_launches(name, &notes).map(|()| result)
    }

    /// Returns each peer with its note, if they were compared.
    fn agree(&self, name: &'static str, terms: &Terms<'_>) -> Result<Vec<(usize, String)>> {
        if self.size == 1 || (self.post.is_none() && !self.is_checked.load(Relaxed)) {
            return Ok(Vec::new());
        }
        let ours: Vec<_> = match *terms {
            Terms::All(note) => self.others().zip(std::iter::repeat(shortened(note()))).collect(),
            Terms::Pairs(peers, note) => {
                peers.iter().map(|&peer| (peer, shortened(note(peer)))).collect()
            }
        };
        let theirs = match &self.post {
            Some(post) => post.swap_notes(name, &ours),
            None => capture::suspended(|| self.swap_notes_on_gpu(name, terms, &ours)),
        }?;
        for ((peer, ours), theirs) in ours.iter().zip(&theirs) {
            ensure!(
                ours == theirs,
                InvalidInput,
                "the ranks disagree: rank {} has {ours}, and rank {peer} has {theirs}",
                self.rank
            );
        }
        Ok(ours)
    }

    fn swap_notes_on_gpu(
        &self,
        name: &'static str,
        terms: &Terms<'_>,
        ours: &[(usize, String)],
    ) -> Result<Vec<String>> {
        let upload = |note: &str| {
            let mut bytes = [0; NOTE_BYTES];
            bytes[..note.len()].copy_from_slice(note.as_bytes());
            // SAFETY: that many bytes.
            unsafe { Untyped::from_host(self.device(), DType::U8, &[NOTE_BYTES], bytes.as_ptr()) }
        };
        // A row for each rank.
        let table = Untyped::empty(self.device(), DType::U8, &[self.size, NOTE_BYTES])?;
        if let Terms::All(_) = terms {
            self.gather(name, &table, &upload(&ours[0].1)?)?;
        } else {
            let sends = ours.iter().map(|(peer, note)| Ok((*peer, upload(note)?)));
            let receives = ours.iter().map(|&(peer, _)| (peer, super::row(&table, peer)));
            self.exchange(name, &sends.collect::<Result<Vec<_>>>()?, &Vec::from_iter(receives))?;
        }
        let mut rows = vec![[0; NOTE_BYTES]; self.size];
        // SAFETY: that many bytes.
        unsafe { transfer::read(rows.as_mut_ptr().cast(), &table) }?;
        let text = |row: &[u8]| String::from_utf8_lossy(row).trim_end_matches('\0').to_owned();
        Ok(ours.iter().map(|&(peer, _)| text(&rows[peer])).collect())
    }

    /// Among threads with GPUs, waits until the peers have launched too. A thread that went on to
    /// allocate or to load a kernel could wait for its GPU while it held a lock of the driver's, and
    /// so keep them from the launch that its GPU is waiting for.
    fn await_launches(&self, name: &str, notes: &[(usize, String)]) -> Result<()> {
        const LAUNCHED: &str = "launched";
        let (Some(post), Some(link)) = (&self.post, &self.link) else { return Ok(()) };
        let notes = Vec::from_iter(notes.iter().map(|&(peer, _)| (peer, LAUNCHED.to_owned())));
        match post.swap_notes(name, &notes) {
            Ok(answers) if answers.iter().all(|answer| answer == LAUNCHED) => Ok(()),
            _ => Err(link.fail(name, "another rank could not start its part")),
        }
    }
}
