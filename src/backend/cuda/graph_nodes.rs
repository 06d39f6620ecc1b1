//! Turning commands into the nodes and edges of a CUDA graph.

use std::ptr::{null, null_mut};

use cust::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphNode,
    CUmemorytype,
};
use smallvec::{SmallVec, smallvec};

use super::stream_capture::StreamCapture;
use super::{Command, Gpu, driver, driver_version};
use crate::Result;
use crate::backend::Dimensions;

type Nodes = SmallVec<[CUgraphNode; 1]>;

pub struct Builder<'a> {
    pub gpu: &'static Gpu,
    pub graph: CUgraph,
    /// The capture that owns the graph, if there are collectives.
    pub capture: Option<&'a StreamCapture>,
}

impl Builder<'_> {
    /// Adds each command after the earlier ones with those numbers. Returns the nodes that nothing follows.
    pub fn add_all<'a>(
        &self,
        commands: impl Iterator<Item = (&'a Command, &'a [usize])>,
    ) -> Result<Vec<CUgraphNode>> {
        let (mut added, mut is_last) = (Vec::<(&Command, Nodes)>::new(), Vec::new());
        let has_edge_data = driver_version() >= Some((12, 3));
        for (command, after) in commands {
            let nodes = match (command, after) {
                (Command::Launch { function, .. }, &[earlier])
                    if function.starts_early
                        && is_ordinary_launch(command)
                        && has_edge_data
                        && is_ordinary_launch(added[earlier].0) =>
                {
                    let nodes = self.add(command, &[])?;
                    // SAFETY: two kernel nodes of this graph, of which the second waits by itself.
                    self.gpu.call("adding an edge to a graph", || unsafe {
                        let (from, edge) = (&added[earlier].1[0], &driver::EdgeData::PROGRAMMATIC);
                        driver::cuGraphAddDependencies_v2(self.graph, from, &nodes[0], edge, 1)
                    })?;
                    nodes
                }
                _ => self.add(
                    command,
                    &Vec::from_iter(after.iter().flat_map(|&at| &added[at].1).copied()),
                )?,
            };
            after.iter().for_each(|&earlier| is_last[earlier] = false);
            added.push((command, nodes));
            is_last.push(true);
        }
        Ok(added
            .into_iter()
            .zip(is_last)
            .filter(|(_, last)| *last)
            .flat_map(|((_, nodes), _)| nodes)
            .collect())
    }

    /// Returns the nodes that end the command.
    fn add(&self, command: &Command, earlier: &[CUgraphNode]) -> Result<Nodes> {
        let (mut node, graph, count) = (null_mut(), self.graph, earlier.len());
        let after = if count == 0 { null() } else { earlier.as_ptr() };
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
            Command::Collective(ref call) => {
                let capture = self.capture.expect("a graph with collectives is captured");
                // SAFETY: that queue is capturing.
                return capture
                    .record(earlier, |queue| unsafe { call.capture(queue) })
                    .map(Nodes::from);
            }
        }
        Ok(smallvec![node])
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
