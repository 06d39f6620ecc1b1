//! Arrays as files and as text.

mod display;
pub mod named;
pub mod npy;
pub mod output;

use std::path::Path;

use crate::Error;

/// The same error, with the file that it concerns.
fn naming(verb: &str, path: &Path, cause: Error) -> Error {
    cause.reworded(|cause| format!("cannot {verb} {}: {cause}", path.display()))
}
