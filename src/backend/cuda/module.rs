//! Loading PTX, and the functions in it.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_std::__private::PanicReport;
use cust::sys::CUfunction_attribute::{self, *};
use cust::sys::{CUfunc_st, CUfunction, CUjit_option, CUmod_st, CUresult};

use super::{Block, Command, Gpu, Handle, Queue, Space, driver, stack};
use crate::backend::get_or_try_init;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// Compiled code on one card.
pub struct Module {
    gpu: &'static Gpu,
    library: Handle<c_void>,
    /// The library in this card's context.
    handle: Handle<CUmod_st>,
}

/// A kernel on one card, and what it can be launched with.
pub struct Function {
    pub name: String,
    pub max_threads: u32,
    /// What the card has left after the kernel's static shared memory.
    pub max_dynamic_shared: u32,
    /// Whether it may start while the last kernel ends, and waits for that by itself.
    pub(super) starts_early: bool,
    handle: Handle<CUfunc_st>,
    module: Arc<Module>,
}

impl Module {
    /// Has the driver compile `ptx`.
    pub fn load(gpu: &'static Gpu, ptx: &str) -> Result<Arc<Self>> {
        let image = CString::new(ptx.trim_end_matches('\0'))
            .map_err(|_| error!(Compile, "cannot load PTX that holds a NUL byte"))?;
        // SAFETY: terminated text.
        let module = unsafe { Self::load_image(gpu, image.as_bytes_with_nul()) }?;
        if ptx.contains("__cuprum_panic_slot") {
            module.connect_panic_slot()?;
        }
        stack::reserve(gpu, ptx)?;
        Ok(module)
    }

    /// # Safety
    ///
    /// The driver is not told the length, so `image` must be terminated text or a whole cubin.
    pub unsafe fn load_image(gpu: &'static Gpu, image: &[u8]) -> Result<Arc<Self>> {
        let (mut library, mut handle, mut log) = (null_mut(), null_mut(), vec![0u8; 16 << 10]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
        let (image, options, values) =
            (image.as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
        // A library, because loading a module stops every other thread's launches while it compiles.
        // The linker does not, and makes worse code: it ignores `setmaxnreg`, for one.
        // SAFETY: the caller's promise, and a log of the size given.
        let loaded = gpu.call("loading PTX", || unsafe {
            driver::cuLibraryLoadData(
                &mut library,
                image,
                options,
                values,
                2,
                null_mut(),
                null_mut(),
                0,
            )
        });
        // SAFETY: a live library; writes one handle.
        let loaded = loaded.and_then(|()| unsafe {
            gpu.call("loading PTX", || driver::cuLibraryGetModule(&mut handle, library))
                .inspect_err(|_| gpu.release(|| driver::cuLibraryUnload(library)))
        });
        loaded.map_err(|cause| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            as_compile_error(cause, log.trim())
        })?;
        Ok(Arc::new(Self { gpu, library: Handle(library), handle: Handle(handle) }))
    }

    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function> {
        let missing = || {
            error!(
                Compile,
                "the module has no kernel named `{name}`; in CUDA C, declare it `extern \"C\" __global__`"
            )
        };
        let (gpu, symbol, mut handle) =
            (self.gpu, CString::new(name).map_err(|_| missing())?, null_mut());
        // SAFETY: a live module and terminated text.
        gpu.call("finding a kernel", || unsafe {
            driver::cuModuleGetFunction(&mut handle, self.handle.0, symbol.as_ptr())
        })
        .map_err(|cause| {
            if cause.driver_code() == Some(CUresult::CUDA_ERROR_NOT_FOUND as u32) {
                missing()
            } else {
                cause
            }
        })?;
        let attribute = |attribute: CUfunction_attribute| {
            let mut value = 0;
            // SAFETY: a live function; writes one integer.
            gpu.call("describing a kernel", || unsafe {
                driver::cuFuncGetAttribute(&mut value, attribute, handle)
            })?;
            Ok::<_, Error>(value as u32)
        };
        let max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let max_dynamic_shared = gpu
            .properties
            .shared_per_block
            .saturating_sub(attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        // Above 48 KiB a kernel must opt in. Only what a launch asks for is set aside.
        // SAFETY: a live function.
        gpu.call("allowing a kernel shared memory", || unsafe {
            driver::cuFuncSetAttribute(
                handle,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                max_dynamic_shared as i32,
            )
        })?;
        Ok(Function {
            name: name.into(),
            max_threads,
            max_dynamic_shared,
            starts_early: false,
            handle: Handle(handle),
            module: self.clone(),
        })
    }

    /// Tells kernels built with `panic_locations` where to leave their report.
    fn connect_panic_slot(&self) -> Result<()> {
        let gpu = self.gpu;
        let slot = get_or_try_init(&gpu.panic_slot, || PanicSlot::new(gpu))?;
        let (mut to, mut bytes) = (0, 0);
        // SAFETY: a live module and terminated text.
        gpu.call("finding the panic slot", || unsafe {
            driver::cuModuleGetGlobal_v2(
                &mut to,
                &mut bytes,
                self.handle.0,
                c"__cuprum_panic_slot".as_ptr(),
            )
        })?;
        let (queue, from) = (Queue::new(gpu, 0)?, slot.0.address + size_of::<PanicReport>() as u64);
        // SAFETY: no kernel of this module runs yet, and the slot's own address never changes.
        unsafe { Command::Copy { to, from, bytes: bytes.min(8), peer: None }.enqueue(&queue) }?;
        queue.synchronize()
    }
}

fn as_compile_error(cause: Error, log: &str) -> Error {
    match cause.driver_code() {
        Some(code) if cause.kind() == ErrorKind::Driver => {
            let separator = if log.is_empty() { "" } else { "\n" };
            error!(Compile, "{cause}{separator}{log}").with_driver_code(code)
        }
        _ => cause,
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // Queued launches do not hold the module, so they must finish first.
        if self.gpu.quietly(self.gpu.synchronize()).is_some() {
            // SAFETY: loaded in `load`, and every function of it is gone.
            self.gpu.release(|| unsafe { driver::cuLibraryUnload(self.library.0) });
        }
    }
}

impl Function {
    pub(super) fn raw(&self) -> CUfunction {
        self.handle.0
    }

    /// The size of each parameter, from drivers that tell (CUDA 12.4 and newer).
    pub fn parameter_sizes(&self) -> Result<Option<Vec<usize>>> {
        self.module.gpu.bind()?;
        let mut sizes = Vec::new();
        loop {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: a live function; writes two integers.
            match unsafe {
                driver::cuFuncGetParamInfo(self.raw(), sizes.len(), &mut offset, &mut size)
            } {
                CUresult::CUDA_SUCCESS => sizes.push(size),
                CUresult::CUDA_ERROR_INVALID_VALUE => return Ok(Some(sizes)),
                _ => return Ok(None),
            }
        }
    }
}

/// Mapped memory that holds a [`PanicReport`], and then its own address for modules to copy.
pub(super) struct PanicSlot(Block);

impl PanicSlot {
    fn new(gpu: &'static Gpu) -> Result<Self> {
        let slot = Self(Block::new(gpu, Space::Host, size_of::<PanicReport>() + 8)?);
        // SAFETY: fresh host memory of this size.
        unsafe {
            slot.pointer().write_bytes(0, 1);
            slot.pointer().add(1).cast::<u64>().write_unaligned(slot.0.address);
        }
        Ok(slot)
    }

    fn pointer(&self) -> *mut PanicReport {
        self.0.host.expect("the block is in host memory") as _
    }

    /// Where a kernel panicked, once the context has faulted.
    pub fn report(&self) -> Option<String> {
        // SAFETY: initialised in `new`, and no kernel runs after a fault.
        let PanicReport { line, block, thread, file_len, file, .. } =
            unsafe { self.pointer().read_volatile() };
        let file = String::from_utf8_lossy(file.get(..file_len as usize)?);
        (line != 0).then(|| format!("at {file}:{line} in block {block:?}, thread {thread:?}"))
    }
}
