//! Streams, as users see them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::backlog::Backlog;
use super::timeline::Timeline;
use super::work::Sink;
use super::{Device, Event, capture, current};
use crate::Result;
use crate::backend::cuda::Queue;

/// A queue of work on one device. Work on different streams may overlap.
///
/// Operations go to the thread's current stream on their operands' device. A stream that touches
/// memory which another is still using waits for it by itself, so streams change when work runs and
/// never what it computes. Clones are the same stream.
///
/// ```
/// # use cuprum::{Array, Stream};
/// let x = Array::<f32>::ones([1000])?;
/// let stream = Stream::new()?;
/// let doubled = stream.scope(|| x.try_add(&x))?;
/// assert_eq!(doubled.to_vec()?, [2.0; 1000]);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    backlog: Arc<Backlog>,
    borrowed: bool,
}

impl Stream {
    /// A new stream on the current device.
    pub fn new() -> Result<Self> {
        Self::with_priority(0)
    }

    /// A new stream whose blocks start before those of streams with a lower priority. The default
    /// is 0, the lowest; anything above the card's highest counts as its highest.
    pub fn with_priority(priority: u32) -> Result<Self> {
        Self::on(Device::current()?, priority)
    }

    pub(crate) fn on(device: Device, priority: u32) -> Result<Self> {
        let queue = device
            .card()
            .map(|card| card.with_room(|| Queue::new(card.gpu, priority)))
            .transpose()?;
        Ok(Self::around(device, queue, false))
    }

    pub(crate) fn around(device: Device, queue: Option<Queue>, borrowed: bool) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let timeline = queue.map(|queue| Arc::new(Timeline::new(queue)));
        let sink = Sink { device, stream: COUNT.fetch_add(1, Relaxed), timeline };
        let backlog = Backlog::new(sink, false);
        if let Some(card) = device.card() {
            card.backlogs.insert(&backlog);
        }
        Self(Arc::new(Inner { backlog, borrowed }))
    }

    /// This thread's current stream on the current device.
    pub fn current() -> Result<Self> {
        Device::current()?.stream()
    }

    /// The device that the stream belongs to.
    pub fn device(&self) -> Device {
        self.sink().device
    }

    /// Makes this stream and its device current while `body` runs on this thread. Its work is
    /// [started](Self::flush) when the scope ends, at the latest.
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = current::replace_stream(self.device(), Some(self.clone()));
        let leave = || {
            self.backlog().flush_quietly();
            current::replace_stream(self.device(), outer);
        };
        current::restoring(|| self.device().scope(body), leave)
    }

    /// Makes this stream and its device current on this thread from now on. The way back is
    /// `device.default_stream()?.make_current()`.
    pub fn make_current(&self) {
        self.device().make_current();
        if let Some(former) = current::replace_stream(self.device(), Some(self.clone())) {
            former.backlog().flush_quietly();
        }
    }

    /// Starts the work that this stream has been given, and does not wait for it.
    ///
    /// Elementwise operations and reductions are held back so that they can be fused, until
    /// something needs them. Call this before the host turns to other work, to have the GPU compute
    /// meanwhile. Results never depend on it.
    pub fn flush(&self) -> Result<()> {
        self.backlog().flush()
    }

    /// Waits until everything queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        capture::forbid("wait for a stream")?;
        self.flush()?;
        self.timeline().map_or(Ok(()), |timeline| timeline.synchronize())
    }

    /// Whether everything queued so far is done. It starts what was held back, as
    /// [`flush`](Self::flush) does, and waits for none of it.
    pub fn is_done(&self) -> Result<bool> {
        capture::forbid("query a stream")?;
        self.flush()?;
        self.timeline().map_or(Ok(true), |timeline| timeline.is_idle())
    }

    /// Holds this stream's later work back until `event` has happened.
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.hold_back(self)
    }

    pub(crate) fn id(&self) -> u64 {
        self.sink().stream
    }

    pub(crate) fn sink(&self) -> &Sink {
        &self.0.backlog.sink
    }

    pub(super) fn backlog(&self) -> &Arc<Backlog> {
        &self.0.backlog
    }

    pub(super) fn is_borrowed(&self) -> bool {
        self.0.borrowed
    }

    pub(crate) fn timeline(&self) -> Option<&Arc<Timeline>> {
        self.sink().timeline.as_ref()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.backlog.close();
        // Its owner may destroy a borrowed stream next, so nothing may be left to wait for on it.
        if let Some(timeline) = self.backlog.sink.timeline.as_ref().filter(|_| self.borrowed) {
            timeline.retire();
        }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Stream {}

impl std::hash::Hash for Stream {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device()).field("id", &self.id()).finish()
    }
}
