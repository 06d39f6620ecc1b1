//! A sample of the language, of `core` and of some popular crates, as code for both devices.
//!
//! A group of cases is one function, and one kernel that calls it on each thread's operands. Only what Rust
//! specifies is recorded, so every NaN counts as the same.

#[macro_use]
pub mod record;

pub mod atomics;
pub mod crates;
pub mod floats;
pub mod integers;
pub mod language;
pub mod library;
pub mod programs;
