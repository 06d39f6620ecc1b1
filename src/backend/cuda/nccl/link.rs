//! One rank's connection to the others, on which nothing waits beyond a time limit.

use std::ffi::CString;
use std::sync::atomic::Ordering::Release;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::environment::with_variable;
use super::exit;
use super::library::{Comm, Id, Nccl, Status};
use super::watchdog::Watch;
use crate::backend::collective::{Collective, overdue};
use crate::backend::cuda::{Gpu, Marker, Queue};
use crate::backend::{lock, pause};
use crate::error::error;
use crate::{Error, Result};

const ADDRESS_VARIABLE: &str = "NCCL_COMM_ID";

/// How long a drop waits for NCCL's clean-up, which goes on afterwards. An orderly one may wait for
/// other ranks, and an abort for a graph that will never be destroyed.
const DESTROYING: Duration = Duration::from_secs(10);
const ABORTING: Duration = Duration::from_secs(2);

/// How ranks find each other.
pub struct Rendezvous(Place);

enum Place {
    Address(String),
    Id(Box<Id>),
}

impl Rendezvous {
    /// Rank 0 listens at `address`, a host and a port.
    pub fn at(address: String) -> Self {
        Self(Place::Address(address))
    }

    /// For ranks that are all in this process.
    pub fn within_process() -> Result<Self> {
        let nccl = Nccl::get()?;
        let id = with_variable(ADDRESS_VARIABLE, None, || nccl.id());
        let id = id.map_err(|cause| error!(Communication, "the ranks cannot meet: {cause}"))?;
        Ok(Self(Place::Id(Box::new(id))))
    }
}

pub struct Link {
    watch: Arc<Watch>,
    watchdog_ended: Mutex<Receiver<()>>,
    /// Follows the last call.
    last: Marker,
}

impl Link {
    /// Waits for all ranks, unless `is_hopeless` says that one will not come. A failure leaves the GPU usable.
    pub fn join(
        gpu: &'static Gpu,
        rendezvous: &Rendezvous,
        rank: usize,
        size: usize,
        limit: Duration,
        is_hopeless: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let (nccl, last) = (Nccl::get()?, Marker::new(gpu, false)?);
        let (watch, ended) = Watch::start(gpu, rank, limit)?;
        gpu.note_collectives();
        let link = Self { watch, watchdog_ended: ended.into(), last };
        let (start, place) = (|id| nccl.start_joining(id, rank, size), &rendezvous.0);
        gpu.bind()?;
        let comm = match place {
            Place::Id(id) => with_variable(ADDRESS_VARIABLE, None, || start(**id)),
            Place::Address(address) => {
                let address = CString::new(address.as_str()).expect("it is made of variables");
                with_variable(ADDRESS_VARIABLE, Some(&address), || start(nccl.id()?))
            }
        };
        let joined = comm.and_then(|comm| {
            *lock(&link.watch.comm) = Some(comm);
            link.settle(limit, is_hopeless)
        });
        exit::guard_against(&link.watch);
        joined.map_err(|cause| {
            let at = if let Place::Address(at) = place { &format!(" at {at}") } else { "" };
            let ordinal = gpu.ordinal;
            error!(
                Communication,
                "rank {rank} of {size}, on cuda:{ordinal}, cannot join the others{at}: {cause}"
            )
        })?;
        link.watch.has_joined.store(true, Release);
        Ok(link)
    }

    pub fn set_limit(&self, limit: Duration) {
        *lock(&self.watch.limit) = limit;
    }

    /// Gives up on the other ranks, which halts the GPUs, and returns the error.
    pub fn fail(&self, name: &str, cause: &str) -> Error {
        self.watch.fail(name, cause)
    }

    /// Waits for NCCL's thread, which may be waiting for peers: they connect at their first need.
    fn settle(&self, limit: Duration, is_hopeless: &dyn Fn() -> bool) -> Status {
        let start = Instant::now();
        while !self.watch.is_ready()? {
            if self.watch.gpu.is_lost() || is_hopeless() {
                return Err("its GPU or another rank has failed".into());
            }
            if start.elapsed() > limit {
                return Err(overdue(limit));
            }
            pause(start);
        }
        Ok(())
    }

    /// Puts what `add` adds to `queue` under the time limit. The stream must already follow the
    /// link's earlier calls.
    pub fn watch(
        &self,
        name: &'static str,
        queue: &Queue,
        add: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.watch.open_span(name, queue)?;
        let added = add();
        added.and(self.watch.close_span(queue)).and(self.last.record(queue))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.watch.gpu.quietly(self.last.synchronize());
        self.watch.close();
        let patience = if self.watch.is_sound() { DESTROYING } else { ABORTING };
        _ = lock(&self.watchdog_ended).recv_timeout(patience);
    }
}

/// A collective on a link, under the name that the user called.
pub struct Call {
    pub name: &'static str,
    pub link: Arc<Link>,
    pub collective: Collective,
}

impl Call {
    /// # Safety
    ///
    /// The memory must be the collective's own until the stream has run it, even after an error.
    pub unsafe fn enqueue(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller's promise. The watchdog keeps the time, from when the stream gets here.
        self.link.watch(self.name, queue, || unsafe { self.add_to(queue, Duration::MAX) })
    }

    /// # Safety
    ///
    /// `queue` must be capturing.
    pub unsafe fn capture(&self, queue: &Queue) -> Result<()> {
        let limit = *lock(&self.link.watch.limit);
        // SAFETY: nothing runs.
        unsafe { self.add_to(queue, limit) }
    }

    unsafe fn add_to(&self, queue: &Queue, limit: Duration) -> Result<()> {
        let watch = &self.link.watch;
        let _calling = lock(&watch.calling);
        queue.lend(|stream| {
            // SAFETY: the caller's promise; the stream is lent until the communicator is ready.
            let start = |comm: &mut Comm| unsafe { comm.start(&self.collective, stream) };
            let started = lock(&watch.comm).as_mut().map_or(Ok(()), start);
            started
                .and_then(|()| self.link.settle(limit, &|| false))
                .map_err(|cause| watch.fail(self.name, &cause))
        })
    }
}
