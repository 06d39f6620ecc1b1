//! Building and rearranging arrays, as formulas of views and other operations.

mod broadcast;
mod build;
mod pad;
mod repeat;

pub use broadcast::broadcast_shapes;
pub use pad::Pad;
