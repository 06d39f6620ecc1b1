//! Graphs. An executable one is a copy of the graph under another handle.

use crate::kernels::Arguments;
use crate::machine::{Context, Handle, Machine, Status, find, remove};
use crate::streams::{Point, Work};
use crate::{Out, give};

#[derive(Clone)]
pub struct Node {
    work: Work,
    /// A node's handle is its index plus one.
    after: Vec<usize>,
}

#[derive(Clone)]
pub struct Graph {
    context: Context,
    nodes: Vec<Node>,
    last_launch: Option<Point>,
}

#[repr(C)]
struct KernelParams {
    function: Handle,
    dimensions: [u32; 7],
    arguments: Arguments,
}

/// One side of a `CUDA_MEMCPY3D`.
#[repr(C)]
struct Side {
    origin: [usize; 4],
    memory_type: u32,
    host: usize,
    address: usize,
    layout: [usize; 4],
}

#[repr(C)]
struct CopyParams {
    from: Side,
    to: Side,
    extent: [usize; 3],
}

#[repr(C)]
struct FillParams {
    to: usize,
    pitch: usize,
    value: u32,
    element_size: u32,
    extent: [usize; 2],
}

impl Machine {
    fn graph(&mut self, graph: Handle) -> Status<&mut Graph> {
        let owner = find(&mut self.graphs, graph).context;
        self.ensure_current("a graph", owner).map(|()| find(&mut self.graphs, graph))
    }

    fn add(
        &mut self,
        graph: Handle,
        after: *const usize,
        count: usize,
        work: Work,
    ) -> Status<usize> {
        // SAFETY: the caller passes that many nodes.
        let after: Vec<_> = (0..count).map(|i| unsafe { *after.add(i) } - 1).collect();
        let nodes = &mut self.graph(graph)?.nodes;
        if after
            .iter()
            .enumerate()
            .any(|(i, node)| *node >= nodes.len() || after[..i].contains(node))
        {
            return Err(1);
        }
        nodes.push(Node { work, after });
        Ok(nodes.len())
    }

    /// Always runs the last node that is ready, so that a missing edge shows.
    pub fn run_graph(&mut self, context: Context, nodes: &[Node]) {
        let mut done = vec![false; nodes.len()];
        while let Some(next) =
            (0..nodes.len()).rfind(|&i| !done[i] && nodes[i].after.iter().all(|&node| done[node]))
        {
            self.perform(context, &nodes[next].work);
            done[next] = true;
        }
    }
}

export! {
    fn cuGraphCreate(machine, graph: Out<Handle>, _flags: u32) {
        let (context, handle) = (machine.context()?, machine.new_handle());
        machine.graphs.insert(handle, Graph { context, nodes: Vec::new(), last_launch: None });
        give(graph, handle)
    }

    fn cuGraphAddKernelNode(machine, node: Out<usize>, graph: Handle, after: *const usize, count: usize, params: &KernelParams) {
        let work = machine.launch(params.function, params.arguments)?;
        give(node, machine.add(graph, after, count, work)?)
    }

    fn cuGraphAddMemcpyNode(machine, node: Out<usize>, graph: Handle, after: *const usize, count: usize, params: &CopyParams, context: Context) {
        machine.ensure_current("a copy", context)?;
        let (to, from, bytes) = (params.to.address, params.from.address, params.extent.iter().product());
        give(node, machine.add(graph, after, count, Work::Copy { to, from, bytes })?)
    }

    fn cuGraphAddMemsetNode(machine, node: Out<usize>, graph: Handle, after: *const usize, count: usize, params: &FillParams, context: Context) {
        machine.ensure_current("a clearing", context)?;
        let bytes = params.extent.iter().product::<usize>() * params.element_size as usize;
        let work = Work::Fill { to: params.to, byte: params.value as u8, bytes };
        give(node, machine.add(graph, after, count, work)?)
    }

    fn cuGraphGetNodes(machine, graph: Handle, _nodes: usize, count: Out<usize>) {
        give(count, find(&mut machine.graphs, graph).nodes.len())
    }

    fn cuGraphInstantiateWithFlags(machine, executable: Out<Handle>, graph: Handle, _flags: u64) {
        let (copy, handle) = (machine.graph(graph)?.clone(), machine.new_handle());
        machine.graphs.insert(handle, copy);
        give(executable, handle)
    }

    fn cuGraphUpload(machine, executable: Handle, stream: Handle) {
        machine.graph(executable)?;
        machine.end_of(stream).map(drop)
    }

    // The launches of one executable graph never overlap.
    fn cuGraphLaunch(machine, executable: Handle, stream: Handle) {
        let Graph { nodes, last_launch, .. } = machine.graph(executable)?.clone();
        last_launch.map_or(Ok(()), |point| machine.submit(stream, Work::Wait(point)))?;
        machine.submit(stream, Work::Graph(nodes))?;
        find(&mut machine.graphs, executable).last_launch = Some(machine.end_of(stream)?);
        Ok(())
    }

    fn cuGraphDestroy(machine, graph: Handle) {
        machine.graph(graph)?;
        remove(&mut machine.graphs, graph)
    }

    fn cuGraphExecDestroy(machine, executable: Handle) {
        machine.graph(executable)?;
        remove(&mut machine.graphs, executable)
    }
}
