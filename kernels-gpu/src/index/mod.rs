//! Moving elements by index arrays, masks and lists of parts.
//!
//! Each `min_blocks` leaves enough registers to hold a batch without spilling.

pub mod claims;
pub mod gather;
pub mod join;
pub mod mask;
pub mod scatter;
pub mod walk;
