//! The order of a reduction. It follows from the layout alone, never from the device or from an
//! address, and both backends keep to it. Changing a constant here changes results' last bits.

use cuda_std::__private::{
    Divisor, Kind, MAX_AXES, Mode, ReduceKernel, ReducePass, ReduceShape, THREADS,
};
use smallvec::smallvec;

use super::{Axes, Axis, Port, Ports, bits_for, simplify, volume};
use crate::backend::{Dimensions, Params};

/// Chunks aim for this many blocks: several waves on the largest cards.
const BLOCKS: u64 = 8192;

/// A thread takes at least this many items from a chunk, so partial results stay a small fraction
/// of the input...
const SHORTEST_RUN: u64 = 16;

/// ...and at most this many, or twice as many where that saves a pass, which bounds the rounding
/// error that a sum gathers in sequence.
const LONGEST_RUN: u64 = 128;

/// Threads across the outputs cover at most 64 packets: a kilobyte of each row.
const WIDEST_BITS: u32 = 6;

/// One pass of a reduction with at least one output.
#[derive(Clone)]
pub struct ReducePlan {
    pub kernel: &'static ReduceKernel,
    pub pass: &'static ReducePass,
    /// The inputs, then the output.
    pub ports: Ports,
    pub kept: Axes,
    pub reduced: Axes,
    /// The elements of each output, over all passes.
    pub count: u64,
    /// Whether packets run along `reduced[0]`, rather than across `kept[0]`.
    pub along: bool,
    pub items: u64,
    pub sharer_bits: u32,
    pub chunk_items: u64,
    pub chunks: u64,
    groups: u64,
}

/// Which accumulator each element of an output goes to: all that a sum's bits depend on.
///
/// The elements are numbered along the reduced axes, in rows that are padded to `padded_row`. Each
/// chunk of `chunk_len` numbers deals them out in turn to `slots` accumulators, which are then
/// folded in halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub along: bool,
    pub slots: u64,
    pub count: u64,
    pub row_len: u64,
    pub padded_row: u64,
    pub chunk_len: u64,
    pub chunks: u64,
}

impl Order {
    /// The accumulator of an element of the first chunk.
    pub fn slot_of(&self, element: u64) -> u64 {
        (element / self.row_len * self.padded_row + element % self.row_len) % self.slots
    }
}

/// Folds accumulators in halves, as every reduction does. Their number is a power of two.
pub fn fold_halves<T>(mut slots: Vec<T>, mut merge: impl FnMut(T, T) -> T) -> T {
    while slots.len() > 1 {
        let upper = slots.split_off(slots.len() / 2);
        slots = slots.into_iter().zip(upper).map(|(low, high)| merge(low, high)).collect();
    }
    slots.pop().expect("there is an accumulator")
}

impl ReducePlan {
    /// The port whose layout orders the axes.
    pub fn key(ports: &[Port]) -> usize {
        ports.iter().position(Port::is_streamed).unwrap_or(0)
    }

    /// The first pass.
    pub fn new(
        kernel: &'static ReduceKernel,
        ports: Ports,
        mut kept: Axes,
        mut reduced: Axes,
    ) -> Self {
        let key = Self::key(&ports);
        let count = volume(&reduced);
        if count == 0 {
            reduced = smallvec![Axis::still(0, ports.len())];
        }
        simplify(&mut kept, ports.len(), key);
        simplify(&mut reduced, ports.len(), key);
        let along = kept[0].len == 1 || reduced[0].spread(key) < kept[0].spread(key);
        Self::partition(kernel, &kernel.first, ports, kept, reduced, count, along)
    }

    fn partition(
        kernel: &'static ReduceKernel,
        pass: &'static ReducePass,
        ports: Ports,
        kept: Axes,
        reduced: Axes,
        count: u64,
        along: bool,
    ) -> Self {
        let packets = |axes: &[Axis]| axes[0].len.div_ceil(pass.lanes as u64) * volume(&axes[1..]);
        let (groups, items) = if along {
            (volume(&kept), packets(&reduced))
        } else {
            (packets(&kept), volume(&reduced))
        };
        let thread_bits = THREADS.ilog2();
        let sharer_bits = match along {
            true => bits_for(items.div_ceil(4)).min(thread_bits),
            false => {
                // Where one block covers the outputs, its other threads would only idle.
                let run = if groups <= 1 << WIDEST_BITS { 2 } else { SHORTEST_RUN };
                bits_for(items.div_ceil(run)).min(thread_bits - bits_for(groups).min(WIDEST_BITS))
            }
        };
        let steps = items.div_ceil(1 << sharer_bits);
        let blocks = groups.div_ceil(1 << (thread_bits - sharer_bits));
        let run = (steps.saturating_mul(blocks) / BLOCKS)
            .clamp(SHORTEST_RUN, LONGEST_RUN)
            .next_multiple_of(4);
        // One block would take long over all of this, where a cluster can share it and finish it.
        let run = if along && groups == 1 && steps <= 2 * SHORTEST_RUN { 4 } else { run };
        let chunk_items = if steps <= 2 * run { items.max(1) } else { run << sharer_bits };
        let chunks = items.div_ceil(chunk_items).max(1);
        Self {
            kernel,
            pass,
            ports,
            kept,
            reduced,
            count,
            along,
            items,
            sharer_bits,
            chunk_items,
            chunks,
            groups,
        }
    }

    pub fn order(&self) -> Order {
        let (lanes, row) =
            (if self.along { self.pass.lanes as u64 } else { 1 }, self.reduced[0].len);
        let (row_len, padded_row) = match self.reduced.len() > 1 && row % lanes != 0 {
            true => (row, row.next_multiple_of(lanes)),
            false => (self.count, self.count),
        };
        Order {
            along: self.along,
            slots: lanes << self.sharer_bits,
            count: self.count,
            row_len,
            padded_row,
            chunk_len: if self.chunks > 1 { self.chunk_items * lanes } else { u64::MAX },
            chunks: self.chunks,
        }
    }

    /// The bytes between two chunks' partial results; 0 if this pass finishes.
    pub fn chunk_stride(&self) -> u64 {
        if self.chunks > 1 { volume(&self.kept) * self.kernel.accumulator_bytes as u64 } else { 0 }
    }

    /// Makes this pass write its partial results into `slot`, and returns the pass that combines
    /// them into the output.
    pub fn divert(&mut self, slot: u16) -> Self {
        let (bytes, output) = (self.kernel.accumulator_bytes, self.ports.len() - 1);
        let partials =
            Port { kind: Kind::Partial(bytes), scalar: false, slot, address: 0, extra: 0 };
        let ports =
            Ports::from_slice(&[partials, std::mem::replace(&mut self.ports[output], partials)]);

        let mut stride = bytes as i64;
        let mut kept = Axes::new();
        for axis in &mut self.kept {
            let strides = smallvec![stride, std::mem::replace(&mut axis.strides[output], stride)];
            kept.push(Axis { len: axis.len, strides });
            stride *= axis.len as i64;
        }
        let chunks = Axis { len: self.chunks, strides: smallvec![stride, 0] };
        let along = kept[0].len == 1;
        Self::partition(
            self.kernel,
            &self.kernel.combine,
            ports,
            kept,
            smallvec![chunks],
            self.count,
            along,
        )
    }

    /// Whether the GPU's loop would load some input an element at a time.
    pub fn lacks_vectors(&self) -> bool {
        let axes: Axes = self.kept.iter().chain(&self.reduced).cloned().collect();
        let (packed, inputs) = (if self.along { self.kept.len() } else { 0 }, self.ports.len() - 1);
        (0..inputs).any(|i| self.ports[i].is_gathered(i, &axes, packed, self.pass.lanes))
    }

    /// The launch of the GPU's loop.
    pub fn launch(&self) -> (Dimensions, Params) {
        let (lanes, output) = (self.pass.lanes, self.ports.len() - 1);
        let axes: Axes = self.kept.iter().chain(&self.reduced).cloned().collect();
        let packed = if self.along { self.kept.len() } else { 0 };
        let operands = self.ports.iter().enumerate().map(|(i, port)| {
            let mut operand = port.operand(i, &axes, packed, lanes, 1);
            operand.strides[packed] = operand.strides[packed].wrapping_mul(lanes as i64);
            operand
        });
        let operands: smallvec::SmallVec<[_; 3]> = operands.collect();

        let chunk_blocks = self.groups.div_ceil(u64::from(THREADS) >> self.sharer_bits);
        let shape = ReduceShape {
            groups: self.groups,
            items: self.items,
            chunk_items: self.chunk_items,
            chunk_blocks: Divisor::new(chunk_blocks),
            chunk_stride: self.chunk_stride(),
            packed_len: axes[packed].len,
            count: self.count,
            kept_axes: self.kept.len() as u32,
            axis_count: axes.len() as u32,
            sharer_bits: self.sharer_bits,
            along: self.along,
            dense: self.reduced.len() == 1
                && (0..output).all(|i| {
                    self.ports[i].kind.bytes() == 0
                        || operands[i].mode == Mode::Vector
                        || (i > 0 && i + 1 == output && operands[i].mode == Mode::Repeat)
                }),
        };
        let mut lengths = [Divisor::default(); MAX_AXES];
        for (at, axis) in axes.iter().enumerate() {
            let count = if at == packed { axis.len.div_ceil(lanes as u64) } else { axis.len };
            lengths[at] = Divisor::new(count.max(1));
        }

        let mut params = Params::with_capacity(
            size_of::<ReduceShape>() + size_of_val(&lengths) + size_of_val(operands.as_slice()),
        );
        params.push(&shape);
        params.append(&lengths);
        operands.iter().for_each(|operand| params.append(operand));
        let slots = if self.sharer_bits > 0 { THREADS as usize * lanes } else { 0 };
        let dimensions = Dimensions {
            grid: [u32::try_from(chunk_blocks * self.chunks).unwrap_or(u32::MAX), 1, 1],
            block: [THREADS, 1, 1],
            shared_bytes: (slots * self.kernel.accumulator_bytes) as u32,
            cooperative: false,
        };
        (dimensions, params)
    }
}
