//! Points in a stream's work.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::timeline::Timeline;
use super::{Device, Stream, capture};
use crate::Result;
use crate::backend::cuda::Marker;
use crate::error::{ensure, error};

/// A point in a stream's work, to wait for or to time.
///
/// ```
/// # use cuprum::{Array, Event};
/// let start = Event::record()?;
/// let ones = Array::<f32>::ones([1 << 20])?;
/// println!("{:?}", Event::record()?.elapsed_since(&start)?);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct Event {
    device: Device,
    point: Point,
}

enum Point {
    Cpu(Instant),
    Gpu(Mark),
    /// Inside a capture, an event only passes order from one stream to another.
    Captured(capture::Point),
}

/// A driver event, and the work that it covers. Waiting for it spares the automatic wait, which
/// could cover more.
struct Mark {
    marker: Marker,
    timeline: Arc<Timeline>,
    tick: u64,
}

impl Mark {
    fn synchronize(&self) -> Result<()> {
        self.marker.synchronize().map(|()| self.timeline.complete(self.tick))
    }

    fn is_done(&self) -> Result<bool> {
        let done = self.marker.is_done()?;
        if done {
            self.timeline.complete(self.tick);
        }
        Ok(done)
    }
}

impl Event {
    /// The end of what the current stream has been given so far.
    pub fn record() -> Result<Self> {
        let stream = Stream::current()?;
        stream.flush()?;
        let point = match (capture::point(&stream)?, stream.timeline()) {
            (Some(point), _) => Point::Captured(point),
            (None, None) => Point::Cpu(Instant::now()),
            (None, Some(timeline)) => {
                let marker = Marker::new(timeline.queue.gpu, true)?;
                let tick = timeline.mark(&marker)?;
                Point::Gpu(Mark { marker, timeline: timeline.clone(), tick })
            }
        };
        Ok(Self { device: stream.device(), point })
    }

    /// Moves the event to the end of the current stream. Earlier waits keep to the old point.
    pub fn record_again(&mut self) -> Result<()> {
        let stream = Stream::current()?;
        match (&mut self.point, stream.timeline()) {
            (Point::Gpu(mark), Some(timeline))
                if stream.device() == self.device && !capture::is_active() =>
            {
                stream.flush()?;
                (mark.tick, mark.timeline) = (timeline.mark(&mark.marker)?, timeline.clone());
                Ok(())
            }
            _ => Self::record().map(|fresh| *self = fresh),
        }
    }

    /// The device whose stream it was last recorded on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Waits until the event has happened.
    pub fn synchronize(&self) -> Result<()> {
        self.mark("wait for an event")?.map_or(Ok(()), Mark::synchronize)
    }

    /// Whether the event has happened. It does not block.
    pub fn is_done(&self) -> Result<bool> {
        self.mark("query an event")?.map_or(Ok(true), Mark::is_done)
    }

    /// Waits for both events, and returns the time from `start` to this one; zero if `start` came
    /// later.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        start.synchronize()?;
        self.synchronize()?;
        match (&self.point, &start.point) {
            (Point::Cpu(end), Point::Cpu(start)) => Ok(end.saturating_duration_since(*start)),
            (Point::Gpu(end), Point::Gpu(mark)) if self.device == start.device => {
                end.marker.since(&mark.marker)
            }
            _ => Err(error!(
                DeviceMismatch,
                "cannot time from an event on {} to one on {}", start.device, self.device
            )),
        }
    }

    fn mark(&self, action: &str) -> Result<Option<&Mark>> {
        capture::forbid(action)?;
        ensure!(
            !matches!(self.point, Point::Captured(_)),
            Capture,
            "cannot {action} that was recorded during a capture; record one after `Graph::launch` instead"
        );
        Ok(if let Point::Gpu(mark) = &self.point { Some(mark) } else { None })
    }

    pub(super) fn hold_back(&self, stream: &Stream) -> Result<()> {
        if let Point::Captured(point) = &self.point {
            return capture::wait(stream, point);
        }
        stream.flush()?;
        match (self.mark("wait for an event from outside the capture")?, stream.timeline()) {
            (Some(mark), Some(timeline)) => timeline.wait(&mark.marker, &mark.timeline, mark.tick),
            (Some(mark), None) => mark.synchronize(),
            (None, _) => Ok(()),
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device).finish_non_exhaustive()
    }
}
