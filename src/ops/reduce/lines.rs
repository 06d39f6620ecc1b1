//! Which kernel scans the lines of a contiguous array, and how it is launched.

use cuda_std::__private::Divisor;
use cuprum_kernels::reduce::board::Board;
use cuprum_kernels::reduce::chain::{LANES, WARPS};
use cuprum_kernels::reduce::chained_scan::{self, ChainedScan, SPAN, most_interleaved, warp_bytes};
use cuprum_kernels::reduce::column_scan::{ColumnScan, STRIP, scan_columns};
use cuprum_kernels::scan::{self, CHUNK, Join, Scan, THREADS, TILE};
use smallvec::SmallVec;

use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::engine::look_back;
use crate::engine::walk::instance;
use crate::runtime::Access;
use crate::{DType, Grid, Result, bf16, f16};

/// An axis longer than this is cut into full chunks, at every level. It fills half of a warp's span.
const LONG: usize = SPAN / 2;

/// The instance of a scan for elements of a type.
macro_rules! of_any_type {
    ($kernel:ty, $job:ty, $dtype:expr) => {
        instance!($kernel, $job, $dtype, [bool, u8, i32, u32, i64, u64, f16, bf16, f32, f64])
    };
}

/// How to scan arrays that are seen as `[outer, len, inner]`. They must be contiguous, apart, not empty,
/// and of one shape.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    len: usize,
    inner: usize,
    total: DType,
    join: Join,
    /// Whether the user's axis is [`LONG`].
    is_long: bool,
    /// Whether the elements are chunks' totals, which become their carries.
    is_exclusive: bool,
}

impl Lines {
    pub(super) fn new(len: usize, inner: usize, total: DType, join: Join) -> Self {
        Self { len, inner, total, join, is_long: len > LONG, is_exclusive: false }
    }

    pub(super) fn scan(self, out: &Untyped, x: &Untyped) -> Result<()> {
        if x.device().is_cpu() { self.two_passes(out, x) } else { self.one_pass(out, x) }
    }

    fn chunks(self) -> usize {
        self.len.div_ceil(CHUNK)
    }

    /// On an axis that is not long, chunks of about equal length keep the threads evenly busy.
    fn chunk_len(self) -> usize {
        if self.is_long { self.len.min(CHUNK) } else { self.len.div_ceil(self.chunks()) }
    }

    fn outer(self, x: &Untyped) -> usize {
        x.layout.len() / (self.len * self.inner)
    }

    fn one_pass(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let fits_a_tile = !self.is_long && self.len * self.inner <= TILE;
        if self.inner < LANES && fits_a_tile {
            self.staged(out, x)
        } else if self.chunks() == 1 {
            self.direct(x, None, Some(out))
        } else if self.is_long && self.inner <= most_interleaved(self.total.size()) {
            self.chained(out, x)
        } else {
            self.columns(out, x)
        }
    }

    fn two_passes(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let chunks = self.chunks();
        if chunks == 1 {
            return self.direct(x, None, Some(out));
        }
        let scratch =
            || Untyped::empty(x.device(), self.total, &[x.layout.len() / self.len * chunks]);
        let (totals, carries) = (scratch()?, scratch()?);
        self.direct(x, Some(&totals), None)?;
        Self { len: chunks, is_exclusive: true, ..self }.two_passes(&carries, &totals)?;
        self.direct(x, Some(&carries), Some(out))
    }

    fn job(self, x: &Untyped, totals: Option<&Untyped>, out: Option<&Untyped>) -> Scan {
        Scan {
            input: x.address(),
            output: out.map_or(0, Untyped::address),
            totals: totals.map_or(0, Untyped::address),
            len: self.len,
            inner: Divisor::new(self.inner as u64),
            chunks: Divisor::new(self.chunks() as u64),
            chunk_len: self.chunk_len(),
            groups: self.outer(x) * self.chunks(),
            groups_per_block: TILE / (self.len * self.inner) * self.chunks(),
            join: self.join,
            is_exclusive: self.is_exclusive,
        }
    }

    /// Writes `out` if there is one, and otherwise `totals`.
    fn direct(self, x: &Untyped, totals: Option<&Untyped>, out: Option<&Untyped>) -> Result<()> {
        let job = self.job(x, totals, out);
        let kernel = of_any_type!(scan::scan_direct, Scan, x.dtype);
        let grid = Grid::covering(job.groups * self.inner, THREADS as usize);
        let totals = totals.map(if out.is_some() { Untyped::read } else { Untyped::overwrite });
        let accesses: SmallVec<[Access<'_>; 3]> =
            [Some(x.read()), totals, out.map(Untyped::overwrite)].into_iter().flatten().collect();
        // SAFETY: the job describes exactly those arrays, which are apart.
        unsafe { launch_with(x.device(), kernel, grid, &job, &accesses) }
    }

    fn staged(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let job = self.job(x, None, Some(out));
        let kernel = of_any_type!(scan::scan_staged, Scan, x.dtype);
        let grid = Grid::new(job.groups.div_ceil(job.groups_per_block), THREADS as usize);
        // SAFETY: the job describes exactly those arrays, which are apart.
        unsafe { launch_with(x.device(), kernel, grid, &job, &[x.read(), out.overwrite()]) }
    }

    fn chained(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let (outer, Self { len, inner, join, .. }) = (self.outer(x), self);
        let spans = len.div_ceil(SPAN);
        let (chain, board) = look_back::chain(x.device(), [outer * inner, spans], self.total)?;
        let (input, output) = (x.address(), out.address());
        let lines = (inner as u32).try_into().expect("the arrays are not empty");
        let job = ChainedScan { input, output, chain, outer, len, inner: lines, join };
        let (kernel, warps) = match inner {
            1 => (of_any_type!(chained_scan::scan_chained, ChainedScan, x.dtype), WARPS),
            _ => (of_any_type!(chained_scan::scan_interleaved, ChainedScan, x.dtype), inner),
        };
        let grid = Grid::new((outer * inner * spans).div_ceil(warps), warps * LANES)
            .shared_memory(warps * warp_bytes(self.total.size()));
        let accesses = [x.read(), board.update(), out.overwrite()];
        // SAFETY: the job describes exactly those arrays, which are apart.
        unsafe { launch_with(x.device(), kernel, grid, &job, &accesses) }
    }

    fn columns(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let (outer, chunks) = (self.outer(x), self.chunks());
        let (lines, strips) = (outer * self.inner, chunks.div_ceil(STRIP as usize));
        let totals_per_line = if strips > 1 { look_back::tree_len(chunks) } else { 0 };
        let board = look_back::board(x.device(), lines * totals_per_line, self.total)?;
        let job = ColumnScan {
            input: x.address(),
            output: out.address(),
            board: Board(board.address()),
            totals_per_line,
            outer,
            len: self.len,
            inner: Divisor::new(self.inner as u64),
            chunks: u32::try_from(chunks).expect("no card holds two lines of 2³⁷ elements"),
            chunk_len: self.chunk_len(),
            strips_per_line: Divisor::new(strips as u64),
            join: self.join,
        };
        let kernel = of_any_type!(scan_columns, ColumnScan, x.dtype);
        let grid = Grid::new((lines * strips).div_ceil(LANES), chunks.min(STRIP as usize) * LANES);
        let accesses = [x.read(), board.update(), out.overwrite()];
        // SAFETY: the job describes exactly those arrays, which are apart.
        unsafe { launch_with(x.device(), kernel, grid, &job, &accesses) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Array, Device, Element};

    fn one_pass<T: Element>(x: &Array<T>) -> Result<Vec<T::Sum>> {
        let out = Array::empty(x.shape())?;
        Lines::new(x.shape()[1], x.shape()[2], T::Total::DTYPE, Join::Sum)
            .one_pass(&out.raw, &x.raw)?;
        out.to_vec()
    }

    /// Without a GPU, nothing else runs its kernels on the CPU.
    #[test]
    fn the_gpus_kernels_give_the_bits_of_the_direct_one() -> Result<()> {
        let shapes = [
            [1, 1, 1],
            [1, 67_001, 1],
            [5, 1025, 1],
            [3, 600, 1],
            [3000, 3, 1],
            [150, 33, 1],
            [70, 62, 2],
            [2, 1100, 31],
            [9, 500, 1],
            [3, 33, 70],
            [2, 300, 33],
            [1, 256, 40],
            [2, 33_100, 3],
            [2, 1500, 7],
            [1, 33_100, 14],
        ];
        Device::cpu().scope(|| {
            for shape in shapes {
                let values: Vec<f32> =
                    (0..shape.iter().product()).map(|i: usize| (i as f32).sin() * 100.0).collect();
                let x = Array::from_slice(&values)?.reshape(shape)?;
                assert_eq!(one_pass(&x)?, x.cumsum_axis(1)?.to_vec()?, "{shape:?}");
                let (bytes, halves) = (x.cast::<u8>()?, x.cast::<f16>()?);
                assert_eq!(one_pass(&bytes)?, bytes.cumsum_axis(1)?.to_vec()?, "{shape:?}");
                assert_eq!(one_pass(&halves)?, halves.cumsum_axis(1)?.to_vec()?, "{shape:?}");
            }
            Ok(())
        })
    }
}
