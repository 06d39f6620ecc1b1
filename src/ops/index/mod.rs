//! Reading and writing elements by index or by mask.

mod gather;
mod indexed;
mod mask;
mod scatter;
mod selection;
mod take;

pub use indexed::Indexed;
pub use take::take_into;
