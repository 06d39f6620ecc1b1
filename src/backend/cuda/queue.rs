//! The driver's streams and events, with no knowledge of what the work on them touches.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use cust::sys::{CUevent_flags, CUevent_st, CUresult, CUstream, CUstream_flags, CUstream_st};

use super::{Gpu, Handle, driver};
use crate::Result;
use crate::backend::{lock, pause};

/// A driver stream.
pub struct Queue {
    pub gpu: &'static Gpu,
    handle: Handle<CUstream_st>,
    owned: bool,
    adding: Mutex<()>,
}

impl Queue {
    /// A stream that never waits for the legacy default one. `urgency` counts up from the lowest
    /// priority, and stops at the highest.
    pub fn new(gpu: &'static Gpu, urgency: u32) -> Result<Self> {
        let (mut least, mut greatest, mut stream) = (0, 0, null_mut());
        // SAFETY: writes two integers.
        gpu.call("reading stream priorities", || unsafe {
            driver::cuCtxGetStreamPriorityRange(&mut least, &mut greatest)
        })?;
        let priority = least.saturating_sub_unsigned(urgency).max(greatest);
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: writes one handle. `cust`'s constructor would drop the flag.
        gpu.call("creating a stream", || unsafe {
            driver::cuStreamCreateWithPriority(&mut stream, flags, priority)
        })?;
        Ok(Self { gpu, handle: Handle(stream), owned: true, adding: Mutex::default() })
    }

    /// # Safety
    ///
    /// `raw` must be a stream of this card's primary context that outlives the queue.
    pub unsafe fn borrowed(gpu: &'static Gpu, raw: *mut c_void) -> Self {
        Self { gpu, handle: Handle(raw.cast()), owned: false, adding: Mutex::default() }
    }

    pub fn raw(&self) -> CUstream {
        self.handle.0
    }

    /// Makes a driver call that adds to the stream. One thread does at a time: the driver lets work
    /// or an event that is added during a graph's launch escape the stream's order.
    #[inline]
    pub(super) fn add(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        let _alone = lock(&self.adding);
        self.gpu.call(what, call)
    }

    /// [`add`](Self::add), for another library's calls.
    pub(super) fn lend(&self, add: impl FnOnce(CUstream) -> Result<()>) -> Result<()> {
        let _alone = lock(&self.adding);
        self.gpu.bind()?;
        add(self.raw())
    }

    pub fn synchronize(&self) -> Result<()> {
        if self.gpu.has_collectives() {
            let end = Marker::new(self.gpu, false)?;
            return end.record(self).and_then(|()| end.synchronize());
        }
        // SAFETY: a live stream.
        self.gpu.wait("waiting for a stream", || unsafe { driver::cuStreamSynchronize(self.raw()) })
    }

    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: a live stream.
        self.gpu.query("querying a stream", || unsafe { driver::cuStreamQuery(self.raw()) })
    }

    /// Holds later work back until what `marker` has recorded so far is done, on any card.
    pub fn wait(&self, marker: &Marker) -> Result<()> {
        // SAFETY: a live stream and a live event.
        self.add("making a stream wait", || unsafe {
            driver::cuStreamWaitEvent(self.raw(), marker.handle.0, 0)
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: created in `new`; the driver lets queued work finish.
            self.gpu.release(|| unsafe { driver::cuStreamDestroy_v2(self.raw()) });
        }
    }
}

/// A driver event.
pub struct Marker {
    gpu: &'static Gpu,
    handle: Handle<CUevent_st>,
}

impl Marker {
    pub fn new(gpu: &'static Gpu, timed: bool) -> Result<Self> {
        let flags = if timed {
            CUevent_flags::CU_EVENT_DEFAULT
        } else {
            CUevent_flags::CU_EVENT_DISABLE_TIMING
        };
        let mut event = null_mut();
        // SAFETY: writes one handle.
        gpu.call("creating an event", || unsafe {
            driver::cuEventCreate(&mut event, flags as u32)
        })?;
        Ok(Self { gpu, handle: Handle(event) })
    }

    /// `queue` must be on the same card.
    pub fn record(&self, queue: &Queue) -> Result<()> {
        // SAFETY: a live event and a live stream.
        queue.add("recording an event", || unsafe {
            driver::cuEventRecord(self.handle.0, queue.raw())
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        // Polling sees a failed collective even if NCCL's abort does not get the stream moving again.
        if self.gpu.has_collectives() {
            let start = Instant::now();
            while !self.is_done()? {
                pause(start);
            }
            return Ok(());
        }
        // SAFETY: a live event.
        self.gpu
            .wait("waiting for an event", || unsafe { driver::cuEventSynchronize(self.handle.0) })
    }

    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: a live event.
        self.gpu.query("querying an event", || unsafe { driver::cuEventQuery(self.handle.0) })
    }

    /// The time from `start` to this marker, both done; zero if `start` came later.
    pub fn since(&self, start: &Marker) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: live events; writes one float.
        self.gpu.call("timing two events", || unsafe {
            driver::cuEventElapsedTime(&mut milliseconds, start.handle.0, self.handle.0)
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: created in `new`; the driver lets pending waits finish.
        self.gpu.release(|| unsafe { driver::cuEventDestroy_v2(self.handle.0) });
    }
}
