//! CUDA graphs, built node by node.
//!
//! The driver's stream capture would forbid allocating and loading kernels meanwhile, and any other
//! thread could spoil it. Building from a recorded list has neither problem.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cust::sys::{CUgraph_st, CUgraphExec_st};

use super::graph_nodes::Builder;
use super::nccl::Link;
use super::stream_capture::StreamCapture;
use super::{Command, Gpu, Handle, Queue, driver};
use crate::Result;

/// An instantiated graph.
pub struct Executable {
    gpu: &'static Gpu,
    graph: Handle<CUgraph_st>,
    executable: Handle<CUgraphExec_st>,
    /// Those that its collectives use, each once.
    links: Vec<Arc<Link>>,
}

impl Executable {
    /// Each command comes with the numbers of the earlier ones that it must follow. The graph is
    /// uploaded through `queue`, so that its first launch is as quick as the rest.
    pub fn new<'a>(
        queue: &Queue,
        commands: impl Iterator<Item = (&'a Command, &'a [usize])> + Clone,
    ) -> Result<Self> {
        let (gpu, mut links) = (queue.gpu, Vec::<Arc<Link>>::new());
        for (command, _) in commands.clone() {
            if let Command::Collective(call) = command
                && !links.iter().any(|link| Arc::ptr_eq(link, &call.link))
            {
                links.push(call.link.clone());
            }
        }
        let mut this =
            Self { gpu, graph: Handle(null_mut()), executable: Handle(null_mut()), links };
        if this.links.is_empty() {
            // SAFETY: writes one handle.
            gpu.call("creating a graph", || unsafe {
                driver::cuGraphCreate(&mut this.graph.0, 0)
            })?;
            Builder { gpu, graph: this.graph.0, capture: None }.add_all(commands)?;
        } else {
            let capture = StreamCapture::begin(gpu)?;
            let builder = Builder { gpu, graph: capture.state()?.0, capture: Some(&capture) };
            let last = builder.add_all(commands)?;
            this.graph.0 = capture.end(&last)?;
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

    /// # Safety
    ///
    /// As for [`Command::enqueue`], for every command. No other thread may launch it meanwhile.
    pub unsafe fn launch(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_watched_by(&self.links, queue) }
    }

    unsafe fn launch_watched_by(&self, links: &[Arc<Link>], queue: &Queue) -> Result<()> {
        // SAFETY: as for `launch`.
        unsafe {
            match links {
                [] => queue.add("launching a graph", || {
                    driver::cuGraphLaunch(self.executable.0, queue.raw())
                }),
                [link, rest @ ..] => {
                    link.watch("Graph::launch", queue, || self.launch_watched_by(rest, queue))
                }
            }
        }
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
