//! How a fused program is laid over a GPU's threads.
//!
//! The layout is cut in two. Its *class* goes into the [`Blueprint`], from which the kernel is
//! generated. Addresses, sizes, strides and scalars go into the kernel's parameter, so that one
//! kernel serves them all.

use cuda_std::__private::{Divisor, Kind, Mode, THREADS};

use super::map::Tiling;
use super::{Axes, Axis, MapPlan, Node, Order, Port, Ports, Program, merge, volume};
use crate::backend::Dimensions;

/// It takes this many bytes of loads in flight per thread to keep Hopper's memory busy.
const IN_FLIGHT: usize = 32;

/// A program with more nodes is bound by arithmetic. Repeating it less compiles sooner.
const HEAVY: usize = 48;

/// A program with so few spends most of its instructions on finding its packets.
const LIGHT: usize = 4;

/// The registers in which a thread may keep its share of a row. With more, a multiprocessor holds one
/// block, and reading the row again from the cache is quicker.
const RESIDENT_WORDS: usize = 64;

/// Without packets, this many threads of a row read whole sectors together.
const SECTOR_THREADS: usize = 8;

/// So few blocks leave most of a card idle. Their time is that of the loads which follow each other.
const FEW_BLOCKS: u64 = 16;

/// About as many multiprocessors as a card with clusters has.
const MULTIPROCESSORS: usize = 128;

/// The most blocks that Hopper promises to run as a cluster.
const CLUSTER: u64 = 8;

/// All that a fused kernel's code depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Blueprint {
    pub program: Program,
    /// The inputs, then the outputs.
    pub ports: Vec<PortClass>,
    pub axes: usize,
    /// The axis that packets run along.
    pub packed: usize,
    pub lanes: usize,
    /// Whether a packet may lack some lanes.
    pub ragged: bool,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortClass {
    pub kind: Kind,
    pub scalar: bool,
    /// A bit for each axis on which its stride is not zero.
    pub moves: u16,
    pub packing: Packing,
}

/// How a port's elements lie along the packed axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Side by side, and every packet is aligned.
    Vector,
    Adjacent,
    Strided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// As in `MapShape`.
    Map {
        packets: usize,
        tiled: bool,
        interleave_bits: u32,
    },
    Reduce(Sweep),
}

/// How threads go over the elements that they reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    /// The kept axes come first.
    pub kept: usize,
    pub direction: Direction,
    /// The steps that are unrolled.
    pub steps: usize,
    /// Whether those are all, so that values stay in registers from one reduction to the next.
    pub resident: bool,
    pub padded: bool,
    /// Whether a block sees whole outputs, or one chunk of them.
    pub chunked: bool,
    /// If so, whether the blocks of an output's chunks finish it among themselves.
    pub cluster: Option<Cluster>,
}

impl Sweep {
    /// The packets, or else the elements, that a thread has in those steps.
    pub fn spots(&self) -> usize {
        self.steps * if let Direction::Interleaved(own) = self.direction { own } else { 1 }
    }
}

/// A block for each chunk, and the accumulators with which a second pass would combine those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cluster {
    pub blocks: usize,
    pub slots: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// A packet's lanes are neighbouring outputs.
    Across,
    /// They are neighbouring accumulators of one output.
    Along,
    /// There are no packets, since they could not be vectors. Neighbouring threads have
    /// neighbouring accumulators, and each has this many.
    Interleaved(usize),
}

/// The places of the parameter's first words. A divisor takes three.
#[derive(Clone, Copy)]
pub enum Header {
    /// The packets of a map; the outputs of a reduction, or the packets of them.
    Groups = 0,
    /// The elements that packets run along, up to a break.
    PackedLen = 1,
    Rows = 2,
    TileWidthBits = 3,
    TileHeightBits = 4,
    SharerBits = 5,
    Count = 6,
    /// [`Count`](Self::Count), with the padding.
    End = 7,
    ChunkLen = 8,
    ChunkBlocks = 9,
    PaddedRow = 12,
    /// From a cluster's row to the one that it prefetches.
    RowsAhead = 15,
    Axes = 16,
}

impl PortClass {
    /// Whether its address is followed by a second word: a length, a count, the bytes between two
    /// chunks' partial results, or the rest of a scalar.
    pub fn has_extra(&self) -> bool {
        !matches!(self.kind, Kind::Element(_))
            || self.scalar && self.kind.bytes() > size_of::<u64>()
    }

    pub fn moves_on(&self, axis: usize) -> bool {
        self.moves >> axis & 1 == 1
    }
}

impl Blueprint {
    /// Where each port's words start in the parameter, and last the number of words. A port has its
    /// address or its scalar, perhaps an extra word, and a stride for each axis that it moves on.
    pub fn starts(&self) -> Vec<usize> {
        let mut starts = vec![Header::Axes as usize + 3 * self.axes];
        for (i, port) in self.ports.iter().enumerate() {
            starts.push(
                starts[i] + 1 + usize::from(port.has_extra()) + port.moves.count_ones() as usize,
            );
        }
        starts
    }

    pub fn inputs(&self) -> usize {
        self.ports.len() - self.program.stores.len()
    }
}

/// A launch of a fused kernel, but for the storages' addresses and the scalars.
pub struct FusedPlan {
    pub blueprint: Blueprint,
    pub dimensions: Dimensions,
    pub words: Vec<u64>,
}

fn loaded_bytes(ports: &[Port], moves: impl Fn(usize) -> bool) -> usize {
    let streamed = (0..ports.len()).filter(|&i| ports[i].is_streamed() && moves(i));
    streamed.map(|i| ports[i].kind.bytes()).sum()
}

impl FusedPlan {
    pub fn map(program: Program, mut plan: MapPlan) -> Self {
        let heavy = program.nodes.len() > HEAVY;
        let streamed = plan.ports.iter().filter(|port| port.is_streamed());
        let widest = streamed.map(|port| port.kind.bytes()).max().unwrap_or(1);
        // Sixteen bytes that are stored one by one take two to four times as long as twice eight.
        let lanes = match widest {
            1 if program.nodes.len() <= LIGHT && plan.clone().stores_vectors(16) => 16,
            _ => (16 / widest).min(if heavy { 4 } else { 8 }),
        };
        let Tiling { shape, lengths } = plan.tile(lanes);
        let loaded = loaded_bytes(&plan.ports[..plan.inputs], |i| plan.axes[0].strides[i] != 0);
        let packets =
            if loaded * lanes < IN_FLIGHT && program.nodes.len() <= 2 * HEAVY { 2 } else { 1 };
        let form = Form::Map {
            packets,
            tiled: shape.tile_width_bits + shape.tile_height_bits > 0,
            interleave_bits: shape.interleave_bits,
        };
        let mut builder = Builder::new(program, &plan.ports, &plan.axes, 0, lanes, form);
        builder.set(Header::Groups, &[shape.packets]);
        builder.set(Header::PackedLen, &[shape.columns]);
        builder.set(Header::Rows, &[shape.rows]);
        builder.set(Header::TileWidthBits, &[shape.tile_width_bits.into()]);
        builder.set(Header::TileHeightBits, &[shape.tile_height_bits.into()]);
        builder.finish(&lengths, shape.packets.div_ceil(u64::from(THREADS) * packets as u64))
    }

    /// Whether the blocks of a cluster can finish a reduction in this order among themselves.
    pub fn suits_cluster(order: &Order) -> bool {
        order.along && order.slots >= u64::from(THREADS) && (2..=CLUSTER).contains(&order.chunks)
    }

    /// A program whose totals all follow `order`, over `reduced` as those axes stand.
    pub fn reduce(
        program: Program,
        ports: &Ports,
        [mut kept, mut reduced]: [Axes; 2],
        order: Order,
        cluster: Option<Cluster>,
    ) -> Self {
        merge(&mut kept, ports.len());
        merge(&mut reduced, ports.len());
        let (kept_axes, inputs) = (kept.len(), ports.len() - program.stores.len());
        let axes: Axes = kept.iter().chain(&reduced).cloned().collect();
        let sweeps = |i: usize| reduced.iter().any(|axis| axis.strides[i] != 0);

        let totals = || {
            program.nodes.iter().filter_map(|node| match node {
                Node::Total(kernel, _) => Some(kernel.first.lanes),
                _ => None,
            })
        };
        let width = if order.along { totals().max() } else { totals().min() }.unwrap_or(1);
        let is_vector = |i: usize| ports[i].mode(i, &axes, kept_axes, width, 1) == Mode::Vector;
        let whole = |len: u64| len.is_multiple_of(width as u64);
        let has_packets = (reduced[0].len == order.row_len
            || whole(reduced[0].len) && whole(order.row_len))
            && (0..inputs).any(is_vector)
            && (inputs..ports.len()).all(|i| !sweeps(i) || is_vector(i));
        let own = (order.slots as usize / SECTOR_THREADS).clamp(1, width);
        let (direction, lanes, packed) = match (order.along, has_packets) {
            (false, _) => {
                (Direction::Across, if kept[0].len == 3 { width.min(3) } else { width }, 0)
            }
            (true, true) => (Direction::Along, width, kept_axes),
            (true, false) => (Direction::Interleaved(own), 1, kept_axes),
        };
        let each = if let Direction::Interleaved(own) = direction { own } else { lanes };
        let sharers = order.slots / if order.along { each as u64 } else { 1 };
        let mut lengths: Vec<_> = axes.iter().map(|axis| Divisor::new(axis.len)).collect();
        let mut groups = volume(&kept);
        if !order.along {
            lengths[0] = Divisor::new(kept[0].len.div_ceil(lanes as u64));
            groups = lengths[0].value * volume(&kept[1..]);
        }
        let chunk_blocks = groups.div_ceil(u64::from(THREADS) / sharers);

        let end = order.count / order.row_len * order.padded_row;
        let chunk_len = order.chunk_len.min(end);
        let steps = chunk_len.div_ceil(order.slots).next_power_of_two().max(4) as usize;
        let loaded = loaded_bytes(&ports[..inputs], sweeps).max(1) * width;
        // What only later sweeps load, such as a row of gains, need not be kept.
        let first_sweep = program.first_sweep();
        let first = |i: usize| sweeps(i) && first_sweep.contains(&(i as u16));
        let held = loaded_bytes(&ports[..inputs], first).max(4) * width;
        let resident = program.sweeps(|store| sweeps(inputs + store)) > 1
            && steps * held <= 4 * RESIDENT_WORDS
            && steps * width * program.nodes.len() <= 64 * HEAVY;
        let in_flight =
            IN_FLIGHT * if chunk_blocks * order.chunks <= FEW_BLOCKS && steps > 4 { 16 } else { 2 };
        let most = (4 * HEAVY / program.nodes.len()).clamp(1, in_flight / 16);
        let sweep = Sweep {
            kept: kept_axes,
            direction,
            steps: if resident { steps } else { 1 << in_flight.div_ceil(loaded).min(most).ilog2() },
            resident,
            padded: order.padded_row != order.row_len,
            chunked: order.chunks > 1,
            cluster,
        };

        let mut builder = Builder::new(program, ports, &axes, packed, lanes, Form::Reduce(sweep));
        builder.set(Header::Groups, &[groups]);
        builder.set(Header::PackedLen, &[if order.along { order.row_len } else { kept[0].len }]);
        builder.set(Header::SharerBits, &[sharers.ilog2().into()]);
        builder.set(Header::Count, &[order.count, end, chunk_len]);
        if cluster.is_some() {
            let (ahead, row_bytes) =
                (MULTIPROCESSORS * super::PREFETCH_BYTES, order.count * (held / width) as u64);
            builder.set(Header::RowsAhead, &[(ahead as u64).div_ceil(row_bytes)]);
        }
        builder.set(Header::ChunkBlocks, &Divisor::new(chunk_blocks).words());
        builder.set(Header::PaddedRow, &Divisor::new(order.padded_row).words());
        builder.finish(&lengths, chunk_blocks * order.chunks)
    }
}

struct Builder {
    blueprint: Blueprint,
    words: Vec<u64>,
}

impl Builder {
    fn new(
        program: Program,
        ports: &[Port],
        axes: &[Axis],
        packed: usize,
        lanes: usize,
        form: Form,
    ) -> Self {
        let spacing =
            if let Form::Map { interleave_bits, .. } = form { 1 << interleave_bits } else { 1 };
        let mut words = vec![0; Header::Axes as usize + 3 * axes.len()];
        let classify = |(i, port): (usize, &Port)| {
            let strides = axes.iter().map(|axis| axis.strides[i]);
            let packing = match port.mode(i, axes, packed, lanes, spacing) {
                Mode::Vector
                    if lanes > 1
                        && lanes.is_power_of_two()
                        && matches!(port.kind, Kind::Element(_)) =>
                {
                    Packing::Vector
                }
                _ if axes[packed].strides[i] == port.kind.bytes().max(1) as i64 => {
                    Packing::Adjacent
                }
                _ => Packing::Strided,
            };
            let moves =
                strides.clone().rev().fold(0, |bits, stride| bits << 1 | u16::from(stride != 0));
            let class = PortClass { kind: port.kind, scalar: port.scalar, moves, packing };
            let [first, second] =
                if port.scalar { port.bits() } else { [port.address, port.extra] };
            words.push(first);
            words.extend(class.has_extra().then_some(second));
            words.extend(strides.filter(|&stride| stride != 0).map(|stride| stride as u64));
            class
        };
        let ports = ports.iter().enumerate().map(classify).collect();
        // A single long axis has any length, and one kernel should serve them all.
        let is_alone = axes.iter().filter(|axis| axis.len > 1).count() < 2;
        let ragged =
            lanes > 1 && (is_alone || !axes[packed].len.is_multiple_of(lanes as u64 * spacing));
        Self {
            blueprint: Blueprint { program, ports, axes: axes.len(), packed, lanes, ragged, form },
            words,
        }
    }

    fn set(&mut self, at: Header, words: &[u64]) {
        self.words[at as usize..][..words.len()].copy_from_slice(words);
    }

    fn finish(mut self, lengths: &[Divisor], blocks: u64) -> FusedPlan {
        let lengths = lengths[..self.blueprint.axes].iter().flat_map(|length| length.words());
        self.set(Header::Axes, &lengths.collect::<Vec<_>>());
        let grid = [u32::try_from(blocks).unwrap_or(u32::MAX), 1, 1];
        let dimensions =
            Dimensions { grid, block: [THREADS, 1, 1], shared_bytes: 0, cooperative: false };
        FusedPlan { blueprint: self.blueprint, dimensions, words: self.words }
    }
}
