//! The thread that aborts a communicator whose kernel has waited too long for its peers.
//!
//! It makes no driver call, since a thread that waits for that kernel may hold the driver's locks.
//! Instead the stream writes a word of host memory before and after each call. A communicator's
//! calls never overlap, so one word serves them all, and time spent behind other work does not count.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::exit;
use super::library::{Comm, Status};
use crate::backend::collective::overdue;
use crate::backend::cuda::{Block, Gpu, Queue, Space, driver};
use crate::backend::lock;
use crate::error::error;
use crate::{Error, Result};

const PERIOD: Duration = Duration::from_millis(20);

/// The calls that may not have ended, oldest first.
#[derive(Default)]
struct Spans {
    /// What the word will be after the last. It is odd while a call runs, and wraps.
    count: u32,
    open: VecDeque<Span>,
}

#[derive(Clone, Copy)]
struct Span {
    word: u32,
    name: &'static str,
    limit: Duration,
}

/// What a link shares with its watchdog.
pub struct Watch {
    pub gpu: &'static Gpu,
    rank: usize,
    pub limit: Mutex<Duration>,
    /// Held only for a moment. The watchdog empties it.
    pub comm: Mutex<Option<Comm>>,
    /// Held from the start of a call until the communicator is ready again.
    pub calling: Mutex<()>,
    pub has_joined: AtomicBool,
    is_closing: AtomicBool,
    /// Whether NCCL has returned from ending the communicator.
    has_ended: AtomicBool,
    word: Block,
    spans: Mutex<Spans>,
}

impl Watch {
    /// Starts the watchdog. The channel closes when that has ended.
    pub fn start(
        gpu: &'static Gpu,
        rank: usize,
        limit: Duration,
    ) -> Result<(Arc<Self>, Receiver<()>)> {
        let (comm, calling, has_joined, is_closing, has_ended, spans) = Default::default();
        let (word, limit) = (Block::new(gpu, Space::Host, size_of::<u32>())?, limit.into());
        // SAFETY: new memory of that size.
        unsafe { Self::place(&word).write(0) };
        let watch = Self {
            gpu,
            rank,
            limit,
            comm,
            calling,
            has_joined,
            is_closing,
            has_ended,
            word,
            spans,
        };
        let (watch, (running, ended)) = (Arc::new(watch), mpsc::channel());
        let own = watch.clone();
        let guard = move || {
            own.guard();
            drop((own, running));
        };
        std::thread::Builder::new().name("cuprum-watchdog".into()).spawn(guard).map_err(
            |cause| error!(OutOfMemory, "cannot start a thread to watch the communicator: {cause}"),
        )?;
        Ok((watch, ended))
    }

    fn place(word: &Block) -> *mut u32 {
        word.host.expect("it is host memory") as *mut u32
    }

    /// Whether the communicator can end in order, rather than by an abort.
    pub fn is_sound(&self) -> bool {
        self.has_joined.load(Acquire) && !self.gpu.is_lost()
    }

    /// Whether NCCL may be waiting for other ranks, on the GPU or on the host.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub fn is_busy(&self) -> bool {
        let is_idle = self.is_sound()
            && !self.is_closing.load(Acquire)
            && self.progress() == lock(&self.spans).count;
        !is_idle && !self.has_ended.load(Acquire)
    }

    fn progress(&self) -> u32 {
        // SAFETY: the word lives as long as `self`, and the GPU writes it whole.
        unsafe { AtomicU32::from_ptr(Self::place(&self.word)) }.load(Acquire)
    }

    /// Has the watchdog end the communicator, and then itself.
    pub fn close(&self) {
        self.is_closing.store(true, Release);
    }

    /// Starts the clock of the call `name`, once the stream gets here.
    pub fn open_span(&self, name: &'static str, queue: &Queue) -> Result<()> {
        let (mut spans, limit) = (lock(&self.spans), *lock(&self.limit));
        let word = spans.count.wrapping_add(1);
        spans.count = word.wrapping_add(1);
        spans.open.push_back(Span { word, name, limit });
        drop(spans);
        self.write(word, queue)
    }

    /// Stops that clock.
    pub fn close_span(&self, queue: &Queue) -> Result<()> {
        let word = lock(&self.spans).count;
        self.write(word, queue)
    }

    /// The call that is running when the word has this value. Earlier ones are forgotten.
    fn running(&self, word: u32) -> Option<Span> {
        let open = &mut lock(&self.spans).open;
        while open.pop_front_if(|span| word.wrapping_sub(span.word).cast_signed() > 0).is_some() {}
        open.front().copied().filter(|span| span.word == word)
    }

    fn write(&self, value: u32, queue: &Queue) -> Result<()> {
        // SAFETY: a live stream. Freeing the word waits for the device.
        queue.add("noting a collective's progress", || unsafe {
            driver::cuStreamWriteValue32_v2(queue.raw(), self.word.address, value, 0)
        })
    }

    /// Whether NCCL has finished the last call on the host. A communicator that is gone never has.
    pub fn is_ready(&self) -> Status<bool> {
        lock(&self.comm).as_mut().map_or(Ok(false), Comm::is_ready)
    }

    /// An aborted kernel leaves garbage, and the work behind it spreads that to any array and any
    /// card. So all GPUs refuse further calls and waits, before the kernel is let go.
    pub fn fail(&self, name: &str, cause: &str) -> Error {
        Gpu::halt_all(&error!(
            Communication,
            "`{name}` failed on rank {}: {cause}. Results on the GPU cannot be trusted after that, so it is unusable until the program restarts",
            self.rank
        ));
        self.gpu.ensure_alive().expect_err("it was just halted")
    }

    fn guard(self: &Arc<Self>) {
        let (mut seen, mut since) = (0, Instant::now());
        while !self.gpu.is_lost() && !self.is_closing.load(Acquire) {
            std::thread::sleep(PERIOD);
            let word = self.progress();
            if word != seen {
                (seen, since) = (word, Instant::now());
            }
            if let Some(Span { name, limit, .. }) = self.running(word)
                && let Some(cause) = self.trouble(since, limit)
            {
                self.fail(name, &cause);
            }
        }
        exit::guard_against(self);
        let comm = lock(&self.comm).take();
        comm.into_iter().for_each(if self.is_sound() { Comm::destroy } else { Comm::abort });
        self.has_ended.store(true, Release);
    }

    /// What is wrong with the call that has been running `since`, if anything.
    fn trouble(&self, since: Instant, limit: Duration) -> Option<String> {
        if since.elapsed() > limit {
            return Some(overdue(limit));
        }
        // A thread that is making a call asks NCCL itself.
        let _calling = self.calling.try_lock().ok()?;
        self.is_ready().err()
    }
}
