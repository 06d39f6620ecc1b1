//! The part of a row that a thread has at one time, and the tree that joins it.

/// The neighbouring elements that a thread moves at once: 16 bytes of `f32`.
pub const PACKET: usize = 4;

/// A thread's packets in each tile: enough loads in flight to keep memory busy.
pub const PACKETS: usize = 4;

pub const ITEMS: usize = PACKETS * PACKET;

/// The elements of a full warp, which are joined as one balanced tree.
pub const RUN: usize = 32 * ITEMS;

/// A thread's values in one tile, with `None` past the end of the row.
pub type Items<T> = [Option<T>; ITEMS];

/// One value for each of a thread's packets.
pub type Packets<T> = [Option<T>; PACKETS];

/// Where a thread's items stand in the row.
#[derive(Clone, Copy)]
pub struct Tile {
    /// The position of the first.
    pub start: usize,
    /// The distance between two packets.
    pub spacing: u32,
    /// The elements from `start` on, or `None` if no item is missing. That is a constant wherever a
    /// tile is used, so whole tiles take no checks.
    pub room: Option<u32>,
}

impl Tile {
    #[inline(always)]
    pub fn position(self, item: usize) -> Option<usize> {
        let offset = (item / PACKET) as u32 * self.spacing + (item % PACKET) as u32;
        self.room.is_none_or(|room| offset < room).then_some(self.start + offset as usize)
    }
}

/// Unlike `array::from_fn` this is always inlined, which keeps the array in registers.
#[inline(always)]
pub fn each<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> Option<T>) -> [Option<T>; N] {
    let mut items = [None; N];
    for (i, slot) in items.iter_mut().enumerate() {
        *slot = item(i);
    }
    items
}

/// Joins those of the two that exist.
#[inline(always)]
pub fn joined<T>(left: Option<T>, right: Option<T>, join: &impl Fn(T, T) -> T) -> Option<T> {
    match (left, right) {
        (Some(left), Some(right)) => Some(join(left, right)),
        (left, None) => left,
        (None, right) => right,
    }
}

/// The two levels of the tree that join four neighbouring parts. Returns each of `inner` with the
/// parts before its own joined on, and the total.
#[inline(always)]
pub fn join_parts<T: Copy>(
    parts: Packets<T>,
    inner: Packets<T>,
    join: &impl Fn(T, T) -> T,
) -> (Packets<T>, Option<T>) {
    let half = joined(parts[0], parts[1], join);
    let before = [
        inner[0],
        joined(parts[0], inner[1], join),
        joined(half, inner[2], join),
        joined(half, joined(parts[2], inner[3], join), join),
    ];
    (before, joined(half, joined(parts[2], parts[3], join), join))
}
