//! The memory behind arrays.
//!
//! A storage may exist before its memory does. The result of a deferred operation is *bound* to
//! memory only when a kernel is about to store it, so a result that is fused away never takes any.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use smallvec::SmallVec;

use super::backlog::{self, Mark};
use super::device::Card;
use super::ledger::Ledger;
use super::order::Turn;
use super::pool::Loan;
use super::sharing::{self, Window};
use super::work::Sink;
use super::{Access, Device, Use, capture};
use crate::backend::cpu::memory::Allocation;
use crate::backend::cuda::Command;
use crate::backend::lock;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// The kind of memory to allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The device's own.
    Own,
    /// Page-locked host memory, where there is a GPU to lock it for. On a GPU that makes an array
    /// mapped, and on the CPU pinned.
    Pinned,
}

enum Backing {
    Cpu(#[expect(dead_code, reason = "freed on drop")] Allocation),
    Pooled(Loan),
    Foreign(Box<dyn Any + Send + Sync>),
    /// The storage's [`Window`] keeps it alive.
    Window,
}

/// The memory that a storage is bound to.
pub(super) struct Binding {
    address: u64,
    host: Option<u64>,
    dma: Option<u64>,
    /// The bytes that are there.
    pub capacity: usize,
    /// Whether a graph uses it for earlier temporaries too, which may be larger.
    recycled: bool,
    backing: Backing,
}

/// One allocation, and who is using it.
pub struct Storage {
    pub device: Device,
    pub bytes: usize,
    /// Whether the host can reach it.
    pub on_host: bool,
    /// The capture that made it.
    pub(super) born_in: Option<capture::Id>,
    binding: OnceLock<Result<Binding>>,
    /// Until this is set it is zeroed before any use that does not overwrite all of it.
    initialised: AtomicBool,
    /// Whether it counts as initialised only because its zeroing was skipped.
    scratch: AtomicBool,
    /// Whether code that Cuprum does not see may have its address.
    exposed: AtomicBool,
    /// Whether it is a window or may be a window's root, so that another storage may have its bytes.
    shared: AtomicBool,
    pub(super) window: Option<Box<Window>>,
    /// A window uses its root's instead.
    state: Mutex<State>,
    /// Signalled when a turn in `state` ends.
    pub(super) turn_ended: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    /// The work that has been queued on it.
    pub ledger: Ledger,
    /// The threads that are using it or are waiting to, in the order in which they came.
    pub turns: SmallVec<[Turn; 2]>,
    /// How many of those are waiting.
    pub sleepers: u32,
    /// The backlogs that may have work for it.
    pub marks: SmallVec<[Mark; 1]>,
    /// While it is not initialised: why zeros will not do.
    pub defect: Option<Defect>,
    /// Whether the capture that made it has counted a use of it.
    pub counted: bool,
}

pub(super) enum Defect {
    /// It is a captured result.
    AwaitsGraph,
    /// The deferred work that was to write it could not be started.
    Failed(Error),
}

impl Storage {
    /// A storage of `bytes`, which must fit an `isize`, with no memory yet.
    pub fn unbound(device: Device, bytes: usize) -> Arc<Self> {
        Self::make(device, bytes, device.is_cpu(), None)
    }

    fn make(device: Device, bytes: usize, on_host: bool, window: Option<Box<Window>>) -> Arc<Self> {
        Arc::new(Self {
            device,
            bytes,
            on_host,
            born_in: capture::id(),
            binding: OnceLock::new(),
            initialised: AtomicBool::new(bytes == 0),
            scratch: AtomicBool::new(false),
            exposed: AtomicBool::new(false),
            shared: AtomicBool::new(window.is_some()),
            window,
            state: Mutex::default(),
            turn_ended: Condvar::new(),
        })
    }

    /// Allocates `bytes`, which must fit an `isize`. A capture leaves that to the first use, when
    /// it knows whether the graph writes the storage and so may give it a temporary's memory.
    pub fn new(device: Device, memory: Memory, bytes: usize) -> Result<Arc<Self>> {
        let card = match memory {
            Memory::Own => None,
            Memory::Pinned => Self::card_to_pin_with(device)?,
        };
        let Some(card) = card else {
            let storage = Self::unbound(device, bytes);
            if !capture::is_active() {
                storage.ensure_bound()?;
            }
            return Ok(storage);
        };
        let (loan, ledger) = card.pinned_pool.take(bytes, None)?;
        let storage = Self::make(device, bytes, true, None);
        storage.adopt(Binding::pooled(device, loan), ledger);
        Ok(storage)
    }

    fn card_to_pin_with(device: Device) -> Result<Option<&'static Card>> {
        if let Some(card) = device.card() {
            return Ok(Some(card));
        }
        // The CPU device outlives a GPU's fault.
        let usable = |device: Device| device.card().filter(|card| !card.gpu.is_lost());
        if let Some(card) = Device::current().ok().and_then(usable) {
            return Ok(Some(card));
        }
        match Device::cuda(0) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NoDevice | ErrorKind::Unsupported) => {
                Ok(None)
            }
            first => Ok(usable(first?)),
        }
    }

    /// Memory that `owner` keeps alive, and that already holds its contents.
    pub fn foreign(
        device: Device,
        address: u64,
        bytes: usize,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Arc<Self> {
        let (host, dma) =
            if device.is_cpu() { (Some(address), None) } else { (None, Some(address)) };
        let (storage, backing) = (Self::unbound(device, bytes), Backing::Foreign(owner));
        let binding = Binding { address, host, dma, capacity: 0, recycled: false, backing };
        storage.adopt(binding, Ledger::default());
        storage.expose();
        storage.set_initialised();
        storage
    }

    /// The memory at `address`, which already holds its contents. If it is `pinned`, both the
    /// host and the driver can reach it.
    pub(super) fn through(window: Window, device: Device, address: u64, pinned: bool) -> Arc<Self> {
        let on_host = pinned || device.is_cpu();
        let (host, dma) = (on_host.then_some(address), (pinned || !on_host).then_some(address));
        let storage = Self::make(device, window.bytes.len(), on_host, Some(Box::new(window)));
        let (capacity, recycled, backing) = (0, false, Backing::Window);
        _ = storage.binding.set(Ok(Binding { address, host, dma, capacity, recycled, backing }));
        storage.set_initialised();
        storage
    }

    /// Gives it memory if it has none, for work that goes to `sink`, and returns its address.
    #[inline]
    pub fn bind(self: &Arc<Self>, sink: &Sink) -> Result<u64> {
        if !self.is_bound() {
            self.allocate(sink)?;
        }
        self.binding.wait().as_ref().map(|binding| binding.address).map_err(Error::clone)
    }

    fn allocate(self: &Arc<Self>, sink: &Sink) -> Result<()> {
        let (binding, ledger) = match (capture::recycle(self, sink), self.device.card()) {
            (Some(recycled), _) => recycled,
            (None, Some(card)) => {
                if capture::is_active() {
                    // A capture's own deferred work is promised nothing, unlike the streams'.
                    card.backlogs.make_way(self.bytes, card.device_pool.room());
                    if self.is_bound() {
                        return Ok(());
                    }
                }
                let (loan, ledger) = card.device_pool.take(self.bytes, sink.timeline.as_ref())?;
                (Binding::pooled(self.device, loan), ledger)
            }
            (None, None) => {
                (Binding::on_cpu(Allocation::new(self.bytes)?, self.bytes), Ledger::default())
            }
        };
        self.adopt(binding, ledger);
        Ok(())
    }

    /// [`bind`](Self::bind), after the deferred work that would have had its memory first.
    #[inline]
    pub fn ensure_bound(self: &Arc<Self>) -> Result<()> {
        if let Some(Ok(_)) = self.binding.get() {
            return Ok(());
        }
        self.device.with_stream(|stream| {
            backlog::make_room(stream, self.bytes);
            self.bind(stream.sink()).map(drop)
        })
    }

    /// Of threads that race to bind it, all but one give their memory back.
    fn adopt(&self, binding: Binding, ledger: Ledger) {
        let mut spare = Some((binding, ledger));
        self.binding.get_or_init(|| {
            let (binding, ledger) = spare.take().expect("this runs once");
            self.state().ledger = ledger;
            Ok(binding)
        });
        if let Some((binding, ledger)) = spare {
            binding.release(ledger);
        }
    }

    /// If memory cannot be had, this is `None` and every use of the storage gets the error.
    fn binding(self: &Arc<Self>) -> Option<&Binding> {
        if !self.is_bound()
            && let Err(cause) = self.ensure_bound()
        {
            _ = self.binding.set(Err(cause));
        }
        self.binding.get()?.as_ref().ok()
    }

    pub fn is_bound(&self) -> bool {
        self.binding.get().is_some()
    }

    /// Its address, if it has one yet.
    pub fn bound_address(&self) -> Option<u64> {
        Some(self.binding.get()?.as_ref().ok()?.address)
    }

    /// Its address for the device's kernels.
    #[inline]
    pub fn address(self: &Arc<Self>) -> u64 {
        self.binding().map_or(0, |binding| binding.address)
    }

    /// Its address for the host, if the host can reach it.
    pub fn host(self: &Arc<Self>) -> Option<u64> {
        self.on_host.then(|| self.binding().and_then(|binding| binding.host).unwrap_or(0))
    }

    /// Its address for a GPU's copies, if the driver knows it.
    pub fn dma(self: &Arc<Self>) -> Option<u64> {
        self.binding().map_or((!self.on_host).then_some(0), |binding| binding.dma)
    }

    /// The size of its memory, if a capture may pass that on to another storage.
    pub(super) fn recyclable_bytes(&self) -> Option<usize> {
        let binding = self.binding.get()?.as_ref().ok()?;
        let is_own = binding.host.is_none() || binding.dma.is_none();
        // What another thread has written during the capture is an input of every launch.
        let is_input = self.is_initialised() && !self.scratch.load(Relaxed);
        (is_own && !is_input && !self.is_exposed()).then_some(binding.capacity)
    }

    /// Takes its memory, with the work on that, for a storage of `bytes`.
    pub(super) fn surrender(&mut self, bytes: usize) -> Option<(Binding, Ledger)> {
        let (binding, mut ledger) = (self.binding.take()?.ok()?, Ledger::default());
        ledger.inherit(&self.state().ledger, 0..bytes);
        Some((Binding { recycled: true, ..binding }, ledger))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.root().state)
    }

    /// Notes that its address is in other hands, so that work on it is never deferred again.
    pub fn expose(&self) {
        self.exposed.store(true, Relaxed);
    }

    pub fn is_exposed(&self) -> bool {
        self.exposed.load(Relaxed)
    }

    /// Returns whether it was shared already.
    pub(super) fn set_shared(&self) -> bool {
        self.shared.swap(true, Relaxed)
    }

    pub(super) fn is_shared(&self) -> bool {
        self.shared.load(Relaxed)
    }

    /// Whether it can outlive its handles' drop, as an input or a result of a graph.
    pub fn outlives_handles(&self) -> bool {
        self.is_exposed() || capture::id().is_some_and(|id| self.born_in != Some(id))
    }

    pub(super) fn is_initialised(&self) -> bool {
        self.initialised.load(Acquire)
    }

    pub(super) fn set_initialised(&self) {
        self.initialised.store(true, Release);
    }

    /// Fails if it holds nothing, and may not be taken for zeros.
    pub(super) fn ensure_whole(&self) -> Result<()> {
        match &self.state().defect {
            _ if self.is_initialised() => Ok(()),
            None => Ok(()),
            Some(Defect::Failed(cause)) => {
                self.device.card().map_or(Ok(()), |card| card.gpu.ensure_alive())?;
                Err(cause.clone())
            }
            Some(Defect::AwaitsGraph) => Err(error!(
                Capture,
                "this array was made during a capture, and holds nothing until that graph has run; call `Graph::launch` first"
            )),
        }
    }

    /// Makes every use fail with `cause` until all of it has been overwritten. A capture runs
    /// nothing, so its failure spares the storages that it did not make.
    pub fn spoil(&self, cause: Error) {
        if capture::is_active() && self.born_in != capture::id() {
            return;
        }
        self.state().defect = Some(Defect::Failed(cause));
        self.initialised.store(false, Release);
    }

    /// Has a GPU zero all of it.
    pub(super) fn zeroing(self: &Arc<Self>) -> Command {
        let to = self.dma().expect("a GPU's work touches only the driver's memory");
        Command::Zero { to, bytes: self.bytes }
    }

    /// Spares new memory the zeroing that a partial write would cause.
    ///
    /// # Safety
    ///
    /// Nothing may read a byte of it that has not been written.
    pub unsafe fn skip_zeroing(&self) {
        self.scratch.store(true, Relaxed);
        self.set_initialised();
    }

    /// An access to all of it.
    pub fn whole(self: &Arc<Self>, how: Use) -> Access<'_> {
        Access { storage: self, bytes: 0..self.bytes, how }
    }
}

impl Binding {
    fn pooled(device: Device, loan: Loan) -> Self {
        let block = &loan.block;
        Self {
            address: if device.is_cpu() { block.host.unwrap_or_default() } else { block.address },
            host: block.host,
            dma: Some(block.address),
            capacity: block.bytes,
            recycled: false,
            backing: Backing::Pooled(loan),
        }
    }

    fn on_cpu(allocation: Allocation, capacity: usize) -> Self {
        let (address, backing) = (allocation.address(), Backing::Cpu(allocation));
        Self { address, host: Some(address), dma: None, capacity, recycled: false, backing }
    }

    fn release(self, mut ledger: Ledger) {
        if self.recycled {
            let narrow = std::mem::take(&mut ledger);
            ledger.inherit(&narrow, 0..self.capacity);
        }
        match self.backing {
            Backing::Pooled(loan) => loan.give_back(ledger),
            Backing::Foreign(owner) if !ledger.drain() => std::mem::forget(owner),
            _ => {}
        }
    }
}

// A foreign owner is only ever dropped, so a panic cannot show it half changed.
impl std::panic::RefUnwindSafe for Storage {}

impl Drop for Storage {
    fn drop(&mut self) {
        if *self.shared.get_mut() {
            sharing::withdraw(self);
        }
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(binding)) = self.binding.take() {
            binding.release(std::mem::take(&mut state.ledger));
        }
    }
}
