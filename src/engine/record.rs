//! One map or reduction, as data.

use std::ops::Range;

use cuda_std::__private::{Entry, Kind, MapKernel, ReduceKernel};

use crate::backend::plan::{Axes, Axis, MapPlan, Piece, Port, Ports, ReducePlan, Static, volume};
use crate::runtime::pool;

/// With fewer elements, the launch takes as long as the loop.
const WORTH_A_KERNEL: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Function {
    Map(Static<MapKernel>),
    Reduce(Static<ReduceKernel>),
}

/// An operation that has been checked, and has at least one output element. No output overlaps an
/// input, unless that has the same layout in a map.
///
/// It names its storages by their slots in a table beside it, and holds no address, so it can wait
/// for its result to get memory, or to turn out to need none.
#[derive(Clone)]
pub struct Record {
    pub function: Function,
    /// The inputs, then the outputs.
    pub ports: Ports,
    /// The axes of its shape but those of length 1, innermost first.
    pub axes: Axes,
    /// A bit for each of those that is reduced.
    pub reduced: u16,
}

impl Function {
    pub fn name(self) -> &'static str {
        match self {
            Function::Map(kernel) => kernel.0.name,
            Function::Reduce(kernel) => kernel.0.name,
        }
    }

    /// The kernel that runs it unfused.
    pub fn entry(self) -> &'static Entry {
        match self {
            Function::Map(kernel) => &kernel.0.entry,
            Function::Reduce(kernel) => &kernel.0.first.entry,
        }
    }

    #[inline]
    pub fn inputs(self) -> &'static [Kind] {
        match self {
            Function::Map(kernel) => kernel.0.inputs,
            Function::Reduce(kernel) => kernel.0.first.inputs,
        }
    }

    #[inline]
    pub fn output_count(self) -> usize {
        if let Function::Map(kernel) = self { kernel.outputs.len() } else { 1 }
    }

    pub fn pieces(self) -> Vec<Piece> {
        match self {
            Function::Map(kernel) => vec![Piece::Map(kernel)],
            Function::Reduce(kernel) => Piece::all_of(kernel).into(),
        }
    }

    /// A built-in function never panics, and has no effect but its result.
    pub fn is_built_in(self) -> bool {
        self.entry().package == cuprum_kernels::PACKAGE
    }
}

impl Record {
    /// One with no ports yet.
    #[inline]
    pub fn new(function: Function) -> Self {
        Self { function, ports: Ports::new(), axes: Axes::new(), reduced: 0 }
    }

    /// Pushes what [`take`](Self::take) would return. Safe code would copy it three times, which a
    /// small launch notices.
    #[inline]
    pub fn move_into(&mut self, records: &mut Vec<Self>) {
        records.reserve(1);
        // SAFETY: there is room, and the original is replaced without being dropped.
        unsafe {
            records.as_mut_ptr().add(records.len()).copy_from_nonoverlapping(self, 1);
            records.set_len(records.len() + 1);
            std::ptr::write(self, Self::new(self.function));
        }
    }

    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.function))
    }

    #[inline]
    pub fn input_count(&self) -> usize {
        self.function.inputs().len()
    }

    /// The inputs that are arrays, with their numbers.
    pub fn reads(&self) -> impl Iterator<Item = (usize, &Port)> {
        self.ports[..self.input_count()].iter().enumerate().filter(|(_, port)| port.has_storage())
    }

    /// The outputs, with their numbers among the ports.
    pub fn writes(&self) -> impl Iterator<Item = (usize, &Port)> {
        self.ports.iter().enumerate().skip(self.input_count())
    }

    pub fn is_reduced(&self, axis: usize) -> bool {
        self.reduced >> axis & 1 == 1
    }

    /// The axes that are reduced, or those that are kept.
    pub fn axes_where(&self, reduced: bool) -> impl Iterator<Item = &Axis> {
        let numbered = self.axes.iter().enumerate();
        numbered.filter(move |&(at, _)| self.is_reduced(at) == reduced).map(|(_, axis)| axis)
    }

    /// The length of each axis on which a port moves, and its stride there.
    pub fn moves(&self, port: usize) -> impl Iterator<Item = (u64, i64)> {
        self.axes.iter().map(move |axis| (axis.len, axis.strides[port])).filter(|axis| axis.1 != 0)
    }

    /// The bytes that a port reaches, and whether it reaches all of them.
    pub fn span(&self, port: usize) -> (Range<usize>, bool) {
        let (is_input, axes) = (port < self.input_count(), self.axes.iter());
        let empty = axes.filter(|axis| is_input && axis.len == 0).map(|_| (0, 0));
        self.ports[port].span(empty.chain(self.moves(port)))
    }

    /// Whether it is worth a GPU kernel of its own even with nothing to fuse: it is large, and the
    /// kernel that serves every layout would move it an element at a time.
    #[inline]
    pub fn is_awkward(&self) -> bool {
        volume(&self.axes) >= WORTH_A_KERNEL && self.lacks_vectors()
    }

    fn lacks_vectors(&self) -> bool {
        match self.function {
            Function::Reduce(kernel) => self.first_pass(kernel).lacks_vectors(),
            Function::Map(kernel) => {
                MapPlan::new(self.ports.clone(), self.input_count(), self.axes.clone())
                    .lacks_vectors(kernel.lanes)
            }
        }
    }

    /// The first pass of a reduction.
    pub fn first_pass(&self, kernel: Static<ReduceKernel>) -> ReducePlan {
        let [kept, reduced] =
            [false, true].map(|reduced| self.axes_where(reduced).cloned().collect());
        ReducePlan::new(kernel.0, self.ports.clone(), kept, reduced)
    }

    fn passes(&self, kernel: Static<ReduceKernel>) -> impl Iterator<Item = ReducePlan> {
        let next = |plan: &ReducePlan| (plan.chunks > 1).then(|| plan.clone().divert(0));
        std::iter::successors(Some(self.first_pass(kernel)), next)
    }

    /// The launches that it takes unfused.
    pub fn launches(&self) -> usize {
        let Function::Reduce(kernel) = self.function else { return 1 };
        self.passes(kernel).count()
    }

    /// The memory that it takes from the pool while it runs, for partial results.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        let Function::Reduce(kernel) = self.function else { return 0 };
        let bytes = self.passes(kernel).map(|plan| plan.chunk_stride().saturating_mul(plan.chunks));
        let block = |bytes: u64| pool::size_class(bytes.min(isize::MAX as u64) as usize);
        bytes.filter(|&bytes| bytes > 0).map(block).fold(0, usize::saturating_add)
    }
}
