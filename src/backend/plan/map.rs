//! How an elementwise loop is laid over threads.

use cuda_std::__private::{Divisor, MAX_AXES, MapKernel, MapShape, Mode, Operand, THREADS};
use smallvec::SmallVec;

use super::{Axes, Ports, bits_for, seek, simplify};
use crate::backend::{Dimensions, Params};

const WARP_BITS: u32 = 5;

/// A block's 256 threads then cover 64 rows, which is 256 contiguous bytes of a transposed `f32`.
const TILE_HEIGHT_BITS: u32 = 6;

/// Four packets are two whole sectors of the output.
const TILE_WIDTH_BITS: u32 = 2;

/// An elementwise loop over at least one element, around one function or a fused program.
#[derive(Clone)]
pub struct MapPlan {
    /// The inputs, then the outputs.
    pub ports: Ports,
    pub inputs: usize,
    pub axes: Axes,
}

/// A loop's packets, as the GPU's threads number them.
pub(super) struct Tiling {
    pub shape: MapShape,
    pub lengths: [Divisor; MAX_AXES],
}

impl MapPlan {
    #[inline]
    pub fn new(ports: Ports, inputs: usize, mut axes: Axes) -> Self {
        simplify(&mut axes, ports.len(), inputs);
        Self { ports, inputs, axes }
    }

    /// Each port's address at this position in the loop.
    pub fn addresses(&self, position: u64) -> SmallVec<[u64; 12]> {
        let mut addresses: SmallVec<_> = self.ports.iter().map(|port| port.address).collect();
        seek(&mut addresses, &self.axes, position);
        addresses
    }

    /// The axis along which some operand's elements lie closer together than along the first.
    pub fn transposed_axis(&self) -> Option<usize> {
        let Self { ports, axes, .. } = self;
        let streamed =
            (0..ports.len()).filter(|&i| ports[i].is_streamed() && axes[0].strides[i] != 0);
        streamed
            .filter_map(|i| (0..axes.len()).min_by_key(|&at| axes[at].spread(i)))
            .find(|&at| at != 0)
    }

    /// Picks the columns and the rows, and returns the bits of a tile's width and height.
    fn arrange(&mut self, lanes: u64) -> (u32, u32) {
        let axes = &mut self.axes;
        if axes[0].len * 2 <= lanes && axes[1].len > axes[0].len {
            // Rows this short would leave most lanes empty, so packets run down the columns.
            axes.swap(0, 1);
            return (0, bits_for(axes[1].len));
        }
        let Some(rows) = self.transposed_axis() else { return (0, 0) };
        let axes = &mut self.axes;
        axes.swap(1, rows);
        let height = bits_for(axes[1].len).min(TILE_HEIGHT_BITS);
        let width = TILE_WIDTH_BITS.max(WARP_BITS.saturating_sub(height));
        (width.min(bits_for(axes[0].len.div_ceil(lanes))), height)
    }

    /// Puts the axes in the order that suits packets of `lanes`, and lays those over them.
    #[inline]
    pub(super) fn tile(&mut self, lanes: usize) -> Tiling {
        let (width, height) = if self.axes.len() > 1 { self.arrange(lanes as u64) } else { (0, 0) };
        let axes = &self.axes[..];
        let (columns, rows) = (axes[0].len, axes.get(1).map_or(1, |axis| axis.len));

        // Interleaving pads a row to whole groups of packets, so it should have at least two.
        let most = (columns / (2 * lanes as u64)).max(1).ilog2().min(WARP_BITS);
        let output = self.inputs;
        let scattered = || self.ports[output].mode(output, axes, 0, lanes, 1) != Mode::Vector;
        let interleave = if height == 0 && most > 0 && scattered() { most } else { 0 };

        let mut shape = MapShape {
            packets: 1 << (width + height),
            columns,
            rows,
            axis_count: axes.len() as u32,
            tile_width_bits: width,
            tile_height_bits: height,
            interleave_bits: interleave,
        };
        let mut lengths = [Divisor::default(); MAX_AXES];
        for (at, axis) in axes.iter().enumerate() {
            let count = match at {
                0 => columns.div_ceil((lanes as u64) << (interleave + width)) << interleave,
                1 => rows.div_ceil(1 << height),
                _ => axis.len,
            };
            shape.packets *= count;
            lengths[at] =
                if at + 1 < axes.len() { Divisor::new(count) } else { Divisor::outermost(count) };
        }
        Tiling { shape, lengths }
    }

    /// Whether the GPU's loop would move some operand an element at a time, and so few bytes for each
    /// address that it works out that memory would wait for it.
    pub fn lacks_vectors(mut self, lanes: usize) -> bool {
        let is_short = self.axes.iter().any(|axis| axis.len < 1 << WARP_BITS);
        self.tile(lanes);
        self.ports.iter().enumerate().any(|(i, port)| {
            (is_short || port.kind.bytes() < 4) && port.is_gathered(i, &self.axes, 0, lanes)
        })
    }

    /// Whether every output takes whole packets of `lanes`.
    pub(super) fn stores_vectors(mut self, lanes: usize) -> bool {
        self.tile(lanes);
        (self.inputs..self.ports.len()).all(|i| !self.ports[i].is_gathered(i, &self.axes, 0, lanes))
    }

    /// The word of a [`launch`](Self::launch)'s parameter that holds a port's address, and those that
    /// hold its scalar's [bits](super::Port::bits).
    pub fn words_of(port: usize) -> (usize, [usize; 2]) {
        let start =
            size_of::<MapShape>() + size_of::<[Divisor; MAX_AXES]>() + port * size_of::<Operand>();
        let word = |offset| (start + offset) / size_of::<u64>();
        let address = word(std::mem::offset_of!(Operand, address));
        (address, [word(std::mem::offset_of!(Operand, extra)), address])
    }

    /// The launch of `kernel`'s loop on the GPU.
    pub fn launch(&mut self, kernel: &MapKernel) -> (Dimensions, Params) {
        let (lanes, Tiling { shape, lengths }) = (kernel.lanes, self.tile(kernel.lanes));
        let mut params = Params::with_capacity(
            size_of::<MapShape>() + size_of_val(&lengths) + self.ports.len() * size_of::<Operand>(),
        );
        params.push(&shape);
        params.append(&lengths);
        for (i, port) in self.ports.iter().enumerate() {
            params.append(&port.operand(i, &self.axes, 0, lanes, 1 << shape.interleave_bits));
        }
        let blocks = shape.packets.div_ceil(u64::from(THREADS) * kernel.packets as u64);
        let grid = [u32::try_from(blocks).unwrap_or(u32::MAX), 1, 1];
        (Dimensions { grid, block: [THREADS, 1, 1], shared_bytes: 0, cooperative: false }, params)
    }
}
