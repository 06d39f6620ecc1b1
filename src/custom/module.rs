//! Kernels that were not written in Rust: PTX, and CUDA C through NVRTC.

use std::fmt;
use std::sync::Arc;

use super::launch::{Arguments, Call};
use crate::backend::cuda::{self, Gpu, nvrtc};
use crate::error::{ensure, error};
use crate::runtime::kernels;
use crate::{Device, Grid, Result};

/// Existing GPU code, loaded on one GPU. Dropping the last handle to it waits for that GPU.
///
/// ```no_run
/// # use cuprum::{Array, Grid, Module};
/// let source = r#"extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }"#;
/// let twice = Module::from_cuda(source, &[])?.kernel("twice")?;
/// let mut x = Array::<f32>::ones([32])?;
/// unsafe { twice.launch(Grid::new(1, 32), (&mut x,))? };
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    device: Device,
    module: Arc<cuda::Module>,
}

/// A kernel of a [`Module`], which it keeps loaded.
#[derive(Clone)]
pub struct ModuleKernel {
    device: Device,
    function: Arc<cuda::Function>,
    sizes: Option<Vec<usize>>,
}

fn current_gpu() -> Result<(Device, &'static Gpu)> {
    let device = Device::current()?;
    let card = device.card().ok_or_else(|| {
        error!(Unsupported, "PTX and CUDA C run only on a GPU, and the current device is the CPU")
    })?;
    Ok((device, card.gpu))
}

impl Module {
    /// Loads PTX on the current device. An error carries the driver's log.
    pub fn from_ptx(ptx: &str) -> Result<Self> {
        let (device, gpu) = current_gpu()?;
        // The driver tells a binary image by its first bytes, and trusts the sizes in its header.
        let start = ptx.trim_start();
        ensure!(
            matches!(start.chars().next(), None | Some('.' | '/' | '#')),
            Compile,
            "`from_ptx` takes PTX, which starts with `.version` or a comment, and this starts with {:?}; it loads no cubin or fatbin",
            start.chars().take(8).collect::<String>()
        );
        Ok(Self { device, module: cuda::Module::load(gpu, ptx)? })
    }

    /// Compiles CUDA C for the current device, with these options for NVRTC. An error carries the
    /// compiler's log.
    ///
    /// NVRTC is loaded when first needed, from the path in `CUPRUM_NVRTC` or else from the
    /// system's libraries.
    pub fn from_cuda(source: &str, options: &[&str]) -> Result<Self> {
        let (device, gpu) = current_gpu()?;
        Ok(Self { device, module: nvrtc::load(gpu, source, options)? })
    }

    /// The major and minor version of the NVRTC that [`from_cuda`](Self::from_cuda) would use.
    pub fn nvrtc_version() -> Result<(u32, u32)> {
        nvrtc::version()
    }

    /// The GPU that it is loaded on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<ModuleKernel> {
        let function = self.module.function(name)?;
        Ok(ModuleKernel {
            device: self.device,
            sizes: function.parameter_sizes()?,
            function: Arc::new(function),
        })
    }
}

impl ModuleKernel {
    /// Like [`launch`](crate::launch), except that an array or a buffer is a pointer alone. The
    /// number and sizes of the arguments are checked where the driver knows them (CUDA 12.4).
    ///
    /// # Safety
    ///
    /// As for [`launch`](crate::launch). The arguments must also have the kernel's types, and it
    /// may write only the arrays that are passed as `&mut`.
    pub unsafe fn launch(&self, grid: Grid, arguments: impl Arguments) -> Result<()> {
        let name = &self.function.name;
        let prepare = |device, dimensions, params: crate::backend::Params| {
            ensure!(
                device == self.device,
                DeviceMismatch,
                "`{name}` is loaded on {} and got arrays on {device}; move them with `to` first",
                self.device
            );
            if let Some(sizes) =
                self.sizes.as_ref().filter(|sizes| !params.sizes().eq(sizes.iter().copied()))
            {
                let given: Vec<_> = params.sizes().collect();
                return Err(error!(
                    InvalidInput,
                    "`{name}` takes arguments of {sizes:?} bytes, and got {given:?}"
                ));
            }
            kernels::gpu_launch(cuda::Held::Counted(self.function.clone()), dimensions, params)
        };
        // SAFETY: the caller's promise.
        unsafe { Call::gather(&[], &arguments).submit(name, grid, Some(self.device), &prepare) }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device).finish_non_exhaustive()
    }
}

impl fmt::Debug for ModuleKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModuleKernel")
            .field("name", &self.function.name)
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
