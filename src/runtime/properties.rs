//! What a device is, and how much of its memory is taken.

use super::Device;
use crate::Result;
use crate::backend::{cpu, cuda};

/// What a device is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Properties {
    /// Such as `NVIDIA H100 80GB HBM3`, or `CPU`.
    pub name: String,
    /// A GPU's compute capability: major and minor.
    pub compute_capability: Option<(u32, u32)>,
    /// The best of the built-in kernels that a GPU runs: `sm_70`, `sm_80` or `sm_90a`.
    pub kernel_target: Option<&'static str>,
    /// The newest CUDA version that a GPU's driver supports: major and minor.
    pub cuda_version: Option<(u32, u32)>,
    /// Its memory in bytes, where the system tells.
    pub total_memory: Option<usize>,
    /// A GPU's multiprocessors, or the CPU's worker threads.
    pub multiprocessors: usize,
    /// The most shared memory that a block can have, in bytes.
    pub shared_memory_per_block: usize,
}

/// How much of a device's memory is taken, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Held by arrays and graphs.
    pub in_use: usize,
    /// Kept for reuse; [`Device::trim_memory`] gives it back.
    pub cached: usize,
    /// Host memory of mapped and pinned arrays, in use or cached.
    pub pinned: usize,
    /// What the driver or the system has left, where it tells.
    pub free: Option<usize>,
}

impl Device {
    /// What the device is.
    pub fn properties(&self) -> Properties {
        let Some(gpu) = self.card().map(|card| &card.gpu.properties) else {
            return Properties {
                name: "CPU".into(),
                compute_capability: None,
                kernel_target: None,
                cuda_version: None,
                total_memory: cpu::memory::free_and_total().map(|(_, total)| total),
                multiprocessors: cpu::workers::count(),
                shared_memory_per_block: cpu::SHARED_LIMIT as usize,
            };
        };
        Properties {
            name: gpu.name.clone(),
            compute_capability: Some(gpu.capability),
            kernel_target: Some(gpu.arch.name()),
            cuda_version: cuda::driver_version(),
            total_memory: Some(gpu.memory),
            multiprocessors: gpu.multiprocessors as usize,
            shared_memory_per_block: gpu.shared_per_block as usize,
        }
    }

    /// How much of the device's memory is taken.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        let Some(card) = self.card() else {
            let free = cpu::memory::free_and_total().map(|(free, _)| free);
            return Ok(MemoryUsage {
                in_use: cpu::memory::in_use(),
                free,
                ..MemoryUsage::default()
            });
        };
        self.flush()?;
        let ((in_use, cached), host) = (card.device_pool.usage(), card.pinned_pool.usage());
        Ok(MemoryUsage {
            in_use,
            cached,
            pinned: host.0 + host.1,
            free: Some(card.gpu.free_memory()?),
        })
    }
}
