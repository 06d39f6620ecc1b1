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

use self::agreement::Deal;
use crate::array::Untyped;
use crate::backend::collective::Collective;
use crate::backend::cpu::post::Post;
use crate::backend::cuda::Command;
use crate::backend::cuda::nccl::{self, Call, Link};
use crate::engine::operand::Input;
use crate::error::ensure;
use crate::runtime::work::{self, Work};
use crate::runtime::{Access, Storage, Use};
use crate::{DType, Device, Result};

/// One rank's place among the ranks that compute together, on GPUs through NCCL or on the CPU.
///
/// Every rank must make the same collective calls in the same order, with the same shapes and types.
/// A call is queued on the current stream like any other operation, takes any view, and can be
/// captured.
///
/// If a rank dies or stalls, the others get [`Communication`](crate::ErrorKind::Communication) within
/// the [time limit](Self::set_timeout). The communicator is then unusable, and so are the GPUs of a
/// process that used it. NCCL can let a rank finish with garbage from a peer that has given up, so
/// results count only once a later [`barrier`](Self::barrier) has succeeded.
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

    /// Sets how long each later call may take, from when its stream reaches it. In a graph on a GPU the
    /// limit is for a whole launch. The default is `CUPRUM_TIMEOUT` seconds, or else ten minutes. Zero is
    /// an error.
    pub fn set_timeout(&self, timeout: Duration) -> Result<()> {
        ensure_positive(timeout)?;
        self.link.iter().for_each(|link| link.set_limit(timeout));
        self.post.iter().for_each(|post| post.set_limit(timeout));
        Ok(())
    }

    /// Turns the checked mode on or off. Every rank must call this at the same point, or some would
    /// take the others' checks for data.
    ///
    /// Before each call the ranks then compare its name, types and shapes, which waits for the device.
    /// Ranks that differ exchange nothing, and get [`InvalidInput`](crate::ErrorKind::InvalidInput).
    ///
    /// It starts on if any rank has `CUPRUM_CHECK=1`. Ranks that are threads are always checked.
    pub fn set_checked(&self, checked: bool) {
        self.is_checked.store(checked, Relaxed);
    }

    /// For Cuprum's own program and tests: the major and minor version of NCCL, which this loads.
    #[doc(hidden)]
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

    /// Whether the transport can also write it there.
    fn is_direct_target(&self, array: &Untyped) -> bool {
        self.is_direct(array) && array.dtype == arriving(array.dtype)
    }

    /// Lets `change` work on the array, or on a copy of the [`arriving`] type that is then written back.
    fn in_place(&self, array: &Untyped, change: impl FnOnce(&Untyped) -> Result<()>) -> Result<()> {
        if self.is_direct_target(array) {
            return change(array);
        }
        let copy = Untyped::unbound(self.device(), arriving(array.dtype), array.shape())?;
        store(&copy, array)?;
        change(&copy).and_then(|()| store(array, &copy))
    }

    /// Gives a collective to the current stream.
    ///
    /// # Safety
    ///
    /// As for [`work::submit`].
    unsafe fn submit<'a>(
        &'a self,
        deal: &Deal,
        collective: Collective,
        accesses: impl IntoIterator<Item = Access<'a>>,
    ) -> Result<()> {
        let accesses = Vec::from_iter(accesses.into_iter().chain([self.baton.whole(Use::Update)]));
        let (name, mut peers) = (deal.name, Vec::new());
        let work = match (self.link.clone(), self.post.clone()) {
            (Some(link), post) => {
                peers.extend(
                    post.iter()
                        .flat_map(|_| self.others())
                        .filter(|&peer| collective.involves(peer)),
                );
                Work::Gpu(Command::Collective(Call { name, link, collective }.into()))
            }
            (None, Some(post)) => {
                let notes = deal.notes.clone();
                // SAFETY: work runs only while its memory is held.
                Work::cpu(name, move || unsafe { post.carry_out(name, &collective, &notes) })
            }
            (None, None) => unreachable!("a rank alone has nothing to send"),
        };
        // SAFETY: the caller's promise. This form records the accesses even if the call fails, after
        // which NCCL may still touch the memory.
        unsafe { work::submit_together(self.device(), &accesses, vec![work]) }?;
        self.await_launches(name, peers)
    }
}

fn ensure_positive(timeout: Duration) -> Result<()> {
    ensure!(
        !timeout.is_zero(),
        InvalidInput,
        "a communicator's timeout cannot be zero; for none, give `Duration::MAX`"
    );
    Ok(())
}

/// The type as which elements arrive. A peer may send any bytes, and not all are a `bool`.
fn arriving(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::U8 } else { dtype }
}

/// Copies between an array and its stand-in of the [`arriving`] type.
fn store(to: &Untyped, from: &Untyped) -> Result<()> {
    if to.dtype == from.dtype { to.assign(Input::Array(from)) } else { to.convert(from) }
}

/// The size of an array's elements together.
fn bytes_of(array: &Untyped) -> usize {
    array.layout.len() * array.dtype.size()
}

/// The part of an array with this index on its first axis.
fn row(array: &Untyped, index: usize) -> Untyped {
    array.view(array.layout.narrowed(0, index..index + 1).without_axes(|axis| axis == 0))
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
