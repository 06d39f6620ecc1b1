//! NumPy's `.npy` files.
//!
//! The header is parsed here because the crates for it bring a parser generator and big integers
//! for the sake of three keys. Elements move in pieces, so the host never holds a second copy.

mod header;
mod read;
mod types;
mod write;

use std::path::Path;

pub use read::NpyFile;
pub use types::NpyType;

use crate::Error;

/// The elements that move at once: enough for a transfer to reach its full speed.
const PIECE: usize = 4 << 20;

/// The positions `0..len`, in pieces.
fn pieces(len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..len).step_by(PIECE).map(move |start| start..len.min(start + PIECE))
}

/// The same error, with the file that it concerns.
fn naming(verb: &str, path: &Path, cause: Error) -> Error {
    cause.reworded(|cause| format!("cannot {verb} {}: {cause}", path.display()))
}
