//! NCCL's functions, and its communicator as a type.

#![allow(non_snake_case, reason = "NCCL's names")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use cust::sys::CUstream;
use libloading::Library;

use crate::backend::collective::{Collective, Combine, Message};
use crate::backend::cuda::Handle;
use crate::error::{ensure, error};
use crate::{DType, Error, Result};

/// Older ones keep a call's state in the calling thread, or block that thread even when told not to,
/// so the watchdog could not safely abort them.
const OLDEST: (u32, u32) = (2, 27);

const WHICH_ONE: &str = "`pip install nvidia-nccl-cu13` has it for Linux (`nvidia-nccl-cu12` for a CUDA 12 driver); set CUPRUM_NCCL to the path of its libnccl.so.2";

const SUCCESS: c_int = 0;
const IN_PROGRESS: c_int = 7;

/// `ncclUint8`.
const BYTE: c_int = 1;

/// `ncclUniqueId`: where the ranks meet.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Id([u8; 128]);

/// `ncclConfig_t`, as of version 2.17. Later versions give the fields that it lacks their defaults.
#[repr(C)]
struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    blocking: c_int,
    cluster_size_and_block_counts: [c_int; 3],
    net_name: *const c_char,
}

type Raw = *mut c_void;

macro_rules! functions {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {
        pub struct Nccl {
            $($name: unsafe extern "C" fn($($type),*) -> $result,)*
        }

        impl Nccl {
            fn resolve(library: &'static Library) -> Result<Self> {
                let lacks = |name| error!(Unsupported, "the NCCL library lacks {name}; {WHICH_ONE}");
                // SAFETY: the signatures of nccl.h.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).map_err(|_| lacks(stringify!($name)))?,)*
                    })
                }
            }
        }
    };
}

functions! {
    ncclGetVersion(*mut c_int) -> c_int;
    ncclGetErrorString(c_int) -> *const c_char;
    ncclGetLastError(Raw) -> *const c_char;
    ncclGetUniqueId(*mut Id) -> c_int;
    ncclCommInitRankConfig(*mut Raw, c_int, Id, c_int, *mut Config) -> c_int;
    ncclCommGetAsyncError(Raw, *mut c_int) -> c_int;
    ncclCommAbort(Raw) -> c_int;
    ncclCommDestroy(Raw) -> c_int;
    ncclGroupStart() -> c_int;
    ncclGroupEnd() -> c_int;
    ncclAllReduce(u64, u64, usize, c_int, c_int, Raw, CUstream) -> c_int;
    ncclReduceScatter(u64, u64, usize, c_int, c_int, Raw, CUstream) -> c_int;
    ncclAllGather(u64, u64, usize, c_int, Raw, CUstream) -> c_int;
    ncclBroadcast(u64, u64, usize, c_int, c_int, Raw, CUstream) -> c_int;
    ncclSend(u64, usize, c_int, c_int, Raw, CUstream) -> c_int;
    ncclRecv(u64, usize, c_int, c_int, Raw, CUstream) -> c_int;
}

/// The major and minor version of the library.
pub fn version() -> Result<(u32, u32)> {
    Nccl::get().map(Nccl::version)
}

/// Whether NCCL has arithmetic for the type.
pub fn reduces(dtype: DType) -> bool {
    type_code(dtype).is_some()
}

fn type_code(dtype: DType) -> Option<c_int> {
    use DType::*;
    [I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16]
        .into_iter()
        .zip(0..)
        .find_map(|(known, code)| (known == dtype).then_some(code))
}

fn combine_code(combine: Combine) -> c_int {
    match combine {
        Combine::Sum => 0,
        Combine::Product => 1,
        Combine::Max => 2,
        Combine::Min => 3,
    }
}

/// What NCCL says of a failure.
pub type Status<T = ()> = Result<T, String>;

impl Nccl {
    pub fn get() -> Result<&'static Self> {
        static NCCL: LazyLock<Result<Nccl>> = LazyLock::new(Nccl::load);
        NCCL.as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        let path = std::env::var_os("CUPRUM_NCCL").filter(|path| !path.is_empty());
        let path = path.unwrap_or_else(|| "libnccl.so.2".into());
        // SAFETY: NCCL's initialisers have no preconditions.
        let library = unsafe { Library::new(&path) }.map_err(|_| {
            error!(Unsupported, "NCCL was not found (tried {}); {WHICH_ONE}", path.display())
        })?;
        let nccl = Self::resolve(Box::leak(Box::new(library)))?;
        let (major, minor) = nccl.version();
        ensure!(
            (major, minor) >= OLDEST,
            Unsupported,
            "NCCL {major}.{minor} is too old: Cuprum needs {}.{}; {WHICH_ONE}",
            OLDEST.0,
            OLDEST.1
        );
        Ok(nccl)
    }

    fn version(&self) -> (u32, u32) {
        let mut code = 0;
        // SAFETY: writes one integer.
        unsafe { (self.ncclGetVersion)(&mut code) };
        (code as u32 / 10_000, code as u32 / 100 % 100)
    }

    /// Whether the call has finished.
    fn check(&self, code: c_int) -> Status<bool> {
        if matches!(code, SUCCESS | IN_PROGRESS) {
            return Ok(code == SUCCESS);
        }
        // SAFETY: both return static text, and the second ignores its argument.
        let [meaning, last_warning] = unsafe {
            [(self.ncclGetErrorString)(code), (self.ncclGetLastError)(null_mut())]
                .map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(match last_warning.trim() {
            "" => format!("NCCL reports: {meaning}"),
            warning => format!("NCCL reports: {meaning}; its last warning: {warning}"),
        })
    }

    /// The address in `NCCL_COMM_ID`, or else a new one at which this process listens.
    pub fn id(&self) -> Status<Id> {
        let mut id = Id([0; 128]);
        // SAFETY: writes one id.
        self.check(unsafe { (self.ncclGetUniqueId)(&mut id) }).map(|_| id)
    }

    /// Starts to join the other ranks, with the current context's GPU.
    pub fn start_joining(&'static self, id: Id, rank: usize, size: usize) -> Status<Comm> {
        let mut config = Config {
            size: size_of::<Config>(),
            magic: 0xcafe_beef,
            version: 21_700,
            blocking: 0,
            cluster_size_and_block_counts: [c_int::MIN; 3],
            net_name: std::ptr::null(),
        };
        let mut raw = null_mut();
        // SAFETY: writes one handle, and copies the rest before it returns.
        let code = unsafe {
            (self.ncclCommInitRankConfig)(&mut raw, size as c_int, id, rank as c_int, &mut config)
        };
        // With a handle, its status repeats any failure, and it has to be aborted.
        if raw.is_null() {
            self.check(code)?;
        }
        Ok(Comm { nccl: self, raw: Handle(raw) })
    }
}

/// An `ncclComm_t` whose calls never block. Each goes on in a thread of NCCL's, and the next may
/// come only once [`is_ready`](Self::is_ready).
pub struct Comm {
    nccl: &'static Nccl,
    raw: Handle<c_void>,
}

impl Comm {
    pub fn is_ready(&mut self) -> Status<bool> {
        let mut state = SUCCESS;
        // SAFETY: a live communicator; writes one integer.
        self.nccl.check(unsafe { (self.nccl.ncclCommGetAsyncError)(self.raw.0, &mut state) })?;
        self.nccl.check(state)
    }

    /// # Safety
    ///
    /// The memory must be the collective's own until `stream` has run it. Nothing may be added to
    /// the stream until the communicator is ready again.
    pub unsafe fn start(&mut self, collective: &Collective, stream: CUstream) -> Status {
        let (nccl, raw) = (self.nccl, self.raw.0);
        let codes = |dtype, combine| {
            (type_code(dtype).expect("other types are converted"), combine_code(combine))
        };
        // SAFETY: the caller's promise.
        let code = unsafe {
            match *collective {
                Collective::AllReduce { at, count, dtype, combine } => {
                    let (dtype, combine) = codes(dtype, combine);
                    (nccl.ncclAllReduce)(at, at, count, dtype, combine, raw, stream)
                }
                Collective::ReduceScatter { to, from, count, dtype, combine } => {
                    let (dtype, combine) = codes(dtype, combine);
                    (nccl.ncclReduceScatter)(from, to, count, dtype, combine, raw, stream)
                }
                Collective::AllGather { to, from, bytes } => {
                    (nccl.ncclAllGather)(from, to, bytes, BYTE, raw, stream)
                }
                Collective::Broadcast { at, bytes, root } => {
                    (nccl.ncclBroadcast)(at, at, bytes, BYTE, root as c_int, raw, stream)
                }
                Collective::Messages { ref sends, ref receives } => {
                    nccl.check((nccl.ncclGroupStart)())?;
                    for (call, messages) in [(nccl.ncclSend, sends), (nccl.ncclRecv, receives)] {
                        for &Message { peer, address, bytes } in messages {
                            // The group keeps a failure, and its end returns that.
                            call(address, bytes, BYTE, peer as c_int, raw, stream);
                        }
                    }
                    (nccl.ncclGroupEnd)()
                }
            }
        };
        nccl.check(code).map(drop)
    }

    /// Makes its kernels give up at once. It returns when no graph holds one any more.
    pub fn abort(self) {
        // SAFETY: a live communicator, which ends here.
        unsafe { (self.nccl.ncclCommAbort)(self.raw.0) };
    }

    /// Sends what is still on its way. It may wait for the other ranks of this machine.
    pub fn destroy(self) {
        // SAFETY: as above.
        unsafe { (self.nccl.ncclCommDestroy)(self.raw.0) };
    }
}
