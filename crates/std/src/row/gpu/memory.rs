//! Loading and storing a thread's part of a tile.

use crate::loops::{Cursor, Input, Mode, Outputs};
use crate::number::Element;
use crate::row::tile::{ITEMS, Items, PACKET, Tile, each};

/// The elements of `T` that one instruction moves.
const fn vector_len<T>() -> usize {
    if size_of::<T>() * PACKET > 16 { 16 / size_of::<T>() } else { PACKET }
}

/// Calls `access` with the address, first item and length of each vector or element of a tile.
#[inline(always)]
fn for_each_access<T>(row: *const T, tile: Tile, mut access: impl FnMut(Cursor, usize, usize)) {
    let len = vector_len::<T>();
    let is_aligned = row.addr().is_multiple_of(len * size_of::<T>());
    let cursor = |item: usize| {
        let packet =
            row.wrapping_add(tile.start).wrapping_add(item / PACKET * tile.spacing as usize);
        let address = packet.wrapping_add(item % PACKET) as u64;
        Cursor { address, mode: Mode::Vector, ..Cursor::default() }
    };
    // With no branch between them, the loads are all in flight at once.
    if is_aligned && tile.room.is_none() {
        for vector in 0..ITEMS / len {
            access(cursor(vector * len), vector * len, len);
        }
        return;
    }
    for vector in 0..ITEMS / len {
        let first = vector * len;
        if is_aligned && tile.position(first + len - 1).is_some() {
            access(cursor(first), first, len);
            continue;
        }
        for i in 0..len {
            if tile.position(first + i).is_some() {
                access(cursor(first + i), first + i, 1);
            }
        }
    }
}

/// # Safety
///
/// The tile must lie in the row that starts at `row`.
#[inline(always)]
pub unsafe fn load<T: Element>(row: *const T, tile: Tile) -> Items<T> {
    let mut values = [T::ZERO; ITEMS];
    for_each_access::<T>(
        row,
        tile,
        #[inline(always)]
        // SAFETY: the caller's promise; a vector is aligned and whole.
        |from, first, len| unsafe {
            let packet = <T as Input>::load(from, len, len);
            (0..len).for_each(|i| values[first + i] = <T as Input>::lane(&packet, i));
        },
    );
    each(|i| tile.position(i).map(|_| values[i]))
}

/// # Safety
///
/// As for [`load`], and nothing else may use those elements.
#[inline(always)]
pub unsafe fn store<T: Element>(row: *mut T, tile: Tile, items: Items<T>) {
    for_each_access::<T>(
        row,
        tile,
        #[inline(always)]
        |to, first, len| {
            let mut packets = Default::default();
            (0..len).for_each(|i| items[first + i].unwrap_or(T::ZERO).pack(&mut packets, i));
            // SAFETY: as in `load`.
            unsafe { <T as Outputs>::store(&packets, |_| to, len, len) };
        },
    );
}
