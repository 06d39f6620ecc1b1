//! How work is cut to fit the kernels.

use cuprum_kernels::linalg::line::WIDTH;
use cuprum_kernels::linalg::small::{THREADS, lanes, shared_len};

use super::matrices::Matrices;
use crate::Grid;

/// Where a recursion cuts more than [`WIDTH`] columns: near the middle, at a multiple of that, and of
/// a product's tiles if there are enough.
pub fn halved(len: usize) -> usize {
    (len / 2).next_multiple_of(if len > 8 * WIDTH { 2 * WIDTH } else { WIDTH })
}

/// The grid of a kernel that gives each small matrix a group of lanes.
pub fn small_grid(a: &Matrices) -> Grid {
    Grid::covering(a.count() * lanes(a.rows()), THREADS)
        .shared_memory(shared_len(a.rows()) * a.dtype.size())
}
