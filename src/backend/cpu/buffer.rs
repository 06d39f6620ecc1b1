//! Contiguous stand-ins for operands that are not.

use std::array::from_fn;
use std::mem::MaybeUninit;

use crate::backend::plan::Port;

/// Aligned for any accumulator.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(#[expect(dead_code, reason = "reached through addresses")] [u8; 128]);

/// Uninitialised scratch memory.
pub struct Buffer {
    address: u64,
    _lines: Vec<MaybeUninit<Line>>,
}

impl Buffer {
    pub fn new(bytes: usize) -> Self {
        let mut lines = Vec::<MaybeUninit<Line>>::with_capacity(bytes.div_ceil(size_of::<Line>()));
        Self { address: lines.as_mut_ptr() as u64, _lines: lines }
    }

    /// Room for `len` elements of an operand; for a scalar, that many copies of it.
    pub fn for_port(port: &Port, len: usize) -> Self {
        let bytes = port.kind.bytes();
        let buffer = Self::new(len * bytes);
        if port.scalar {
            let bits = port.bits();
            // SAFETY: a scalar is the first of those bytes, and the buffer has room.
            unsafe {
                copy(
                    Strided(buffer.address, bytes as i64),
                    Strided(&raw const bits as u64, 0),
                    bytes,
                    len,
                )
            };
        }
        buffer
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

/// An address, and the bytes from each element to the next.
#[derive(Clone, Copy)]
pub struct Strided(pub u64, pub i64);

/// Copies `len` elements of `bytes` bytes each.
///
/// # Safety
///
/// Both sides must be valid for that many, and apart.
pub unsafe fn copy(to: Strided, from: Strided, bytes: usize, len: usize) {
    #[inline(always)]
    unsafe fn each(
        Strided(to, to_step): Strided,
        Strided(from, from_step): Strided,
        bytes: usize,
        len: usize,
    ) {
        let at = |address: u64, step: i64, i: usize| {
            address.wrapping_add_signed(step * i as i64) as *mut u8
        };
        // SAFETY: the caller's promise.
        unsafe {
            match (to_step == bytes as i64, from_step) {
                (true, 0) => (0..len).for_each(|i| {
                    at(to, bytes as i64, i).copy_from_nonoverlapping(from as _, bytes)
                }),
                (true, step) if step == to_step => {
                    (to as *mut u8).copy_from_nonoverlapping(from as _, bytes * len)
                }
                _ => (0..len).for_each(|i| {
                    at(to, to_step, i).copy_from_nonoverlapping(at(from, from_step, i), bytes)
                }),
            }
        }
    }
    // SAFETY: the caller's promise. Constant sizes turn each copy into one move.
    unsafe {
        match bytes {
            1 => each(to, from, 1, len),
            2 => each(to, from, 2, len),
            4 => each(to, from, 4, len),
            8 => each(to, from, 8, len),
            16 => each(to, from, 16, len),
            _ => each(to, from, bytes, len),
        }
    }
}

/// The side of the squares that [`transpose`] turns in registers.
const TILE: usize = 4;

/// Packs `rows` rows of `columns` adjacent elements, column after column.
///
/// # Safety
///
/// Both sides must be valid for that many elements of `bytes` bytes, with no padding, and apart.
pub unsafe fn transpose(to: u64, from: Strided, bytes: usize, rows: usize, columns: usize) {
    let source = |row: usize, column: usize| {
        from.0.wrapping_add_signed(from.1 * row as i64) + (column * bytes) as u64
    };
    let target = |row: usize, column: usize| to + ((column * rows + row) * bytes) as u64;

    let tiled_columns = if bytes == size_of::<u32>() { columns - columns % TILE } else { 0 };
    let tiled_rows = rows - rows % TILE;
    for column in (0..tiled_columns).step_by(TILE) {
        let targets: [_; TILE] = from_fn(|i| target(0, column + i) as *mut u32);
        for row in (0..tiled_rows).step_by(TILE) {
            // SAFETY: the tile is inside both sides.
            unsafe {
                let tile = turned(from_fn(|i| *(source(row + i, column) as *const [u32; TILE])));
                (0..TILE).for_each(|i| *targets[i].add(row).cast() = tile[i]);
            }
        }
    }
    for column in 0..columns {
        let row = if column < tiled_columns { tiled_rows } else { 0 };
        let (to, from) =
            (Strided(target(row, column), bytes as i64), Strided(source(row, column), from.1));
        // SAFETY: the rest of the column is inside both sides.
        unsafe { copy(to, from, bytes, rows - row) };
    }
}

/// A tile's transpose. The compiler does not find these shuffles by itself.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn turned(tile: [[u32; TILE]; TILE]) -> [[u32; TILE]; TILE] {
    use std::arch::x86_64::{__m128, _MM_TRANSPOSE4_PS};
    // SAFETY: both types are 64 plain bytes, and every x86-64 processor has SSE.
    unsafe {
        let [mut a, mut b, mut c, mut d]: [__m128; TILE] = std::mem::transmute(tile);
        _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
        std::mem::transmute([a, b, c, d])
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn turned(tile: [[u32; TILE]; TILE]) -> [[u32; TILE]; TILE] {
    from_fn(|i| tile.map(|row| row[i]))
}
