//! safetensors: the length of a JSON header, that header, and the arrays' bytes without gaps.
//!
//! The `safetensors` crate would bring `serde_json` into every program. That compares numbers with its
//! own values, which leaves the program's `assert_eq!(x, y.into())` without a type.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use miniserde::json::{self, Number, Object, Value};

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
const TYPES: [(&str, NpyType, DType); 14] = {
    const fn plain(name: &str, stored: NpyType) -> (&str, NpyType, DType) {
        (name, stored, stored.dtype())
    }
    [
        plain("BOOL", NpyType::Bool),
        plain("U8", NpyType::U8),
        plain("I8", NpyType::I8),
        plain("U16", NpyType::U16),
        plain("I16", NpyType::I16),
        plain("U32", NpyType::U32),
        plain("I32", NpyType::I32),
        plain("U64", NpyType::U64),
        plain("I64", NpyType::I64),
        plain("F16", NpyType::F16),
        ("BF16", NpyType::F16, DType::BF16),
        plain("F32", NpyType::F32),
        plain("F64", NpyType::F64),
        plain("C64", NpyType::ComplexF32),
    ]
};

/// What the header says of one array.
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    /// From the start of the first array.
    bytes: Range<u64>,
}

pub struct Safetensors {
    file: Mutex<File>,
    entries: BTreeMap<String, Entry>,
    pub metadata: BTreeMap<String, String>,
    /// Where the first array starts.
    start: u64,
}

fn text(value: &Value) -> Option<String> {
    if let Value::String(text) = value { Some(text.clone()) } else { None }
}

fn sizes<T: TryFrom<u64>>(value: &Value) -> Option<Vec<T>> {
    let Value::Array(items) = value else { return None };
    let size = |item: &Value| match *item {
        Value::Number(Number::U64(size)) => size.try_into().ok(),
        _ => None,
    };
    items.iter().map(size).collect()
}

fn list(sizes: impl IntoIterator<Item = u64>) -> Value {
    Value::Array(sizes.into_iter().map(|size| Value::Number(Number::U64(size))).collect())
}

fn damaged(how: impl std::fmt::Display) -> Error {
    error!(Format, "its header is damaged: {how}")
}

impl Entry {
    fn parse(name: &str, value: &Value) -> Result<Self> {
        let fields = || {
            let Value::Object(fields) = value else { return None };
            let [start, end] = sizes(fields.get("data_offsets")?)?[..] else { return None };
            let (dtype, shape) = (text(fields.get("dtype")?)?, sizes(fields.get("shape")?)?);
            (start <= end).then_some(Self { dtype, shape, bytes: start..end })
        };
        let entry = fields().ok_or_else(|| {
            damaged(format_args!("{name:?} needs a dtype, a shape and two rising data_offsets"))
        })?;
        // An array of another type is refused only when it is read.
        if let Some((_, stored, _)) = TYPES.into_iter().find(|it| it.0 == entry.dtype) {
            let Self { shape, bytes, .. } = &entry;
            let needed = shape
                .iter()
                .try_fold(stored.size() as u64, |all, &len| all.checked_mul(len as u64));
            if needed != Some(bytes.end - bytes.start) {
                return Err(damaged(format_args!(
                    "{name:?} has shape {shape:?} in bytes {bytes:?}"
                )));
            }
        }
        Ok(entry)
    }

    fn into_json(self) -> Value {
        let fields = [
            ("dtype", Value::String(self.dtype)),
            ("shape", list(self.shape.into_iter().map(|len| len as u64))),
            ("data_offsets", list([self.bytes.start, self.bytes.end])),
        ];
        Value::Object(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

/// The length of all the arrays, which must follow each other.
fn total_bytes(entries: &BTreeMap<String, Entry>) -> Result<u64> {
    let mut places = Vec::from_iter(entries.iter().map(|(name, entry)| (&entry.bytes, name)));
    places.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    places.into_iter().try_fold(0, |end, (bytes, name)| match bytes.start == end {
        true => Ok(bytes.end),
        false => Err(damaged(format_args!("{name:?} starts at byte {}, not {end}", bytes.start))),
    })
}

fn parse_metadata(value: Option<Value>) -> Result<BTreeMap<String, String>> {
    let pairs = match value {
        None | Some(Value::Null) => Some(BTreeMap::new()),
        Some(Value::Object(pairs)) => {
            pairs.into_iter().map(|(key, value)| Some((key, text(&value)?))).collect()
        }
        Some(_) => None,
    };
    pairs.ok_or_else(|| damaged(format_args!("{RESERVED} may hold only text")))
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
        let header = String::from_utf8(read_up_to(&mut file, length as usize)?).map_err(damaged)?;
        let mut header: Object = json::from_str(&header).map_err(|_| damaged("it is not JSON"))?;
        let metadata = parse_metadata(header.remove(RESERVED))?;
        let entry =
            |(name, value): (String, Value)| Entry::parse(&name, &value).map(|it| (name, it));
        let entries = header.into_iter().map(entry).collect::<Result<_>>()?;
        let (claimed, present) = (total_bytes(&entries)?, len - start);
        ensure!(
            claimed == present,
            Format,
            "the file is {}: its header claims {claimed} bytes of elements, and {present} follow",
            if present < claimed { "cut short" } else { "too long" }
        );
        Ok(Self { file: Mutex::new(file), entries, metadata, start })
    }
}

impl Source for Safetensors {
    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.entries.keys().map(String::as_str))
    }

    fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    fn header(&self, name: &str) -> Result<Header> {
        let Entry { dtype: name, shape, .. } = &self.entries[name];
        let (_, stored, dtype) = TYPES.into_iter().find(|it| it.0 == name).ok_or_else(|| {
            error!(Format, "it holds {name}, which no array can; convert it before saving")
        })?;
        Layout::contiguous(shape)?;
        let swapped = cfg!(target_endian = "big");
        Ok(Header { stored, dtype, swapped, fortran_order: false, shape: shape.clone() })
    }

    fn load(&self, name: &str, dtype: DType) -> Result<Untyped> {
        let (header, offset) = (self.header(name)?, self.entries[name].bytes.start);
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
    let (mut header, mut end) = (Object::new(), 0u64);
    for (name, array) in &arrays {
        ensure!(name != RESERVED, InvalidInput, "the format reserves the name {RESERVED:?}");
        let size = array.dtype.size();
        let exact = TYPES.into_iter().find(|it| it.2 == array.dtype);
        let (dtype, ..) =
            exact.ok_or_else(|| error!(Format, "{name:?}: safetensors has no {}", array.dtype))?;
        let bytes = end..end.saturating_add((array.layout.len() * size) as u64);
        end = bytes.end;
        let entry = Entry { dtype: dtype.into(), shape: array.shape().into(), bytes };
        header.insert(name.clone(), entry.into_json());
    }
    if !metadata.is_empty() {
        let pairs = metadata.iter().map(|(key, text)| (key.clone(), Value::String(text.clone())));
        header.insert(RESERVED.into(), Value::Object(pairs.collect()));
    }
    let mut header = json::to_string(&header).into_bytes();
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
