use std::collections::{BTreeMap, HashMap};

use crate::{Kernel, MAGIC, escape};

/// A look-up inflates a whole chunk, which takes well under a millisecond at this size. Larger chunks would gain
/// little, as deflate looks back only 32 KiB.
const CHUNK_BYTES: usize = 256 << 10;

/// Higher levels take several times as long on PTX and save a few percent.
const COMPRESSION_LEVEL: u8 = 6;

/// Collects kernels into an [`Archive`](crate::Archive).
///
/// The bytes depend only on the contents, not on the order in which they were inserted.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    unavailable: String,
    kernels: BTreeMap<(String, String), Kernel>,
}

impl Writer {
    /// An empty archive.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores the kernel `entry` of `package`, replacing any of that name.
    pub fn insert(&mut self, package: &str, entry: &str, kernel: Kernel) {
        self.kernels.insert((package.to_owned(), entry.to_owned()), kernel);
    }

    /// Records why the kernels could not be compiled, and how to mend that.
    pub fn set_unavailable(&mut self, reason: impl Into<String>) {
        self.unavailable = reason.into();
    }

    /// Compresses the kernels and returns the archive.
    ///
    /// # Panics
    ///
    /// If a single kernel is 4 GiB or longer.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        put_bytes(&mut out, self.unavailable.as_bytes());

        let mut chunks: Vec<String> = Vec::new();
        // Kernels that share a module share its text.
        let mut places = HashMap::new();
        put_number(&mut out, self.kernels.len());
        for ((package, entry), Kernel { ptx, digest }) in &self.kernels {
            let (chunk, offset) = *places.entry(ptx).or_insert_with(|| append(&mut chunks, ptx));
            put_bytes(&mut out, package.as_bytes());
            put_bytes(&mut out, entry.as_bytes());
            put_number(&mut out, *digest as usize);
            put_number(&mut out, chunk);
            put_number(&mut out, offset);
            put_number(&mut out, ptx.len());
        }

        put_number(&mut out, chunks.len());
        for chunk in &chunks {
            let packed =
                miniz_oxide::deflate::compress_to_vec_zlib(chunk.as_bytes(), COMPRESSION_LEVEL);
            put_bytes(&mut out, &escape::zeros(&packed));
        }
        out.push(0);
        out
    }
}

/// Returns the number of the chunk that `ptx` goes into, and its offset there.
fn append(chunks: &mut Vec<String>, ptx: &str) -> (usize, usize) {
    if chunks.last().is_none_or(|chunk| chunk.len() + ptx.len() > CHUNK_BYTES) {
        chunks.push(String::new());
    }
    let last = chunks.len() - 1;
    chunks[last].push_str(ptx);
    (last, chunks[last].len() - ptx.len())
}

fn put_number(out: &mut Vec<u8>, number: usize) {
    let number = u32::try_from(number).expect("a kernel is shorter than 4 GiB");
    out.extend(format!("{number:08x}").bytes());
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len());
    out.extend_from_slice(bytes);
}
