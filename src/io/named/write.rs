//! Saving, whichever the format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::{npz, safetensors};
use crate::array::Untyped;
use crate::error::ensure;
use crate::io::naming;
use crate::io::output::OutputFile;
use crate::runtime::capture;
use crate::{AnyElement, Array, Error, Result};

/// Arrays of any types, devices and strides, to be saved in one file. It holds handles, so what is
/// saved is what they contain by then.
///
/// Saving waits for the elements. The file takes its name only when it is whole, so a failure
/// leaves the path as it was.
///
/// ```no_run
/// # use cuprum::{Array, NamedArrays};
/// let (weight, steps) = (Array::<f32>::ones([4, 3])?, Array::<i64>::zeros([])?);
/// NamedArrays::new().with("weight", &weight).with("steps", &steps).save_npz("state.npz")?;
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct NamedArrays {
    arrays: Vec<(String, Untyped)>,
    metadata: BTreeMap<String, String>,
}

impl NamedArrays {
    /// No arrays yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an array. Saving fails if two have one name.
    #[must_use]
    pub fn with<T: AnyElement>(mut self, name: impl Into<String>, array: &Array<T>) -> Self {
        self.arrays.push((name.into(), array.raw.clone()));
        self
    }

    /// Adds text for a safetensors file to keep. A `.npz` file has no place for it.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Saves what `numpy.savez` would. NumPy has no `bf16`: add `cast::<f32>()` instead.
    pub fn save_npz(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save(path.as_ref(), |output| npz::write(&self.arrays, false, output))
    }

    /// Saves what `numpy.savez_compressed` would.
    pub fn save_npz_compressed(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save(path.as_ref(), |output| npz::write(&self.arrays, true, output))
    }

    /// Saves a safetensors file.
    pub fn save_safetensors(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save(path.as_ref(), |output| safetensors::write(&self.arrays, &self.metadata, output))
    }

    fn save(&self, path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let save = || {
            capture::forbid("read an array on the host")?;
            let mut seen = BTreeSet::new();
            for (name, _) in &self.arrays {
                ensure!(seen.insert(name), InvalidInput, "two arrays are named {name:?}");
            }
            let mut output = BufWriter::new(OutputFile::create(path).map_err(Error::io)?);
            write(&mut output)?;
            let output = output.into_inner().map_err(|failure| Error::io(failure.into_error()))?;
            output.finish().map_err(Error::io)
        };
        save().map_err(|error| naming("save", path, error))
    }
}

impl fmt::Debug for NamedArrays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.arrays.iter().map(|(name, array)| (name, (array.dtype, array.shape())));
        f.debug_map().entries(entries).finish()
    }
}
