//! What precedes a `.npy` file's elements: a signature, a version, and a Python dictionary.

use std::io::Read;

use super::NpyType;
use crate::array::Layout;
use crate::error::{ensure, error};
use crate::{DType, Error, Result};

const SIGNATURE: &[u8] = b"\x93NUMPY";

/// NumPy pads the header so that the elements start at a multiple of this.
const ALIGNMENT: usize = 64;

/// Far above any real header; it keeps a damaged length from being believed.
const LONGEST: usize = 1 << 20;

#[derive(Debug)]
pub struct Header {
    pub stored: NpyType,
    /// What the elements mean: the stored type, but for `bf16`, which is stored like `f16`.
    pub dtype: DType,
    /// Whether the byte order is not this machine's.
    pub swapped: bool,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

/// The next `count` bytes, or as many as there are.
pub fn read_up_to(source: &mut dyn Read, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(count as u64).read_to_end(&mut bytes).map_err(Error::io)?;
    Ok(bytes)
}

fn read_part(source: &mut dyn Read, count: usize) -> Result<Vec<u8>> {
    let bytes = read_up_to(source, count)?;
    ensure!(bytes.len() == count, Format, "the file is cut short inside its header");
    Ok(bytes)
}

fn check_signature(start: &[u8]) -> Result<()> {
    let cause = match start {
        [] => "the file is empty",
        _ if SIGNATURE.starts_with(start) => return Ok(()),
        [b'P', b'K', ..] => "it is a zip archive, as .npz files are; read it with `ArrayFile`",
        [0x1f, 0x8b, ..] => "it is compressed with gzip; decompress it first",
        _ => "it is not a .npy file, which starts with \\x93NUMPY; write one with `numpy.save`",
    };
    Err(error!(Format, "{cause}"))
}

impl Header {
    /// Leaves `source` at the first element.
    pub fn read(source: &mut dyn Read) -> Result<Self> {
        check_signature(&read_up_to(source, SIGNATURE.len())?)?;
        let version = read_part(source, 2)?;
        let (major, minor) = (version[0], version[1]);
        ensure!(
            (1..=3).contains(&major) && minor == 0,
            Format,
            "its format is version {major}.{minor}; only 1.0, 2.0 and 3.0 are known"
        );
        let length = read_part(source, if major == 1 { 2 } else { 4 })?;
        let length = length.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        ensure!(length <= LONGEST, Format, "its header claims to be {length} bytes long");
        Parser { rest: &String::from_utf8_lossy(&read_part(source, length)?) }.header()
    }

    /// The bytes of all the elements, whether or not any array could hold them.
    pub fn claimed_bytes(&self) -> u128 {
        let size = self.stored.size() as u128;
        self.shape.iter().fold(size, |bytes, &len| bytes.saturating_mul(len as u128))
    }

    /// Checks that the `present` bytes hold the elements, and that an array can have their shape.
    pub fn ensure_present(&self, present: u64) -> Result<()> {
        let (Self { stored, shape, .. }, claimed) = (self, self.claimed_bytes());
        ensure!(
            claimed <= u128::from(present),
            Format,
            "the file is cut short: its header claims {stored} elements in shape {shape:?}, which take {claimed} bytes, and only {present} follow"
        );
        Layout::contiguous(shape).map(drop)
    }

    /// The header of a row-major array in this machine's byte order, in version 1.0.
    pub fn encode(stored: NpyType, shape: &[usize]) -> Vec<u8> {
        let (kind, size) = stored.code();
        let order = match size {
            1 => '|',
            _ if cfg!(target_endian = "big") => '>',
            _ => '<',
        };
        let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
        let shape = lengths.join(", ") + if shape.len() == 1 { "," } else { "" };
        let text = format!(
            "{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': ({shape}), }}"
        );
        let before = SIGNATURE.len() + 4;
        let length = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
        let padded = format!("{text:<0$}\n", length - 1);
        let length = u16::try_from(length).expect("eight axes are short");
        [SIGNATURE, &[1, 0], &length.to_le_bytes(), padded.as_bytes()].concat()
    }
}

/// The type that a `descr` such as `<f4` names, and whether its bytes must be swapped.
fn element_type(descr: &str) -> Result<(NpyType, bool)> {
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let matches = |stored: &NpyType| {
        let (kind, size) = stored.code();
        code.strip_prefix(kind).is_some_and(|rest| rest.parse() == Ok(size))
    };
    if let Some(stored) = NpyType::ALL.into_iter().find(matches) {
        return Ok((
            stored,
            descr.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' }),
        ));
    }
    let (what, way_out) = match code.chars().next() {
        Some('c') => ("complex long doubles", "save `.astype('complex128')` instead"),
        Some('O') => ("Python objects", "convert them with `astype` before saving"),
        Some('S' | 'U' | 'a') => ("strings", "convert them with `astype` before saving"),
        Some('M' | 'm') => ("dates or durations", "save `.astype('int64')` instead"),
        Some('f') => ("long doubles", "save `.astype('float64')` instead"),
        Some('V') => ("raw bytes, as bfloat16 is saved", "save `.astype('float32')` instead"),
        _ => ("an unknown type", "save booleans or numbers"),
    };
    Err(error!(Format, "it holds {what} ({descr:?}), which no array can; {way_out}"))
}

/// Reads the few Python literals that a header of plain numbers has.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn header(mut self) -> Result<Header> {
        let (mut element, mut fortran_order, mut shape) = (None, None, None);
        self.sequence("{", "}", |parser| {
            let key = parser.string()?;
            parser.expect(":")?;
            match key {
                "descr" => element = Some(parser.descr()?),
                "fortran_order" => fortran_order = Some(parser.boolean()?),
                "shape" => shape = Some(parser.shape()?),
                _ => return Err(error!(Format, "its header has the unknown key {key:?}")),
            }
            Ok(())
        })?;
        if !self.rest.trim().is_empty() {
            return Err(self.unexpected("nothing more"));
        }
        let missing = |key| error!(Format, "its header has no '{key}'");
        let (stored, swapped) = element.ok_or_else(|| missing("descr"))?;
        Ok(Header {
            stored,
            dtype: stored.dtype(),
            swapped,
            fortran_order: fortran_order.ok_or_else(|| missing("fortran_order"))?,
            shape: shape.ok_or_else(|| missing("shape"))?,
        })
    }

    fn descr(&mut self) -> Result<(NpyType, bool)> {
        ensure!(
            !self.eat("[") && !self.eat("("),
            Format,
            "it holds structured records, which no array can; save each field separately"
        );
        element_type(self.string()?)
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        let mut shape = Vec::new();
        self.sequence("(", ")", |parser| parser.length().map(|len| shape.push(len)))?;
        Ok(shape)
    }

    fn length(&mut self) -> Result<usize> {
        let text = self.rest.trim_start();
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let len = text[..text.len() - rest.len()].parse();
        let len = len.map_err(|_| self.unexpected("a length from 0 to 2^64 - 1"))?;
        // Python 2 marks long integers.
        self.rest = rest.strip_prefix('L').unwrap_or(rest);
        Ok(len)
    }

    fn boolean(&mut self) -> Result<bool> {
        let value = self.eat("True");
        if value || self.eat("False") { Ok(value) } else { Err(self.unexpected("True or False")) }
    }

    fn string(&mut self) -> Result<&'a str> {
        let text = self.rest.trim_start();
        let quoted = |quote: char| text.strip_prefix(quote)?.split_once(quote);
        let (string, rest) =
            quoted('\'').or_else(|| quoted('"')).ok_or_else(|| self.unexpected("a string"))?;
        self.rest = rest;
        Ok(string)
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    fn sequence(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found: String = self.rest.trim().chars().take(30).collect();
        error!(Format, "its header is damaged: expected {wanted} at {found:?}")
    }
}
