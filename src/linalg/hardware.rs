//! What a device offers the factorisations.

use std::cell::Cell;

use crate::Device;
use crate::backend::cpu;
use crate::runtime::restoring;

#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// Whether the leaves are the GPU's kernels, and not plain loops on the CPU.
    pub runs_kernels: bool,
    /// The most blocks of a cooperative launch: one for each multiprocessor.
    pub resident_blocks: usize,
    /// The most shared memory of a block.
    pub shared_bytes: usize,
}

thread_local! {
    static FORCED: Cell<Option<[usize; 2]>> = const { Cell::new(None) };
}

impl Hardware {
    pub fn of(device: Device) -> Self {
        let card = device.card().map(|card| &card.gpu.properties);
        let (blocks, bytes) = card.map_or((cpu::RESIDENT_BLOCKS, cpu::SHARED_LIMIT), |card| {
            (card.multiprocessors as usize, card.shared_per_block)
        });
        let [most_blocks, most_bytes] = FORCED.get().unwrap_or([usize::MAX; 2]);
        Self {
            runs_kernels: card.is_some() || FORCED.get().is_some(),
            resident_blocks: blocks.min(most_blocks),
            shared_bytes: most_bytes.min(bytes as usize),
        }
    }
}

/// For Cuprum's own tests: within `body` the CPU runs the GPU's kernels too, as a card with at most
/// these limits would.
pub fn with_kernels<R>(resident_blocks: usize, shared_bytes: usize, body: impl FnOnce() -> R) -> R {
    let before = FORCED.replace(Some([resident_blocks, shared_bytes]));
    restoring(body, || FORCED.set(before))
}
