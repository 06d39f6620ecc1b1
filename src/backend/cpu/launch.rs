//! A grid of blocks on the CPU.

use std::sync::LazyLock;

use cuda_std::__private::{BlockRunner, ThreadBody};

use super::{fault_in, workers};
use crate::Result;
use crate::backend::{Dimensions, Params};

/// The shared memory of a block: Hopper's, so that every kernel for it runs here too.
pub const SHARED_LIMIT: u32 = 227 << 10;

/// Each waiting GPU thread has a stack of two mappings, and Linux allows a process 65,530.
const MOST_STACKS: usize = 8192;

/// The most blocks of a cooperative launch, all of whose threads may wait at once.
pub const RESIDENT_BLOCKS: usize = MOST_STACKS / 1024;

/// Whether `CUPRUM_CHECK` asks for the checked modes.
pub static CHECKED: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("CUPRUM_CHECK").is_some_and(|value| !value.is_empty() && value != "0")
});

/// # Safety
///
/// `params` must be what `body` expects, and the kernel must be sound on them.
pub unsafe fn launch(
    name: &str,
    body: ThreadBody,
    dimensions: Dimensions,
    params: &Params,
) -> Result<()> {
    let blocks = dimensions.grid.iter().map(|&side| u64::from(side)).product();
    let threads = dimensions.block.iter().product::<u32>() as usize;
    // The blocks of a cooperative launch are one task, in which they take turns.
    let together = if dimensions.cooperative { blocks } else { 1 };
    workers::spread(blocks / together, MOST_STACKS / threads, &|mut tasks| {
        let pointers = params.pointers();
        let mut runner = BlockRunner::new(dimensions, *CHECKED);
        // SAFETY: the caller's promise.
        let thread = || unsafe { body(pointers.as_ptr()) };
        tasks
            .try_for_each(|first| runner.run(first..first + together, &thread))
            .map_err(|fault| fault_in(name, fault))
    })
}
