//! The stack of kernels that recurse or call through pointers. The driver cannot size theirs, and
//! gives them the context's limit, which starts at 1 KiB.

use std::sync::atomic::Ordering::Relaxed;

use cust::sys::CUlimit::CU_LIMIT_STACK_SIZE;

use super::{Gpu, driver};
use crate::backend::lock;
use crate::error::error;
use crate::{ErrorKind, Result};

/// Some hundreds of calls of a small function, or more.
const GENEROUS: usize = 32 << 10;

/// What a card gets however little memory it has. Formatting a float takes about half of it.
const MODEST: usize = 8 << 10;

/// The most on any card. The driver sets a stack aside for each thread that the card can hold.
const THREADS_PER_MULTIPROCESSOR: usize = 2048;

/// The least and the most bytes that a thread of these kernels may need, as the builder found them.
fn need(ptx: &str) -> Option<(usize, usize)> {
    let marked = ptx.split("// cuprum.stack ").skip(1).filter_map(|rest| {
        let (least, most) = rest.lines().next()?.split_once(' ')?;
        Some((least.parse().ok()?, most.parse().ok()?))
    });
    // A fused kernel has a marker for each piece, and the PTX of an older builder has none.
    let prints = || ptx.contains("vprintf") && ptx.contains(".callprototype");
    marked
        .reduce(|a: (usize, usize), b| (a.0.max(b.0), a.1.max(b.1)))
        .or_else(|| prints().then_some((MODEST, MODEST)))
}

/// Raises the card's limit, if the kernels in `ptx` call for that. It never falls again.
pub fn reserve(gpu: &Gpu, ptx: &str) -> Result<()> {
    let Some((least, most)) = need(ptx) else { return Ok(()) };
    let threads = gpu.properties.multiprocessors as usize * THREADS_PER_MULTIPROCESSOR;
    let (what, mut limit) = ("reserving a kernel's stack", 0);
    let _raising = lock(&gpu.raising_stack);
    // SAFETY: writes one integer.
    gpu.call(what, || unsafe { driver::cuCtxGetLimit(&mut limit, CU_LIMIT_STACK_SIZE) })?;
    let room = (gpu.properties.memory / 8).min((gpu.free_memory()? + limit * threads) / 2);
    let bytes = (room / threads).clamp(MODEST, GENEROUS).min(most).max(least).next_multiple_of(16);
    if bytes > limit {
        // SAFETY: takes plain values.
        gpu.call(what, || unsafe { driver::cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes) }).map_err(
            |cause| {
                let advice = format!(
                    "{cause}; it was to be {bytes} bytes for each of up to {threads} threads, and `CudaBuilder::stack_size` can set less"
                );
                match cause.kind() {
                    ErrorKind::OutOfMemory => error!(OutOfMemory, "{advice}"),
                    ErrorKind::Driver => error!(Driver, "{advice}"),
                    _ => cause,
                }
            },
        )?;
    }
    gpu.stack_bytes.store(bytes.max(limit), Relaxed);
    Ok(())
}
