//! Saving.

use std::io::Write;
use std::path::Path;

use super::header::Header;
use super::{NpyType, write_elements};
use crate::array::Untyped;
use crate::error::error;
use crate::io::naming;
use crate::io::output::OutputFile;
use crate::runtime::capture;
use crate::{AnyElement, Array, Error, Result};

impl<T: AnyElement> Array<T> {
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
    let (header, mut output) = (header_of(array)?, OutputFile::create(path).map_err(Error::io)?);
    output.write_all(&header).map_err(Error::io)?;
    write_elements(array, &mut output)?;
    output.finish().map_err(Error::io)
}

/// What precedes the array's elements in a `.npy` file.
pub fn header_of(array: &Untyped) -> Result<Vec<u8>> {
    let stored = NpyType::of(array.dtype).ok_or_else(|| {
        error!(Format, "NumPy has no {}; save `cast::<f32>()`, which loses nothing", array.dtype)
    })?;
    Ok(Header::encode(stored, array.shape()))
}
