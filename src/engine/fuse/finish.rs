//! From kernels as they were formed to steps: deciding what is stored, and dropping the rest.

use cuda_std::__private::Kind;
use smallvec::{SmallVec, smallvec};

use super::super::builtin;
use super::super::record::{Function, Record};
use super::group::{Group, Output, Store, sorted_axes};
use super::place::Place;
use super::{Scheduler, Target, double_buffer};
use crate::backend::plan::{
    Axes, Axis, Cluster, Node, Order, Port, Ports, Program, ReducePlan, Static, Value,
};

/// The operations that a line about a kernel names.
const MOST_NAMES: usize = 16;

pub enum Action {
    /// One of the records, by its number.
    Alone(usize),
    Extra(Box<Record>),
    /// The later passes of a reduction.
    Passes(Box<ReducePlan>),
    Fused(Box<Fusion>),
}

/// Several operations as one loop.
pub struct Fusion {
    pub program: Program,
    /// The inputs, then the outputs.
    pub ports: Ports,
    pub nest: Nest,
    /// For each port that is an operation's scalar, that operation and its port.
    pub scalars: Vec<(usize, Output)>,
}

pub enum Nest {
    Map(Axes),
    /// The kept axes, and the reduced ones.
    Reduce {
        axes: Box<[Axes; 2]>,
        order: Order,
        cluster: Option<Cluster>,
    },
}

impl Fusion {
    pub fn inputs(&self) -> usize {
        self.ports.len() - self.program.stores.len()
    }
}

impl Nest {
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        match self {
            Nest::Map(axes) => std::slice::from_ref(axes),
            Nest::Reduce { axes, .. } => &axes[..],
        }
        .iter()
        .flatten()
    }
}

/// The steps, last first, as far as they have been made.
struct Steps {
    reversed: Vec<(Action, String)>,
    /// For each record, a bit for each port that must be stored.
    stored: Vec<u16>,
    first_scratch: usize,
    scratch: Vec<usize>,
}

impl Steps {
    fn require(&mut self, outputs: &[Output]) {
        outputs.iter().for_each(|&(record, port)| self.stored[record] |= 1 << port);
    }

    fn new_slot(&mut self, bytes: usize) -> u16 {
        self.scratch.push(bytes);
        (self.first_scratch + self.scratch.len() - 1) as u16
    }

    /// A port on new scratch memory, packed along `axes` in that order, and repeated `copies` times.
    fn scratch(&mut self, kind: Kind, lens: &[u64], axes: &[usize], copies: u64) -> (Port, Place) {
        let (mut place, mut bytes) =
            (Place { offset: 0, strides: smallvec![0; lens.len()] }, kind.bytes() as u64);
        for &axis in axes {
            place.strides[axis] = bytes as i64;
            bytes *= lens[axis];
        }
        let slot = self.new_slot((bytes * copies) as usize);
        (Port { kind, scalar: false, slot, address: 0, extra: bytes }, place)
    }
}

impl Scheduler<'_> {
    /// A kernel needs what later ones read, so the last is finished first.
    pub(super) fn finish(self, slots: usize) -> (Vec<(Action, String)>, Vec<usize>) {
        let stored = self.flow.stored().to_vec();
        let mut steps =
            Steps { reversed: Vec::new(), stored, first_scratch: slots, scratch: Vec::new() };
        self.groups.iter().rev().for_each(|group| self.finish_group(group, &mut steps));
        let mut actions = std::mem::take(&mut steps.reversed);
        actions.reverse();
        (double_buffer::apply(self.records, actions, |bytes| steps.new_slot(bytes)), steps.scratch)
    }

    fn finish_group(&self, group: &Group, steps: &mut Steps) {
        if group.roots.iter().all(|&root| steps.stored[root] == 0) {
            return;
        }
        if group.is_alone {
            steps.require(&group.unfused_reads);
            return steps
                .reversed
                .push((Action::Alone(group.roots[0]), self.describe(group, &group.roots)));
        }
        let nodes: Vec<Node> = group.nodes.iter().map(|(node, _)| node.clone()).collect();
        let is_total = |node: usize| matches!(nodes[node], Node::Total(..));
        let needs = |stores: &[&Store]| {
            Program::needed_for(&nodes, stores.iter().map(|store| store.value), |_| false)
        };
        let is_stored = |store: &&Store| steps.stored[store.output.0] >> store.output.1 & 1 == 1;
        let mut stores: Vec<&Store> = group.stores.iter().filter(is_stored).collect();
        let mut needed = needs(&stores);
        if group.frame.rows.is_some()
            && !(0..nodes.len()).any(|node| needed[node] && is_total(node))
        {
            // The loop was shaped for a total that nothing reads after all, and it needs one.
            let totals = |store: &&Store| is_stored(store) || is_total(store.value.node as usize);
            stores = group.stores.iter().filter(totals).collect();
            needed = needs(&stores);
        }

        // Inputs first, and then the order of the program, which keeps few values alive at a time.
        let mut kept: Vec<usize> = (0..nodes.len()).filter(|&node| needed[node]).collect();
        kept.sort_by_key(|&node| {
            (!matches!(nodes[node], Node::Input(_))).then_some(group.nodes[node].1)
        });
        let mut members = Vec::new();
        let (mut numbers, mut program, mut ports) =
            (vec![0; nodes.len()], Program::default(), Vec::new());
        let mut scalars = Vec::new();
        for node in kept {
            let renumber = |values: &[Value]| {
                values.iter().map(|it| Value { node: numbers[it.node as usize], ..*it }).collect()
            };
            let renumbered = match &nodes[node] {
                Node::Input(load) => {
                    let load = &group.loads[*load as usize];
                    steps.require(&load.sources);
                    scalars.extend(load.scalar.map(|scalar| (ports.len(), scalar)));
                    ports.push((load.port, load.place.clone()));
                    Node::Input(ports.len() as u16 - 1)
                }
                Node::Call(piece, arguments) => Node::Call(*piece, renumber(arguments)),
                Node::Total(kernel, arguments) => Node::Total(*kernel, renumber(arguments)),
            };
            // What a program computes twice, such as the mean for itself and for the variance, is
            // computed once. Only a GPU knows that a user's function has no effects.
            let is_pure = self.target != Target::Cpu
                || self.records[group.nodes[node].1].function.is_built_in();
            let known = program.nodes.iter().rposition(|known| is_pure && *known == renumbered);
            numbers[node] = known.unwrap_or(program.nodes.len()) as u16;
            program.nodes.extend(known.is_none().then_some(renumbered));
            members.extend((!matches!(nodes[node], Node::Input(_))).then_some(group.nodes[node].1));
        }
        members.dedup();
        let note = self.describe(group, &members);
        if let [root] = members[..]
            && group.roots.len() == 1
            && (self.target == Target::Cpu || !self.records[root].is_awkward())
        {
            return steps.reversed.push((Action::Alone(root), note));
        }
        program.stores = stores
            .iter()
            .map(|store| Value { node: numbers[store.value.node as usize], ..store.value })
            .collect();

        let cluster = self.cluster(group, &program);
        let outputs = stores
            .iter()
            .rev()
            .map(|store| self.destination(group, store, cluster.is_some(), steps));
        ports.extend(outputs.collect::<Vec<_>>().into_iter().rev());
        let axes = |numbers: &[usize]| -> Axes {
            let strides =
                |axis: usize| ports.iter().map(|(_, place)| place.strides[axis]).collect();
            numbers
                .iter()
                .map(|&axis| Axis { len: group.frame.lens[axis], strides: strides(axis) })
                .collect()
        };
        let nest = match (&group.frame.rows, self.first_total(group)) {
            (Some(rows), Some(total)) => {
                let axes = Box::new([axes(&sorted_axes(total, false)), axes(&rows.reduced)]);
                Nest::Reduce { axes, order: rows.order, cluster }
            }
            _ => Nest::Map(axes(&Vec::from_iter(0..group.frame.lens.len()))),
        };
        let ports = ports
            .iter()
            .map(|(port, place)| Port { address: place.offset as u64, ..*port })
            .collect();
        steps
            .reversed
            .push((Action::Fused(Box::new(Fusion { program, ports, nest, scalars })), note));
    }

    fn first_total(&self, group: &Group) -> Option<&Record> {
        group.roots.iter().find(|&&root| self.facts[root].is_long).map(|&root| &self.records[root])
    }

    /// The cluster that a kernel takes if it does more with the totals of several chunks than store
    /// them, or stores anything else once for each row.
    fn cluster(&self, group: &Group, program: &Program) -> Option<Cluster> {
        let (total, order) = (self.first_total(group)?, group.frame.rows.as_ref()?.order);
        let Function::Reduce(kernel) = total.function else { return None };
        let is_total =
            |value: &Value| matches!(program.nodes[value.node as usize], Node::Total(..));
        let is_per_row =
            |store: &Store| !self.facts[store.output.0].is_long && store.place.strides.contains(&0);
        let goes_on = program.nodes.iter().flat_map(Node::arguments).any(is_total)
            || group.stores.iter().any(is_per_row);
        (order.chunks > 1 && goes_on).then(|| Cluster {
            blocks: order.chunks as usize,
            slots: total.first_pass(kernel).divert(0).order().slots as usize,
        })
    }

    /// Where the kernel stores a value. If that is scratch memory, this adds the step that takes it
    /// from there.
    fn destination(
        &self,
        group: &Group,
        store: &Store,
        has_cluster: bool,
        steps: &mut Steps,
    ) -> (Port, Place) {
        let (record, lens) = (&self.records[store.output.0], &group.frame.lens);
        let target = record.ports[store.output.1];
        let chunks = group.frame.rows.as_ref().map_or(1, |rows| rows.order.chunks);
        match (record.function, target.kind) {
            (Function::Reduce(kernel), _)
                if self.facts[store.output.0].is_long && chunks > 1 && !has_cluster =>
            {
                let kind = Kind::Partial(kernel.accumulator_bytes);
                let partials = steps.scratch(kind, lens, &sorted_axes(record, false), chunks);
                let passes = Box::new(record.first_pass(kernel).divert(partials.0.slot));
                steps
                    .reversed
                    .push((Action::Passes(passes), format!("{}, the last pass", kernel.name)));
                partials
            }
            (_, Kind::Element(dtype)) if group.diverted => {
                let mut order: SmallVec<[usize; 4]> = (0..lens.len()).collect();
                order.sort_by_key(|&axis| store.place.strides[axis].unsigned_abs());
                let (port, place) = steps.scratch(target.kind, lens, &order, 1);
                let axis = |at: usize| Axis {
                    len: lens[at],
                    strides: smallvec![place.strides[at], store.place.strides[at]],
                };
                let copy = Record {
                    function: Function::Map(Static(builtin::copier(dtype))),
                    ports: smallvec![port, target],
                    axes: (0..lens.len()).map(axis).collect(),
                    reduced: 0,
                };
                steps
                    .reversed
                    .push((Action::Extra(Box::new(copy)), "assign, from scratch memory".into()));
                (port, place)
            }
            _ => (target, store.place.clone()),
        }
    }

    /// Names a kernel's operations, and says why it ends where it does.
    fn describe(&self, group: &Group, members: &[usize]) -> String {
        let name = |&record: &usize| self.records[record].function.name();
        let mut line = members.iter().take(MOST_NAMES).map(name).collect::<Vec<_>>().join(", ");
        if members.len() > MOST_NAMES {
            line += &format!(" and {} more", members.len() - MOST_NAMES);
        }
        for root in &group.roots {
            if let Some(reason) = self.facts[*root].reason {
                line += &format!("; `{}` is kept because {reason}", name(root));
            }
        }
        match (&self.facts[group.roots[0]].obstacle, group.cut) {
            (Some(obstacle), _) => line + "; not fused because " + obstacle,
            (None, Some(reason)) => line + "; cut because " + reason,
            (None, None) => line,
        }
    }
}
