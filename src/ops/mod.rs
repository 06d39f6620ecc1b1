//! Every operation in the form that writes into an existing array, destination first.
//!
//! Inputs broadcast to the destination's shape, and may overlap it. Beside those forms stand
//! [`pow`], [`floor_div`] and their kin, whose left operand may be a scalar, and [`broadcast_shapes`].

pub(crate) mod complex;
mod copy;
mod create;
mod elementwise;
pub(crate) mod index;
mod join;
pub(crate) mod matmul;
mod products;
pub(crate) mod random;
mod reduce;
pub(crate) mod shape;

pub use complex::conj_into;
pub use copy::cast_into;
pub use elementwise::*;
pub use index::take_into;
pub use join::{concatenate_into, stack_into};
pub use matmul::matmul_into;
pub use reduce::*;
pub use shape::broadcast_shapes;
