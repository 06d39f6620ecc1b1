//! An interpreter of PTX, written from the ISA's manual, so that kernels give results with no GPU.
//!
//! [`parse`] turns a module into a [`Program`], with [`decode`] for each instruction, and [`run`]
//! carries out a launch. Like a sanitizer it refuses accesses that are out of bounds or misaligned,
//! reads of shared memory that nothing wrote, races in shared memory, and divergent barriers.

mod assembler;
mod decode;
mod parse;
mod program;
mod rounding;
mod run;
mod scopes;
mod tokens;
mod types;

pub use parse::parse;
pub use program::Program;
pub use run::{Region, Stop, run};

/// The error says what is wrong with the PTX, or with what it did.
type Result<T = (), E = String> = std::result::Result<T, E>;

/// What a register holds until something writes it, and what the manual leaves undefined.
const GARBAGE: u64 = 0xCDCD_CDCD_CDCD_CDCD;
