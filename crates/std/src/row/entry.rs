//! Between the macro, the host and a team: a launch's parameter, and a function's arguments and result.

use super::Row;
pub use super::device::{Team, run};
use super::passes::VALUE_BYTES;
use super::tile::{ITEMS, RUN};
use super::{Values, device};
use crate::__private::Bounds;
pub use crate::loops::Cursor;
use crate::loops::{Divisor, Input, Mode};
use crate::number::{DType, Element};
use crate::warp::WARP_SIZE;

/// The largest team. Its threads may have 128 registers, and it holds a row of 8,192.
pub(super) const MAX_WARPS: usize = 16;

/// The team of a longer row. It waits at each tile, so a multiprocessor must have room for several.
pub(super) const LONG_WARPS: u32 = 8;

/// The threads of a block of teams that are a warp or less.
const SHARED_BLOCK: u32 = 128;

/// The elements of a block on the CPU: enough to make its start-up cost nothing.
const CPU_BLOCK: u64 = 1 << 15;

/// All the axes of an array but its last.
pub const OUTER_AXES: usize = 7;

pub const BOUNDS: Bounds =
    Bounds { max_threads: MAX_WARPS as u32 * WARP_SIZE, min_blocks: 0, cluster: 0, arch: 0 };

/// What a parameter or the result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A value for each element of the row.
    Row,
    /// One value for the row.
    Single,
    /// A whole array.
    Slice,
}

/// How a GPU takes rows. Each way has an entry of its own, with only the registers that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// In the registers of part of a warp.
    Short,
    /// In the registers of whole warps.
    Medium,
    /// A tile at a time, from memory at each pass.
    Long,
}

/// The rows of a launch, and the teams that take them.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub(super) rows: u64,
    pub(super) len: u64,
    pub(super) block_rows: u64,
    /// A team's warps, and its lanes in each.
    pub(super) warps: u32,
    pub(super) lanes: u32,
    axis_count: u64,
    /// Innermost first.
    axes: [Divisor; OUTER_AXES],
}

impl Shape {
    /// A total, and the purpose of the meeting.
    pub(super) const SLOT_BYTES: usize = VALUE_BYTES + 16;

    /// For rows of `len` along `axes`, which are innermost first and not empty.
    pub fn new(axes: &[u64], len: u64, on_cpu: bool) -> Self {
        let mut shape = Self { rows: axes.iter().product(), len, ..Self::default() };
        shape.axis_count = axes.len() as u64;
        (0..axes.len() - 1).for_each(|axis| shape.axes[axis] = Divisor::new(axes[axis]));
        (shape.warps, shape.lanes, shape.block_rows) = if on_cpu {
            (1, 1, CPU_BLOCK.div_ceil(len.max(ITEMS as u64)))
        } else if shape.plan() == Plan::Long {
            (LONG_WARPS, WARP_SIZE, 1)
        } else if len > RUN as u64 {
            (len.div_ceil(RUN as u64) as u32, WARP_SIZE, 1)
        } else {
            let lanes = (len as u32).div_ceil(ITEMS as u32).next_power_of_two();
            (1, lanes, u64::from(SHARED_BLOCK / lanes))
        };
        shape
    }

    /// The entry that a GPU launches.
    pub fn plan(&self) -> Plan {
        if self.len > (MAX_WARPS * RUN) as u64 {
            Plan::Long
        } else if self.len > RUN as u64 / 2 {
            Plan::Medium
        } else {
            Plan::Short
        }
    }

    /// The launch's blocks, the threads of each, and their bytes of shared memory.
    pub fn grid(&self, on_cpu: bool) -> [usize; 3] {
        let (blocks, warps) = (self.rows.div_ceil(self.block_rows) as usize, self.warps as usize);
        match (on_cpu, warps) {
            (true, _) => [blocks, 1, 0],
            (false, 1) => [blocks, SHARED_BLOCK as usize, 0],
            (false, _) => [blocks, warps * WARP_SIZE as usize, 2 * warps * Self::SLOT_BYTES],
        }
    }
}

/// An input or the output, whose rows are contiguous.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    /// 0 for a scalar.
    pub address: u64,
    /// A scalar's bits, or a slice's length.
    pub extra: u64,
    /// The bytes between rows, along each axis.
    pub strides: [i64; OUTER_AXES],
}

/// The one parameter of an entry. The output is the last operand.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Job<const N: usize> {
    pub(super) shape: Shape,
    operands: [Operand; N],
}

impl<const N: usize> Job<N> {
    /// Where each operand has this row.
    #[inline(always)]
    pub(super) fn cursors(&self, row: u64) -> [Cursor; N] {
        let (mut cursors, mut rest) = ([Cursor::default(); N], row);
        for (cursor, &Operand { address, extra, .. }) in cursors.iter_mut().zip(&self.operands) {
            let mode = if address == 0 { Mode::Scalar } else { Mode::Repeat };
            *cursor = Cursor { address, extra, step: 0, mode };
        }
        for axis in 0..OUTER_AXES {
            let is_last = axis as u64 + 1 == self.shape.axis_count;
            let coordinate;
            (rest, coordinate) =
                if is_last { (0, rest) } else { self.shape.axes[axis].divide(rest) };
            for (cursor, operand) in cursors.iter_mut().zip(&self.operands) {
                let offset = coordinate.wrapping_mul(operand.strides[axis] as u64);
                cursor.address = cursor.address.wrapping_add(offset);
            }
            if is_last {
                break;
            }
        }
        cursors
    }
}

/// A `#[rowwise]` function, for one choice of its types.
pub trait Function {
    /// The tuple of its parameters' element types.
    type In;
    type Out: Element;
    /// Each parameter, and then the result.
    const OPERANDS: &[(Role, DType)];
    /// A hash of those: the same source can mean other types in another module or build.
    const TYPES: u32 = {
        let (mut hash, mut i) = (0u32, 0);
        while i < Self::OPERANDS.len() {
            let (role, dtype) = Self::OPERANDS[i];
            hash =
                (hash ^ (4 * dtype as u32 + role as u32)).wrapping_mul(0x0100_0193).rotate_left(7);
            i += 1;
        }
        hash
    };

    /// Calls the function and writes its result.
    ///
    /// # Safety
    ///
    /// The cursors must be at the team's row of operands as `OPERANDS` lists them.
    unsafe fn run(team: &Team, cursors: &[Cursor]);
}

/// What `cuprum` knows of a `#[rowwise]` function.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Debug)]
pub struct Kernel {
    /// It has the function's name, and no PTX.
    pub cpu: crate::descriptor::Entry,
    /// One for each [`Plan`].
    pub gpu: [crate::descriptor::Entry; 3],
    pub operands: &'static [(Role, DType)],
}

/// Like [`Elementwise`](crate::Elementwise), for a `#[rowwise]` function. `In` has `T` for a `Row<T>`,
/// and `Out` is the element type of its result.
#[cfg(not(target_arch = "nvptx64"))]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a #[rowwise] function that takes `{In}`",
    note = "a generic function exists only for the types that its attribute lists"
)]
#[expect(clippy::missing_safety_doc, reason = "users do not implement it")]
pub unsafe trait Rowwise<In, Out> {
    #[doc(hidden)]
    fn kernel() -> &'static Kernel;
}

/// Each of these makes an argument or takes a result. Arguments borrow from the team, which ends
/// with the row.
///
/// # Safety
///
/// The cursor must be at the team's row of an operand with that role and type.
impl Team {
    #[inline(always)]
    pub unsafe fn row<T: Element>(&self, from: Cursor) -> Row<'_, T> {
        let first = from.address as *const T;
        let held = self.held_tile().map(
            #[inline(always)]
            // SAFETY: the caller's promise.
            |tile| unsafe { device::load(first, tile) },
        );
        Row { team: self, first, held }
    }

    #[inline(always)]
    pub unsafe fn single<T: Element>(&self, from: Cursor) -> T {
        // SAFETY: the caller's promise.
        unsafe { <T as Input>::lane(&<T as Input>::load(from, 1, 1), 0) }
    }

    #[inline(always)]
    pub unsafe fn slice<T: Element>(&self, from: Cursor) -> &[T] {
        // An empty array may have no address.
        let first = if from.extra == 0 { core::ptr::dangling() } else { from.address as *const T };
        // SAFETY: the caller's promise.
        unsafe { core::slice::from_raw_parts(first, from.extra as usize) }
    }

    #[inline(always)]
    pub unsafe fn write_row<T: Element>(&self, to: Cursor, mut values: impl Values<T>) {
        self.for_each_tile(
            #[inline(always)]
            // SAFETY: the caller's promise; each element is in one tile of one thread.
            |tile| unsafe { device::store(to.address as *mut T, tile, values.advance(tile)) },
        );
    }

    #[inline(always)]
    pub unsafe fn write_single<T: Element>(&self, to: Cursor, value: T) {
        if self.is_leader() {
            // SAFETY: the caller's promise.
            unsafe { *(to.address as *mut T) = value };
        }
    }
}
