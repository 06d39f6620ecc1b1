//! Giving imported memory back to its owner, once the work on it is done.
//!
//! Dropping an owner runs foreign code, which may take a lock such as Python's GIL, while the holder
//! of that lock waits for one of Cuprum's. So an owner is never dropped where its last handle is.
//! One thread watches the GPUs and another drops owners, so that those who wait for the first never
//! wait for foreign code.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use std::{mem, process, thread};

use super::Device;
use super::ledger::Pending;
use super::timeline::Checkpoint;
use crate::Result;
use crate::backend::{at_exit, lock};

/// What keeps imported memory alive.
pub type Owner = Box<dyn Send + Sync>;

/// A blocking wait would spin on a core, and let one slow stream hold back the others' memory.
const POLL: Duration = Duration::from_micros(200);

/// An import to a GPU waits while more owners and more bytes than these are watched. Without a bound,
/// a host that runs ahead would have the producer fill the card.
const MOST_WATCHED: (usize, usize) = (8, 256 << 20);

struct State {
    /// The owners that wait for a GPU, and their bytes.
    watched: (usize, usize),
    /// Those that can be dropped.
    due: VecDeque<Owner>,
    /// How many are being dropped.
    dropping: usize,
    stopped: bool,
}

static STATE: Mutex<State> =
    Mutex::new(State { watched: (0, 0), due: VecDeque::new(), dropping: 0, stopped: false });

/// Signalled when the state changes.
static CHANGED: Condvar = Condvar::new();

/// The process that has the thread which drops owners. A forked child has not.
static DROPPER: AtomicU32 = AtomicU32::new(0);

fn wait_while(condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'static, State> {
    CHANGED.wait_while(lock(&STATE), condition).unwrap_or_else(PoisonError::into_inner)
}

/// Has `owner` dropped once `work` is done. It does not wait, and calls neither the driver nor
/// foreign code.
pub(super) fn after(work: Vec<Pending>, bytes: usize, owner: Owner) {
    if work.is_empty() {
        return make_due(owner);
    }
    let Some(watcher) = &*WATCHER else { return mem::forget(owner) };
    let mut state = lock(&STATE);
    state.watched = (state.watched.0 + 1, state.watched.1 + bytes);
    let work = work.into_iter().map(|pending| (pending, None)).collect();
    mem::forget(watcher.send(Watched { work, bytes, owner }));
}

fn make_due(owner: Owner) {
    static START: Once = Once::new();
    START.call_once(|| {
        // If it cannot be started, the next import does its work.
        if thread::Builder::new().name("cuprum-deleter".into()).spawn(drop_owners).is_ok() {
            DROPPER.store(process::id(), Relaxed);
        }
    });
    lock(&STATE).due.push_back(owner);
    CHANGED.notify_all();
}

fn drop_owners() {
    loop {
        drop_next(wait_while(|state| state.stopped || state.due.is_empty()));
    }
}

/// Drops the first owner that is due, unless that has been stopped.
fn drop_next(mut state: MutexGuard<'_, State>) {
    if !state.stopped
        && let Some(owner) = state.due.pop_front()
    {
        state.dropping += 1;
        drop(state);
        drop(owner);
        lock(&STATE).dropping -= 1;
        CHANGED.notify_all();
    }
}

/// Comes before an import to `device`, whose caller has just run the producer's code and so may run
/// its deleters. In a busy loop it may be the only thread that gets the GIL often enough.
pub(super) fn catch_up(device: Device) {
    let is_behind = |State { watched, stopped, .. }: &mut State| {
        !device.is_cpu() && !*stopped && watched.0 > MOST_WATCHED.0 && watched.1 > MOST_WATCHED.1
    };
    let due = wait_while(is_behind).due.len();
    (0..due).for_each(|_| drop_next(lock(&STATE)));
}

/// Drops no more owners, and waits for those that are being dropped.
pub fn stop() {
    lock(&STATE).stopped = true;
    CHANGED.notify_all();
    if DROPPER.load(Relaxed) == process::id() {
        drop(wait_while(|state| state.dropping > 0));
    }
}

struct Watched {
    /// Each with an event that follows it, once it has been looked at.
    work: Vec<(Pending, Option<Checkpoint>)>,
    bytes: usize,
    owner: Owner,
}

impl Watched {
    /// Whether the memory is certainly unused; `None` while its work is running.
    fn poll(&mut self) -> Option<bool> {
        while let Some((pending, checkpoint)) = self.work.last_mut() {
            let gpu = pending.timeline.queue.gpu;
            match gpu.quietly(is_done(pending, checkpoint)) {
                Some(false) => return None,
                // A context that has faulted runs nothing more.
                None if !gpu.has_faulted() => return Some(false),
                _ => self.work.pop(),
            };
        }
        Some(true)
    }
}

fn is_done(
    Pending { timeline, tick, .. }: &Pending,
    kept: &mut Option<Checkpoint>,
) -> Result<bool> {
    if kept.is_none() {
        *kept = timeline.cover(*tick)?;
    }
    if let Some((marker, reached)) = kept
        && marker.is_done()?
    {
        timeline.complete(*reached);
    }
    Ok(timeline.has_completed(*tick))
}

/// Held while the watcher is in the driver.
static IN_DRIVER: Mutex<()> = Mutex::new(());

static EXITING: AtomicBool = AtomicBool::new(false);

static WATCHER: LazyLock<Option<Sender<Watched>>> = LazyLock::new(|| {
    extern "C" fn leave_driver() {
        EXITING.store(true, Relaxed);
        drop(lock(&IN_DRIVER));
    }
    let (sender, arrivals) = mpsc::channel();
    thread::Builder::new().name("cuprum-watcher".into()).spawn(|| watch(arrivals)).ok()?;
    at_exit(leave_driver);
    Some(sender)
});

fn watch(arrivals: Receiver<Watched>) {
    let mut all = Vec::new();
    loop {
        if all.is_empty() {
            all.extend(arrivals.recv());
        } else {
            thread::sleep(POLL);
        }
        all.extend(arrivals.try_iter());
        let _in_driver = lock(&IN_DRIVER);
        if EXITING.load(Relaxed) {
            return mem::forget((all, arrivals));
        }
        for mut watched in mem::take(&mut all) {
            let Some(is_unused) = watched.poll() else {
                all.push(watched);
                continue;
            };
            let mut state = lock(&STATE);
            state.watched = (state.watched.0 - 1, state.watched.1 - watched.bytes);
            drop(state);
            CHANGED.notify_all();
            if is_unused { make_due(watched.owner) } else { mem::forget(watched.owner) }
        }
    }
}
