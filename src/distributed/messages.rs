//! Sends and receives between pairs of ranks.

use std::fmt;

use super::agreement::{Deal, Terms, describe};
use super::{Communicator, arriving, bytes_of, store};
use crate::array::Untyped;
use crate::backend::collective::{Collective, Message};
use crate::error::ensure;
use crate::{AnyElement, Array, Result};

/// A peer, and an array to send it or to fill from it.
type Addressed = (usize, Untyped);

/// The sends and receives of one [`Communicator::group`].
pub struct MessageGroup {
    sends: Vec<Addressed>,
    receives: Vec<Addressed>,
}

impl MessageGroup {
    /// Adds a send of `x` to the rank `to`.
    pub fn send<T: AnyElement>(&mut self, x: &Array<T>, to: usize) {
        self.sends.push((to, x.raw.clone()));
    }

    /// Adds a receive into `x` from the rank `from`.
    pub fn receive<T: AnyElement>(&mut self, x: &mut Array<T>, from: usize) {
        self.receives.push((from, x.raw.clone()));
    }
}

impl fmt::Debug for MessageGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MessageGroup of {} sends and {} receives", self.sends.len(), self.receives.len())
    }
}

/// The arrays that concern `peer`, in order.
fn with_peer(messages: &[Addressed], peer: usize) -> impl Iterator<Item = &Untyped> {
    messages.iter().filter(move |(other, _)| *other == peer).map(|(_, array)| array)
}

fn listed(messages: &[Addressed], peer: usize) -> String {
    let arrays = Vec::from_iter(with_peer(messages, peer).map(describe));
    if arrays.is_empty() { "nothing".into() } else { arrays.join(" then ") }
}

impl Communicator {
    /// Sends `x` to the rank `to`, which must [`receive`](Self::receive) it. The stream may wait
    /// until it does, so ranks that send to each other need a [`group`](Self::group).
    pub fn send<T: AnyElement>(&self, x: &Array<T>, to: usize) -> Result<()> {
        self.messages("send", &[(to, x.raw.clone())], &[])
    }

    /// Fills `x` with what the rank `from` [sends](Self::send), which must have its shape and type.
    #[doc(alias = "recv")]
    pub fn receive<T: AnyElement>(&self, x: &mut Array<T>, from: usize) -> Result<()> {
        self.messages("receive", &[], &[(from, x.raw.clone())])
    }

    /// Makes all the sends and receives that `body` lists at once, when it has returned. Every send
    /// reads its array before any receive writes it, and a rank may send to itself.
    ///
    /// What this rank exchanges with one peer here, that peer must also exchange in one call. Their
    /// messages pair up in order.
    ///
    /// ```
    /// # use cuprum::{Array, Communicator, Device};
    /// let passed_on = Communicator::on_threads(&[Device::cpu(); 3], |world| {
    ///     let (rank, size) = (world.rank(), world.size());
    ///     let mut x = Array::full([], rank as u32)?;
    ///     world.group(|group| {
    ///         group.send(&x, (rank + 1) % size);
    ///         group.receive(&mut x, (rank + size - 1) % size);
    ///         Ok(())
    ///     })?;
    ///     x.item()
    /// })?;
    /// assert_eq!(passed_on, [2, 0, 1]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn group(&self, body: impl FnOnce(&mut MessageGroup) -> Result<()>) -> Result<()> {
        let mut group = MessageGroup { sends: Vec::new(), receives: Vec::new() };
        body(&mut group)?;
        self.messages("group", &group.sends, &group.receives)
    }

    fn messages(
        &self,
        name: &'static str,
        sends: &[Addressed],
        receives: &[Addressed],
    ) -> Result<()> {
        let mut peers = Vec::new();
        for (peer, array) in sends.iter().chain(receives) {
            self.ensure_rank(name, *peer).and(self.ensure_here(name, array))?;
            peers.extend((*peer != self.rank && !peers.contains(peer)).then_some(*peer));
        }
        receives.iter().try_for_each(|(_, array)| array.ensure_writable(name))?;
        let [sent, received] = [sends, receives].map(|messages| listed(messages, self.rank));
        ensure!(
            sent == received,
            InvalidInput,
            "`{name}` has rank {} send itself {sent} and receive {received}; these must match, in one `group`",
            self.rank
        );
        // Both sides of a pair write the same note.
        let note = |peer: usize| {
            let out = format!("{} from rank {} to {peer}", listed(sends, peer), self.rank);
            let back = format!("{} from rank {peer} to {}", listed(receives, peer), self.rank);
            if self.rank < peer { format!("{out} and {back}") } else { format!("{back} and {out}") }
        };
        self.call(name, Terms::Pairs(&peers, &note), |deal| {
            let is_agreed = |(peer, _): &&Addressed| !deal.dissenters.contains(peer);
            let [sends, receives] =
                [sends, receives].map(|all| Vec::from_iter(all.iter().filter(is_agreed).cloned()));
            self.exchange(deal, &sends, &receives)
        })
    }

    /// Carries out messages that have been checked.
    pub(super) fn exchange(
        &self,
        deal: &Deal,
        sends: &[Addressed],
        receives: &[Addressed],
    ) -> Result<()> {
        let writers =
            |array: &Untyped| receives.iter().filter(|(_, to)| to.may_overlap(array)).count();
        let source = |(peer, from): &Addressed| {
            let is_direct = self.is_direct(from) && writers(from) == 0;
            Ok((*peer, if is_direct { from.clone() } else { from.copy()? }))
        };
        let sources = sends.iter().map(source).collect::<Result<Vec<_>>>()?;

        // What cannot arrive in its place is assigned to it afterwards.
        let (mut targets, mut assignments) = (Vec::new(), Vec::new());
        let mut from_self = with_peer(&sources, self.rank);
        for (peer, to) in receives {
            if *peer == self.rank {
                assignments.extend(from_self.next().map(|from| (to, from.clone())));
            } else if self.is_direct_target(to) && writers(to) <= 1 {
                targets.push((*peer, to.clone()));
            } else {
                let staged = Untyped::empty(self.device(), arriving(to.dtype), to.shape())?;
                targets.push((*peer, staged.clone()));
                assignments.push((to, staged));
            }
        }

        let travels = |(peer, array): &&Addressed| *peer != self.rank && bytes_of(array) > 0;
        let [sources, targets] = [&sources, &targets].map(|all| all.iter().filter(travels));
        let message = |(peer, array): &Addressed| Message {
            peer: *peer,
            address: array.address(),
            bytes: bytes_of(array),
        };
        let sends = Vec::from_iter(sources.clone().map(message));
        let receives = Vec::from_iter(targets.clone().map(message));
        if !(sends.is_empty() && receives.is_empty()) {
            let reads = sources.map(|(_, from)| from.read());
            let accesses = reads.chain(targets.map(|(_, to)| to.overwrite()));
            // SAFETY: it reads the sources and writes the targets, which lie apart.
            unsafe { self.submit(deal, Collective::Messages { sends, receives }, accesses) }?;
        }
        assignments.iter().try_for_each(|(to, from)| store(to, from))
    }
}
