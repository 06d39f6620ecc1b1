//! The one way in for a device's work: it runs, is queued, or is captured.

use std::sync::Arc;

use super::timeline::Timeline;
use super::{Access, Device, Storage, Stream, Use, backlog, capture, order};
use crate::Result;
use crate::backend::cuda::{Command, Queue};

/// The name of work that clears memory.
pub(super) const ZERO: &str = "zero";

/// Something for a device to do, which a graph can repeat.
pub enum Work {
    Gpu(Command),
    Cpu { name: &'static str, run: Box<dyn Fn() -> Result<()> + Send + Sync> },
}

impl Work {
    pub fn cpu(name: &'static str, run: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self::Cpu { name, run: Box::new(run) }
    }

    /// Work for `device` that zeroes all of `storage`, which must be bound.
    pub(super) fn zero(device: Device, storage: &Arc<Storage>) -> Self {
        let bytes = storage.bytes;
        if !device.is_cpu() {
            return Self::Gpu(storage.zeroing());
        }
        let host = storage.host().expect("the CPU's work touches only host memory");
        Self::cpu(ZERO, move || {
            // SAFETY: work runs only while its memory is held.
            unsafe { (host as *mut u8).write_bytes(0, bytes) };
            Ok(())
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Work::Gpu(Command::Launch { function, .. }) => &function.name,
            Work::Gpu(Command::Copy { .. }) => "copy",
            Work::Gpu(Command::Zero { .. }) => ZERO,
            Work::Gpu(Command::Collective(call)) => call.name,
            Work::Cpu { name, .. } => name,
        }
    }
}

/// Where a stream's work goes once it is no longer deferred.
#[derive(Clone)]
pub struct Sink {
    pub device: Device,
    pub(super) stream: u64,
    /// The CPU has none: its work is done when the call returns.
    pub(super) timeline: Option<Arc<Timeline>>,
}

impl Sink {
    /// Runs, queues or captures `work`.
    ///
    /// # Safety
    ///
    /// As for [`submit`]. The storages must be bound, and deferred work that must precede this must
    /// have been started.
    pub unsafe fn start(&self, accesses: &[Access<'_>], work: Work) -> Result<()> {
        match work {
            work if capture::is_active() => capture::record(self, accesses, work),
            Work::Cpu { run, .. } => order::on_host(accesses, &*run),
            // SAFETY: the caller's promise.
            Work::Gpu(command) => unsafe { self.queue(accesses, &command) },
        }
    }

    /// [`start`](Self::start), for a command that its owner will use again.
    ///
    /// # Safety
    ///
    /// The same.
    pub unsafe fn queue(&self, accesses: &[Access<'_>], command: &Command) -> Result<()> {
        if capture::is_active() {
            return capture::record(self, accesses, Work::Gpu(command.clone()));
        }
        let timeline = self.timeline.as_ref().expect("a GPU's work goes to a GPU");
        // SAFETY: `enqueue` gives the work the memory that the caller listed.
        order::enqueue(timeline, accesses, |queue| unsafe { command.enqueue(queue) })
    }
}

/// Does what must precede work with these accesses on `stream`.
pub fn prepare(stream: &Stream, accesses: &[Access<'_>]) -> Result<()> {
    let touches = accesses.iter().map(|access| (access.storage, access.claim().writes));
    backlog::clear_way(stream, touches)?;
    accesses.iter().try_for_each(|access| access.storage.ensure_bound())
}

/// Gives `work` to this thread's current stream on `device`.
///
/// # Safety
///
/// The work must be `device`'s, must touch no memory beyond `accesses`, and must use it only as
/// they say. Where it both reads and overwrites a storage, the read must be listed first.
pub unsafe fn submit(device: Device, accesses: &[Access<'_>], work: Work) -> Result<()> {
    device.with_stream(|stream| {
        prepare(stream, accesses)?;
        // SAFETY: the caller's promise.
        unsafe { stream.sink().start(accesses, work) }?;
        capture::count(1, accesses);
        Ok(())
    })
}

/// [`submit`] for steps that count on each other's view of the memory: no other thread's work on it
/// can come between them.
///
/// # Safety
///
/// As for [`submit`], of the steps taken as one piece of work. After an error, nothing may read what
/// they were to overwrite.
pub unsafe fn submit_together(
    device: Device,
    accesses: &[Access<'_>],
    steps: Vec<Work>,
) -> Result<()> {
    device.with_stream(|stream| {
        prepare(stream, accesses)?;
        let sink = stream.sink();
        if capture::is_active() {
            let mut accesses = accesses.to_vec();
            return steps.into_iter().try_for_each(|step| {
                capture::record(sink, &accesses, step)?;
                capture::count(1, &accesses);
                let written = accesses.iter_mut().filter(|access| access.how == Use::Overwrite);
                written.for_each(|access| access.how = Use::Update);
                Ok(())
            });
        }
        let run = |queue: Option<&Queue>, step: &Work| match step {
            Work::Cpu { run, .. } => run(),
            // SAFETY: the caller's promise.
            Work::Gpu(command) => unsafe { command.enqueue(queue.expect("it goes to a GPU")) },
        };
        let Some(timeline) = &sink.timeline else {
            return order::on_host(accesses, || steps.iter().try_for_each(|step| run(None, step)));
        };
        // If a step fails, those before it still use the memory, and the ledgers must say so.
        let mut outcome = Ok(());
        order::enqueue(timeline, accesses, |queue| {
            outcome = steps.iter().try_for_each(|step| run(Some(queue), step));
            Ok(())
        })?;
        outcome
    })
}
