//! The memory through which the blocks of a single-pass kernel tell each other their totals.

use cuda_std::__private::Divisor;
use cuprum_kernels::reduce::board::Board;
use cuprum_kernels::reduce::chain::Chain;
use cuprum_kernels::scan::CHUNK;

use crate::array::Untyped;
use crate::{DType, Device, Result};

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

/// The chain over rows of so many spans, and its [`board`].
pub(crate) fn chain(
    device: Device,
    [rows, spans]: [usize; 2],
    total: DType,
) -> Result<(Chain, Untyped)> {
    let (spans_per_row, totals_per_row) = (Divisor::new(spans as u64), tree_len(spans));
    let board = board(device, rows * totals_per_row, total)?;
    Ok((Chain { board: Board(board.address()), spans_per_row, totals_per_row }, board))
}
