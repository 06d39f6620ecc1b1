//! A hash that, unlike std's, is the same in every Rust release: FNV-1a.

pub(crate) struct StableHash(u64);

impl StableHash {
    pub(crate) fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    /// Adds one field. A byte that UTF-8 never uses ends it, so that fields cannot run together.
    pub(crate) fn add(&mut self, field: impl AsRef<[u8]>) {
        for &byte in field.as_ref().iter().chain(&[0xff]) {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }

    pub(crate) fn finish(&self) -> u64 {
        self.0
    }
}

/// A file name that stands for these fields.
pub(crate) fn key(fields: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut hash = StableHash::new();
    fields.into_iter().for_each(|field| hash.add(field.as_ref()));
    format!("{:016x}", hash.finish())
}
