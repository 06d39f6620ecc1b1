//! The memory through which the blocks of a single-pass kernel tell each other their totals.

use cuda_std::__private::Divisor;
use cuprum_kernels::reduce::board::Board;
use cuprum_kernels::reduce::chain::{Chain, SPAN, WARPS};
use cuprum_kernels::scan::{CHUNK, THREADS};

use crate::array::Untyped;
use crate::{DType, Device, Grid, Result};

/// The nodes of the tree over so many leaves, but for its root.
pub(crate) fn tree_len(leaves: usize) -> usize {
    let levels = std::iter::successors(Some(leaves), |nodes| Some(nodes.div_ceil(CHUNK)));
    levels.take_while(|&nodes| nodes > 1).sum()
}

/// A board for so many totals. Launch with its `update`: unwritten memory is cleared before one, in each
/// launch of a graph too.
pub(crate) fn board(device: Device, totals: usize, total: DType) -> Result<Untyped> {
    Untyped::empty(device, DType::U64, &[Board::len(totals, total.size())])
}

/// The chain over rows of `len` elements, its [`board`], and a grid that covers its spans.
pub(crate) fn chain(
    device: Device,
    [rows, len]: [usize; 2],
    total: DType,
) -> Result<(Chain, Untyped, Grid)> {
    let spans = len.div_ceil(SPAN);
    let (spans_per_row, totals_per_row) = (Divisor::new(spans as u64), tree_len(spans));
    let board = board(device, rows * totals_per_row, total)?;
    let chain = Chain { board: Board(board.address()), spans_per_row, totals_per_row };
    Ok((chain, board, Grid::new((rows * spans).div_ceil(WARPS), THREADS as usize)))
}
