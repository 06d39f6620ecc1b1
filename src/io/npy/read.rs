//! Loading.

use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use super::header::{Header, read_up_to};
use super::{NpyType, load};
use crate::error::ensure;
use crate::io::naming;
use crate::{AnyElement, Array, Error, Result};

/// A `.npy` file whose header has been read, for when its type is not known beforehand.
///
/// ```no_run
/// use cuprum::{DType, NpyFile};
///
/// let (a, b) = (NpyFile::open("a.npy")?, NpyFile::open("b.npy")?);
/// if a.stored_type().promote(b.stored_type()).widened() == DType::F32 {
///     println!("{:?}", a.read_as::<f32>()? + b.read_as::<f32>()?);
/// }
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct NpyFile {
    path: PathBuf,
    header: Header,
    elements: Box<dyn Read + Send + Sync>,
}

impl NpyFile {
    /// Reads the header, and checks that the file holds all the elements that it claims.
    ///
    /// Files of objects, strings, dates and structured records are refused.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::open_unnamed(path).map_err(|error| naming("load", path, error))
    }

    fn open_unnamed(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(Error::io)?;
        let header = Header::read(&mut file)?;
        let claimed = header.claimed_bytes();
        let metadata = file.metadata().map_err(Error::io)?;
        let (present, elements): (u64, Box<dyn Read + Send + Sync>) = if metadata.is_file() {
            let start = file.stream_position().map_err(Error::io)?;
            (metadata.len().saturating_sub(start), Box::new(file))
        } else {
            // A pipe tells its length only by ending.
            let bytes = read_up_to(&mut file, claimed.try_into().unwrap_or(usize::MAX))?;
            (bytes.len() as u64, Box::new(Cursor::new(bytes)))
        };
        header.ensure_present(present)?;
        Ok(Self { path: path.to_owned(), header, elements })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The type of the stored elements.
    pub fn stored_type(&self) -> NpyType {
        self.header.stored
    }

    /// The elements, as a contiguous array on the current device. The file must store exactly `T`.
    pub fn read<T: AnyElement>(self) -> Result<Array<T>> {
        let (path, stored, wanted) = (self.path.display(), self.stored_type(), T::ELEMENT_TYPE);
        ensure!(
            NpyType::of(wanted) == Some(stored),
            Format,
            "cannot load {path} as {wanted}: it holds {stored}; `NpyFile::read_as` converts"
        );
        self.read_as()
    }

    /// Like [`read`](Self::read), but converts any stored type as [`Array::cast`] does. Nothing is
    /// lost where `T` is [`NpyType::dtype`].
    pub fn read_as<T: AnyElement>(mut self) -> Result<Array<T>> {
        load(&self.header, &mut self.elements, T::ELEMENT_TYPE)
            .map(Array::from_raw)
            .map_err(|error| naming("load", &self.path, error))
    }
}

impl fmt::Debug for NpyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NpyFile {:?} of {} in shape {:?}", self.path, self.stored_type(), self.shape())
    }
}

impl<T: AnyElement> Array<T> {
    /// Loads a `.npy` file that stores exactly `T`, in either order and either byte order, onto the
    /// current device. [`NpyFile`] tells a file's type, and converts it.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        NpyFile::open(path)?.read()
    }
}
