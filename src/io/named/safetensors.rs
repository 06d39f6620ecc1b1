//! safetensors: the length of a JSON header, that header, and the arrays' bytes without gaps.
//!
//! The crate parses and checks the header. Its readers and writers want whole arrays in host
//! memory, so the elements move here, in pieces.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::read::Source;
use crate::array::{Layout, Untyped};
use crate::error::{ensure, error};
use crate::io::npy::{Header, load, read_up_to, write_elements};
use crate::{DType, Error, NpyType, Result};

/// The bytes of the header's length. Writers pad the header to a multiple of it.
const PREFIX: usize = size_of::<u64>();

/// Room for over 100,000 arrays. Parsing takes many times a header's size in memory.
const LONGEST: u64 = 16 << 20;

const RESERVED: &str = "__metadata__";

/// Each type in the file, how its bytes are read, and what they then are.
const TYPES: [(Dtype, NpyType, DType); 13] = {
    const fn plain(name: Dtype, stored: NpyType) -> (Dtype, NpyType, DType) {
        (name, stored, stored.widened())
    }
    [
        plain(Dtype::BOOL, NpyType::Bool),
        plain(Dtype::U8, NpyType::U8),
        plain(Dtype::I8, NpyType::I8),
        plain(Dtype::U16, NpyType::U16),
        plain(Dtype::I16, NpyType::I16),
        plain(Dtype::U32, NpyType::U32),
        plain(Dtype::I32, NpyType::I32),
        plain(Dtype::U64, NpyType::U64),
        plain(Dtype::I64, NpyType::I64),
        plain(Dtype::F16, NpyType::F16),
        (Dtype::BF16, NpyType::F16, DType::BF16),
        plain(Dtype::F32, NpyType::F32),
        plain(Dtype::F64, NpyType::F64),
    ]
};

pub struct Safetensors {
    file: Mutex<File>,
    contents: Metadata,
    names: Vec<String>,
    /// Where the first array starts.
    start: u64,
}

impl Safetensors {
    pub fn open(mut file: File, len: u64) -> Result<Self> {
        file.rewind().map_err(Error::io)?;
        let prefix = read_up_to(&mut file, PREFIX)?;
        let length = prefix.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        ensure!(
            length <= LONGEST,
            Format,
            "its header claims to be {length} bytes long; the limit is {LONGEST}"
        );
        let start = PREFIX as u64 + length;
        ensure!(start <= len, Format, "the file is cut short inside its header");
        let contents: Metadata =
            serde_json::from_slice(&read_up_to(&mut file, length as usize)?)
                .map_err(|cause| error!(Format, "its header is damaged: {cause}"))?;
        let (claimed, present) = (contents.data_len() as u64, len - start);
        ensure!(
            claimed == present,
            Format,
            "the file is {}: its header claims {claimed} bytes of elements, and {present} follow",
            if present < claimed { "cut short" } else { "too long" }
        );
        let mut names = contents.offset_keys();
        names.sort_unstable();
        Ok(Self { file: Mutex::new(file), contents, names, start })
    }

    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.contents.metadata().clone().into_iter().flatten().collect()
    }

    fn info(&self, name: &str) -> &TensorInfo {
        self.contents.info(name).expect("the name is the file's")
    }
}

impl Source for Safetensors {
    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.names.iter().map(String::as_str))
    }

    fn contains(&self, name: &str) -> bool {
        self.contents.info(name).is_some()
    }

    fn header(&self, name: &str) -> Result<Header> {
        let TensorInfo { dtype: name, shape, .. } = self.info(name);
        let (_, stored, dtype) = TYPES.into_iter().find(|it| it.0 == *name).ok_or_else(|| {
            error!(Format, "it holds {name}, which no array can; convert it before saving")
        })?;
        Layout::contiguous(shape)?;
        let swapped = cfg!(target_endian = "big");
        Ok(Header { stored, dtype, swapped, fortran_order: false, shape: shape.clone() })
    }

    fn load(&self, name: &str, dtype: DType) -> Result<Untyped> {
        let (header, offset) = (self.header(name)?, self.info(name).data_offsets.0 as u64);
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start + offset)).map_err(Error::io)?;
        load(&header, &mut *file, dtype)
    }
}

pub fn write(
    arrays: &[(String, Untyped)],
    metadata: &BTreeMap<String, String>,
    output: &mut dyn Write,
) -> Result<()> {
    ensure!(cfg!(target_endian = "little"), Unsupported, "this machine is not little-endian");
    // With the widest first, every array is aligned for readers that map the file.
    let mut arrays = Vec::from_iter(arrays);
    arrays.sort_by_key(|(_, array)| Reverse(array.dtype.size()));
    let (mut infos, mut end) = (Vec::new(), 0usize);
    for (name, array) in &arrays {
        ensure!(name != RESERVED, InvalidInput, "the format reserves the name {RESERVED:?}");
        let size = array.dtype.size();
        let exact = TYPES.into_iter().find(|it| it.2 == array.dtype && it.1.size() == size);
        let (dtype, ..) =
            exact.ok_or_else(|| error!(Format, "{name:?}: safetensors has no {}", array.dtype))?;
        let data_offsets = (end, end.saturating_add(array.layout.len() * size));
        infos.push((name.clone(), TensorInfo { dtype, shape: array.shape().into(), data_offsets }));
        end = data_offsets.1;
    }
    let metadata = (!metadata.is_empty()).then(|| metadata.clone().into_iter().collect());
    let contents = Metadata::new(metadata, infos).map_err(|cause| error!(Shape, "{cause}"))?;
    let mut header = serde_json::to_vec(&contents).expect("its keys are text");
    header.resize(header.len().next_multiple_of(PREFIX), b' ');
    let length = header.len() as u64;
    ensure!(
        length <= LONGEST,
        InvalidInput,
        "the header would take {length} bytes, and the limit is {LONGEST}; use several files"
    );
    output.write_all(&[&length.to_le_bytes(), &header[..]].concat()).map_err(Error::io)?;
    arrays.iter().try_for_each(|(_, array)| write_elements(array, output))
}
