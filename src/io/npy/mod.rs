//! NumPy's `.npy` files.
//!
//! The header is parsed here because the crates for it bring a parser generator and big integers
//! for the sake of three keys. Elements move in pieces, so the host never holds a second copy.

mod elements;
mod header;
mod read;
mod types;
mod write;

pub(super) use elements::{load, write_elements};
pub(super) use header::{Header, read_up_to};
pub use read::NpyFile;
pub use types::NpyType;
pub(super) use write::header_of;

/// The elements that move at once: enough for a transfer to reach its full speed.
const PIECE: usize = 4 << 20;

/// The positions `0..len`, in pieces.
fn pieces(len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..len).step_by(PIECE).map(move |start| start..len.min(start + PIECE))
}
