//! CUDA graphs, built node by node.
//!
//! The driver's stream capture would forbid allocating and loading kernels meanwhile, and any other
//! thread could spoil it. Building from a recorded list has neither problem.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cust::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUgraph_st, CUgraphExec_st,
    CUgraphNode, CUmemorytype,
};

use super::{Command, Gpu, Handle, Queue, driver, driver_version};
use crate::Result;
use crate::backend::Dimensions;

/// An instantiated graph.
pub struct Executable {
    gpu: &'static Gpu,
    graph: Handle<CUgraph_st>,
    executable: Handle<CUgraphExec_st>,
}

impl Executable {
    /// Each command comes with the numbers of the earlier ones that it must follow. The graph is
    /// uploaded through `queue`, so that its first launch is as quick as the rest.
    pub fn new<'a>(
        queue: &Queue,
        commands: impl Iterator<Item = (&'a Command, &'a [usize])>,
    ) -> Result<Self> {
        let gpu = queue.gpu;
        let mut this = Self { gpu, graph: Handle(null_mut()), executable: Handle(null_mut()) };
        // SAFETY: writes one handle.
        gpu.call("creating a graph", || unsafe { driver::cuGraphCreate(&mut this.graph.0, 0) })?;
        let mut nodes: Vec<(&Command, CUgraphNode)> = Vec::new();
        let has_edge_data = driver_version() >= Some((12, 3));
        for (command, after) in commands {
            let node = match (command, after) {
                (Command::Launch { function, .. }, &[earlier])
                    if function.starts_early
                        && is_ordinary_launch(command)
                        && has_edge_data
                        && is_ordinary_launch(nodes[earlier].0) =>
                {
                    let node = this.add(command, &[])?;
                    // SAFETY: two kernel nodes of this graph, of which the second waits by itself.
                    gpu.call("adding an edge to a graph", || unsafe {
                        let edge = &driver::EdgeData::PROGRAMMATIC;
                        driver::cuGraphAddDependencies_v2(
                            this.graph.0,
                            &nodes[earlier].1,
                            &node,
                            edge,
                            1,
                        )
                    })?;
                    node
                }
                _ => this.add(command, &Vec::from_iter(after.iter().map(|&at| nodes[at].1)))?,
            };
            nodes.push((command, node));
        }
        // SAFETY: a live graph; writes one handle.
        gpu.call("instantiating a graph", || unsafe {
            driver::cuGraphInstantiateWithFlags(&mut this.executable.0, this.graph.0, 0)
        })?;
        // SAFETY: live handles; uploading runs nothing.
        queue.add("uploading a graph", || unsafe {
            driver::cuGraphUpload(this.executable.0, queue.raw())
        })?;
        Ok(this)
    }

    fn add(&self, command: &Command, after: &[CUgraphNode]) -> Result<CUgraphNode> {
        let (mut node, graph, count) = (null_mut(), self.graph.0, after.len());
        let after = if count == 0 { null() } else { after.as_ptr() };
        match *command {
            Command::Launch {
                ref function,
                dimensions: Dimensions { grid, block, shared_bytes, cooperative },
                ref params,
            } => {
                let mut pointers = params.pointers();
                let launch = CUDA_KERNEL_NODE_PARAMS {
                    func: function.raw(),
                    gridDimX: grid[0],
                    gridDimY: grid[1],
                    gridDimZ: grid[2],
                    blockDimX: block[0],
                    blockDimY: block[1],
                    blockDimZ: block[2],
                    sharedMemBytes: shared_bytes,
                    kernelParams: pointers.as_mut_ptr().cast(),
                    extra: null_mut(),
                };
                // SAFETY: the driver copies all of this before it returns.
                self.gpu.call("adding a kernel to a graph", || unsafe {
                    driver::cuGraphAddKernelNode(&mut node, graph, after, count, &launch)
                })?;
                if cooperative {
                    let driver::LaunchAttribute(id, value) = driver::LaunchAttribute::COOPERATIVE;
                    // SAFETY: a kernel node; the driver copies the value.
                    self.gpu.call("making a graph's kernel cooperative", || unsafe {
                        driver::cuGraphKernelNodeSetAttribute(node, id, &value)
                    })?;
                }
            }
            Command::Zero { to, bytes } => {
                let context = self.gpu.bind()?;
                let fill = CUDA_MEMSET_NODE_PARAMS {
                    dst: to,
                    pitch: 0,
                    value: 0,
                    elementSize: 1,
                    width: bytes,
                    height: 1,
                };
                // SAFETY: as above.
                self.gpu.call("adding a clearing to a graph", || unsafe {
                    driver::cuGraphAddMemsetNode(&mut node, graph, after, count, &fill, context)
                })?;
            }
            Command::Copy { to, from, bytes, .. } => {
                let (context, copy) = (self.gpu.bind()?, linear_copy(to, from, bytes));
                // SAFETY: as above.
                self.gpu.call("adding a copy to a graph", || unsafe {
                    driver::cuGraphAddMemcpyNode(&mut node, graph, after, count, &copy, context)
                })?;
            }
        }
        Ok(node)
    }

    /// # Safety
    ///
    /// As for [`Command::enqueue`], for every command. No other thread may launch it meanwhile.
    pub unsafe fn launch(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        queue.add("launching a graph", || unsafe {
            driver::cuGraphLaunch(self.executable.0, queue.raw())
        })
    }

    /// The `CUgraph` and the `CUgraphExec`.
    pub fn raw(&self) -> (*mut c_void, *mut c_void) {
        (self.graph.0.cast(), self.executable.0.cast())
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if !self.executable.0.is_null() {
            // SAFETY: instantiated in `new`; the driver lets running launches finish.
            self.gpu.release(|| unsafe { driver::cuGraphExecDestroy(self.executable.0) });
        }
        if !self.graph.0.is_null() {
            // SAFETY: created in `new`.
            self.gpu.release(|| unsafe { driver::cuGraphDestroy(self.graph.0) });
        }
    }
}

/// Only these are joined by programmatic edges.
fn is_ordinary_launch(command: &Command) -> bool {
    matches!(command, Command::Launch { dimensions, .. } if !dimensions.cooperative)
}

fn linear_copy(to: u64, from: u64, bytes: usize) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcHost: null(),
        srcDevice: from,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: 0,
        srcHeight: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: null_mut(),
        dstDevice: to,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: 0,
        dstHeight: 0,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
    }
}
