//! Saving.

use std::io::Write;
use std::path::Path;

use super::header::Header;
use super::{NpyType, naming, pieces};
use crate::array::{Untyped, transfer};
use crate::error::error;
use crate::io::output::OutputFile;
use crate::runtime::capture;
use crate::{Array, Element, Error, Result};

impl<T: Element> Array<T> {
    /// Waits for the elements, and saves them as a row-major `.npy` file, whatever the strides.
    ///
    /// The file takes its name only when it is whole, so a failure leaves `path` as it was. A pipe,
    /// a device or `/dev/stdout` is written directly.
    ///
    /// NumPy has no `bf16`: save `cast::<f32>()`, which loses nothing.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        save(&self.raw, path).map_err(|error| naming("save", path, error))
    }
}

fn save(array: &Untyped, path: &Path) -> Result<()> {
    capture::forbid("read an array on the host")?;
    let stored = NpyType::of(array.dtype).ok_or_else(|| {
        error!(Format, "NumPy has no {}; save `cast::<f32>()`, which loses nothing", array.dtype)
    })?;
    let flat = array.packed_for_host()?.reshape(&[array.layout.len()])?;
    let mut output = OutputFile::create(path).map_err(Error::io)?;
    output.write_all(&Header::encode(stored, array.shape())).map_err(Error::io)?;
    let mut bytes = Vec::new();
    for piece in pieces(flat.layout.len()) {
        bytes.resize(piece.len() * stored.size(), 0);
        // SAFETY: `bytes` has room for the piece.
        unsafe { transfer::read(bytes.as_mut_ptr(), &flat.view(flat.layout.narrowed(0, piece)))? };
        output.write_all(&bytes).map_err(Error::io)?;
    }
    output.finish().map_err(Error::io)
}
