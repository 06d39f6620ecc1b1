//! Making communicators: under a launcher, or on threads.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::Communicator;
use super::agreement::Deal;
use super::launcher::Launch;
use crate::backend::collective::Combine;
use crate::backend::cpu::{self, post::Post};
use crate::backend::cuda::nccl::{Link, Rendezvous};
use crate::backend::lock;
use crate::error::{ensure, error};
use crate::runtime::{Memory, Storage, capture};
use crate::{Array, Device, Result};

/// Long enough for one rank to read a data set or write a checkpoint.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| value.to_string_lossy().into_owned())
}

fn default_timeout() -> Result<Duration> {
    let Some(text) = variable("CUPRUM_TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let timeout = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout.filter(|timeout| !timeout.is_zero()).ok_or_else(|| {
        error!(InvalidInput, "CUPRUM_TIMEOUT is {text:?}; it must be a positive number of seconds")
    })
}

/// The chosen device, or else a GPU by the rank's number on its machine. With fewer GPUs than ranks,
/// the launcher has usually hidden the other ranks' GPUs.
fn device_for(launch: &Launch) -> Result<Device> {
    if let Some(device) = Device::chosen()? {
        return Ok(device);
    }
    Device::cuda(0)?;
    let gpus = Vec::from_iter(Device::all()?.into_iter().filter(|device| !device.is_cpu()));
    Ok(gpus[launch.local_rank % gpus.len()])
}

impl Communicator {
    /// Joins the other processes that torchrun, mpirun or srun has started, and makes this rank's GPU
    /// the current device of the calling thread, though of no other. Without a launcher it is a world of
    /// one, which needs no NCCL.
    ///
    /// The GPU is the one that the thread or `CUPRUM_DEVICE` has chosen, or else the one with the
    /// rank's number on its machine. Each call makes a separate communicator, so all ranks must call
    /// this equally often.
    pub fn from_env() -> Result<Self> {
        Self::from_env_timeout(default_timeout()?)
    }

    /// [`from_env`](Self::from_env) with this [time limit](Self::set_timeout), for joining too.
    pub fn from_env_timeout(timeout: Duration) -> Result<Self> {
        static EARLIER: AtomicU64 = AtomicU64::new(0);
        capture::forbid("make a communicator")?;
        super::ensure_positive(timeout)?;
        let Some(launch) = Launch::read(&variable)?.filter(|launch| launch.size > 1) else {
            return Self::new(Device::current()?, 0, 1, None, None);
        };
        let Launch { rank, size, .. } = launch;
        let gpu_device = device_for(&launch).and_then(|device| {
            let card = device.card().ok_or_else(|| error!(Unsupported, "the CPU was chosen"))?;
            Ok((card.gpu, device))
        });
        let (gpu, device) = gpu_device.map_err(|cause| {
            cause.reworded(|cause| {
                format!(
                    "rank {rank} of {size} needs a GPU, and {cause}; on the CPU, ranks are threads: see `Communicator::on_threads`"
                )
            })
        })?;
        let rendezvous = Rendezvous::at(launch.address(&variable, EARLIER.fetch_add(1, Relaxed))?);
        let link = Link::join(gpu, &rendezvous, rank, size, timeout, &|| false)?;
        let world = Self::new(device, rank, size, Some(link), None)?;
        world.share_checked_mode()?;
        device.make_current();
        Ok(world)
    }

    /// A launcher may give `CUPRUM_CHECK` to only some ranks, and all must be in one mode.
    fn share_checked_mode(&self) -> Result<()> {
        let own = u8::from(self.is_checked.load(Relaxed));
        let any = self.device().scope(|| Array::from_slice(&[own]))?;
        self.reduce(&Deal::unchecked("from_env"), &any.raw, Combine::Max)?;
        self.set_checked(any.item()? != 0);
        Ok(())
    }

    /// Runs `body` on a thread for each of `devices`, as that rank and with that device current.
    /// They are either different GPUs, or the CPU any number of times.
    ///
    /// Returns the ranks' results in order, or else the first error. A rank that returns or panics
    /// fails the calls in which others wait for it, and its panic is then passed on.
    pub fn on_threads<R: Send>(
        devices: &[Device],
        body: impl Fn(&Self) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let results = Vec::from_iter(devices.iter().map(|_| Mutex::new(None)));
        Self::run_threads(devices, &|world| {
            body(world).map(|result| *lock(&results[world.rank]) = Some(result))
        })?;
        Ok(results.iter().filter_map(|result| lock(result).take()).collect())
    }

    fn run_threads(devices: &[Device], body: &(dyn Fn(&Self) -> Result<()> + Sync)) -> Result<()> {
        capture::forbid("make a communicator")?;
        let on_cpu = devices.iter().all(Device::is_cpu);
        let is_new_gpu =
            |(at, device): (_, &Device)| !device.is_cpu() && !devices[..at].contains(device);
        ensure!(
            !devices.is_empty() && (on_cpu || devices.iter().enumerate().all(is_new_gpu)),
            InvalidInput,
            "`on_threads` got the devices {devices:?}; give it different GPUs, or the CPU once for each rank"
        );
        let (size, timeout) = (devices.len(), default_timeout()?);
        let rendezvous = (size > 1 && !on_cpu).then(Rendezvous::within_process).transpose()?;

        let first_error = OnceLock::new();
        let has_failed = || first_error.get().is_some();
        let run = |rank: usize, post: Post| {
            let device = devices[rank];
            device.make_current();
            let link = rendezvous.as_ref().zip(device.card());
            let link = link
                .map(|(place, card)| Link::join(card.gpu, place, rank, size, timeout, &has_failed));
            let world =
                link.transpose().and_then(|link| Self::new(device, rank, size, link, Some(post)));
            // The error is noted before the others can learn that this rank has left.
            if let Err(cause) = world.as_ref().map_err(Clone::clone).and_then(body) {
                first_error.get_or_init(|| cause);
            }
        };
        std::thread::scope(|scope| {
            let spawn = |(rank, post)| {
                let thread = std::thread::Builder::new().name(format!("rank {rank}"));
                let thread = thread.spawn_scoped(scope, move || run(rank, post));
                let refusal =
                    |cause| error!(OutOfMemory, "cannot start rank {rank}'s thread: {cause}");
                thread.map_err(|cause| first_error.get_or_init(|| refusal(cause))).ok()
            };
            let threads =
                Vec::from_iter(Post::for_ranks(size, timeout).enumerate().filter_map(spawn));
            let panics =
                Vec::from_iter(threads.into_iter().filter_map(|thread| thread.join().err()));
            if let Some(panic) = panics.into_iter().next() {
                resume_unwind(panic);
            }
        });
        first_error.into_inner().map_or(Ok(()), Err)
    }

    fn new(
        device: Device,
        rank: usize,
        size: usize,
        link: Option<Link>,
        post: Option<Post>,
    ) -> Result<Self> {
        Ok(Self {
            rank,
            size,
            baton: Storage::new(device, Memory::Own, 1)?,
            link: link.map(Arc::new),
            post: post.map(Arc::new),
            is_checked: (*cpu::CHECKED).into(),
            barriers: 0.into(),
            calling: Mutex::default(),
        })
    }
}
