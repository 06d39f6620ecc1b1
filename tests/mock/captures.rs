//! Stream capture, as far as it is needed for NCCL.

use crate::machine::{Handle, Machine, Status, find};
use crate::streams::Work;
use crate::{Out, give, list};

const RELAXED: u32 = 2;
const ADD: u32 = 0;

pub struct Capture {
    graph: Handle,
    /// The nodes that the next one follows.
    last: Vec<usize>,
}

impl Machine {
    /// Makes `work` a node of the graph that `stream` is capturing.
    pub fn capture(&mut self, stream: Handle, work: Work) -> Status {
        let Capture { graph, last } = find(&mut self.captures, stream);
        let (graph, last) = (*graph, last.clone());
        let node = self.add(graph, last.as_ptr(), last.len(), work)?;
        find(&mut self.captures, stream).last = vec![node];
        Ok(())
    }
}

export! {
    fn cuStreamBeginCapture_v2(machine, stream: Handle, mode: u32) {
        machine.end_of(stream)?;
        if mode != RELAXED || machine.captures.contains_key(&stream) {
            misuse!("a capture would restrict other threads, or has begun already");
        }
        let graph = machine.new_graph()?;
        machine.captures.insert(stream, Capture { graph, last: Vec::new() });
        Ok(())
    }

    fn cuStreamGetCaptureInfo_v2(machine, stream: Handle, status: Out<u32>, id: Out<usize>, graph: Out<Handle>, nodes: Out<*const usize>, count: Out<usize>) {
        let capture = find(&mut machine.captures, stream);
        give(status, 1).and(give(id, capture.graph)).and(give(graph, capture.graph))?;
        give(nodes, capture.last.as_ptr()).and(give(count, capture.last.len()))
    }

    fn cuStreamUpdateCaptureDependencies(machine, stream: Handle, nodes: *const usize, count: usize, flags: u32) {
        assert_eq!(flags, ADD);
        find(&mut machine.captures, stream).last.extend(list(nodes, count));
        Ok(())
    }

    fn cuStreamEndCapture(machine, stream: Handle, graph: Out<Handle>) {
        let captured = find(&mut machine.captures, stream).graph;
        machine.captures.remove(&stream);
        give(graph, captured)
    }
}
