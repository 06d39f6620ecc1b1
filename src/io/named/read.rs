//! Loading, whichever the format.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::npz::Npz;
use super::safetensors::Safetensors;
use crate::array::Untyped;
use crate::error::{ensure, error};
use crate::io::naming;
use crate::io::npy::{Header, read_up_to};
use crate::{AnyElement, Array, DType, Error, Result};

/// The most names that an error lists.
const LISTED: usize = 12;

/// What each format provides. A `name` is one of its `names`.
pub trait Source: Send + Sync {
    /// In alphabetical order.
    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_>;

    fn contains(&self, name: &str) -> bool;

    /// The array's description, which the file is long enough for.
    fn header(&self, name: &str) -> Result<Header>;

    fn load(&self, name: &str, dtype: DType) -> Result<Untyped>;
}

/// A `.npz` or safetensors file, open for reading. Each array is read only when it is asked for.
///
/// ```no_run
/// let file = cuprum::ArrayFile::open("model.safetensors")?;
/// for name in file.names() {
///     println!("{name}: {} {:?}", file.dtype(name)?, file.shape(name)?);
/// }
/// let weight = file.read_as::<f32>("head.weight")?;
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct ArrayFile {
    path: PathBuf,
    source: Box<dyn Source>,
    metadata: BTreeMap<String, String>,
}

impl ArrayFile {
    /// Reads the list of arrays. The file's contents tell its format, not its name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::open_unnamed(path).map_err(|error| naming("load", path, error))
    }

    fn open_unnamed(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(Error::io)?;
        let start = read_up_to(file.by_ref(), 9)?;
        let status = file.metadata().map_err(Error::io)?;
        ensure!(status.is_file(), Format, "it is a pipe or a device; copy it to a file first");
        let (source, metadata): (Box<dyn Source>, _) = match start[..] {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                (Box::new(Npz::open(file, status.len())?), BTreeMap::new())
            }
            [0x93, b'N', b'U', b'M', ..] => {
                return Err(error!(Format, "it is a .npy file; read it with `Array::load_npy`"));
            }
            [_, _, _, _, _, _, _, _, b'{' | b' '] => {
                let mut source = Safetensors::open(file, status.len())?;
                let metadata = std::mem::take(&mut source.metadata);
                (Box::new(source), metadata)
            }
            [] => return Err(error!(Format, "the file is empty")),
            _ => return Err(error!(Format, "it is neither a .npz nor a safetensors file")),
        };
        Ok(Self { path: path.to_owned(), source, metadata })
    }

    /// The arrays' names, in alphabetical order. In a `.npz` file they lack the `.npy`, as in NumPy.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.source.names()
    }

    /// The text that a safetensors file keeps beside its arrays. A `.npz` file has none.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// The length of each of an array's axes.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        self.with(name, |source| Ok(source.header(name)?.shape))
    }

    /// The type that an array is stored as, and so the one to [`read`](Self::read) it as.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        self.with(name, |source| Ok(source.header(name)?.dtype))
    }

    /// A contiguous array on the current device. `T` must be its [`dtype`](Self::dtype).
    pub fn read<T: AnyElement>(&self, name: &str) -> Result<Array<T>> {
        self.with(name, |source| {
            let (held, wanted) = (source.header(name)?.dtype, T::ELEMENT_TYPE);
            ensure!(held == wanted, Format, "it holds {held}, not {wanted}; `read_as` converts");
            source.load(name, wanted).map(Array::from_raw)
        })
    }

    /// Like [`read`](Self::read), but converts any stored type as [`Array::cast`] does.
    pub fn read_as<T: AnyElement>(&self, name: &str) -> Result<Array<T>> {
        self.with(name, |source| source.load(name, T::ELEMENT_TYPE).map(Array::from_raw))
    }

    /// Runs `action` if the array exists, and names it and the file in any error.
    fn with<R>(&self, name: &str, action: impl FnOnce(&dyn Source) -> Result<R>) -> Result<R> {
        let outcome = if self.source.contains(name) {
            action(&*self.source)
        } else {
            let (some, count) = (Vec::from_iter(self.names().take(LISTED)), self.names().count());
            let which = match count {
                1 => "name is",
                _ if count > LISTED => "names begin with",
                _ => "names are",
            };
            Err(error!(InvalidInput, "there is no such array; its {count} {which} {some:?}"))
        };
        outcome.map_err(|error| naming(&format!("load {name:?} from"), &self.path, error))
    }
}

impl fmt::Debug for ArrayFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ArrayFile {:?} of {} arrays", self.path, self.names().count())
    }
}
