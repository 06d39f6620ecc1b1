//! Ranks that compute together: processes or threads, each with a device of its own.
//!
//! A call is ordinary work, whose accesses are its arrays and the communicator's *baton*. That is one
//! byte which every call claims to write, so that the calls keep their order on any streams.

mod agreement;
mod collectives;
mod joining;
mod launcher;
mod messages;
mod reductions;

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use messages::MessageGroup;

use crate::array::Untyped;
use crate::backend::collective::Collective;
use crate::backend::cpu::post::Post;
use crate::backend::cuda::Command;
use crate::backend::cuda::nccl::{self, Call, Link};
use crate::engine::operand::Input;
use crate::error::ensure;
use crate::runtime::work::{self, Work};
use crate::runtime::{Access, Storage, Use};
use crate::{Device, Result};

/// One rank's place among the ranks that compute together, on GPUs through NCCL or on the CPU.
///
/// Every rank must make the same collective calls in the same order, with the same shapes and types.
/// A call is queued on the current stream like any other operation, takes any view, and can be
/// captured.
///
/// If a rank dies or stalls, the others get [`Communication`](crate::ErrorKind::Communication) within
/// the [time limit](Self::set_timeout). The communicator is then unusable, and so are the GPUs of a
/// process that used it.
///
/// ```
/// use cuprum::{Array, Communicator, Device};
///
/// let sums = Communicator::on_threads(&[Device::cpu(); 3], |world| {
///     let mut x = Array::full([2], world.rank() as f32)?;
///     world.all_sum(&mut x)?;
///     x.to_vec()
/// })?;
/// assert_eq!(sums, [[3.0; 2]; 3]);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct Communicator {
    rank: usize,
    size: usize,
    baton: Arc<Storage>,
    /// Between GPUs.
    link: Option<Arc<Link>>,
    /// Between the threads of one process. Without a link it carries the data too.
    post: Option<Arc<Post>>,
    is_checked: AtomicBool,
    barriers: AtomicU32,
    /// Keeps a call and its check together.
    calling: Mutex<()>,
}

impl Communicator {
    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The device that this rank's arrays must be on.
    pub fn device(&self) -> Device {
        self.baton.device
    }

    /// Sets how long one call may take, from when its stream reaches it. In a graph on a GPU the
    /// limit is for a whole launch. The default is `CUPRUM_TIMEOUT` seconds, or else ten minutes.
    pub fn set_timeout(&self, timeout: Duration) {
        self.link.iter().for_each(|link| link.set_limit(timeout));
        self.post.iter().for_each(|post| post.set_limit(timeout));
    }

    /// Turns the checked mode on or off, which all ranks must do at the same point. Before each call
    /// the ranks then compare its name, types and shapes, which waits for the device. If they differ
    /// the call fails with [`InvalidInput`](crate::ErrorKind::InvalidInput), and does nothing.
    ///
    /// It starts on under `CUPRUM_CHECK=1`. Ranks that are threads are always checked.
    pub fn set_checked(&self, checked: bool) {
        self.is_checked.store(checked, Relaxed);
    }

    /// The major and minor version of NCCL, or why it cannot be used. This loads it, from the path
    /// in `CUPRUM_NCCL` or else from the system's libraries.
    pub fn nccl_version() -> Result<(u32, u32)> {
        nccl::version()
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.size).filter(|&peer| peer != self.rank)
    }

    fn ensure_rank(&self, name: &str, rank: usize) -> Result<()> {
        ensure!(
            rank < self.size,
            InvalidInput,
            "`{name}` got rank {rank}, and the last rank is {}",
            self.size - 1
        );
        Ok(())
    }

    fn ensure_here(&self, name: &str, array: &Untyped) -> Result<()> {
        ensure!(
            array.device() == self.device(),
            DeviceMismatch,
            "`{name}` got an array on {}, and rank {} is on {}; move it with `to` first",
            array.device(),
            self.rank,
            self.device()
        );
        Ok(())
    }

    /// Whether the transport can use the array where it lies. NCCL wants a GPU's own memory.
    fn is_direct(&self, array: &Untyped) -> bool {
        array.layout.is_contiguous() && array.storage.on_host == self.device().is_cpu()
    }

    /// The array, or a copy that the transport can read.
    fn packed(&self, array: &Untyped) -> Result<Untyped> {
        if self.is_direct(array) { Ok(array.clone()) } else { array.copy() }
    }

    /// Lets `change` work on the array, or on a copy that is then written back.
    fn in_place(&self, array: &Untyped, change: impl FnOnce(&Untyped) -> Result<()>) -> Result<()> {
        if self.is_direct(array) {
            return change(array);
        }
        let copy = array.copy()?;
        change(&copy).and_then(|()| array.assign(Input::Array(&copy)))
    }

    /// Gives a collective to the current stream.
    ///
    /// # Safety
    ///
    /// As for [`work::submit`].
    unsafe fn submit<'a>(
        &'a self,
        name: &'static str,
        collective: Collective,
        accesses: impl IntoIterator<Item = Access<'a>>,
    ) -> Result<()> {
        let accesses = Vec::from_iter(accesses.into_iter().chain([self.baton.whole(Use::Update)]));
        let work = match (self.link.clone(), self.post.clone()) {
            (Some(link), _) => {
                Work::Gpu(Command::Collective(Call { name, link, collective }.into()))
            }
            // SAFETY: work runs only while its memory is held.
            (None, Some(post)) => {
                Work::cpu(name, move || unsafe { post.carry_out(name, &collective) })
            }
            (None, None) => unreachable!("a rank alone has nothing to send"),
        };
        // SAFETY: the caller's promise. This form records the accesses even if the call fails, after
        // which NCCL may still touch the memory.
        unsafe { work::submit_together(self.device(), &accesses, vec![work]) }
    }
}

/// The size of an array's elements together.
fn bytes_of(array: &Untyped) -> usize {
    array.layout.len() * array.dtype.size()
}

/// The part of an array with this index on its first axis.
fn row(array: &Untyped, index: usize) -> Untyped {
    array.view(array.layout.clone().narrowed(0, index..index + 1).without_axes(|axis| axis == 0))
}

impl Drop for Communicator {
    fn drop(&mut self) {
        self.post.iter().for_each(|post| post.leave());
    }
}

// A panic on one rank shows on the others as an error, and leaves nothing half changed.
impl std::panic::UnwindSafe for Communicator {}
impl std::panic::RefUnwindSafe for Communicator {}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Communicator of rank {} of {} on {}", self.rank, self.size, self.device())
    }
}
