use std::fmt;

use crate::{Kernel, MAGIC, escape};

/// An archive of kernels. Opening one reads only its index.
#[derive(Clone)]
pub struct Archive<'a> {
    unavailable: &'a str,
    index: Vec<Location<'a>>,
    chunks: Vec<&'a [u8]>,
}

#[derive(Clone)]
struct Location<'a> {
    /// The package and the entry.
    key: (&'a str, &'a str),
    digest: u32,
    chunk: usize,
    offset: usize,
    len: usize,
}

impl<'a> Archive<'a> {
    /// Opens the bytes that a [`Writer`](crate::Writer) produced.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let rest = bytes.strip_prefix(MAGIC).ok_or(Error("its format is not this version's"))?;
        let mut input = Input(rest);
        let unavailable = input.text()?;
        let index = input.list(|input| {
            let key = (input.text()?, input.text()?);
            Ok(Location {
                key,
                digest: input.word()?,
                chunk: input.number()?,
                offset: input.number()?,
                len: input.number()?,
            })
        })?;
        let chunks = input.list(Input::bytes)?;
        if input.0 != [0] || !index.is_sorted_by(|a, b| a.key < b.key) {
            return Err(BAD_INDEX);
        }
        Ok(Self { unavailable, index, chunks })
    }

    /// The kernel `entry` of `package`, if the archive has it.
    pub fn kernel(&self, package: &str, entry: &str) -> Result<Option<Kernel>, Error> {
        let Ok(found) = self.index.binary_search_by(|at| at.key.cmp(&(package, entry))) else {
            return Ok(None);
        };
        let at = &self.index[found];
        let chunk = escape::undo(self.chunks.get(at.chunk).ok_or(BAD_INDEX)?);
        let chunk = miniz_oxide::inflate::decompress_to_vec_zlib(&chunk).map_err(|_| BAD_CHUNK)?;
        let text = chunk.get(at.offset..).and_then(|rest| rest.get(..at.len)).ok_or(BAD_INDEX)?;
        let ptx = str::from_utf8(text).map_err(|_| BAD_CHUNK)?.to_owned();
        Ok(Some(Kernel { ptx, digest: at.digest }))
    }

    /// The package and entry name of every kernel, in sorted order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> {
        self.index.iter().map(|at| at.key)
    }

    /// Why the kernels could not be compiled for the GPU, and how to mend that. `None` if they were.
    pub fn unavailable(&self) -> Option<&'a str> {
        Some(self.unavailable).filter(|reason| !reason.is_empty())
    }
}

impl fmt::Debug for Archive<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive")
            .field("kernels", &self.index.len())
            .field("unavailable", &self.unavailable())
            .finish()
    }
}

/// The bytes are not an intact archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(&'static str);

const CUT_SHORT: Error = Error("it is cut short");
const BAD_INDEX: Error = Error("its index is damaged");
const BAD_CHUNK: Error = Error("its compressed data is damaged");

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot read the kernel archive: {}; rebuild it with the cuprum-build that matches cuprum",
            self.0
        )
    }
}

impl std::error::Error for Error {}

/// The bytes that are still to be read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn word(&mut self) -> Result<u32, Error> {
        let digits = str::from_utf8(self.0.split_off(..8).ok_or(CUT_SHORT)?);
        digits.ok().and_then(|digits| u32::from_str_radix(digits, 16).ok()).ok_or(BAD_INDEX)
    }

    fn number(&mut self) -> Result<usize, Error> {
        Ok(self.word()? as usize)
    }

    fn bytes(&mut self) -> Result<&'a [u8], Error> {
        let len = self.number()?;
        self.0.split_off(..len).ok_or(CUT_SHORT)
    }

    fn text(&mut self) -> Result<&'a str, Error> {
        str::from_utf8(self.bytes()?).map_err(|_| BAD_INDEX)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}
