//! Plans for elementwise and reduction loops: pure arithmetic on addresses and strides.

mod fused;
mod map;
mod program;
mod reduce;

use std::ops::Range;

use cuda_std::__private::{Kind, Mode, Operand};
use smallvec::{SmallVec, smallvec};

pub use fused::{Blueprint, Cluster, Direction, Form, FusedPlan, Header, Packing, Sweep};
pub use map::MapPlan;
pub use program::{Node, Piece, Program, Static, Value};
pub use reduce::{Order, ReducePlan, fold_halves};

/// How far a prefetch is ahead, in bytes for each multiprocessor: about what memory delivers while one
/// load is under way.
pub const PREFETCH_BYTES: usize = 16 << 10;

/// Where an operand starts. The last two fields are those of an [`Operand`].
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub kind: Kind,
    pub scalar: bool,
    /// The engine's number for its storage. Until the loop is about to run, `address` counts from
    /// that storage's start. A scalar has its [bits](Self::bits) there.
    pub slot: u16,
    pub address: u64,
    pub extra: u64,
}

pub type Ports = SmallVec<[Port; 4]>;

/// One for each port.
pub type Strides = SmallVec<[i64; 4]>;

/// An axis of the loop, with each operand's stride in bytes (an index's, in elements).
#[derive(Clone, Debug)]
pub struct Axis {
    pub len: u64,
    pub strides: Strides,
}

/// Innermost first.
pub type Axes = SmallVec<[Axis; 2]>;

impl Axis {
    /// An axis along which none of that many ports moves.
    #[inline]
    pub fn still(len: u64, ports: usize) -> Self {
        let strides =
            if ports <= 4 { Strides::from_buf_and_len([0; 4], ports) } else { smallvec![0; ports] };
        Self { len, strides }
    }

    /// How far apart operand `key`'s elements lie; a broadcast axis counts as the farthest.
    pub fn spread(&self, key: usize) -> u64 {
        self.strides[key].unsigned_abs().wrapping_sub(1)
    }
}

impl Port {
    /// Whether the loop reads or writes this operand's memory element by element.
    pub fn is_streamed(&self) -> bool {
        !self.scalar && self.kind.bytes() > 0
    }

    /// A scalar's bytes, followed by zeros.
    #[inline]
    pub fn bits(&self) -> [u64; 2] {
        [self.extra, self.address]
    }

    /// How many of those words count.
    pub fn scalar_words(&self) -> usize {
        self.kind.bytes().div_ceil(size_of::<u64>())
    }

    pub fn has_storage(&self) -> bool {
        !self.scalar && self.kind != Kind::Index
    }

    /// The bytes that it reaches, given each axis's length and its stride there, and whether it
    /// reaches all of them.
    #[inline]
    pub fn span(&self, axes: impl Iterator<Item = (u64, i64)>) -> (Range<usize>, bool) {
        let start = self.address as usize;
        if let Kind::Slice(dtype) = self.kind {
            return (start..start + self.extra as usize * dtype.size(), true);
        }
        let (mut span, mut bytes) = (start..start + self.kind.bytes(), self.kind.bytes());
        for (len, stride) in axes {
            let Some(steps) = (len as usize).checked_sub(1) else { return (0..0, true) };
            let reach = steps * stride.unsigned_abs() as usize;
            if stride < 0 {
                // An empty view starts at 0 whatever its strides, and its empty axis may be yet to come.
                span.start = span.start.wrapping_sub(reach)
            } else {
                span.end += reach
            }
            bytes *= if stride == 0 { 1 } else { len as usize };
        }
        let is_dense = span.len() == bytes;
        (span, is_dense)
    }

    /// The GPU's view of operand `i`, for packets of `lanes` that are `spacing` apart on
    /// `axes[packed]`.
    #[inline]
    fn operand(
        &self,
        i: usize,
        axes: &[Axis],
        packed: usize,
        lanes: usize,
        spacing: u64,
    ) -> Operand {
        let mut operand =
            Operand { address: self.address, extra: self.extra, ..Operand::default() };
        operand.strides.iter_mut().zip(axes).for_each(|(stride, axis)| *stride = axis.strides[i]);
        operand.step = axes[packed].strides[i] * spacing as i64;
        operand.mode = self.mode(i, axes, packed, lanes, spacing);
        operand
    }

    /// How operand `i` fetches such packets.
    #[inline]
    fn mode(&self, i: usize, axes: &[Axis], packed: usize, lanes: usize, spacing: u64) -> Mode {
        // Sizes and lanes are powers of two wherever there are vectors, so a mask tests them all.
        let others = axes.iter().enumerate().filter(|&(at, _)| at != packed);
        let offsets = others.fold(self.address, |bits, (_, axis)| bits | axis.strides[i] as u64);
        let bytes = self.kind.bytes();
        match axes[packed].strides[i] * spacing as i64 {
            _ if self.scalar => Mode::Scalar,
            _ if !self.is_streamed() => Mode::Gather,
            _ if lanes == 1 => Mode::Vector,
            0 => Mode::Repeat,
            step if step == bytes as i64 && offsets & ((lanes * bytes).min(16) - 1) as u64 == 0 => {
                Mode::Vector
            }
            _ => Mode::Gather,
        }
    }

    fn is_gathered(&self, i: usize, axes: &[Axis], packed: usize, lanes: usize) -> bool {
        self.is_streamed() && self.mode(i, axes, packed, lanes, 1) == Mode::Gather
    }
}

/// Orders the axes as operand `key` lies in memory, and [merges](merge) them.
pub fn simplify(axes: &mut Axes, ports: usize, key: usize) {
    if axes.len() != 1 || axes[0].len == 1 {
        axes.sort_by_key(|axis| axis.spread(key));
        merge(axes, ports);
    }
}

/// Merges the neighbouring axes that every operand crosses as one. Leaves at least one axis.
pub fn merge(axes: &mut Axes, ports: usize) {
    axes.retain(|axis| axis.len != 1);
    axes.dedup_by(|outer, inner| {
        let continues =
            |(outer, step): (&i64, &i64)| step.checked_mul(inner.len as i64) == Some(*outer);
        let merges = outer.strides.iter().zip(&inner.strides).all(continues);
        inner.len *= if merges { outer.len } else { 1 };
        merges
    });
    if axes.is_empty() {
        axes.push(Axis::still(1, ports));
    }
}

pub fn volume(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

/// Moves each address to position `number` among `axes`.
pub fn seek(addresses: &mut [u64], axes: &[Axis], mut number: u64) {
    for axis in axes {
        if number == 0 {
            break;
        }
        let coordinate;
        (number, coordinate) =
            if number < axis.len { (0, number) } else { (number / axis.len, number % axis.len) };
        for (address, &stride) in addresses.iter_mut().zip(&axis.strides) {
            *address = address.wrapping_add(coordinate.wrapping_mul(stride as u64));
        }
    }
}

/// The bits needed to count to `count`: its logarithm, rounded up.
fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(len: u64, first: i64, second: i64) -> Axis {
        Axis { len, strides: smallvec![first, second] }
    }

    fn simplified(axes: &[Axis]) -> Vec<(u64, i64, i64)> {
        let mut axes = Axes::from(axes);
        simplify(&mut axes, 2, 0);
        axes.iter().map(|axis| (axis.len, axis.strides[0], axis.strides[1])).collect()
    }

    #[test]
    fn axes_merge_only_where_every_operand_agrees() {
        assert_eq!(simplified(&[axis(5, 12, 24), axis(1, 7, 7), axis(3, 4, 8)]), [(15, 4, 8)]);
        assert_eq!(simplified(&[axis(3, 4, 8), axis(5, 12, 0)]), [(3, 4, 8), (5, 12, 0)]);
        assert_eq!(simplified(&[axis(3, 0, 8), axis(5, -4, 0)]), [(5, -4, 0), (3, 0, 8)]);
        assert_eq!(simplified(&[]), [(1, 0, 0)]);
    }
}
