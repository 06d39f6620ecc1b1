//! Moving elements between an array and a stream of bytes, in pieces.

use std::io::{Read, Write};

use super::{Header, NpyType, pieces};
use crate::array::types::component;
use crate::array::{Layout, Untyped, transfer};
use crate::runtime::capture;
use crate::{DType, Device, Error, Result};

/// The elements that `header` describes, as a contiguous array of `dtype` on the current device.
pub fn load(header: &Header, source: &mut dyn Read, dtype: DType) -> Result<Untyped> {
    // As with `from_slice`, a capture keeps the elements as a constant.
    let flat = capture::suspended(|| upload(header, source))?;
    let mut shape = header.shape.clone();
    let stored = if header.fortran_order {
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

/// The elements, in the file's order.
fn upload(header: &Header, source: &mut dyn Read) -> Result<Untyped> {
    let Header { stored, dtype, swapped, .. } = *header;
    assert_eq!(dtype.size(), stored.size());
    let len = header.shape.iter().product();
    let flat = Untyped::empty(Device::current()?, dtype, &[len])?;
    let mut bytes = Vec::new();
    for piece in pieces(len) {
        bytes.resize(piece.len() * stored.size(), 0);
        source.read_exact(&mut bytes).map_err(Error::io)?;
        if swapped {
            swap_bytes(&mut bytes, component(dtype).size());
        }
        if stored == NpyType::Bool {
            // NumPy takes any byte but 0 for true; Rust allows only 1.
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        // SAFETY: those are the piece's elements, and any bits are valid in the other types.
        unsafe { transfer::write(&flat.view(flat.layout.narrowed(0, piece)), bytes.as_ptr())? };
    }
    Ok(flat)
}

/// Waits for the elements, and writes them in row-major order and this machine's byte order.
pub fn write_elements(array: &Untyped, output: &mut dyn Write) -> Result<()> {
    let flat = array.packed_for_host()?.reshape(&[array.layout.len()])?;
    let mut bytes = Vec::new();
    for piece in pieces(flat.layout.len()) {
        bytes.resize(piece.len() * flat.dtype.size(), 0);
        // SAFETY: `bytes` has room for the piece.
        unsafe { transfer::read(bytes.as_mut_ptr(), &flat.view(flat.layout.narrowed(0, piece)))? };
        output.write_all(&bytes).map_err(Error::io)?;
    }
    Ok(())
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
