//! `.npz`: a zip archive of `.npy` files, stored or deflated.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Take, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rawzip::path::ZipFilePath;
use rawzip::{
    CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder,
    ZipArchiveWriter,
};

use super::read::Source;
use crate::array::Untyped;
use crate::error::{ensure, error};
use crate::io::npy::{Header, header_of, load, read_up_to, write_elements};
use crate::{DType, Error, Result};

const SUFFIX: &str = ".npy";

/// An entry that claims to grow by more than this is inflated once to no purpose, so that a short
/// file cannot have memory set aside for elements that it lacks. Such data inflates quickly.
const BELIEVED_GROWTH: u64 = 8;

pub struct Npz {
    archive: ZipArchive<FileReader>,
    len: u64,
    entries: BTreeMap<String, Entry>,
}

struct Entry {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    encrypted: bool,
}

/// An entry's bytes, which end where it claims. Their checksum is compared on the way.
type Contents<'a> = Take<Box<dyn Read + 'a>>;

impl Npz {
    pub fn open(file: File, len: u64) -> Result<Self> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(file, &mut buffer).map_err(from_zip)?;
        let (mut entries, mut records) = (BTreeMap::new(), archive.entries(&mut buffer));
        while let Some(record) = records.next_entry().map_err(from_zip)? {
            let path = String::from_utf8_lossy(record.file_path().as_bytes());
            let Some(name) = path.strip_suffix(SUFFIX) else { continue };
            let (place, method) = (record.wayfinder(), record.compression_method());
            let entry = Entry { place, method, encrypted: record.flags().is_encrypted() };
            let is_new = entries.insert(name.to_owned(), entry).is_none();
            ensure!(is_new, Format, "it has two arrays named {name:?}");
        }
        ensure!(
            !entries.is_empty() || archive.entries_hint() == 0,
            Format,
            "it is a zip archive with no .npy file in it, as PyTorch's are; save those as safetensors"
        );
        Ok(Self { archive, len, entries })
    }

    /// The array's header, and the contents after it, which claim to be exactly its elements.
    fn start(&self, name: &str) -> Result<(Header, Contents<'_>)> {
        let Entry { place, method, encrypted } = self.entries[name];
        ensure!(!encrypted, Format, "it is encrypted; unzip it first");
        let entry = self.archive.get_entry(place).map_err(from_zip)?;
        if entry.compressed_data_range().1 > self.len {
            return Err(damaged("the array ends beyond the file"));
        }
        let contents: Box<dyn Read> = match method {
            CompressionMethod::STORE => Box::new(entry.verifying_reader(entry.reader())),
            CompressionMethod::DEFLATE => {
                Box::new(entry.verifying_reader(DeflateDecoder::new(entry.reader())))
            }
            _ => return Err(error!(Format, "it is compressed with {method}; unzip it first")),
        };
        let mut contents = contents.take(place.uncompressed_size_hint());
        let header = Header::read(&mut contents).map_err(from_contents)?;
        let (claimed, present) = (header.claimed_bytes(), contents.limit());
        header.ensure_present(present)?;
        ensure!(
            claimed == u128::from(present),
            Format,
            "its header claims {claimed} bytes of elements, and {present} follow"
        );
        Ok((header, contents))
    }
}

impl Source for Npz {
    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.entries.keys().map(String::as_str))
    }

    fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    fn header(&self, name: &str) -> Result<Header> {
        Ok(self.start(name)?.0)
    }

    fn load(&self, name: &str, dtype: DType) -> Result<Untyped> {
        let place = self.entries[name].place;
        if place.uncompressed_size_hint() / BELIEVED_GROWTH > place.compressed_size_hint() {
            let (_, mut contents) = self.start(name)?;
            io::copy(&mut contents, &mut io::sink()).map_err(Error::io).map_err(from_contents)?;
            ensure_ended(contents)?;
        }
        let (header, mut contents) = self.start(name)?;
        let array = load(&header, &mut contents, dtype).map_err(from_contents)?;
        ensure_ended(contents).map(|()| array)
    }
}

/// The checksum's reader fails on any byte beyond those that the entry claims.
fn ensure_ended(contents: Contents<'_>) -> Result<()> {
    read_up_to(&mut contents.into_inner(), 1).map(drop).map_err(from_contents)
}

fn damaged(cause: impl Display) -> Error {
    error!(Format, "the archive is damaged or cut short: {cause}")
}

/// Tells the failures of the decoder and the checksum from those of the system.
fn from_contents(error: Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    match error.io_kind() {
        Some(InvalidData | InvalidInput | UnexpectedEof) => damaged(error),
        _ => error,
    }
}

fn from_zip(error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(cause) => from_contents(Error::io(cause)),
        other => damaged(other),
    }
}

pub fn write(arrays: &[(String, Untyped)], compressed: bool, output: &mut dyn Write) -> Result<()> {
    let failed = |error: rawzip::Error| match error.into_kind() {
        rawzip::ErrorKind::IO(cause) => Error::io(cause),
        other => error!(InvalidInput, "{other}"),
    };
    let mut files = Vec::new();
    for (name, array) in arrays {
        let path = format!("{name}{SUFFIX}");
        let plain = ZipFilePath::from_str(&path);
        ensure!(
            plain.as_str() == path && !name.contains('\0'),
            InvalidInput,
            "a zip archive cannot keep the name {name:?}; choose one that is a plain, relative path"
        );
        let header = header_of(array).map_err(|it| it.reworded(|it| format!("{name:?}: {it}")))?;
        files.push((path, header, array));
    }

    let mut archive = ZipArchiveWriter::new(output);
    let method = if compressed { CompressionMethod::DEFLATE } else { CompressionMethod::STORE };
    for (path, header, array) in files {
        let (mut entry, checksum) =
            archive.new_file(&path).compression_method(method).start().map_err(failed)?;
        let fill = |output: &mut dyn Write| {
            let mut contents = checksum.wrap(output);
            contents.write_all(&header).map_err(Error::io)?;
            write_elements(array, &mut contents)?;
            Ok(contents.finish().map_err(failed)?.1)
        };
        let written: Result<_> = if compressed {
            let mut encoder = DeflateEncoder::new(&mut entry, Compression::default());
            fill(&mut encoder).and_then(|it| encoder.try_finish().map(|()| it).map_err(Error::io))
        } else {
            fill(&mut entry)
        };
        entry.finish(written?).map_err(failed)?;
    }
    archive.finish().map(drop).map_err(failed)
}
