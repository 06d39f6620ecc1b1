//! Histograms, and counts of small integers.

use cuda_std::warp::WARP_SIZE;
use cuprum_kernels::sort::stretch::COUNTERS;
use cuprum_kernels::sort::tally::{self, Edges, OUTSIDE, Tally};

use super::sets::one_row;
use crate::array::Untyped;
use crate::engine::builtin::apply;
use crate::engine::grid::launch_with;
use crate::engine::operand::{Input, Sealed};
use crate::engine::walk::instance;
use crate::error::ensure;
use crate::runtime::capture;
use crate::{Array, DType, Element, Integer, Number, Result};

/// Bins are numbered in 32 bits.
const MOST_BINS: usize = OUTSIDE as usize;

/// The edges that a block keeps in shared memory: with its counters, any card has room for them.
const THRESHOLD_BYTES: usize = 16 << 10;

impl<T: Element> Array<T> {
    /// How many elements fall into each of `bins` equal bins from `low` to `high`.
    ///
    /// The edges are those of [`linspace`](Self::linspace), in `f32` for `f32` and the half types and
    /// otherwise in `f64`: NumPy's, except that it rounds them to `f16` for `f16`. A bin includes its lower edge, and the last one both. NaN and
    /// values outside are left out. If `low` equals `high`, the bins reach 0.5 to each side.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[0.0f32, 0.2, 0.5, 1.0, 7.0])?;
    /// assert_eq!(x.histogram(2, 0.0, 1.0)?.to_vec()?, [2, 2]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn histogram(&self, bins: usize, low: f64, high: f64) -> Result<Array<u64>> {
        let edges = edges("histogram", T::DTYPE, bins, low, high)?;
        count(&as_floats(&self.raw)?, edges)
    }

    /// Like [`histogram`](Self::histogram), but adds up `weights`, which have this array's shape.
    /// Integers are added in 64 bits. Floats are added in `f64`; on a GPU, in no fixed order.
    pub fn histogram_weighted<W: Number>(
        &self,
        bins: usize,
        low: f64,
        high: f64,
        weights: &Array<W>,
    ) -> Result<Array<W::Sum>> {
        let edges = edges("histogram_weighted", T::DTYPE, bins, low, high)?;
        ensure_paired("histogram_weighted", &self.raw, &weights.raw)?;
        add_up(&bin_of_each(&self.raw, edges)?, weights, bins)
    }
}

impl<T: Integer> Array<T> {
    /// How often each of 0, 1, 2 … occurs, up to the greatest element, in at least `min_len` bins.
    /// A negative element is an error.
    ///
    /// The greatest must reach the host, so this waits, and a graph cannot capture it. It can capture
    /// `histogram(n, 0.0, n as f64)`.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[1, 3, 1])?;
    /// assert_eq!(x.bincount(0)?.to_vec()?, [0, 2, 0, 1]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn bincount(&self, min_len: usize) -> Result<Array<u64>> {
        let bins = self.bins("bincount", min_len)? as u32;
        let unsigned = match size_of::<T>() {
            ..4 => self.raw.cast(DType::U32)?,
            _ => self.raw.as_bits(),
        };
        count(&unsigned, Edges { bins, ..Edges::default() })
    }

    /// Like [`bincount`](Self::bincount), but adds up `weights`, which have this array's shape.
    /// Integers are added in 64 bits. Floats are added in `f64`; on a GPU, in no fixed order.
    pub fn bincount_weighted<W: Number>(
        &self,
        min_len: usize,
        weights: &Array<W>,
    ) -> Result<Array<W::Sum>> {
        ensure_paired("bincount_weighted", &self.raw, &weights.raw)?;
        add_up(self, weights, self.bins("bincount_weighted", min_len)?)
    }

    /// The number of bins that the elements need.
    fn bins(&self, operation: &str, min_len: usize) -> Result<usize> {
        capture::forbid(&format!("size the result of `{operation}` on the host"))
            .map_err(|it| it.reworded(|it| format!("{it}, or use `histogram`")))?;
        let mut bins = min_len as u128;
        if !self.is_empty() {
            let least = (T::LOWEST < T::ZERO).then(|| self.min()).transpose()?;
            let greatest = self.max()?.item()?;
            let least = least.map_or(Ok(T::ZERO), |least| least.item())?;
            ensure!(
                least.cast::<i64>() >= 0,
                InvalidInput,
                "`{operation}` cannot count the negative element {least}; `unique_counts` can"
            );
            bins = bins.max(u128::from(greatest.cast::<u64>()) + 1);
        }
        ensure!(
            bins <= MOST_BINS as u128,
            InvalidInput,
            "`{operation}` would need {bins} bins, and the limit is {MOST_BINS}; `unique_counts` has none"
        );
        Ok(bins as usize)
    }
}

fn edges(operation: &str, dtype: DType, bins: usize, low: f64, high: f64) -> Result<Edges> {
    ensure!(
        (1..=MOST_BINS).contains(&bins),
        InvalidInput,
        "`{operation}` takes from 1 to {MOST_BINS} bins, not {bins}"
    );
    let are_narrow = matches!(dtype, DType::F16 | DType::BF16 | DType::F32);
    let (epsilon, least, greatest) = match are_narrow {
        true => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
        false => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX),
    };
    let reach = low.abs().max(high.abs());
    ensure!(
        low <= high && reach <= greatest && (high - low).is_finite(),
        InvalidInput,
        "`{operation}` of {dtype} needs a finite range with low <= high, not {low:?} to {high:?}"
    );
    let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
    let (step, scale) = ((high - low) / bins as f64, bins as f64 / (high - low));
    // Closer than this, some edges must coincide.
    ensure!(
        step > reach.max(least) * epsilon / 4.0 && scale.is_finite(),
        InvalidInput,
        "`{operation}` of {dtype} cannot tell {bins} bins from {low:?} to {high:?} apart; use fewer"
    );
    Ok(Edges { low, high, step, scale, bins: bins as u32, are_narrow })
}

fn ensure_paired(operation: &str, x: &Untyped, weights: &Untyped) -> Result<()> {
    ensure!(
        x.shape() == weights.shape(),
        Shape,
        "`{operation}` needs a weight for each element of shape {:?}, and got shape {:?}",
        x.shape(),
        weights.shape()
    );
    Untyped::common_device(operation, [x, weights]).map(drop)
}

/// `x` in a float type that has kernels, and that holds its values if any does.
fn as_floats(x: &Untyped) -> Result<Untyped> {
    match x.dtype {
        DType::F32 | DType::F64 => Ok(x.clone()),
        _ => x.cast(if x.dtype.size() < 4 { DType::F32 } else { DType::F64 }),
    }
}

fn bin_of_each(x: &Untyped, edges: Edges) -> Result<Array<u32>> {
    let (x, Edges { low, high, step, scale, bins, are_narrow }) = (as_floats(x)?, edges);
    let [low, high, step, scale] = [&low, &high, &step, &scale].map(Sealed::input);
    let inputs = [Input::Array(&x), low, high, step, scale, bins.input(), are_narrow.input()];
    apply(tally::bin_of::INSTANCES, DType::U32, &inputs).map(Array::from_raw)
}

fn add_up<I: Integer, W: Number>(
    bin_of_each: &Array<I>,
    weights: &Array<W>,
    bins: usize,
) -> Result<Array<W::Sum>> {
    fn in_type<I: Integer, A: Number>(
        of: &Array<I>,
        weights: &Untyped,
        bins: usize,
    ) -> Result<Array<A>> {
        let weights =
            if weights.dtype == A::DTYPE { weights.clone() } else { weights.cast(A::DTYPE)? };
        let totals = Array::<A>::from_raw(Untyped::empty(weights.device(), A::DTYPE, &[bins])?);
        totals.at(of, 0)?.scatter_add(Array::from_raw(weights))?;
        Ok(totals)
    }
    match W::DTYPE {
        // In `f32`, a sum of ones would stop at 2²⁴.
        DType::F16 | DType::BF16 | DType::F32 => {
            in_type::<I, f64>(bin_of_each, &weights.raw, bins)?.cast()
        }
        _ => in_type(bin_of_each, &weights.raw, bins),
    }
}

/// Whether a value's position among the bins, worked out in this float type, is within half a bin.
fn is_precise(dtype: DType, edges: Edges) -> bool {
    let Edges { low, high, step, scale, bins, .. } = edges;
    // It is rounded five times and an edge three, each by half an epsilon of at most this.
    let reach = low.abs().max(high.abs()) * scale + f64::from(bins);
    match dtype {
        // Nothing may overflow, or be subnormal.
        DType::F32 => {
            step > 1e-30 && high - low < 1e30 && 8.0 * reach < 1.0 / f64::from(f32::EPSILON)
        }
        _ => step > 1e-300 && 8.0 * reach < 1.0 / f64::EPSILON,
    }
}

/// `x` has one of the kernel's types.
fn count(x: &Untyped, edges: Edges) -> Result<Array<u64>> {
    let (device, bins) = (x.device(), edges.bins as usize);
    // Unwritten memory is cleared before an update, in each launch of a graph too.
    let counts = Untyped::empty(device, DType::U64, &[bins])?;
    if x.layout.len() == 0 || bins == 0 {
        return Ok(Array::from_raw(counts));
    }
    let is_float = matches!(x.dtype, DType::F32 | DType::F64);
    let is_quick = match is_float {
        true => bins * x.dtype.size() <= THRESHOLD_BYTES && is_precise(x.dtype, edges),
        false => bins <= COUNTERS,
    };
    let row = one_row(x)?;
    let (values, grid) = row.stretches();
    let grid =
        grid.shared_memory(if is_float && is_quick { (bins + 1) * x.dtype.size() } else { 0 });
    let copy_bits = (COUNTERS / bins).clamp(1, WARP_SIZE as usize).ilog2();
    let job = Tally { values, counts: counts.address(), edges, copy_bits, is_quick };
    let kernel = instance!(tally::tally, Tally, x.dtype, [f32, f64, u32, u64]);
    // SAFETY: the job describes exactly those arrays, the counts are new, and their copies fit.
    unsafe { launch_with(device, kernel, grid, &job, &[row.elements.read(), counts.update()])? };
    Ok(Array::from_raw(counts))
}
