//! One kernel while it is being formed, and adding a root to it.

use std::ops::Range;

use cuda_std::__private::ReduceKernel;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::super::record::{Function, Record};
use super::flow::overlap;
use super::place::Place;
use super::{Refusal, Scheduler, Target};
use crate::backend::plan::{FusedPlan, Node, Order, Port, ReducePlan, Static, Value};

/// These keep a kernel's parameter within 4 KiB, and its compile time in bounds.
const MOST_ARRAYS: usize = 28;
const MOST_SCALARS: usize = 160;
const MOST_NODES: usize = 640;

/// The words of shared memory that a kernel's totals may take for each thread: 48 KiB in all.
const MOST_SHARED_WORDS: usize = 48;

/// A record, and one of its ports.
pub type Output = (usize, usize);

/// The loop of a kernel.
#[derive(Clone, Default)]
pub struct Frame {
    /// Innermost first.
    pub lens: SmallVec<[u64; 4]>,
    pub rows: Option<Rows>,
}

/// How a loop reduces.
#[derive(Clone, PartialEq)]
pub struct Rows {
    /// The reduced axes, in the order in which their elements are numbered.
    pub reduced: SmallVec<[usize; 4]>,
    pub order: Order,
    /// Whether the kernel can know the totals, rather than leave them to another pass.
    pub finishes: bool,
}

/// An input of a kernel.
pub struct Load {
    pub port: Port,
    pub place: Place,
    /// The scalar that it stands for.
    pub scalar: Option<Output>,
    /// The writes of earlier kernels that it reads.
    pub sources: SmallVec<[Output; 1]>,
}

/// An output of a root. It is stored only if something outside the kernel turns out to need it.
pub struct Store {
    pub output: Output,
    pub place: Place,
    pub value: Value,
}

#[derive(Default)]
pub struct Group {
    pub frame: Frame,
    pub roots: Vec<usize>,
    /// Each with the record that it is part of.
    pub nodes: Vec<(Node, usize)>,
    pub loads: Vec<Load>,
    pub stores: Vec<Store>,
    /// The node of each record, at each place of its first output.
    pub computed: FxHashMap<(usize, Place), u16>,
    /// The records that are being pulled, the root first.
    pub path: Vec<usize>,
    /// The record that would best be promoted if the kernel is full, and its number of nodes.
    pub largest_pulled: Option<(usize, usize)>,
    /// Why the next root is not in it.
    pub cut: Option<&'static str>,
    /// Whether its one root is written to scratch memory, and copied from there.
    pub diverted: bool,
    /// Whether its one root cannot be fused, and if so the writes that it reads.
    pub is_alone: bool,
    pub unfused_reads: Vec<Output>,
}

impl Frame {
    pub fn is_reduced(&self, axis: usize) -> bool {
        self.rows.as_ref().is_some_and(|rows| rows.reduced.contains(&axis))
    }

    pub fn span(&self, port: &Port, place: &Place) -> Range<usize> {
        let axes = self.lens.iter().copied().zip(place.strides.iter().copied());
        Port { address: place.offset as u64, ..*port }.span(axes).0
    }
}

/// The numbers of a record's reduced or kept axes, as its unfused loop orders them.
pub fn sorted_axes(record: &Record, reduced: bool) -> SmallVec<[usize; 4]> {
    let mut axes: SmallVec<[_; 4]> =
        (0..record.axes.len()).filter(|&at| record.is_reduced(at) == reduced).collect();
    axes.sort_by_key(|&at| record.axes[at].spread(ReducePlan::key(&record.ports)));
    axes
}

impl Group {
    pub fn push(&mut self, node: Node, record: usize) -> Result<Value, Refusal> {
        if self.nodes.len() == MOST_NODES {
            return Err(Refusal::Full);
        }
        self.nodes.push((node, record));
        Ok(Value { node: self.nodes.len() as u16 - 1, result: 0 })
    }

    /// The value of an input, which is added unless the kernel has it already.
    pub fn input(&mut self, load: Load, record: usize) -> Result<Value, Refusal> {
        let identity = |load: &Load| {
            let Port { kind, scalar, slot, extra, .. } = load.port;
            (kind, scalar, load.scalar, slot, if load.scalar.is_some() { 0 } else { extra })
        };
        let same = |known: &Load| identity(known) == identity(&load) && known.place == load.place;
        if let Some(known) = self.loads.iter().position(same) {
            let node = self.nodes.iter().position(|(node, _)| *node == Node::Input(known as u16));
            return Ok(Value { node: node.expect("an input has a node") as u16, result: 0 });
        }
        self.loads.push(load);
        self.ensure_room()?;
        self.push(Node::Input(self.loads.len() as u16 - 1), record)
    }

    fn ensure_room(&self) -> Result<(), Refusal> {
        let scalars = self.loads.iter().filter(|load| load.port.scalar).count();
        let arrays = self.loads.len() - scalars + self.stores.len();
        let totals = self.nodes.iter().filter_map(|(node, _)| match node {
            Node::Total(kernel, _) => Some(kernel),
            _ => None,
        });
        let lanes = totals.clone().map(|kernel| kernel.first.lanes).max().unwrap_or(0);
        let words: usize = totals
            .map(|kernel| kernel.accumulator_bytes.max(kernel.output.size()).div_ceil(4))
            .sum();
        let fits = scalars <= MOST_SCALARS
            && arrays <= MOST_ARRAYS
            && words * (lanes + 1) <= MOST_SHARED_WORDS;
        if fits { Ok(()) } else { Err(Refusal::Full) }
    }
}

impl Scheduler<'_> {
    /// Adds `root` to the kernel, or leaves that as it was. A kernel that has refused takes no more.
    pub(super) fn add(&mut self, group: &mut Group, root: usize) -> Result<(), Refusal> {
        let before =
            (group.frame.clone(), group.nodes.len(), group.loads.len(), group.stores.len());
        (group.path, group.largest_pulled) = (Vec::new(), None);
        let outcome = self
            .compute_root(group, root)
            .and_then(|()| self.check_overlap(group, before.2, before.3));
        if outcome.is_err() {
            group.frame = before.0;
            group.nodes.truncate(before.1);
            group.loads.truncate(before.2);
            group.stores.truncate(before.3);
            return outcome;
        }
        group.roots.push(root);
        self.facts[root].group = Some(self.groups.len());
        for &(_, record) in &group.nodes[before.1..] {
            self.facts[record].computed_in.get_or_insert(self.groups.len());
        }
        Ok(())
    }

    fn compute_root(&self, group: &mut Group, root: usize) -> Result<(), Refusal> {
        let (record, facts) = (&self.records[root], &self.facts[root]);
        if facts.obstacle.is_some() {
            return Err(Refusal::Cut("an operation beside it cannot be fused"));
        }
        let axes: SmallVec<[_; 4]> = match facts.is_long {
            true => record.axes.iter().collect(),
            false => record.axes_where(false).collect(),
        };
        let lens = || axes.iter().map(|axis| axis.len);
        if group.roots.is_empty() {
            group.frame.lens = lens().collect();
        }

        // The root is computed at every point of the loop, or once for each row.
        let frame = &group.frame;
        let kept = (0..frame.lens.len()).filter(|&axis| !frame.is_reduced(axis));
        let spread: SmallVec<[usize; 4]> = if lens().eq(frame.lens.iter().copied()) {
            (0..frame.lens.len()).collect()
        } else if !facts.is_long
            && frame.rows.as_ref().is_some_and(|rows| rows.finishes)
            && lens().eq(kept.clone().map(|axis| frame.lens[axis]))
        {
            kept.collect()
        } else {
            return Err(Refusal::Cut("the next result has another shape"));
        };
        let count = frame.lens.len();
        let place = |port: usize| {
            let mut strides = SmallVec::from_elem(0, count);
            spread.iter().zip(&axes).for_each(|(&at, axis)| strides[at] = axis.strides[port]);
            Place { offset: record.ports[port].address as i64, strides }
        };

        let first = record.input_count();
        let node = match record.function {
            Function::Reduce(kernel) if facts.is_long => self.total(group, root, kernel, &place)?,
            _ => {
                let places = facts.domain.invert(first, &place(first), &group.frame.lens);
                self.compute(group, root, &places.ok_or(Refusal::Cut("its layout is irregular"))?)?
            }
        };
        for (port, _) in record.writes() {
            let value = Value { node, result: (port - first) as u8 };
            group.stores.push(Store { output: (root, port), place: place(port), value });
        }
        group.ensure_room()
    }

    /// Adds a long reduction. It keeps the order that it would have unfused, and so its bits.
    fn total(
        &self,
        group: &mut Group,
        root: usize,
        kernel: Static<ReduceKernel>,
        place: &dyn Fn(usize) -> Place,
    ) -> Result<u16, Refusal> {
        let (record, output) = (&self.records[root], self.records[root].input_count());
        let order = record.first_pass(kernel).order();
        let has_clusters = self.target == Target::Gpu { has_clusters: true };
        let finishes = order.chunks == 1 || has_clusters && FusedPlan::suits_cluster(&order);
        let rows = Rows { reduced: sorted_axes(record, true), order, finishes };
        if *group.frame.rows.get_or_insert_with(|| rows.clone()) != rows {
            return Err(Refusal::Cut("the next reduction has other axes or another order"));
        }
        group.path.push(root);
        let inputs = (0..output).map(|port| self.pull(group, root, port, place(port)));
        let arguments = inputs.collect::<Result<_, _>>()?;
        let node = group.push(Node::Total(kernel, arguments), root)?.node;
        group.computed.insert((root, place(output)), node);
        Ok(node)
    }

    /// Threads run in any order, so what one stores no other may load or store. Checks the loads and
    /// stores from these numbers on.
    fn check_overlap(
        &self,
        group: &Group,
        new_load: usize,
        new_store: usize,
    ) -> Result<(), Refusal> {
        let port_of = |store: &Store| &self.records[store.output.0].ports[store.output.1];
        for (at, store) in group.stores.iter().enumerate().filter(|_| !group.diverted) {
            let (target, is_new) = (port_of(store), at >= new_store);
            let loads = group.loads[if is_new { 0 } else { new_load }..]
                .iter()
                .map(|load| (&load.port, &load.place));
            let stores = group.stores[..if is_new { at } else { 0 }]
                .iter()
                .map(|it| (port_of(it), &it.place));
            let clashes = |(port, place): (&Port, &Place)| {
                port.has_storage()
                    && port.slot == target.slot
                    && !(port.is_streamed()
                        && port.kind.bytes() == target.kind.bytes()
                        && *place == store.place)
                    && overlap(
                        &group.frame.span(port, place),
                        &group.frame.span(target, &store.place),
                    )
            };
            if loads.chain(stores).any(clashes) {
                return Err(Refusal::Overlap);
            }
        }
        Ok(())
    }
}
