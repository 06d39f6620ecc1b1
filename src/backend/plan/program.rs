//! What a fused kernel computes for each element, apart from any layout.

use std::hash::{Hash, Hasher};
use std::ops::Deref;

use cuda_std::__private::{Entry, Kind, MapKernel, ReduceKernel};
use smallvec::{SmallVec, smallvec};

/// A descriptor, which is equal only to itself.
#[derive(Debug)]
pub struct Static<T: 'static>(pub &'static T);

/// A compiled function that a program calls. Those of a reduction take the accumulator first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Map(Static<MapKernel>),
    Identity(Static<ReduceKernel>),
    Absorb(Static<ReduceKernel>),
    Merge(Static<ReduceKernel>),
    /// Its second argument is the number of elements.
    Finish(Static<ReduceKernel>),
}

/// One result of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub node: u16,
    pub result: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// What the loop's port with this number holds.
    Input(u16),
    Call(Piece, SmallVec<[Value; 4]>),
    /// A reduction over the loop's reduced axes: finished, or one chunk's accumulator.
    Total(Static<ReduceKernel>, SmallVec<[Value; 4]>),
}

/// Every load comes before every store, so an output may be an input with the same layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// Each after those that it uses.
    pub nodes: Vec<Node>,
    /// A value for each output port.
    pub stores: Vec<Value>,
}

impl Piece {
    /// The name of the function that it is part of.
    pub fn name(self) -> &'static str {
        match self {
            Piece::Map(kernel) => kernel.0.name,
            Piece::Identity(kernel)
            | Piece::Absorb(kernel)
            | Piece::Merge(kernel)
            | Piece::Finish(kernel) => kernel.0.name,
        }
    }

    pub fn entry(self) -> &'static Entry {
        match self {
            Piece::Map(kernel) => &kernel.0.piece,
            Piece::Identity(kernel) => &kernel.0.pieces[0],
            Piece::Absorb(kernel) => &kernel.0.pieces[1],
            Piece::Merge(kernel) => &kernel.0.pieces[2],
            Piece::Finish(kernel) => &kernel.0.pieces[3],
        }
    }

    /// The pieces of a reduction.
    pub fn all_of(kernel: Static<ReduceKernel>) -> [Self; 4] {
        [Self::Identity(kernel), Self::Absorb(kernel), Self::Merge(kernel), Self::Finish(kernel)]
    }

    pub fn results(self) -> SmallVec<[Kind; 4]> {
        match self {
            Piece::Map(kernel) => kernel.outputs.into(),
            Piece::Finish(kernel) => smallvec![Kind::Element(kernel.output)],
            Piece::Identity(kernel) | Piece::Absorb(kernel) | Piece::Merge(kernel) => {
                smallvec![Kind::Partial(kernel.accumulator_bytes)]
            }
        }
    }
}

impl Node {
    pub fn arguments(&self) -> &[Value] {
        match self {
            Node::Input(_) => &[],
            Node::Call(_, arguments) | Node::Total(_, arguments) => arguments,
        }
    }
}

impl Program {
    /// For each node, how many sweeps over the reduced axes must end before it has its value.
    pub fn stages(&self) -> Vec<usize> {
        let mut stages = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let latest = node.arguments().iter().map(|value| stages[value.node as usize]).max();
            stages.push(latest.unwrap_or(0) + usize::from(matches!(node, Node::Total(..))));
        }
        stages
    }

    /// The sweeps that it takes, if the stores that `in_sweep` picks are made in the last.
    pub fn sweeps(&self, in_sweep: impl Fn(usize) -> bool) -> usize {
        let stages = self.stages();
        let stores = self.stores.iter().enumerate().filter(|&(store, _)| in_sweep(store));
        let after_stores = stores.map(|(_, value)| stages[value.node as usize] + 1);
        after_stores.chain(stages.iter().copied()).max().unwrap_or(0)
    }

    /// The ports that the first sweep reduces.
    pub fn first_sweep(&self) -> Vec<u16> {
        let first = self
            .nodes
            .iter()
            .zip(self.stages())
            .filter(|(node, stage)| *stage == 1 && matches!(node, Node::Total(..)));
        let arguments = first.flat_map(|(node, _)| node.arguments()).copied();
        let needed = self.nodes.iter().zip(Self::needed_for(&self.nodes, arguments, |_| false));
        let port = |(node, needed): (&Node, bool)| match *node {
            Node::Input(port) if needed => Some(port),
            _ => None,
        };
        needed.filter_map(port).collect()
    }

    /// For each node, whether one of `values` depends on it. The search does not go past the nodes
    /// that `is_known` picks, and leaves them out.
    pub fn needed_for(
        nodes: &[Node],
        values: impl IntoIterator<Item = Value>,
        is_known: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        let mut needed = vec![false; nodes.len()];
        values.into_iter().for_each(|value| needed[value.node as usize] = true);
        for (at, node) in nodes.iter().enumerate().rev() {
            needed[at] &= !is_known(at);
            if needed[at] {
                node.arguments().iter().for_each(|value| needed[value.node as usize] = true);
            }
        }
        needed
    }
}

impl<T> Clone for Static<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Static<T> {}

impl<T> Deref for Static<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> PartialEq for Static<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for Static<T> {}

impl<T> Hash for Static<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
