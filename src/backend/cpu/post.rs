//! Mailboxes between ranks that are threads of one process.
//!
//! In a call, a rank and each of its peers swap one parcel. So a send waits for its receiver, as a
//! large one does under NCCL, and a program that would stall on GPUs stalls here too.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::memory::vec_with_capacity;
use crate::backend::collective::{Collective, Message, overdue};
use crate::backend::lock;
use crate::error::error;
use crate::{Error, Result};

struct Parcel {
    /// Says which call it belongs to.
    note: String,
    /// None while the ranks only compare notes.
    contents: Option<Vec<Arc<Vec<u8>>>>,
}

struct Mailboxes {
    /// By sender and receiver.
    parcels: HashMap<(usize, usize), VecDeque<Parcel>>,
    has_left: Vec<bool>,
    /// After it the ranks are out of step for good.
    failure: Option<Error>,
}

/// One rank's access to the mailboxes.
pub struct Post {
    rank: usize,
    size: usize,
    limit: Mutex<Duration>,
    shared: Arc<(Mutex<Mailboxes>, Condvar)>,
}

impl Post {
    /// One for each rank.
    pub fn for_ranks(size: usize, limit: Duration) -> impl Iterator<Item = Self> {
        let boxes =
            Mailboxes { parcels: HashMap::new(), has_left: vec![false; size], failure: None };
        let shared = Arc::new((Mutex::new(boxes), Condvar::new()));
        (0..size).map(move |rank| Self { rank, size, limit: limit.into(), shared: shared.clone() })
    }

    pub fn set_limit(&self, limit: Duration) {
        *lock(&self.limit) = limit;
    }

    /// Tells the others that no more parcels will come from this rank.
    pub fn leave(&self) {
        lock(&self.shared.0).has_left[self.rank] = true;
        self.shared.1.notify_all();
    }

    fn fail(&self, name: &str, cause: &str) -> Error {
        let error = error!(Communication, "`{name}` failed on rank {}: {cause}", self.rank);
        let first = lock(&self.shared.0).failure.get_or_insert(error).clone();
        self.shared.1.notify_all();
        first
    }

    /// Gives each peer its parcel, and returns theirs in the same order.
    fn swap(&self, name: &str, parcels: Vec<(usize, Parcel)>) -> Result<Vec<Parcel>> {
        let (limit, changed) = (*lock(&self.limit), &self.shared.1);
        let peers = Vec::from_iter(parcels.iter().map(|(peer, _)| *peer));
        let mut boxes = lock(&self.shared.0);
        boxes.failure.clone().map_or(Ok(()), Err)?;
        for (peer, parcel) in parcels {
            boxes.parcels.entry((self.rank, peer)).or_default().push_back(parcel);
        }
        changed.notify_all();

        // The peer to blame: one that has left, if there is any.
        let missing = |boxes: &Mailboxes| {
            let is_empty = |peer: &usize| {
                boxes.parcels.get(&(*peer, self.rank)).is_none_or(VecDeque::is_empty)
            };
            peers.iter().copied().filter(is_empty).min_by_key(|&peer| !boxes.has_left[peer])
        };
        let must_wait = |boxes: &mut Mailboxes| {
            boxes.failure.is_none() && missing(boxes).is_some_and(|peer| !boxes.has_left[peer])
        };
        let woken = changed.wait_timeout_while(boxes, limit, must_wait);
        let (mut boxes, _) = woken.unwrap_or_else(PoisonError::into_inner);
        let Some(peer) = missing(&boxes) else {
            let take = |peer: &usize| boxes.parcels.get_mut(&(*peer, self.rank))?.pop_front();
            return Ok(peers.iter().filter_map(take).collect());
        };
        let cause = match boxes.has_left[peer] {
            true => format!("rank {peer} has ended without making this call"),
            false => format!("rank {peer} has not made this call, and {}", overdue(limit)),
        };
        drop(boxes);
        Err(self.fail(name, &cause))
    }

    /// Gives each peer its note, and returns theirs in the same order.
    pub fn swap_notes(&self, name: &str, notes: &[(usize, String)]) -> Result<Vec<String>> {
        let parcel =
            |(peer, note): &(usize, String)| (*peer, Parcel { note: note.clone(), contents: None });
        let answers = self.swap(name, notes.iter().map(parcel).collect())?;
        if answers.iter().any(|answer| answer.contents.is_some()) {
            return Err(self.fail(name, "another rank launches a graph instead"));
        }
        Ok(answers.into_iter().map(|answer| answer.note).collect())
    }

    /// `notes` are those that the peers have agreed to. They go with the data, since graphs that were
    /// captured alike may be launched in different orders.
    ///
    /// # Safety
    ///
    /// The caller must hold the memory that `collective` names.
    pub unsafe fn carry_out(
        &self,
        name: &str,
        collective: &Collective,
        notes: &[(usize, String)],
    ) -> Result<()> {
        let others = || (0..self.size).filter(|&peer| peer != self.rank);
        let with_all = |address, bytes| others().map(move |peer| Message { peer, address, bytes });
        let (sends, receives) = match *collective {
            Collective::Messages { ref sends, ref receives } => (sends.clone(), receives.clone()),
            Collective::Broadcast { at, bytes, root } if root == self.rank => {
                (with_all(at, bytes).collect(), Vec::new())
            }
            Collective::Broadcast { at, bytes, root } => {
                (Vec::new(), vec![Message { peer: root, address: at, bytes }])
            }
            Collective::AllGather { to, from, bytes } => {
                let place = |peer| Message { peer, address: to + (peer * bytes) as u64, bytes };
                // SAFETY: the caller's promise.
                unsafe { (place(self.rank).address as *mut u8).copy_from(from as _, bytes) };
                (with_all(from, bytes).collect(), others().map(place).collect())
            }
            Collective::AllReduce { .. } | Collective::ReduceScatter { .. } => {
                unreachable!("the CPU combines with its kernels")
            }
        };
        // SAFETY: the caller's promise.
        unsafe { self.deliver(name, &sends, &receives, notes) }
    }

    unsafe fn deliver(
        &self,
        name: &str,
        sends: &[Message],
        receives: &[Message],
        notes: &[(usize, String)],
    ) -> Result<()> {
        let mut peers = Vec::from_iter(sends.iter().chain(receives).map(|message| message.peer));
        peers.sort_unstable();
        peers.dedup();

        // What goes to several peers is copied once.
        let mut copies = HashMap::new();
        for &Message { address, bytes, .. } in sends {
            if let Entry::Vacant(slot) = copies.entry((address, bytes)) {
                let mut copy = vec_with_capacity::<u8>(bytes)?;
                // SAFETY: the caller's promise.
                copy.extend_from_slice(unsafe { std::slice::from_raw_parts(address as _, bytes) });
                slot.insert(Arc::new(copy));
            }
        }
        let note =
            |peer| notes.iter().find(|(other, _)| *other == peer).map_or("", |(_, note)| note);
        let parcel = |&peer: &usize| {
            let own = sends.iter().filter(|send| send.peer == peer);
            let contents = own.map(|send| copies[&(send.address, send.bytes)].clone()).collect();
            (peer, Parcel { note: note(peer).into(), contents: Some(contents) })
        };
        let answers = self.swap(name, peers.iter().map(parcel).collect())?;

        let from = |peer| receives.iter().filter(move |receive| receive.peer == peer);
        for (&peer, Parcel { note: theirs, contents }) in peers.iter().zip(&answers) {
            let sizes = contents.iter().flatten().map(|content| content.len());
            if contents.is_none()
                || theirs != note(peer)
                || !sizes.eq(from(peer).map(|it| it.bytes))
            {
                let cause = format!(
                    "rank {peer} has {theirs} instead; all must launch their graphs in the same order"
                );
                return Err(self.fail(name, &cause));
            }
        }
        for (&peer, answer) in peers.iter().zip(&answers) {
            for (receive, content) in from(peer).zip(answer.contents.iter().flatten()) {
                // SAFETY: the caller's promise; the sizes are equal.
                unsafe { (receive.address as *mut u8).copy_from(content.as_ptr(), content.len()) };
            }
        }
        Ok(())
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.leave();
    }
}
