//! What the chooser knows about a card.

use crate::Device;
use crate::backend::cuda::Arch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hardware {
    pub arch: Arch,
    pub multiprocessors: usize,
    /// The most shared memory of a block, and that of all a multiprocessor's blocks.
    pub shared_per_block: usize,
    pub shared_per_multiprocessor: usize,
    /// How many times slower `f64` is than `f32`: 2 on cards made for it, and else 32 or 64.
    pub f64_slowdown: usize,
}

impl Hardware {
    /// The card that the model's constants are from.
    pub const H100: Self = Self {
        arch: Arch::Sm90a,
        multiprocessors: 132,
        shared_per_block: 227 << 10,
        shared_per_multiprocessor: 228 << 10,
        f64_slowdown: 2,
    };

    /// The CPU device runs the GPU's kernels as a very small Hopper would. No kernel may be newer than
    /// `newest`.
    pub fn of(device: Device, newest: Arch) -> Self {
        let gpu = device.card().map(|card| &card.gpu.properties);
        let whole = gpu.map_or(Self { multiprocessors: 4, ..Self::H100 }, |gpu| Self {
            arch: gpu.arch,
            multiprocessors: gpu.multiprocessors as usize,
            shared_per_block: gpu.shared_per_block as usize,
            shared_per_multiprocessor: gpu.shared_per_multiprocessor as usize,
            f64_slowdown: gpu.f64_slowdown as usize,
        });
        // A cluster needs two.
        let multiprocessors = whole.multiprocessors.max(2);
        Self { arch: whole.arch.min(newest), multiprocessors, ..whole }
    }

    /// The speed of `f64`, as a fraction of what it is on an H100.
    pub fn f64_speed(self) -> f64 {
        Self::H100.f64_slowdown as f64 / self.f64_slowdown.max(2) as f64
    }

    /// The blocks with so much shared memory that a multiprocessor has room for.
    pub fn room_for(self, shared_bytes: usize) -> usize {
        /// What the driver keeps of it for each block.
        const RESERVED: usize = 1 << 10;
        (self.shared_per_multiprocessor / (shared_bytes + RESERVED)).max(1)
    }
}
