//! The checked mode: before a call, ranks compare *notes* that say what each is about to do.

use std::sync::atomic::Ordering::Relaxed;

use super::Communicator;
use crate::array::{Untyped, transfer};
use crate::backend::lock;
use crate::error::error;
use crate::runtime::capture;
use crate::{DType, Error, Result};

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

/// A call that the ranks go ahead with.
pub(super) struct Deal {
    pub name: &'static str,
    /// The peers that have agreed, each with its note. It is empty if nothing was compared.
    pub notes: Vec<(usize, String)>,
    /// The peers that have not, with which nothing may be exchanged.
    pub dissenters: Vec<usize>,
}

impl Deal {
    pub fn unchecked(name: &'static str) -> Self {
        Self { name, notes: Vec::new(), dissenters: Vec::new() }
    }
}

impl Communicator {
    /// Runs `body`, which makes the call `name`, unless the ranks are checked and disagree. Pairs that
    /// agree go ahead even then, since the peer cannot know of the others.
    pub(super) fn call<R>(
        &self,
        name: &'static str,
        terms: Terms<'_>,
        body: impl FnOnce(&Deal) -> Result<R>,
    ) -> Result<R> {
        let _calling = lock(&self.calling);
        match self.agree(name, &terms)? {
            (deal, None) => body(&deal),
            (deal, Some(dissent))
                if !deal.notes.is_empty() && matches!(terms, Terms::Pairs(..)) =>
            {
                body(&deal).and(Err(dissent))
            }
            (_, Some(dissent)) => Err(dissent),
        }
    }

    /// The error describes the first disagreement.
    fn agree(&self, name: &'static str, terms: &Terms<'_>) -> Result<(Deal, Option<Error>)> {
        let (mut deal, mut dissent) = (Deal::unchecked(name), None);
        if self.size == 1 || (self.post.is_none() && !self.is_checked.load(Relaxed)) {
            return Ok((deal, dissent));
        }
        let ours: Vec<_> = match *terms {
            Terms::All(note) => self.others().zip(std::iter::repeat(shortened(note()))).collect(),
            Terms::Pairs(peers, note) => {
                peers.iter().map(|&peer| (peer, shortened(note(peer)))).collect()
            }
        };
        let theirs = match &self.post {
            Some(post) => post.swap_notes(name, &ours),
            None => capture::suspended(|| self.swap_notes_on_gpu(&deal, &ours)),
        }?;
        for ((peer, ours), theirs) in ours.into_iter().zip(theirs) {
            if ours == theirs {
                deal.notes.push((peer, ours));
                continue;
            }
            deal.dissenters.push(peer);
            dissent.get_or_insert(error!(
                InvalidInput,
                "the ranks disagree: rank {} has {ours}, and rank {peer} has {theirs}", self.rank
            ));
        }
        Ok((deal, dissent))
    }

    /// Every note travels as a message, so that a collective's can meet a send's.
    fn swap_notes_on_gpu(&self, deal: &Deal, ours: &[(usize, String)]) -> Result<Vec<String>> {
        let upload = |(peer, note): &(usize, String)| {
            let mut bytes = [0; NOTE_BYTES];
            bytes[..note.len()].copy_from_slice(note.as_bytes());
            // SAFETY: that many bytes.
            let array = unsafe {
                Untyped::from_host(self.device(), DType::U8, &[NOTE_BYTES], bytes.as_ptr())
            };
            array.map(|array| (*peer, array))
        };
        let sends = ours.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let table = Untyped::empty(self.device(), DType::U8, &[ours.len(), NOTE_BYTES])?;
        let receives =
            ours.iter().enumerate().map(|(at, &(peer, _))| (peer, super::row(&table, at)));
        self.exchange(deal, &sends, &Vec::from_iter(receives))?;
        let mut rows = vec![[0; NOTE_BYTES]; ours.len()];
        // SAFETY: that many bytes.
        unsafe { transfer::read(rows.as_mut_ptr().cast(), &table) }?;
        Ok(rows
            .iter()
            .map(|row| String::from_utf8_lossy(row).trim_end_matches('\0').to_owned())
            .collect())
    }

    /// Among threads with GPUs, waits until `peers` have launched too. A thread that went on to
    /// allocate or to load a kernel could wait for its GPU while it held a lock of the driver's, and
    /// so keep them from the launch that its GPU is waiting for.
    pub(super) fn await_launches(&self, name: &str, peers: Vec<usize>) -> Result<()> {
        const LAUNCHED: &str = "launched";
        let (Some(post), Some(link)) = (&self.post, &self.link) else { return Ok(()) };
        let notes = Vec::from_iter(peers.into_iter().map(|peer| (peer, LAUNCHED.to_owned())));
        match post.swap_notes(name, &notes) {
            Ok(answers) if answers.iter().all(|answer| answer == LAUNCHED) => Ok(()),
            _ => Err(link.fail(name, "another rank could not start its part")),
        }
    }
}
