//! Defines the driver's symbols that `cust` and this backend call, as forwarders into a library
//! that is loaded at run time. So a program starts where there is no driver.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the driver's signatures")]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::{LazyLock, Mutex, OnceLock};

use cust::sys::*;
use libloading::Library;

use crate::backend::lock;

pub const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

// SAFETY: the driver's initialisers have no preconditions.
static LIBRARY: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new(LIBRARY_NAME) }.ok());

thread_local! {
    static LAST_CODE: Cell<u32> = const { Cell::new(0) };
}

pub fn is_installed() -> bool {
    LIBRARY.is_some()
}

/// Loads the driver's PTX compiler now, rather than at its first use, so that its destructors are
/// registered before an exit handler that has to run before them.
pub fn load_compiler() {
    if cfg!(target_os = "linux") {
        // SAFETY: its initialisers have no preconditions.
        std::mem::forget(unsafe { Library::new("libnvidia-ptxjitcompiler.so.1") });
    }
}

/// The real code of this thread's last failed call. `cust` knows only CUDA 11.4's.
pub fn last_code() -> u32 {
    LAST_CODE.get()
}

/// The driver's name for a code, the number, and its explanation.
pub fn describe(code: u32) -> String {
    let text = |lookup: unsafe extern "C" fn(u32, *mut *const c_char) -> CUresult| {
        let mut text = std::ptr::null();
        // SAFETY: the driver stores a static string, or nothing.
        unsafe { lookup(code, &mut text) };
        // SAFETY: as above.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
    };
    let name = text(cuGetErrorName).unwrap_or("CUDA error".into());
    text(drivers_error_string)
        .map_or(format!("{name} ({code})"), |meaning| format!("{name} ({code}): {meaning}"))
}

fn resolve<F: Copy>(name: &str) -> Result<F, u32> {
    let library = LIBRARY.as_ref().ok_or(CUresult::CUDA_ERROR_NO_DEVICE as u32)?;
    // SAFETY: each `F` below is the driver's signature for that name.
    let symbol = unsafe { library.get::<F>(name) };
    symbol.map(|function| *function).map_err(|_| CUresult::CUDA_ERROR_NOT_SUPPORTED as u32)
}

#[inline]
fn translate(code: u32) -> CUresult {
    if code != 0 {
        LAST_CODE.set(code);
    }
    known(code)
}

/// `CUresult` is a Rust enum, so a code that it lacks must never become one.
#[inline]
fn known(code: u32) -> CUresult {
    match code {
        0..=8
        | 34
        | 100..=102
        | 200..=202
        | 205..=224
        | 300..=304
        | 400
        | 401
        | 500
        | 600
        | 700..=705
        | 708..=720
        | 800..=809
        | 900..=911 => {
            // SAFETY: these are the discriminants in `cust_raw` 0.11.
            unsafe { std::mem::transmute::<u32, CUresult>(code) }
        }
        _ => CUresult::CUDA_ERROR_UNKNOWN,
    }
}

/// `CUlaunchConfig`, which is newer than `cust`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`: its number, and a union of 64 bytes.
#[repr(C)]
pub struct LaunchAttribute(pub c_uint, pub [u64; 8]);

impl LaunchAttribute {
    /// `CU_LAUNCH_ATTRIBUTE_COOPERATIVE`, switched on.
    pub const COOPERATIVE: Self = Self(2, [1, 0, 0, 0, 0, 0, 0, 0]);
    /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, switched on.
    pub const EARLY_START: Self = Self(6, [1, 0, 0, 0, 0, 0, 0, 0]);
}

/// `CUgraphEdgeData`: the two ports, the kind of dependency, and padding.
#[repr(C)]
pub struct EdgeData([u8; 8]);

impl EdgeData {
    /// From `CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC`, as `CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC`.
    pub const PROGRAMMATIC: Self = Self([1, 0, 1, 0, 0, 0, 0, 0]);
}

macro_rules! call_driver {
    ($name:ident($($argument:ident: $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> u32;
        static FUNCTION: OnceLock<Result<Function, u32>> = OnceLock::new();
        translate(match *FUNCTION.get_or_init(|| resolve(stringify!($name))) {
            // SAFETY: the caller keeps the driver's contract.
            Ok(function) => unsafe { function($($argument),*) },
            Err(code) => code,
        })
    }};
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> CUresult {
            call_driver!($name($($argument: $type),*))
        }

        // A shared library, such as a Python extension, would otherwise export it: other libraries
        // could then bind to it in place of the driver's, and our calls to the driver's.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));
    )*};
}

unsafe extern "C" fn drivers_error_string(code: u32, text: *mut *const c_char) -> CUresult {
    call_driver!(cuGetErrorString(code: u32, text: *mut *const c_char))
}

/// Gives a code's name where no driver explains it. `cust` displays its errors through this, and
/// `to_string` panics if that fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGetErrorString(code: u32, text: *mut *const c_char) -> CUresult {
    static TEXTS: Mutex<BTreeMap<u32, CString>> = Mutex::new(BTreeMap::new());
    // SAFETY: the caller keeps the driver's contract.
    let status = unsafe { drivers_error_string(code, text) };
    if status == CUresult::CUDA_SUCCESS || known(code) as u32 != code || text.is_null() {
        return status;
    }
    let own = || {
        let why = if is_installed() { "" } else { ": no NVIDIA driver is installed" };
        CString::new(format!("{:?}{why}", known(code))).unwrap_or_default()
    };
    // SAFETY: the caller's place for a pointer. No text is ever removed.
    unsafe { text.write(lock(&TEXTS).entry(code).or_insert_with(own).as_ptr()) };
    CUresult::CUDA_SUCCESS
}

#[cfg(target_os = "linux")]
std::arch::global_asm!(".hidden cuGetErrorString");

forward! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorName(code: u32, name: *mut *const c_char);

    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxSynchronize();
    cuCtxGetLimit(value: *mut usize, limit: CUlimit);
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);
    cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, pointer: *mut c_void, flags: c_uint);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize);
    cuMemcpyPeerAsync(to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext, bytes: usize, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);

    cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamQuery(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuStreamWriteValue32_v2(stream: CUstream, address: CUdeviceptr, value: u32, flags: c_uint);
    cuStreamBeginCapture_v2(stream: CUstream, mode: c_uint);
    cuStreamGetCaptureInfo_v2(stream: CUstream, status: *mut c_uint, id: *mut u64, graph: *mut CUgraph, nodes: *mut *const CUgraphNode, count: *mut usize);
    cuStreamUpdateCaptureDependencies(stream: CUstream, nodes: *mut CUgraphNode, count: usize, flags: c_uint);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuEventQuery(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    cuLibraryLoadData(library: *mut *mut c_void, image: *const c_void, options: *mut CUjit_option, values: *mut *mut c_void, count: c_uint, library_options: *mut c_uint, library_values: *mut *mut c_void, library_count: c_uint);
    cuLibraryGetModule(module: *mut CUmodule, library: *mut c_void);
    cuLibraryUnload(library: *mut c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    cuLaunchKernel(function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint, stream: CUstream, params: *mut *mut c_void, extra: *mut *mut c_void);
    cuLaunchKernelEx(config: *const LaunchConfig, function: CUfunction, params: *mut *mut c_void, extra: *mut *mut c_void);
    cuTensorMapEncodeTiled(map: *mut c_void, data_type: c_uint, rank: c_uint, address: CUdeviceptr, dims: *const u64, strides: *const u64, box_dims: *const u32, element_strides: *const u32, interleave: c_uint, swizzle: c_uint, l2_promotion: c_uint, fill: c_uint);

    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphAddKernelNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, params: *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphKernelNodeSetAttribute(node: CUgraphNode, attribute: c_uint, value: *const [u64; 8]);
    cuGraphAddMemcpyNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, params: *const CUDA_MEMCPY3D, context: CUcontext);
    cuGraphAddMemsetNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, params: *const CUDA_MEMSET_NODE_PARAMS, context: CUcontext);
    cuGraphAddDependencies_v2(graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, edges: *const EdgeData, count: usize);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphUpload(executable: CUgraphExec, stream: CUstream);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}

mod for_cust;
