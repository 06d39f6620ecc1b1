//! Finding the cards, their contexts, and what a failed call means.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError, RwLock};

use cust::context::{Context, CurrentContext};
use cust::device::Device;
use cust::sys::{CUcontext, CUresult};
use cust::{CudaApiVersion, CudaFlags};

use super::module::PanicSlot;
use super::{driver, failure, staging};
use crate::backend::{get_or_try_init, lock};
use crate::error::{ensure, error};
use crate::{Error, ErrorKind, Result};

/// The first driver that reads PTX 8.0.
const OLDEST_DRIVER: (u32, u32) = (12, 0);

/// The instructions that a card's kernels may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arch {
    /// Volta and Turing.
    Sm70 = 70,
    /// `mma.sync` and `cp.async`: Ampere, Ada, and everything after Hopper.
    Sm80 = 80,
    /// Hopper alone.
    Sm90a = 90,
}

impl Arch {
    pub fn name(self) -> &'static str {
        match self {
            Arch::Sm70 => "sm_70",
            Arch::Sm80 => "sm_80",
            Arch::Sm90a => "sm_90a",
        }
    }

    fn of(capability: (u32, u32)) -> Self {
        match capability {
            (9, 0) => Arch::Sm90a,
            (8.., _) => Arch::Sm80,
            _ => Arch::Sm70,
        }
    }

    /// The ceiling that `CUPRUM_ARCH` sets.
    fn forced() -> Result<Self> {
        let Some(name) = std::env::var_os("CUPRUM_ARCH").filter(|name| !name.is_empty()) else {
            return Ok(Arch::Sm90a);
        };
        let arch =
            [Arch::Sm70, Arch::Sm80, Arch::Sm90a].into_iter().find(|arch| name == arch.name());
        arch.ok_or_else(|| {
            error!(InvalidInput, "CUPRUM_ARCH is {name:?}; it can be sm_70, sm_80 or sm_90a")
        })
    }
}

#[derive(Clone, Debug)]
pub struct GpuProperties {
    pub name: String,
    pub capability: (u32, u32),
    pub memory: usize,
    pub multiprocessors: u32,
    pub shared_per_block: u32,
    pub shared_per_multiprocessor: u32,
    /// How many times slower `f64` is than `f32`.
    pub f64_slowdown: u32,
    pub arch: Arch,
}

/// A card. It lives as long as the process, and gets its context when first used.
pub struct Gpu {
    pub ordinal: usize,
    pub properties: GpuProperties,
    device: Device,
    context: OnceLock<Context>,
    /// The fault that ended the context, or the failed collective that halted it.
    lost: OnceLock<Error>,
    /// Whether a caller has been given that fault.
    reported: AtomicBool,
    /// The cards that [`Self::befriend`] has seen to.
    peers: Mutex<Vec<usize>>,
    pub(super) panic_slot: OnceLock<PanicSlot>,
    /// Held while the limit on the stack is read and raised.
    pub(super) raising_stack: Mutex<()>,
    /// That limit, once a kernel depends on it; until then 0.
    pub(super) stack_bytes: AtomicUsize,
    pub(super) stagers: Mutex<Vec<staging::Stager>>,
    /// Whether its streams may hold work that waits for other ranks.
    has_collectives: AtomicBool,
    /// Written during a stream capture, which a wait for the whole device would spoil.
    pub(super) capturing: RwLock<()>,
}

/// The cards, at least one. The error's kind is `NoDevice` where there is simply none.
pub fn gpus() -> Result<&'static [Gpu]> {
    static GPUS: LazyLock<Result<Vec<Gpu>>> = LazyLock::new(discover);
    GPUS.as_deref().map_err(Error::clone)
}

/// The newest CUDA version that the driver supports.
pub fn driver_version() -> Option<(u32, u32)> {
    CudaApiVersion::get().ok().map(|version| (version.major() as u32, version.minor() as u32))
}

fn failed(what: &str) -> Error {
    let code = driver::last_code();
    error!(Driver, "{what} failed: {}", driver::describe(code)).with_driver_code(code)
}

fn no_gpu() -> Error {
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(visible) if visible.trim().is_empty() => {
            error!(NoDevice, "CUDA_VISIBLE_DEVICES is empty, which hides every GPU")
        }
        Ok(visible) => {
            error!(NoDevice, "the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES={visible}")
        }
        Err(_) => error!(NoDevice, "the NVIDIA driver finds no GPU"),
    }
}

fn discover() -> Result<Vec<Gpu>> {
    ensure!(
        driver::is_installed(),
        NoDevice,
        "no NVIDIA driver is installed ({} cannot be loaded)",
        driver::LIBRARY_NAME
    );
    if cust::init(CudaFlags::empty()).is_err() {
        return Err(match driver::last_code() {
            code if code == CUresult::CUDA_ERROR_NO_DEVICE as u32 => no_gpu(),
            code if code == CUresult::CUDA_ERROR_STUB_LIBRARY as u32 => {
                error!(
                    NoDevice,
                    "no NVIDIA driver is installed ({} is the toolkit's stub)",
                    driver::LIBRARY_NAME
                )
            }
            _ => failed("starting the NVIDIA driver"),
        });
    }
    let (major, minor) = driver_version().ok_or_else(|| failed("reading the driver's version"))?;
    ensure!(
        (major, minor) >= OLDEST_DRIVER,
        Unsupported,
        "the NVIDIA driver is too old: it supports CUDA {major}.{minor} and Cuprum needs 12.0; install driver 525 or newer, or set CUPRUM_DEVICE=cpu"
    );
    let ceiling = Arch::forced()?;
    match Device::num_devices().map_err(|_| failed("counting the GPUs"))? {
        0 => Err(no_gpu()),
        count => (0..count)
            .map(|i| Gpu::new(i, ceiling).ok_or_else(|| failed(&format!("describing cuda:{i}"))))
            .collect(),
    }
}

impl Gpu {
    fn new(ordinal: u32, ceiling: Arch) -> Option<Self> {
        use cust::sys::CUdevice_attribute::*;
        let device = Device::get_device(ordinal).ok()?;
        let attribute = |attribute: cust::sys::CUdevice_attribute| {
            let mut value = 0;
            // SAFETY: writes one integer.
            let status = unsafe {
                driver::cuDeviceGetAttribute(&mut value, attribute as u32, device.as_raw())
            };
            (status == CUresult::CUDA_SUCCESS).then_some(value as u32)
        };
        let capability = (
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let properties = GpuProperties {
            name: device.name().ok()?,
            capability,
            memory: device.total_memory().ok()?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            shared_per_multiprocessor: attribute(
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            f64_slowdown: attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
            arch: Arch::of(capability).min(ceiling),
        };
        Some(Self {
            ordinal: ordinal as usize,
            properties,
            device,
            context: OnceLock::new(),
            lost: OnceLock::new(),
            reported: AtomicBool::new(false),
            peers: Mutex::default(),
            panic_slot: OnceLock::new(),
            raising_stack: Mutex::default(),
            stack_bytes: AtomicUsize::new(0),
            stagers: Mutex::default(),
            has_collectives: AtomicBool::new(false),
            capturing: RwLock::default(),
        })
    }

    pub fn ensure_supported(&self) -> Result<()> {
        let GpuProperties { name, capability: (major, minor), .. } = &self.properties;
        ensure!(
            *major >= 7,
            Unsupported,
            "cuda:{} ({name}) has compute capability {major}.{minor} and Cuprum needs 7.0; choose another device with CUPRUM_DEVICE=cuda:N or CUPRUM_DEVICE=cpu",
            self.ordinal
        );
        Ok(())
    }

    /// Makes the card's context this thread's. Every call starts here, since other libraries in
    /// the process may switch contexts too.
    pub fn bind(&self) -> Result<CUcontext> {
        self.ensure_alive()?;
        let create = || {
            self.ensure_supported()?;
            Context::new(self.device).map_err(|_| self.failure("creating the context"))
        };
        let context = get_or_try_init(&self.context, create)?;
        let mut current = std::ptr::null_mut();
        // SAFETY: writes one handle. Asking is cheaper than setting, and a failure leaves it null.
        unsafe { driver::cuCtxGetCurrent(&mut current) };
        if current != context.as_raw() {
            CurrentContext::set_current(context)
                .map_err(|_| self.failure("selecting the context"))?;
        }
        Ok(context.as_raw())
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    /// Whether it is lost, and runs nothing more. A halted one may still be at work.
    pub fn has_faulted(&self) -> bool {
        self.lost.get().is_some_and(|cause| cause.kind() != ErrorKind::Communication)
    }

    /// Makes every later call on any GPU, and every wait that is under way, fail with `cause`.
    pub(super) fn halt_all(cause: &Error) {
        gpus().into_iter().flatten().for_each(|gpu| _ = gpu.lost.set(cause.clone()));
    }

    pub(super) fn note_collectives(&self) {
        self.has_collectives.store(true, Relaxed);
    }

    pub(super) fn has_collectives(&self) -> bool {
        self.has_collectives.load(Relaxed)
    }

    #[inline]
    pub fn ensure_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(self.loss(cause)))
    }

    #[cold]
    fn loss(&self, cause: &Error) -> Error {
        if !self.has_faulted() || !self.reported.swap(true, Relaxed) {
            return cause.clone();
        }
        error!(
            ContextLost,
            "the context of cuda:{} is lost until the program restarts; the cause: {cause}",
            self.ordinal
        )
    }

    /// Drops an error that has nobody to go to, as in a destructor. A fault is kept for the next
    /// caller.
    pub fn quietly<T>(&self, result: Result<T>) -> Option<T> {
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Fault) {
            self.reported.store(false, Relaxed);
        }
        result.ok()
    }

    /// Gives something back to the driver, from a destructor. A lost context takes nothing back.
    pub(super) fn release(&self, call: impl FnOnce() -> CUresult) {
        if !self.is_lost() {
            self.quietly(self.call("releasing a resource", call));
        }
    }

    /// Makes one driver call in this card's context.
    #[inline]
    pub(super) fn call(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.bind()?;
        if call() == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(self.failure(what)) }
    }

    /// [`Self::call`], for a wait. The work that it saw end may have been aborted.
    pub(super) fn wait(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.call(what, call).and_then(|()| self.ensure_alive())
    }

    /// [`Self::wait`], for a query that may answer "not ready".
    pub(super) fn query(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<bool> {
        self.bind()?;
        match call() {
            CUresult::CUDA_SUCCESS => self.ensure_alive().map(|()| true),
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            _ => Err(self.failure(what)),
        }
    }

    /// Explains this thread's last failed call, and notes a fault as the end of the context.
    #[cold]
    fn failure(&self, what: &str) -> Error {
        let code = driver::last_code();
        let explain =
            |panic| failure::explain(what, self.ordinal, code, &driver::describe(code), panic);
        if !failure::ends_context(code) {
            return explain(None);
        }
        let mut fault = explain(self.panic_slot.get().and_then(PanicSlot::report));
        // An overflow shows as an illegal address, or as a hardware stack error.
        if let (700 | 714, bytes @ 1..) = (code, self.stack_bytes.load(Relaxed)) {
            fault = error!(
                Fault,
                "{fault}. A kernel that recurses may have used up its {bytes} bytes of stack, which `CudaBuilder::stack_size` sets"
            )
            .with_driver_code(code);
        }
        self.reported.store(true, Relaxed);
        self.lost.get_or_init(|| fault).clone().with_driver_code(code)
    }

    /// Waits for every stream.
    pub fn synchronize(&self) -> Result<()> {
        let _no_capture = self.capturing.read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: takes no arguments.
        self.wait("waiting for the device", || unsafe { driver::cuCtxSynchronize() })
    }

    pub fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: writes two integers.
        self.call("reading the free memory", || unsafe {
            driver::cuMemGetInfo_v2(&mut free, &mut total)
        })?;
        Ok(free)
    }

    /// Lets copies from `peer` go straight between the cards, if they can. Otherwise the driver
    /// takes them through host memory.
    pub fn befriend(&self, peer: &Gpu) -> Result<()> {
        let mut peers = lock(&self.peers);
        if peers.contains(&peer.ordinal) {
            return Ok(());
        }
        let (theirs, mut can) = (peer.bind()?, 0);
        // SAFETY: writes one integer.
        self.call("asking about peer access", || unsafe {
            driver::cuDeviceCanAccessPeer(&mut can, self.device.as_raw(), peer.device.as_raw())
        })?;
        if can != 0 {
            // SAFETY: a live context. "Already enabled" and "too many peers" both leave copies working.
            unsafe { driver::cuCtxEnablePeerAccess(theirs, 0) };
        }
        peers.push(peer.ordinal);
        Ok(())
    }
}
