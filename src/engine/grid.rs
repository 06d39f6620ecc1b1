//! Grids of threads, and launching a built-in `#[kernel]` on one.

use cuda_std::__private::{Prefetch, RawKernel};

use crate::array::Untyped;
use crate::backend::plan::PREFETCH_BYTES;
use crate::backend::{Dimensions, Params};
use crate::error::error;
use crate::runtime::work::{self, Work};
use crate::runtime::{Access, kernels};
use crate::{Device, Result};

/// One to three sides of a grid or a block: `256`, `[16, 16]` or `[8, 8, 4]`.
pub trait Extent: sealed::Extent {}

mod sealed {
    pub trait Extent {
        fn sides(self) -> [usize; 3];
    }
}

impl<E: sealed::Extent> Extent for E {}

impl sealed::Extent for usize {
    fn sides(self) -> [usize; 3] {
        [self, 1, 1]
    }
}

impl sealed::Extent for [usize; 2] {
    fn sides(self) -> [usize; 3] {
        [self[0], self[1], 1]
    }
}

impl sealed::Extent for [usize; 3] {
    fn sides(self) -> [usize; 3] {
        self
    }
}

/// The blocks of a launch, the threads of each, and their dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    blocks: [usize; 3],
    threads: [usize; 3],
    shared_bytes: usize,
    cooperative: bool,
}

impl Grid {
    /// This many blocks, of this many threads each.
    pub fn new(blocks: impl Extent, threads: impl Extent) -> Self {
        Self {
            blocks: blocks.sides(),
            threads: threads.sides(),
            shared_bytes: 0,
            cooperative: false,
        }
    }

    /// Enough blocks of this many threads to give each element of `size` one.
    pub fn covering(size: impl Extent, threads: impl Extent) -> Self {
        let (size, threads) = (size.sides(), threads.sides());
        Self::new([0, 1, 2].map(|side| size[side].div_ceil(threads[side].max(1))), threads)
    }

    /// Gives each block this many bytes of dynamic shared memory.
    #[must_use]
    pub fn shared_memory(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Makes it a cooperative launch: all blocks run at once, so any may wait for any other. The
    /// launch fails if they do not fit on the card together.
    pub(crate) fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    /// `None` for a grid with no blocks, which does nothing.
    pub(crate) fn dimensions(self, name: &str) -> Result<Option<Dimensions>> {
        let narrow = |size: usize| {
            u32::try_from(size).map_err(|_| {
                error!(
                    InvalidInput,
                    "cannot launch `{name}` on {self:?}: {size} exceeds every limit"
                )
            })
        };
        let sides =
            |[x, y, z]: [usize; 3]| Ok::<_, crate::Error>([narrow(x)?, narrow(y)?, narrow(z)?]);
        let dimensions = Dimensions {
            grid: sides(self.blocks)?,
            block: sides(self.threads)?,
            shared_bytes: narrow(self.shared_bytes)?,
            cooperative: self.cooperative,
        };
        Ok((!self.blocks.contains(&0)).then_some(dimensions))
    }
}

/// Launches a built-in kernel whose one parameter holds addresses of its own.
///
/// # Safety
///
/// As for [`launch`](crate::launch) and [`work::submit`]; `params` must be of the kernel's parameter type.
pub(crate) unsafe fn launch_with<P: Copy>(
    device: Device,
    kernel: &'static RawKernel,
    grid: Grid,
    params: &P,
    accesses: &[Access<'_>],
) -> Result<()> {
    let Some(work) = work_of(device, kernel, grid, params)? else { return Ok(()) };
    // SAFETY: the caller's promise.
    unsafe { work::submit(device, accesses, work) }
}

/// What [`launch_with`] submits, unless the grid has no blocks.
pub(crate) fn work_of<P: Copy>(
    device: Device,
    kernel: &'static RawKernel,
    grid: Grid,
    params: &P,
) -> Result<Option<Work>> {
    let Some(dimensions) = grid.dimensions(kernel.entry.name)? else { return Ok(None) };
    let mut bytes = Params::with_capacity(size_of::<P>());
    bytes.push(params);
    kernels::launch(device, &kernel.entry, dimensions, bytes).map(Some)
}

/// For blocks that each read the next `block_bytes` of a contiguous array.
pub(crate) fn prefetch(array: &Untyped, block_bytes: usize) -> Prefetch {
    let Some(card) = array.device().card().filter(|_| !array.storage.on_host) else {
        return Prefetch::default();
    };
    let (address, bytes) = (array.address(), array.layout.len() * array.dtype.size());
    let ahead = card.gpu.properties.multiprocessors as usize * PREFETCH_BYTES;
    let (first, end) = (address + ahead as u64, address + bytes as u64);
    Prefetch { first, end, block_bytes: block_bytes as u32 }
}
