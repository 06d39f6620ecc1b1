//! One piece of work for a GPU, as data: a stream runs it at once, and a graph keeps it.

use std::ptr::null_mut;
use std::sync::Arc;

use super::nccl::Call;
use super::{Function, Gpu, Queue, driver};
use crate::Result;
use crate::backend::{Dimensions, Params};

/// Keeps a kernel loaded. Most are never unloaded, which spares threads a count to share.
#[derive(Clone)]
pub enum Held {
    Forever(&'static Function),
    Counted(Arc<Function>),
}

impl std::ops::Deref for Held {
    type Target = Function;

    fn deref(&self) -> &Function {
        match self {
            Held::Forever(function) => function,
            Held::Counted(function) => function,
        }
    }
}

#[derive(Clone)]
pub enum Command {
    Launch {
        function: Held,
        dimensions: Dimensions,
        params: Params,
    },
    /// Between any two kinds of memory from the driver; from `peer`'s if there is one.
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
        peer: Option<&'static Gpu>,
    },
    Zero {
        to: u64,
        bytes: usize,
    },
    Collective(Arc<Call>),
}

impl Command {
    /// # Safety
    ///
    /// The memory that the command touches must be its own until the stream has run it.
    pub unsafe fn enqueue(&self, queue: &Queue) -> Result<()> {
        let (gpu, stream) = (queue.gpu, queue.raw());
        match *self {
            Command::Launch {
                ref function,
                dimensions: Dimensions { grid, block, shared_bytes, cooperative },
                ref params,
            } => {
                let mut pointers = params.pointers();
                // SAFETY: the caller's promise; the driver copies the parameters before it returns.
                queue.add("launching a kernel", || unsafe {
                    let ([gx, gy, gz], [bx, by, bz], params) =
                        (grid, block, pointers.as_mut_ptr().cast());
                    // CUDA does not say what an early start would mean for a cooperative launch.
                    if cooperative || function.starts_early {
                        let attribute = match cooperative {
                            true => driver::LaunchAttribute::COOPERATIVE,
                            false => driver::LaunchAttribute::EARLY_START,
                        };
                        let config = driver::LaunchConfig {
                            grid,
                            block,
                            shared_bytes,
                            stream,
                            attributes: &attribute,
                            attribute_count: 1,
                        };
                        return driver::cuLaunchKernelEx(
                            &config,
                            function.raw(),
                            params,
                            null_mut(),
                        );
                    }
                    driver::cuLaunchKernel(
                        function.raw(),
                        gx,
                        gy,
                        gz,
                        bx,
                        by,
                        bz,
                        shared_bytes,
                        stream,
                        params,
                        null_mut(),
                    )
                })
            }
            Command::Zero { to, bytes } => {
                // SAFETY: the caller's promise.
                queue.add("clearing memory", || unsafe {
                    driver::cuMemsetD8Async(to, 0, bytes, stream)
                })
            }
            Command::Copy { to, from, bytes, peer: None } => {
                // SAFETY: the caller's promise.
                queue.add("copying memory", || unsafe {
                    driver::cuMemcpyAsync(to, from, bytes, stream)
                })
            }
            Command::Copy { to, from, bytes, peer: Some(peer) } => {
                let (theirs, ours) = (peer.bind()?, gpu.bind()?);
                // SAFETY: the caller's promise.
                queue.add("copying between GPUs", || unsafe {
                    driver::cuMemcpyPeerAsync(to, ours, from, theirs, bytes, stream)
                })
            }
            // SAFETY: the caller's promise.
            Command::Collective(ref call) => unsafe { call.enqueue(queue) },
        }
    }
}
