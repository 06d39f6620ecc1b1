//! Lending memory to another library, and taking it back.
//!
//! A consumer gives memory back while its stream may still use it. By then that stream may have been
//! destroyed, and waiting for the whole card at such a moment could spoil a foreign capture. So the
//! memory is set aside until a later loan names the same stream, which shows it to be alive.

use std::ffi::c_void;
use std::mem;
use std::ops::Range;
use std::ptr::without_provenance_mut;
use std::sync::{Arc, Mutex};

use super::device::Card;
use super::timeline::Timeline;
use super::{Access, Device, Storage, Use, capture, order, work};
use crate::Result;
use crate::backend::cuda::{Marker, Queue};
use crate::backend::lock;

/// `CU_STREAM_LEGACY`. It always exists, and follows every thread's default stream.
pub const LEGACY_STREAM: usize = 1;

/// `CU_STREAM_PER_THREAD`.
pub const PER_THREAD_STREAM: usize = 2;

/// When more loans than this are set aside for other streams, the next waits for the whole card.
/// PyTorch hands out 32 streams of each priority in turn.
const MOST_SET_ASIDE: usize = 128;

/// Memory that another library is using.
pub struct Export {
    storage: Arc<Storage>,
    claimed: Range<usize>,
    how: Use,
    /// The consumer's `CUstream`, if it has named one.
    stream: Option<usize>,
}

/// The loans of a card's memory that have ended, but for the work on their consumers' streams.
#[derive(Default)]
pub(super) struct Returned(Mutex<Vec<Export>>);

impl Export {
    /// Orders the consumer's use after all work that conflicts with it. On a GPU, `stream` also waits
    /// for all that the current stream has been given; for the CPU, this thread waits.
    ///
    /// # Safety
    ///
    /// `stream` must be a stream of the card's primary context.
    pub unsafe fn new(access: Access<'_>, stream: Option<usize>) -> Result<Self> {
        capture::forbid("export an array")?;
        let (storage, accesses) = (access.storage, std::slice::from_ref(&access));
        let current = storage.device.stream()?;
        storage.expose();
        work::prepare(&current, accesses)?;
        storage.share();
        if let Some((card, timeline)) = storage.device.card().zip(current.timeline()) {
            // SAFETY: the caller's promise.
            unsafe { reclaim(storage.device, card, timeline, stream) }?;
            order::enqueue(timeline, accesses, |ours| match stream {
                // SAFETY: the caller's promise.
                Some(theirs) => join(&unsafe { borrow(card, theirs) }, ours),
                None => Ok(()),
            })?;
        } else {
            order::on_host(accesses, || Ok(()))?;
        }
        // Another thread's number 2 would be another stream.
        let stream = stream.map(|raw| if raw == PER_THREAD_STREAM { LEGACY_STREAM } else { raw });
        Ok(Self {
            storage: storage.clone(),
            claimed: access.claim().bytes,
            how: access.how,
            stream,
        })
    }

    /// Ends the loan, on any thread. It does not call the driver for the pool's memory. Another
    /// library's is not set aside, since no later loan may come to release it.
    pub fn end(self) {
        if let Some((card, root)) = self.storage.device.card().zip(self.storage.own_root()) {
            let returned = Self { storage: root.clone(), claimed: self.claimed.clone(), ..self };
            lock(&card.returned.0).push(returned);
        }
    }
}

/// # Safety
///
/// As for [`Queue::borrowed`].
unsafe fn borrow(card: &Card, raw: usize) -> Queue {
    // SAFETY: the caller's promise.
    unsafe { Queue::borrowed(card.gpu, without_provenance_mut::<c_void>(raw)) }
}

/// Makes `later` wait for what `earlier` has been given.
fn join(later: &Queue, earlier: &Queue) -> Result<()> {
    if later.raw() == earlier.raw() {
        return Ok(());
    }
    let marker = Marker::new(earlier.gpu, false)?;
    marker.record(earlier).and_then(|()| later.wait(&marker))
}

/// Takes back what was lent to the default streams and to `alive`. In the ledgers, their work becomes
/// work on `timeline`, so the memory's next owner waits for it by the ordinary rule.
///
/// # Safety
///
/// `alive` must be a stream of the card's primary context.
unsafe fn reclaim(
    device: Device,
    card: &Card,
    timeline: &Arc<Timeline>,
    alive: Option<usize>,
) -> Result<()> {
    for raw in [LEGACY_STREAM].into_iter().chain(alive) {
        let is_theirs = |export: &mut Export| export.stream == Some(raw);
        let ended: Vec<_> = lock(&card.returned.0).extract_if(.., is_theirs).collect();
        let accesses: Vec<_> = (ended.iter())
            .map(|it| Access { storage: &it.storage, bytes: it.claimed.clone(), how: it.how })
            .collect();
        // SAFETY: the caller's promise.
        let theirs = unsafe { borrow(card, raw) };
        let outcome = match accesses.is_empty() {
            true => Ok(()),
            false => order::enqueue(timeline, &accesses, |ours| join(ours, &theirs)),
        };
        // A guard may hold a mapped array, which is no fault of this loan's.
        if card.gpu.quietly(outcome).is_none() {
            lock(&card.returned.0).extend(ended);
        }
    }
    let returned = lock(&card.returned.0);
    let idle = returned.iter().filter(|export| Arc::strong_count(&export.storage) == 1);
    let bytes: usize = idle.map(|export| export.storage.bytes).sum();
    let is_costly = returned.len() > MOST_SET_ASIDE || bytes > card.device_pool.room() / 4;
    drop(returned);
    if is_costly { reclaim_all(device) } else { Ok(()) }
}

/// Takes back all that is set aside, for which it waits for the whole card.
pub(super) fn reclaim_all(device: Device) -> Result<()> {
    let Some(card) = device.card() else { return Ok(()) };
    let ended = mem::take(&mut *lock(&card.returned.0));
    if ended.is_empty() {
        return Ok(());
    }
    card.gpu.synchronize().inspect_err(|_| lock(&card.returned.0).extend(ended))
}
