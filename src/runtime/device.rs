//! Choosing where arrays live and kernels run.

use std::fmt;
use std::io::Write;
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use super::backlog::Backlogs;
use super::kernels::Functions;
use super::lending::Returned;
use super::pool::Pool;
use super::{Stream, capture, current, tables};
use crate::backend::cuda::{self, Gpu, Space};
use crate::backend::get_or_try_init;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// A GPU, or the CPU. It prints and parses as `cuda:0` or `cpu`.
#[derive(Clone, Copy)]
pub struct Device(Option<&'static Card>);

/// What the runtime keeps for a GPU, for as long as the process lives.
pub struct Card {
    pub gpu: &'static Gpu,
    pub device_pool: Pool,
    pub pinned_pool: Pool,
    pub functions: Functions,
    pub backlogs: Backlogs,
    pub(super) returned: Returned,
    default_stream: OnceLock<Stream>,
}

impl Card {
    /// Makes something for which the driver takes memory of its own, emptying the pool if need be.
    pub fn with_room<T>(&self, make: impl Fn() -> Result<T>) -> Result<T> {
        match make() {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                self.device_pool.trim().and_then(|()| make())
            }
            made => made,
        }
    }
}

fn cards() -> Result<&'static [Card]> {
    static CARDS: LazyLock<Result<Vec<Card>>> = LazyLock::new(|| {
        let card = |gpu| Card {
            gpu,
            device_pool: Pool::new(gpu, Space::Device),
            pinned_pool: Pool::new(gpu, Space::Host),
            functions: Functions::default(),
            backlogs: Backlogs::default(),
            returned: Returned::default(),
            default_stream: OnceLock::new(),
        };
        Ok(cuda::gpus()?.iter().map(card).collect())
    });
    CARDS.as_deref().map_err(Error::clone)
}

fn process_default() -> Result<Device> {
    match std::env::var_os("CUPRUM_DEVICE").filter(|name| !name.is_empty()) {
        Some(name) => name.to_string_lossy().parse().map_err(|cause: Error| {
            cause.reworded(|cause| format!("cannot use CUPRUM_DEVICE={}: {cause}", name.display()))
        }),
        None => Device::cuda(0).or_else(|cause| {
            if cause.kind() != ErrorKind::NoDevice {
                return Err(cause);
            }
            // A closed stderr is no reason to fail.
            let _ = writeln!(std::io::stderr(), "cuprum: running on the CPU, because {cause}");
            Ok(Device::cpu())
        }),
    }
}

impl Device {
    /// The CPU, which runs the same kernels. Its work is done when the call returns.
    pub const fn cpu() -> Self {
        Self(None)
    }

    /// The GPU with this number, and never the CPU.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        let cards = cards()?;
        let absent = || {
            error!(NoDevice, "there is no cuda:{ordinal}: the last GPU is cuda:{}", cards.len() - 1)
        };
        let card = cards.get(ordinal).ok_or_else(absent)?;
        card.gpu.ensure_supported()?;
        Ok(Self(Some(card)))
    }

    /// Every GPU that Cuprum can use, and then the CPU.
    pub fn all() -> Result<Vec<Self>> {
        let cards = cards().or_else(|cause| {
            if cause.kind() == ErrorKind::NoDevice { Ok(&[][..]) } else { Err(cause) }
        })?;
        let usable = cards.iter().filter(|card| card.gpu.ensure_supported().is_ok());
        Ok(usable.map(Some).chain([None]).map(Self).collect())
    }

    /// Where this thread's new arrays go.
    ///
    /// Unless a [`scope`](Self::scope) says otherwise, that is the device that `CUPRUM_DEVICE`
    /// names, or else GPU 0. With no driver or no GPU it is the CPU, and one line on stderr says
    /// so. A driver that is there and fails is an error.
    pub fn current() -> Result<Self> {
        static DEFAULT: LazyLock<Result<Device>> = LazyLock::new(process_default);
        current::device().map_or_else(|| DEFAULT.clone(), Ok)
    }

    /// The current device, if the thread or `CUPRUM_DEVICE` has asked for one.
    pub(crate) fn chosen() -> Result<Option<Self>> {
        let is_named = std::env::var_os("CUPRUM_DEVICE").is_some_and(|name| !name.is_empty());
        (is_named || current::device().is_some()).then(Self::current).transpose()
    }

    /// Makes this the current device while `body` runs on this thread.
    pub fn scope<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = current::replace_device(Some(*self));
        current::restoring(body, || _ = current::replace_device(outer))
    }

    /// Makes this the thread's current device from now on.
    pub fn make_current(&self) {
        current::replace_device(Some(*self));
    }

    /// Whether this is the CPU.
    pub fn is_cpu(&self) -> bool {
        self.0.is_none()
    }

    /// The GPU's number.
    pub fn ordinal(&self) -> Option<usize> {
        self.0.map(|card| card.gpu.ordinal)
    }

    /// The stream that all threads use until they choose another.
    pub fn default_stream(&self) -> Result<Stream> {
        self.shared_stream().cloned()
    }

    fn shared_stream(&self) -> Result<&'static Stream> {
        static CPU: OnceLock<Stream> = OnceLock::new();
        let stream = self.0.map_or(&CPU, |card| &card.default_stream);
        get_or_try_init(stream, || Stream::on(*self, 0))
    }

    /// Waits for the work of every stream.
    pub fn synchronize(&self) -> Result<()> {
        capture::forbid("wait for a device")?;
        self.flush()?;
        self.0.map_or(Ok(()), |card| card.gpu.synchronize())
    }

    /// Starts the deferred work of every stream.
    pub(super) fn flush(&self) -> Result<()> {
        self.0.map_or(Ok(()), |card| card.backlogs.flush())
    }

    /// Gives the memory that the pools keep for reuse back to the driver, and with it the tables
    /// that Fourier transforms keep. This waits for the GPU.
    pub fn trim_memory(&self) -> Result<()> {
        tables::clear(*self);
        self.flush()?;
        self.0.map_or(Ok(()), |card| card.device_pool.trim().and_then(|()| card.pinned_pool.trim()))
    }

    /// Caps a GPU's pool at this many bytes, in use and cached together; `None` lifts the cap. An
    /// allocation that would pass it fails with [`OutOfMemory`](ErrorKind::OutOfMemory). Arrays
    /// that exist stay. The CPU has no pool, so there this does nothing.
    pub fn set_memory_limit(&self, bytes: Option<usize>) -> Result<()> {
        self.flush()?;
        self.0.map_or(Ok(()), |card| card.device_pool.set_limit(bytes))
    }

    /// Like [`set_memory_limit`](Self::set_memory_limit), for the host memory of mapped and pinned
    /// arrays that is locked for this GPU.
    pub fn set_pinned_memory_limit(&self, bytes: Option<usize>) -> Result<()> {
        self.0.map_or(Ok(()), |card| card.pinned_pool.set_limit(bytes))
    }

    pub(crate) fn card(&self) -> Option<&'static Card> {
        self.0
    }

    /// The stream that this thread's work on the device goes to.
    pub(crate) fn stream(&self) -> Result<Stream> {
        self.with_stream(|stream| Ok(stream.clone()))
    }

    /// Lends that stream, which for the default one spares a count that all threads share.
    pub(crate) fn with_stream<R>(&self, action: impl FnOnce(&Stream) -> Result<R>) -> Result<R> {
        match current::stream(*self) {
            Some(stream) => action(&stream),
            None => action(self.shared_stream()?),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    /// Parses `cpu`, `cuda:N`, or just `N`.
    fn from_str(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").unwrap_or(name).parse()) {
            ("cpu", _) => Ok(Self::cpu()),
            (_, Ok(ordinal)) => Self::cuda(ordinal),
            (_, Err(_)) => Err(error!(
                InvalidInput,
                "unknown device `{name}`: expected cpu, cuda:N or a GPU's number"
            )),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal() == other.ordinal()
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.ordinal().hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.ordinal().map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}")))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

// Devices hold only driver handles, caches and locks that a panic cannot leave half changed.
impl std::panic::UnwindSafe for Device {}
impl std::panic::RefUnwindSafe for Device {}
