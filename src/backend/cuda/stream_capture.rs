//! The driver's stream capture, for NCCL, which has no other way into a graph.
//!
//! It runs on a stream of its own, and only while a recorded list becomes a graph. Cuprum's nodes are
//! added by hand to the graph that is being captured, which the driver allows.

use std::ptr::{null, null_mut};
use std::sync::{PoisonError, RwLockWriteGuard};

use cust::sys::{CUgraph, CUgraphNode};

use super::{Gpu, Queue, driver};
use crate::Result;

/// `CU_STREAM_CAPTURE_MODE_RELAXED`: NCCL adds to the stream from a thread of its own, and other
/// threads go on allocating.
const RELAXED: u32 = 2;

/// `CU_STREAM_ADD_CAPTURE_DEPENDENCIES`.
const ADD: u32 = 0;

pub struct StreamCapture {
    queue: Queue,
    has_ended: bool,
    _no_device_wait: RwLockWriteGuard<'static, ()>,
}

impl StreamCapture {
    pub fn begin(gpu: &'static Gpu) -> Result<Self> {
        let _no_device_wait = gpu.capturing.write().unwrap_or_else(PoisonError::into_inner);
        let queue = Queue::new(gpu, 0)?;
        // SAFETY: a live stream.
        queue.add("starting a stream capture", || unsafe {
            driver::cuStreamBeginCapture_v2(queue.raw(), RELAXED)
        })?;
        Ok(Self { queue, has_ended: false, _no_device_wait })
    }

    /// The graph so far, and the nodes that the stream's next work would follow.
    pub fn state(&self) -> Result<(CUgraph, Vec<CUgraphNode>)> {
        let (mut status, mut id, mut graph, mut nodes, mut count) = (0, 0, null_mut(), null(), 0);
        // SAFETY: a live stream; writes those five.
        self.queue.add("inspecting a stream capture", || unsafe {
            let stream = self.queue.raw();
            driver::cuStreamGetCaptureInfo_v2(
                stream,
                &mut status,
                &mut id,
                &mut graph,
                &mut nodes,
                &mut count,
            )
        })?;
        // SAFETY: the driver's list, which lasts until the stream's next call.
        Ok((graph, (0..count).map(|at| unsafe { *nodes.add(at) }).collect()))
    }

    fn follow(&self, nodes: &[CUgraphNode]) -> Result<()> {
        let (_, followed) = self.state()?;
        let mut new = Vec::from_iter(nodes.iter().copied().filter(|node| !followed.contains(node)));
        if new.is_empty() {
            return Ok(());
        }
        // SAFETY: nodes of the captured graph.
        self.queue.add("ordering a stream capture", || unsafe {
            let stream = self.queue.raw();
            driver::cuStreamUpdateCaptureDependencies(stream, new.as_mut_ptr(), new.len(), ADD)
        })
    }

    /// Captures what `add` gives the stream, behind `after` and all that was captured before. Returns
    /// the nodes that end it.
    pub fn record(
        &self,
        after: &[CUgraphNode],
        add: impl FnOnce(&Queue) -> Result<()>,
    ) -> Result<Vec<CUgraphNode>> {
        self.follow(after)?;
        add(&self.queue)?;
        Ok(self.state()?.1)
    }

    /// Joins the graph's `last` nodes to the stream, and returns the graph, which the caller then owns.
    pub fn end(mut self, last: &[CUgraphNode]) -> Result<CUgraph> {
        self.follow(last)?;
        self.stop()
    }

    fn stop(&mut self) -> Result<CUgraph> {
        let mut graph = null_mut();
        self.has_ended = true;
        // SAFETY: a capturing stream; writes one handle.
        self.queue.add("ending a stream capture", || unsafe {
            driver::cuStreamEndCapture(self.queue.raw(), &mut graph)
        })?;
        Ok(graph)
    }
}

impl Drop for StreamCapture {
    fn drop(&mut self) {
        let gpu = self.queue.gpu;
        if let Some(graph) = (!self.has_ended).then(|| gpu.quietly(self.stop())).flatten() {
            // SAFETY: nobody else has it.
            gpu.release(|| unsafe { driver::cuGraphDestroy(graph) });
        }
    }
}
