//! Keeps zero bytes out of compressed data, which grows by under 1%.

/// Stands before a 0 or a 1, which is then written one higher.
const ESCAPE: u8 = 1;

pub(crate) fn zeros(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        if byte <= ESCAPE {
            out.extend([ESCAPE, byte + 1]);
        } else {
            out.push(byte);
        }
    }
    out
}

/// Damage is left for the stream's checksum to find.
pub(crate) fn undo(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.iter();
    let next = || match *bytes.next()? {
        ESCAPE => Some(bytes.next()?.wrapping_sub(1)),
        byte => Some(byte),
    };
    std::iter::from_fn(next).collect()
}
