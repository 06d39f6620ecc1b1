//! Joins that a copy for each part would make slow on a GPU: of many small parts, which would cost
//! a launch each, and of narrow ones, which would each touch every sector of the output.
//!
//! The axes before the joined one count as rows, and the rest as columns.

use cuda_std::__private::Divisor;
use cuprum_kernels::join::{self, Join, Matrix, PARTS, SHARE, TILE_BYTES, pitch};
use cuprum_kernels::walk::THREADS;

use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::engine::walk::instance;
use crate::{Complex, Grid, Result};

/// The least that memory moves.
const SECTOR: usize = 32;

/// Up to this many parts are copied one by one, so that each fuses with what computes it.
const FEW_WIDE: usize = 8;
const FEW_NARROW: usize = 2;

/// The bytes of a part whose copy takes longer than its launch.
const LARGE: usize = 8 << 20;

pub struct Batch {
    /// As a matrix.
    out: Untyped,
    is_narrow: bool,
}

impl Batch {
    /// The way to join `count` parts along `axis` of `out`, if it beats a copy for each.
    pub fn new(out: &Untyped, axis: usize, count: usize) -> Result<Option<Self>> {
        let len = out.layout.len();
        if out.device().is_cpu() || len == 0 {
            return Ok(None);
        }
        let rows: usize = out.shape()[..axis].iter().product();
        let part_bytes = len * out.dtype.size() / count;
        // A single element of 16 bytes is half a sector, which is not worth a tile.
        let is_narrow = part_bytes / rows < SECTOR && rows >= SECTOR && out.dtype.size() < 16;
        let pays =
            if is_narrow { count > FEW_NARROW } else { count > FEW_WIDE && part_bytes < LARGE };
        let matrix = if pays { out.layout.reshaped(&[rows, len / rows])? } else { None };
        Ok(matrix.map(|layout| Self { out: out.view(layout), is_narrow }))
    }

    /// The parts must make up the output, and be apart from it.
    pub fn write(&self, parts: &[&Untyped]) -> Result<()> {
        let mut start = 0;
        for parts in parts.chunks(PARTS) {
            start += self.launch(start, parts)?;
        }
        Ok(())
    }

    /// Copies parts to the columns from `start`, and returns how many those are.
    fn launch(&self, start: usize, parts: &[&Untyped]) -> Result<usize> {
        let (rows, size) = (self.out.shape()[0], self.out.dtype.size());
        let width = |part: &Untyped| part.layout.len() / rows;
        let strided = parts.iter().filter(|part| !part.layout.is_contiguous());
        let reshaped = strided.map(|part| part.reshape(&[rows, width(part)]));
        let reshaped = reshaped.collect::<Result<Vec<_>>>()?;
        let mut reshaped = reshaped.iter();

        let (mut ends, mut matrices, mut columns) = ([0; PARTS], [Matrix::default(); PARTS], 0);
        let mut accesses = Vec::with_capacity(parts.len() + 1);
        for (i, &part) in parts.iter().enumerate() {
            let (part, strides) = match part.layout.is_contiguous() {
                true => (part, &[width(part) as isize, 1][..]),
                false => reshaped.next().map(|it| (it, it.layout.strides())).expect("it is listed"),
            };
            let own = matrix(part, strides);
            matrices[i] = Matrix { address: own.at(0, (columns as u64).wrapping_neg()), ..own };
            columns += width(part);
            ends[i] = columns as u64;
            accesses.push(part.read());
        }
        if columns == 0 {
            return Ok(0);
        }
        let out = self.out.view(self.out.layout.narrowed(1, start..start + columns));
        accesses.push(out.overwrite());

        let (dtype, threads, widest) = (out.as_bits().dtype, THREADS as usize, TILE_BYTES / size);
        let tiles = columns.div_ceil(widest);
        let (kernel, grid) = match self.is_narrow {
            true => (
                instance!(join::join_narrow, Join, dtype, [u8, u16, u32, u64]),
                Grid::new(tiles * rows.div_ceil(threads), threads)
                    .shared_memory(columns.min(widest) * pitch(size) * size),
            ),
            false => (
                instance!(join::join_wide, Join, dtype, [u8, u16, u32, u64, Complex<f64>]),
                Grid::new((rows * columns).div_ceil(SHARE), threads),
            ),
        };
        let job = Join {
            out: matrix(&out, out.layout.strides()),
            rows: rows as u64,
            columns: Divisor::new(columns as u64),
            tiles: tiles as u32,
            count: parts.len() as u32,
            ends,
            parts: matrices,
        };
        // SAFETY: the job describes exactly those arrays, and the output is apart from the others.
        unsafe { launch_with(out.device(), kernel, grid, &job, &accesses) }.map(|()| columns)
    }
}

fn matrix(array: &Untyped, strides: &[isize]) -> Matrix {
    let bytes = |axis: usize| (strides[axis] * array.dtype.size() as isize) as u64;
    Matrix { address: array.address(), row_step: bytes(0), column_step: bytes(1) }
}
