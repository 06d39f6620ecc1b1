//! The collectives that only move elements, and the barrier.

use std::sync::atomic::Ordering::Relaxed;

use super::agreement::{Deal, Terms, describe};
use super::{Communicator, arriving, bytes_of, store};
use crate::array::Untyped;
use crate::backend::collective::{Collective, Combine};
use crate::error::error;
use crate::runtime::capture;
use crate::{AnyElement, Array, Result};

impl Communicator {
    /// Gives `x` on every rank the elements that it has on the rank `root`.
    pub fn broadcast<T: AnyElement>(&self, x: &mut Array<T>, root: usize) -> Result<()> {
        self.broadcast_untyped(&x.raw, root)
    }

    fn broadcast_untyped(&self, x: &Untyped, root: usize) -> Result<()> {
        const NAME: &str = "broadcast";
        self.ensure_here(NAME, x).and(self.ensure_rank(NAME, root)).and(x.ensure_writable(NAME))?;
        let (bytes, is_root) = (bytes_of(x), self.rank == root);
        let share = |deal: &Deal, packed: &Untyped| {
            let access = if is_root { packed.read() } else { packed.overwrite() };
            let broadcast = Collective::Broadcast { at: packed.address(), bytes, root };
            // SAFETY: it reads those bytes on the root, and writes them elsewhere.
            unsafe { self.submit(deal, broadcast, [access]) }
        };
        let note = || format!("`{NAME}` of {} from rank {root}", describe(x));
        self.call(NAME, Terms::All(&note), |deal| match is_root {
            _ if self.size == 1 || bytes == 0 => Ok(()),
            true => share(deal, &self.packed(x)?),
            false => self.in_place(x, |packed| share(deal, packed)),
        })
    }

    /// Every rank's `x`, stacked along a new first axis in the order of the ranks.
    pub fn all_gather<T: AnyElement>(&self, x: &Array<T>) -> Result<Array<T>> {
        self.all_gather_untyped(&x.raw).map(Array::from_raw)
    }

    fn all_gather_untyped(&self, x: &Untyped) -> Result<Untyped> {
        const NAME: &str = "all_gather";
        self.ensure_here(NAME, x)?;
        let all =
            Untyped::empty(self.device(), arriving(x.dtype), &[&[self.size], x.shape()].concat())?;
        let note = || format!("`{NAME}` of {}", describe(x));
        self.call(NAME, Terms::All(&note), |deal| self.gather(deal, &all, x))?;
        if all.dtype == x.dtype { Ok(all) } else { all.cast(x.dtype) }
    }

    /// Fills `all`, a new array with a row for each rank.
    pub(super) fn gather(&self, deal: &Deal, all: &Untyped, x: &Untyped) -> Result<()> {
        let bytes = bytes_of(x);
        if self.size == 1 || bytes == 0 {
            return store(all, x);
        }
        assert_eq!(bytes_of(all), self.size * bytes);
        let x = self.packed(x)?;
        let gather = Collective::AllGather { from: x.address(), to: all.address(), bytes };
        // SAFETY: it reads the one, and writes all of the other.
        unsafe { self.submit(deal, gather, [x.read(), all.overwrite()]) }
    }

    /// Waits until every rank's current stream has got here. In a capture, it is the graph's later
    /// work on this stream that waits.
    ///
    /// Outside a capture, its success also shows that no rank has given up on an earlier call, whose
    /// results can therefore be trusted.
    pub fn barrier(&self) -> Result<()> {
        const NAME: &str = "barrier";
        // An aborted rank may release the others with stale data, so each barrier has its own sum.
        let (serial, sum) = self.call(NAME, Terms::All(&|| format!("`{NAME}`")), |deal| {
            let serial = self.barriers.fetch_add(1, Relaxed).wrapping_add(1);
            let sum = self.device().scope(|| Array::full([], serial))?;
            self.reduce(deal, &sum.raw, Combine::Sum).map(|()| (serial, sum))
        })?;
        if capture::is_active() || sum.item()? == serial.wrapping_mul(self.size as u32) {
            return Ok(());
        }
        let cause = "another rank has given up, or makes other calls";
        Err(match &self.link {
            Some(link) => link.fail(NAME, cause),
            None => error!(Communication, "`{NAME}` failed on rank {}: {cause}", self.rank),
        })
    }
}
