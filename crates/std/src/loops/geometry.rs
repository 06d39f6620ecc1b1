//! How the host describes operands to the GPU, and how a thread finds its place in them.

use super::constant::{Constant, opaque};
use super::divisor::Divisor;
use super::operand::Cursor;

/// The threads of a block, in every elementwise and reduction launch.
pub const THREADS: u32 = 256;

/// An array's eight, and one more because a reduction has at least one kept and one reduced axis.
pub const MAX_AXES: usize = 9;

/// Eight inputs and four outputs.
pub const MAX_OPERANDS: usize = 12;

/// How a packet of an operand is fetched.
#[repr(u64)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Element by element.
    #[default]
    Gather,
    /// With one instruction: every whole packet is contiguous and aligned.
    Vector,
    /// One element fills the packet.
    Repeat,
    /// There is no memory: `extra` holds a scalar's first eight bytes, and `address` any others.
    Scalar,
}

/// One input or output of a launch. An [`Index`](super::Index) is an operand too, whose "address"
/// counts elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    pub address: u64,
    /// A scalar's bits, a slice's length, or the count behind an index.
    pub extra: u64,
    pub mode: Mode,
    /// The bytes between a packet's elements.
    pub step: i64,
    /// The bytes between neighbours along each axis, innermost first.
    pub strides: [i64; MAX_AXES],
}

/// The one parameter of an entry.
#[repr(C)]
pub struct Params<Shape, const N: usize> {
    shape: Shape,
    axes: [Divisor; MAX_AXES],
    /// The inputs, then the outputs.
    operands: [Operand; N],
}

impl<Shape: Copy, const N: usize> Constant<'_, Params<Shape, N>> {
    #[inline(always)]
    pub(super) fn shape(self) -> Shape {
        self.get(|params| &params.shape)
    }

    /// Splits `number` into what is left for the outer axes and the coordinate on `axis`. The last
    /// axis before `end` takes all of it.
    #[inline(always)]
    pub(super) fn split(self, axis: usize, end: usize, number: u64) -> (u64, u64) {
        if axis + 1 < end {
            self.get(|params| &params.axes[axis.min(MAX_AXES - 1)]).divide(number)
        } else {
            (0, number)
        }
    }
}

/// A place in every operand at once.
#[derive(Clone, Copy)]
pub struct Place<'a, Shape, const N: usize> {
    params: Constant<'a, Params<Shape, N>>,
    addresses: [u64; N],
}

impl<'a, Shape: Copy, const N: usize> Place<'a, Shape, N> {
    #[inline(always)]
    pub fn start(params: Constant<'a, Params<Shape, N>>) -> Self {
        Self {
            params,
            addresses: core::array::from_fn(|i| params.get(|all| &all.operands[i].address)),
        }
    }

    /// Moves `steps` along an axis.
    #[inline(always)]
    pub fn advance(&mut self, axis: usize, steps: u64) {
        for i in 0..N {
            let stride = self.params.get(|all| &all.operands[i].strides[axis.min(MAX_AXES - 1)]);
            self.addresses[i] = self.addresses[i].wrapping_add(steps.wrapping_mul(stride as u64));
        }
    }

    /// Moves to position `number` among the axes `first..end`, innermost first.
    #[inline(always)]
    pub fn advance_flat(&mut self, first: usize, end: usize, mut number: u64) {
        let mut axis = first;
        while axis < end {
            let coordinate;
            (number, coordinate) = self.params.split(axis, end, number);
            self.advance(axis, coordinate);
            axis = opaque(axis + 1);
        }
    }

    #[inline(always)]
    pub fn cursor(&self, i: usize) -> Cursor {
        let Operand { extra, mode, step, .. } = self.params.get(|all| &all.operands[i]);
        Cursor { address: self.addresses[i], extra, step, mode }
    }
}
