//! Saving.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::header::Header;
use super::{NpyType, naming, pieces};
use crate::array::{Untyped, transfer};
use crate::error::error;
use crate::runtime::capture;
use crate::{Array, Element, Error, Result};

impl<T: Element> Array<T> {
    /// Waits for the elements, and saves them as a row-major `.npy` file, whatever the strides.
    ///
    /// The file is written under another name and then renamed, so a failure leaves `path` as it
    /// was. NumPy has no `bf16`: save `cast::<f32>()`, which loses nothing.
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
    let flat = array.contiguous()?.reshape(&[array.layout.len()])?;
    let mut output = Output::create(path).map_err(Error::io)?;
    output.file.write_all(&Header::encode(stored, array.shape())).map_err(Error::io)?;
    let mut bytes = Vec::new();
    for piece in pieces(flat.layout.len()) {
        bytes.resize(piece.len() * stored.size(), 0);
        // SAFETY: `bytes` has room for the piece.
        unsafe { transfer::read(bytes.as_mut_ptr(), &flat.view(flat.layout.narrowed(0, piece)))? };
        output.file.write_all(&bytes).map_err(Error::io)?;
    }
    output.finish().map_err(Error::io)
}

/// A file that takes its name only when it is finished.
struct Output {
    file: File,
    /// The temporary name and the final one. A pipe or a device is written directly.
    names: Option<(PathBuf, PathBuf)>,
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        // Opening what is there refuses a folder or a read-only file, which renaming would replace.
        let file = match OpenOptions::new().write(true).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Self::beside(path),
            opened => opened?,
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Self { file, names: None });
        }
        // A symbolic link stays one, and a private file stays private.
        let output = Self::beside(&fs::canonicalize(path)?)?;
        output.file.set_permissions(metadata.permissions())?;
        Ok(output)
    }

    fn beside(path: &Path) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        loop {
            let name =
                format!(".cuprum-{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Relaxed));
            let temporary = path.with_file_name(name);
            match File::create_new(&temporary) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                file => return Ok(Self { file: file?, names: Some((temporary, path.to_owned())) }),
            }
        }
    }

    fn finish(mut self) -> io::Result<()> {
        if let Some((temporary, path)) = &self.names {
            // Some file systems report a full disk no earlier than this.
            self.file.sync_data()?;
            fs::rename(temporary, path)?;
            self.names = None;
        }
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some((temporary, _)) = &self.names {
            // The error that led here is the one to report.
            let _ = fs::remove_file(temporary);
        }
    }
}
