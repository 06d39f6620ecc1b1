//! Graphs. An executable one is a copy of the graph under another handle.

use crate::launches::{Arguments, COOPERATIVE, Dimensions};
use crate::machine::{Context, Handle, INVALID_VALUE, Machine, Status, find, remove};
use crate::streams::{Point, Work};
use crate::{Out, give, list};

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
    dimensions: Dimensions,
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

/// `CUgraphEdgeData`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Edge {
    from_port: u8,
    to_port: u8,
    kind: u8,
    reserved: [u8; 5],
}

impl Graph {
    /// A programmatic edge counts as a full one: the manual does not promise an early start.
    fn connect(&mut self, from: usize, to: usize, edge: Edge) -> Status {
        let is_kernel = |node: usize| {
            let node = self.nodes.get(node).ok_or(INVALID_VALUE)?;
            Status::Ok(matches!(node.work, Work::Launch(_)))
        };
        let allowed = match (is_kernel(from)?, is_kernel(to)?) {
            (true, true) => matches!((edge.kind, edge.from_port), (0, 0 | 2) | (1, 0..=2)),
            _ => (edge.kind, edge.from_port) == (0, 0),
        };
        let after = &mut self.nodes[to].after;
        if !allowed
            || edge.to_port != 0
            || edge.reserved != [0; 5]
            || from == to
            || after.contains(&from)
        {
            return Err(INVALID_VALUE);
        }
        after.push(from);
        Ok(())
    }
}

impl Machine {
    fn graph(&mut self, graph: Handle) -> Status<&mut Graph> {
        let owner = find(&mut self.graphs, graph).context;
        self.ensure_current("a graph", owner).map(|()| find(&mut self.graphs, graph))
    }

    pub fn new_graph(&mut self) -> Status<Handle> {
        let (context, handle) = (self.context()?, self.new_handle());
        self.graphs.insert(handle, Graph { context, nodes: Vec::new(), last_launch: None });
        Ok(handle)
    }

    pub fn add(
        &mut self,
        graph: Handle,
        after: *const usize,
        count: usize,
        work: Work,
    ) -> Status<usize> {
        let after: Vec<_> = list(after, count).iter().map(|node| node.wrapping_sub(1)).collect();
        let nodes = &mut self.graph(graph)?.nodes;
        if after
            .iter()
            .enumerate()
            .any(|(i, node)| *node >= nodes.len() || after[..i].contains(node))
        {
            return Err(INVALID_VALUE);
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
        if done.contains(&false) {
            misuse!("a graph has a cycle");
        }
    }
}

export! {
    fn cuGraphCreate(machine, graph: Out<Handle>, _flags: u32) {
        give(graph, machine.new_graph()?)
    }

    fn cuGraphAddKernelNode(machine, node: Out<usize>, graph: Handle, after: *const usize, count: usize, params: &KernelParams) {
        let work = machine.launch(params.function, params.dimensions, None, params.arguments)?;
        give(node, machine.add(graph, after, count, work)?)
    }

    fn cuGraphKernelNodeSetAttribute(_, node: usize, attribute: u32, value: &u32) {
        if node != 0 && (attribute, *value) == (COOPERATIVE, 1) { Ok(()) } else { Err(INVALID_VALUE) }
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

    fn cuGraphAddDependencies_v2(machine, graph: Handle, from: *const usize, to: *const usize, edges: *const Edge, count: usize) {
        for (i, (from, to)) in list(from, count).iter().zip(list(to, count)).enumerate() {
            let edge = if edges.is_null() { Edge::default() } else { list(edges, count)[i] };
            machine.graph(graph)?.connect(from.wrapping_sub(1), to.wrapping_sub(1), edge)?;
            if edge.kind != 0 {
                machine.count("programmatic edge");
            }
        }
        Ok(())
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
