//! Running sums and products.

use cuda_std::__private::Divisor;
use cuda_std::warp::WARP_SIZE;
use cuprum_kernels::arithmetic::mul;
use cuprum_kernels::reduce::chained_scan::{ChainedScan, SPAN, WARPS, scan_chained, shared_bytes};
use cuprum_kernels::scan::{self, CHUNK, Scan, THREADS, TILE};
use smallvec::SmallVec;

use crate::array::Untyped;
use crate::array::types::{component, is_narrow_integer, wider};
use crate::engine::axes::resolve;
use crate::engine::builtin::apply_into;
use crate::engine::grid::launch_with;
use crate::engine::operand::Input;
use crate::engine::walk::instance;
use crate::runtime::Access;
use crate::{AnyElement, Array, AxisIndex, DType, Grid, Result, bf16, f16};

/// An axis longer than this is cut into full chunks, at every level. It fills half of a warp's span,
/// and so can take the single pass.
const LONG: usize = SPAN / 2;

/// The instance of a scan for elements of a type.
macro_rules! of_any_type {
    ($kernel:ty, $job:ty, $dtype:expr) => {
        instance!($kernel, $job, $dtype, [bool, u8, i32, u32, i64, u64, f16, bf16, f32, f64])
    };
}

impl<T: AnyElement> Array<T> {
    /// The running sums of the elements in row-major order, as a one-dimensional array.
    ///
    /// See [`cumsum_axis`](Self::cumsum_axis) for the types and the rounding.
    pub fn cumsum(&self) -> Result<Array<T::Summed>> {
        self.reshape([self.len()])?.cumsum_axis(0)
    }

    /// The running sums along `axis`, in an array of the same shape.
    ///
    /// Integers and `bool` add up in 64 bits, and the half types in `f32`. Floats are added in a
    /// tree that the axis's length alone decides, so every device gives the same bits and rounding
    /// errors stay small. The price: a sum can round to just below the one before it even though
    /// no element is negative.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[1u8, 2, 3, 200, 200, 200])?.reshape([2, 3])?;
    /// assert_eq!(x.cumsum_axis(1)?.to_vec()?, [1u64, 3, 6, 200, 400, 600]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn cumsum_axis(&self, axis: usize) -> Result<Array<T::Summed>> {
        let mut out =
            Array::from_raw(Untyped::empty(self.device(), T::Summed::ELEMENT_TYPE, self.shape())?);
        cumsum_into(&mut out, self, axis)?;
        Ok(out)
    }

    /// The running products of the elements in row-major order, as a one-dimensional array.
    pub fn cumprod(&self) -> Result<Array<T::Summed>> {
        self.flatten()?.cumprod_axis(0)
    }

    /// The running products along `axis`, in the types and the order of
    /// [`cumsum_axis`](Self::cumsum_axis). So a stretch of floats whose own product overflows gives
    /// infinity or NaN, even after small factors.
    pub fn cumprod_axis(&self, axis: impl AxisIndex) -> Result<Array<T::Summed>> {
        let mut out =
            Array::from_raw(Untyped::empty(self.device(), T::Summed::ELEMENT_TYPE, self.shape())?);
        cumprod_into(&mut out, self, axis)?;
        Ok(out)
    }
}

/// [`Array::cumsum_axis`], into `out`, which must have the shape of `x`.
pub fn cumsum_into<T: AnyElement>(
    out: &mut Array<T::Summed>,
    x: &Array<T>,
    axis: usize,
) -> Result<()> {
    x.raw.layout.check_axis(axis)?;
    scan(&out.raw, &x.raw, axis, false)
}

/// [`Array::cumprod_axis`], into `out`, which must have the shape of `x`.
pub fn cumprod_into<T: AnyElement>(
    out: &mut Array<T::Summed>,
    x: &Array<T>,
    axis: impl AxisIndex,
) -> Result<()> {
    scan(&out.raw, &x.raw, resolve("cumprod", axis, x.shape())?, true)
}

fn scan(out: &Untyped, x: &Untyped, axis: usize, multiplies: bool) -> Result<()> {
    let operation = if multiplies { "cumprod" } else { "cumsum" };
    let device = Untyped::common_device(operation, [x, out])?;
    out.ensure_result(operation, x.shape())?;
    if x.layout.len() == 0 {
        return Ok(());
    }
    if is_narrow_integer(x.dtype) {
        return scan(out, &x.cast(wider(x.dtype))?, axis, multiplies);
    }
    if x.dtype.is_complex() && multiplies {
        return out.assign(Input::Array(&products_by_doubling(x, axis)?));
    }
    // A complex number's parts add up as two neighbouring lines.
    let parts = if x.dtype.is_complex() { 2 } else { 1 };
    let inner = parts * x.shape()[axis + 1..].iter().product::<usize>();
    let total = wider(component(out.dtype));
    // Staging makes a GPU's accesses coalesce. A CPU needs none, and pays dearly for barriers.
    let staged = !device.is_cpu() && inner < WARP_SIZE as usize;
    let lines = Lines::new(x.shape()[axis], inner, total, staged, multiplies);
    let x = if x.may_overlap(out) { x.copy()? } else { x.contiguous()? };
    let real = |it: &Untyped| {
        if parts == 2 { it.interleaved(&[2 * it.layout.len()]) } else { Ok(it.clone()) }
    };
    if out.layout.is_contiguous() {
        return lines.scan(&real(out)?, &real(&x)?);
    }
    let packed = Untyped::empty(device, out.dtype, out.shape())?;
    lines.scan(&real(&packed)?, &real(&x)?)?;
    out.assign(Input::Array(&packed))
}

/// Running products of a type with no scan kernel: each pass doubles the factors in every element.
fn products_by_doubling(x: &Untyped, axis: usize) -> Result<Untyped> {
    let (products, len) = (x.copy()?, x.shape()[axis]);
    let part = |range| products.view(products.layout.narrowed(axis, range));
    for step in (0..len.next_power_of_two().ilog2()).map(|pass| 1 << pass) {
        let (earlier, later) = (part(0..len - step), part(step..len));
        apply_into(mul::INSTANCES, &later, &[Input::Array(&earlier), Input::Array(&later)])?;
    }
    Ok(products)
}

/// How to scan contiguous arrays, seen as `[outer, len, inner]`.
#[derive(Clone, Copy)]
struct Lines {
    len: usize,
    inner: usize,
    total: DType,
    staged: bool,
    multiplies: bool,
    /// Whether the user's axis is [`LONG`].
    is_long: bool,
    /// Whether the elements are chunks' totals, which become their carries.
    is_exclusive: bool,
}

impl Lines {
    fn new(len: usize, inner: usize, total: DType, staged: bool, multiplies: bool) -> Self {
        Self { len, inner, total, staged, multiplies, is_long: len > LONG, is_exclusive: false }
    }

    /// The arrays must be contiguous, apart, not empty, and of one shape.
    fn scan(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let chunks = self.len.div_ceil(CHUNK);
        if self.is_long && self.staged && self.inner == 1 {
            return self.single_pass(out, x);
        } else if chunks == 1 {
            return self.pass(x, None, Some(out));
        }
        let scratch =
            || Untyped::empty(x.device(), self.total, &[x.layout.len() / self.len * chunks]);
        let (totals, carries) = (scratch()?, scratch()?);
        self.pass(x, Some(&totals), None)?;
        Self { len: chunks, is_exclusive: true, ..self }.scan(&carries, &totals)?;
        self.pass(x, Some(&carries), Some(out))
    }

    fn single_pass(self, out: &Untyped, x: &Untyped) -> Result<()> {
        let (rows, spans) = (x.layout.len() / self.len, self.len.div_ceil(SPAN));
        let levels = std::iter::successors(Some(spans), |nodes| Some(nodes.div_ceil(CHUNK)));
        let totals_per_row = levels.take_while(|&nodes| nodes > 1).sum();
        let words = 1 + rows * totals_per_row * (self.total.size() / size_of::<u32>());
        let board = Untyped::empty(x.device(), DType::U64, &[words])?;
        let job = ChainedScan {
            input: x.address(),
            output: out.address(),
            board: board.address(),
            rows,
            len: self.len,
            spans_per_row: Divisor::new(spans as u64),
            totals_per_row,
            multiplies: self.multiplies,
        };
        let kernel = of_any_type!(scan_chained, ChainedScan, x.dtype);
        let grid = Grid::new((rows * spans).div_ceil(WARPS), THREADS as usize)
            .shared_memory(shared_bytes(self.total.size()));
        // Unwritten memory is cleared before an update, in each launch of a graph too.
        let accesses = [x.read(), board.update(), out.overwrite()];
        // SAFETY: the job describes exactly those arrays, which are apart.
        unsafe { launch_with(x.device(), kernel, grid, &job, &accesses) }
    }

    /// Writes `out` if there is one, and otherwise `totals`.
    fn pass(self, x: &Untyped, totals: Option<&Untyped>, out: Option<&Untyped>) -> Result<()> {
        let Self { len, inner, .. } = self;
        let chunks = len.div_ceil(CHUNK);
        // Chunks of about equal length keep the tiles full.
        let chunk_len = if self.is_long { len.min(CHUNK) } else { len.div_ceil(chunks) };
        let job = Scan {
            input: x.address(),
            output: out.map_or(0, Untyped::address),
            totals: totals.map_or(0, Untyped::address),
            len,
            inner: Divisor::new(inner as u64),
            chunks: Divisor::new(chunks as u64),
            chunk_len,
            groups: x.layout.len() / (len * inner) * chunks,
            groups_per_block: TILE / (chunk_len * inner),
            multiplies: self.multiplies,
            is_exclusive: self.is_exclusive,
        };
        let (kernel, blocks) = match self.staged {
            true => (
                of_any_type!(scan::scan_staged, Scan, x.dtype),
                job.groups.div_ceil(job.groups_per_block),
            ),
            false => (
                of_any_type!(scan::scan_direct, Scan, x.dtype),
                (job.groups * inner).div_ceil(THREADS as usize),
            ),
        };
        let totals = totals.map(if out.is_some() { Untyped::read } else { Untyped::overwrite });
        let accesses: SmallVec<[Access<'_>; 3]> =
            [Some(x.read()), totals, out.map(Untyped::overwrite)].into_iter().flatten().collect();
        // SAFETY: the job describes exactly those arrays, which are apart.
        unsafe {
            launch_with(x.device(), kernel, Grid::new(blocks, THREADS as usize), &job, &accesses)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Element};

    fn staged<T: Element>(x: &Array<T>) -> Result<Vec<T::Sum>> {
        let out = Array::empty(x.shape())?;
        Lines::new(x.shape()[1], x.shape()[2], T::Total::DTYPE, true, false)
            .scan(&out.raw, &x.raw)?;
        out.to_vec()
    }

    /// Without a GPU, nothing else runs the staged and the chained kernel on the CPU.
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
        ];
        Device::cpu().scope(|| {
            for shape in shapes {
                let values: Vec<f32> =
                    (0..shape.iter().product()).map(|i: usize| (i as f32).sin() * 100.0).collect();
                let x = Array::from_slice(&values)?.reshape(shape)?;
                assert_eq!(staged(&x)?, x.cumsum_axis(1)?.to_vec()?, "{shape:?}");
                let (bytes, halves) = (x.cast::<u8>()?, x.cast::<f16>()?);
                assert_eq!(staged(&bytes)?, bytes.cumsum_axis(1)?.to_vec()?, "{shape:?}");
                assert_eq!(staged(&halves)?, halves.cumsum_axis(1)?.to_vec()?, "{shape:?}");
            }
            Ok(())
        })
    }
}
