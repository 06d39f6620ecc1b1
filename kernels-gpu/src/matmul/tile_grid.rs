//! The tiles of one matrix that are computed, and their order.

use cuda_std::prelude::*;

/// The elements of a matrix on its main diagonal, and those below or above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

impl Triangle {
    pub fn transposed(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

/// A lower triangle of tiles, which may be empty, and a rectangle below it; or their transpose.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, DeviceCopy)]
pub struct TileGrid {
    /// The tiles on the triangle's diagonal.
    diagonal: u32,
    rows: u32,
    columns: u32,
    transposed: bool,
}

/// The quotient and the remainder. No divisor is zero. Saying so keeps out a call of the panic
/// handler, and with a call in the kernel ptxas will not raise a warpgroup's registers.
#[inline(always)]
pub(super) fn divide(number: u32, by: u32) -> (u32, u32) {
    (number / by.max(1), number % by.max(1))
}

impl TileGrid {
    /// Tasks go down bands of this many tiles, so those that run at once share operands in the L2
    /// cache. Even, so that the two blocks of a cluster have the same columns.
    const BAND: u32 = 16;

    /// All of so many tiles down and across; or, of square tiles, those that meet a triangle.
    pub fn new(down: u32, across: u32, triangle: Option<Triangle>) -> Self {
        let (diagonal, transposed) = (down.min(across), triangle == Some(Triangle::Upper));
        let rows = if transposed { across } else { down };
        match triangle {
            Some(_) => Self { diagonal, rows: rows - diagonal, columns: diagonal, transposed },
            None => Self { diagonal: 0, rows, columns: across, transposed },
        }
    }

    /// The rectangle that the triangle makes when its right part is turned over to fill the gap
    /// above its left part.
    #[inline(always)]
    fn folded(&self) -> (u32, u32) {
        (self.diagonal | 1, self.diagonal.div_ceil(2))
    }

    pub fn count(&self) -> usize {
        let (rows, columns) = self.folded();
        rows as usize * columns as usize + self.rows as usize * self.columns as usize
    }

    /// The row and the column of a tile.
    #[inline(always)]
    pub fn place(&self, number: u32) -> (u32, u32) {
        let (side, folded) = (self.diagonal, self.folded());
        let below = number.checked_sub(folded.0 * folded.1);
        let (rows, columns) = if below.is_some() { (self.rows, self.columns) } else { folded };
        let (band, within) = divide(below.unwrap_or(number), Self::BAND.min(rows) * columns);
        let top = band * Self::BAND;
        let (column, down) = divide(within, Self::BAND.min(rows - top));
        let (row, even) = (top + down, 1 - side % 2);
        let (row, column) = match below {
            Some(_) => (side + row, column),
            None if row >= column + even => (row - even, column),
            None => (side - 1 - row, side - even - column),
        };
        if self.transposed { (column, row) } else { (row, column) }
    }
}
