//! What is still being done to a piece of memory.

use std::ops::Range;
use std::sync::Arc;

use super::timeline::Timeline;

/// More entries than this are merged, which may cost a needless wait but keeps each launch quick.
const MOST_PENDING: usize = 32;

/// Some bytes, and whether they are written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub bytes: Range<usize>,
    pub writes: bool,
}

impl Claim {
    pub fn conflicts_with(&self, other: &Claim) -> bool {
        (self.writes || other.writes)
            && self.bytes.start.max(other.bytes.start) < self.bytes.end.min(other.bytes.end)
    }

    /// Whether everything that conflicts with `other` conflicts with this too.
    pub fn covers(&self, other: &Claim) -> bool {
        (self.writes || !other.writes)
            && self.bytes.start <= other.bytes.start
            && other.bytes.end <= self.bytes.end
    }

    /// Grows to take in the bytes of `other`, and those between.
    pub fn include(&mut self, other: &Claim) {
        self.bytes = self.bytes.start.min(other.bytes.start)..self.bytes.end.max(other.bytes.end);
    }
}

/// Queued work that may not have finished.
#[derive(Clone)]
pub struct Pending {
    pub timeline: Arc<Timeline>,
    pub tick: u64,
    pub claim: Claim,
}

impl Pending {
    fn is_like(&self, other: &Pending) -> bool {
        Arc::ptr_eq(&self.timeline, &other.timeline) && self.claim.writes == other.claim.writes
    }

    /// Grows to stand for `other` too, which must be like it.
    fn absorb(&mut self, other: &Pending) {
        self.tick = self.tick.max(other.tick);
        self.claim.include(&other.claim);
    }
}

/// The queued work on one allocation. It stays with the allocation when that returns to the pool,
/// so the next owner waits for the last one's work like any other.
#[derive(Default)]
pub struct Ledger {
    entries: Vec<Pending>,
    /// If it is [exact](Self::exact): the number of entries above which it is next tidied.
    tidied_above: Option<usize>,
}

impl Ledger {
    /// One for many allocations, which never claims the bytes between two claims: they may be
    /// another device's. It grows with the separate ranges that have unfinished work.
    pub fn exact() -> Self {
        Self { entries: Vec::new(), tidied_above: Some(MOST_PENDING) }
    }

    /// The work that may not be done, but for that on `own`, which a stream's order takes care of.
    pub fn elsewhere<'a>(
        &'a self,
        own: Option<&'a Arc<Timeline>>,
    ) -> impl Iterator<Item = &'a Pending> {
        self.entries.iter().filter(move |pending| {
            !own.is_some_and(|own| Arc::ptr_eq(own, &pending.timeline))
                && !pending.timeline.has_completed(pending.tick)
        })
    }

    /// The part of [`elsewhere`](Self::elsewhere) that `claim` must wait for.
    pub fn conflicts<'a>(
        &'a self,
        claim: &'a Claim,
        own: Option<&'a Arc<Timeline>>,
    ) -> impl Iterator<Item = &'a Pending> {
        self.elsewhere(own).filter(|pending| pending.claim.conflicts_with(claim))
    }

    /// Notes work that has waited for all its conflicts, and forgets what it now stands for.
    pub fn record(&mut self, timeline: &Arc<Timeline>, tick: u64, claim: Claim) {
        // Threads that share a stream may note their reads in another order than they queued them.
        let same =
            |pending: &Pending| Arc::ptr_eq(&pending.timeline, timeline) && pending.tick <= tick;
        // Work that repeats on one stream finds its own entry at the end.
        let alone = self.entries.len() == 1;
        if let Some(last) = self.entries.last_mut()
            && same(last)
            && claim.covers(&last.claim)
            && (alone || !claim.writes)
        {
            (last.tick, last.claim) = (tick, claim);
            return;
        }
        self.entries.retain(|old| !(claim.covers(&old.claim) && (claim.writes || same(old))));
        self.entries.push(Pending { timeline: timeline.clone(), tick, claim });
        match self.tidied_above {
            None if self.entries.len() > MOST_PENDING => self.compact(),
            Some(most) if self.entries.len() > most => self.tidy(),
            _ => {}
        }
    }

    /// Forgets what is done, and merges a timeline's claims where they touch.
    fn tidy(&mut self) {
        let entries = &mut self.entries;
        entries
            .sort_by_key(|it| (Arc::as_ptr(&it.timeline), it.claim.writes, it.claim.bytes.start));
        for same in entries.chunk_by(|a, b| Arc::ptr_eq(&a.timeline, &b.timeline)) {
            same[0].timeline.poll(same.iter().map(|pending| pending.tick).fold(0, u64::max));
        }
        entries.retain(|pending| !pending.timeline.has_completed(pending.tick));
        entries.dedup_by(|next, kept| {
            let touches = next.is_like(kept) && next.claim.bytes.start <= kept.claim.bytes.end;
            if touches {
                kept.absorb(next);
            }
            touches
        });
        self.tidied_above = Some(MOST_PENDING.max(2 * entries.len()));
    }

    fn compact(&mut self) {
        for next in std::mem::take(&mut self.entries) {
            match self.entries.iter_mut().find(|kept| kept.is_like(&next)) {
                Some(kept) => kept.absorb(&next),
                None => self.entries.push(next),
            }
        }
        self.entries.retain(|pending| !pending.timeline.poll(pending.tick));
    }

    /// Takes over the work on `other`, as if it wrote all of `bytes` here.
    pub fn inherit(&mut self, other: &Ledger, bytes: Range<usize>) {
        let claim = Claim { bytes, writes: true };
        self.entries.extend(
            other.entries.iter().map(|pending| Pending { claim: claim.clone(), ..pending.clone() }),
        );
    }

    /// Forgets the work of lost contexts, which would fail the memory's next owner on another card.
    pub fn forget_lost(&mut self) {
        self.entries.retain(|pending| !pending.timeline.queue.gpu.has_faulted());
    }

    /// Forgets the work that the host knows to be over.
    pub fn forget_finished(&mut self) {
        self.forget_lost();
        self.entries.retain(|pending| !pending.timeline.has_completed(pending.tick));
    }

    /// Waits for everything, and returns whether the memory is now certainly unused: a context that
    /// has faulted runs nothing more.
    pub fn drain(&mut self) -> bool {
        self.entries.drain(..).all(|Pending { timeline, tick, .. }| {
            let gpu = timeline.queue.gpu;
            gpu.quietly(timeline.wait_for(tick)).is_some() || gpu.has_faulted()
        })
    }
}
