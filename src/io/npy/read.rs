//! Loading.

use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use super::header::{Header, read_up_to};
use super::{NpyType, naming, pieces};
use crate::array::{Layout, Untyped, transfer};
use crate::error::ensure;
use crate::runtime::capture;
use crate::{Array, DType, Device, Element, Error, Result};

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
    /// Files of complex numbers, objects, strings, dates and structured records are refused.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::open_unnamed(path).map_err(|error| naming("load", path, error))
    }

    fn open_unnamed(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(Error::io)?;
        let header = Header::read(&mut file)?;
        let Header { stored, shape, .. } = &header;
        let claimed = shape
            .iter()
            .fold(stored.size() as u128, |bytes, &len| bytes.saturating_mul(len as u128));
        let metadata = file.metadata().map_err(Error::io)?;
        let (present, elements): (u64, Box<dyn Read + Send + Sync>) = if metadata.is_file() {
            let start = file.stream_position().map_err(Error::io)?;
            (metadata.len().saturating_sub(start), Box::new(file))
        } else {
            // A pipe tells its length only by ending.
            let bytes = read_up_to(&mut file, claimed.try_into().unwrap_or(usize::MAX))?;
            (bytes.len() as u64, Box::new(Cursor::new(bytes)))
        };
        ensure!(
            claimed <= u128::from(present),
            Format,
            "the file is cut short: its header claims {stored} elements in shape {shape:?}, which take {claimed} bytes, and only {present} follow"
        );
        Layout::contiguous(shape)?;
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
    pub fn read<T: Element>(self) -> Result<Array<T>> {
        let (path, stored, wanted) = (self.path.display(), self.stored_type(), T::DTYPE);
        ensure!(
            NpyType::of(wanted) == Some(stored),
            Format,
            "cannot load {path} as {wanted}: it holds {stored}; `NpyFile::read_as` converts"
        );
        self.read_as()
    }

    /// Like [`read`](Self::read), but converts any stored type as [`Array::cast`] does. Nothing is
    /// lost where `T` is [`NpyType::widened`].
    pub fn read_as<T: Element>(mut self) -> Result<Array<T>> {
        self.load(T::DTYPE).map(Array::from_raw).map_err(|error| naming("load", &self.path, error))
    }

    fn load(&mut self, dtype: DType) -> Result<Untyped> {
        // As with `from_slice`, a capture keeps the elements as a constant.
        let flat = capture::suspended(|| self.upload())?;
        let mut shape = self.header.shape.clone();
        let stored = if self.header.fortran_order {
            shape.reverse();
            flat.view(Layout::contiguous(&shape)?.transposed())
        } else {
            flat.view(Layout::contiguous(&shape)?)
        };
        if stored.dtype == dtype {
            return if capture::is_active() { stored.copy() } else { stored.contiguous() };
        }
        let converted = Untyped::empty(stored.device(), dtype, stored.shape())?;
        converted.convert(&stored)?;
        Ok(converted)
    }

    /// The widened elements, in the file's order.
    fn upload(&mut self) -> Result<Untyped> {
        let Header { stored, swapped, .. } = self.header;
        let len = self.shape().iter().product();
        let flat = Untyped::empty(Device::current()?, stored.widened(), &[len])?;
        let (mut bytes, mut wide) = (Vec::new(), Vec::new());
        for piece in pieces(len) {
            bytes.resize(piece.len() * stored.size(), 0);
            self.elements.read_exact(&mut bytes).map_err(Error::io)?;
            if swapped {
                swap_bytes(&mut bytes, stored.size());
            }
            let elements = decode(stored, &mut bytes, &mut wide);
            // SAFETY: `decode` gives as many valid elements of the widened type as were read.
            unsafe {
                transfer::write(&flat.view(flat.layout.narrowed(0, piece)), elements.as_ptr())?
            };
        }
        Ok(flat)
    }
}

impl fmt::Debug for NpyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NpyFile {:?} of {} in shape {:?}", self.path, self.stored_type(), self.shape())
    }
}

impl<T: Element> Array<T> {
    /// Loads a `.npy` file that stores exactly `T`, in either order and either byte order, onto the
    /// current device. [`NpyFile`] tells a file's type, and converts it.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        NpyFile::open(path)?.read()
    }
}

/// Stored elements as valid ones of the widened type: in place, or else in `wide`.
fn decode<'a>(stored: NpyType, bytes: &'a mut [u8], wide: &'a mut Vec<[u8; 4]>) -> &'a [u8] {
    let pairs = bytes.as_chunks::<2>().0.iter();
    wide.clear();
    match stored {
        NpyType::I8 => wide.extend(bytes.iter().map(|&x| i32::from(x as i8).to_ne_bytes())),
        NpyType::I16 => wide.extend(pairs.map(|&x| i32::from(i16::from_ne_bytes(x)).to_ne_bytes())),
        NpyType::U16 => wide.extend(pairs.map(|&x| u32::from(u16::from_ne_bytes(x)).to_ne_bytes())),
        NpyType::Bool => {
            // NumPy takes any byte but 0 for true; Rust allows only 1.
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
            return bytes;
        }
        _ => return bytes,
    }
    wide.as_flattened()
}

/// Reverses the bytes of each element.
fn swap_bytes(bytes: &mut [u8], element_size: usize) {
    fn swap<const SIZE: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|element| element.reverse());
    }
    match element_size {
        2 => swap::<2>(bytes),
        4 => swap::<4>(bytes),
        8 => swap::<8>(bytes),
        _ => {}
    }
}
