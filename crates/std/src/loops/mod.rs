//! The loops around an `#[elementwise]` or `#[reduction]` function.
//!
//! On the GPU a thread moves *packets*: up to 16 bytes of neighbouring elements from each operand.
//! One entry serves every layout, which arrives as data from the host's planner. On the CPU the
//! loops see only contiguous runs; the backend gathers anything else into buffers.

mod constant;
mod divisor;
mod geometry;
mod map;
mod operand;
mod packet;
#[cfg(target_arch = "nvptx64")]
pub mod piece;
mod prefetch;
mod reduce;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) mod runs;

pub use constant::Constant;
pub use divisor::{Divisor, Divisor32};
pub use geometry::{MAX_AXES, MAX_OPERANDS, Mode, Operand, Params, THREADS};
pub use map::{Map, MapShape, map_thread};
pub use operand::{Cursor, Index, Input, Inputs, Kind, Outputs, unit_of, units_in};
pub use packet::bits_of;
pub use prefetch::{CACHE_LINE, Prefetch};
pub use reduce::{Combine, Reduce, ReduceShape, reduce_thread};

/// A piece takes its accumulator as the argument after the last possible input.
pub const TOTAL_ARGUMENT: usize = 8;
