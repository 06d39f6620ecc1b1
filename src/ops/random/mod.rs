//! A generator of random numbers whose state is on the device.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use cuda_std::__private::RawKernel;
use cuprum_kernels::random::draws::{self, Draw, THREADS, group_len};

use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::engine::walk::instance;
use crate::error::ensure;
use crate::{Array, DType, Device, Element, Float, Grid, Integer, Result, bf16, f16};

/// The most groups of a GPU's thread: enough to drown the cost of starting it. A CPU's costs more.
const GPU_TURNS: usize = 8;
const CPU_TURNS: usize = 64;

/// A thread takes several groups only once there are this many blocks.
const GPU_BLOCKS: usize = 2048;

/// A generator of random arrays: Philox4x32-10, which is not for cryptography.
///
/// What it gives depends only on its seed, its subsequence and the calls so far, so every device
/// gives the same bits. Its position is kept on its device, so no draw waits for the host, and each
/// replay of a graph draws fresh numbers.
///
/// ```
/// use cuprum::{Graph, Rng};
///
/// let mut rng = Rng::new(7)?;
/// let (graph, noise) = Graph::capture(|| rng.normal::<f32>([4]))?;
/// graph.launch()?;
/// let first = noise.to_vec()?;
/// graph.launch()?;
/// assert_ne!(noise.to_vec()?, first);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct Rng {
    seed: u64,
    subsequence: u64,
    /// One element.
    position: Array<u64>,
}

/// A kernel, and what it takes as [`Draw::parameters`].
struct Distribution {
    name: &'static str,
    kernel: &'static RawKernel,
    /// What the kernel writes. An integer of another type is cast from it.
    dtype: DType,
    parameters: [u64; 3],
}

/// Defines the distributions of floats, each with its write-into form.
macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident, $into:ident = $kernel:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
            let mut out = self.empty(shape.as_ref())?;
            self.$into(&mut out).map(|()| out)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), into `out`.")]
        pub fn $into<T: Float>(&mut self, out: &mut Array<T>) -> Result<()> {
            let kernel = instance!($kernel, Draw, T::DTYPE, [f16, bf16, f32, f64]);
            let (name, dtype) = (stringify!($name), T::DTYPE);
            self.draw(&Distribution { name, kernel, dtype, parameters: [0; 3] }, &out.raw)
        }
    )*};
}

impl Rng {
    /// A generator on the current device, at the start of subsequence 0.
    pub fn new(seed: u64) -> Result<Self> {
        Self::with_subsequence(seed, 0)
    }

    /// One of a seed's 2⁶⁴ independent streams of numbers: give each thread, GPU or process its own.
    pub fn with_subsequence(seed: u64, subsequence: u64) -> Result<Self> {
        Ok(Self { seed, subsequence, position: Array::zeros([])? })
    }

    /// The device that holds the generator's state, and makes its arrays.
    pub fn device(&self) -> Device {
        self.position.device()
    }

    /// How many of the generator's 128-bit outputs have been used. It waits for the device.
    pub fn position(&self) -> Result<u64> {
        self.position.item()
    }

    /// Moves to a [`position`](Self::position), also for the graphs that have captured a draw.
    pub fn set_position(&mut self, position: u64) -> Result<()> {
        self.position.assign(position)
    }

    floats! {
        /// Numbers spread evenly over [0, 1).
        uniform, uniform_into = draws::draw_uniform;
        /// Normal numbers with mean 0 and variance 1.
        normal, normal_into = draws::draw_normal;
        /// Exponential numbers with mean 1.
        exponential, exponential_into = draws::draw_exponential;
    }

    /// Integers from `range`, such as `1..=6` or `..`, each exactly as likely as any other. An empty
    /// range is an error.
    pub fn integers<T: Integer>(
        &mut self,
        shape: impl AsRef<[usize]>,
        range: impl RangeBounds<T>,
    ) -> Result<Array<T>> {
        let mut out = self.empty(shape.as_ref())?;
        self.integers_into(&mut out, range).map(|()| out)
    }

    /// [`integers`](Self::integers), into `out`.
    pub fn integers_into<T: Integer>(
        &mut self,
        out: &mut Array<T>,
        range: impl RangeBounds<T>,
    ) -> Result<()> {
        let wide = |x: T| -> i128 {
            if x < T::ZERO { x.cast::<i64>().into() } else { x.cast::<u64>().into() }
        };
        let included = |bound: Bound<&T>, inward: i128, limit: T| match bound {
            Bound::Included(&x) => wide(x),
            Bound::Excluded(&x) => wide(x) + inward,
            Bound::Unbounded => wide(limit),
        };
        let least = included(range.start_bound(), 1, T::LOWEST);
        let greatest = included(range.end_bound(), -1, T::HIGHEST);
        ensure!(
            least <= greatest,
            InvalidInput,
            "`integers` cannot draw from the empty range {least}..{}; `..=` includes the end",
            greatest + 1
        );
        let dtype = if size_of::<T>() == 8 { DType::U64 } else { DType::U32 };
        let count = greatest - least + 1;
        let threshold = (1 << (8 * dtype.size())) % count;
        let parameters = [least as u64, count as u64, threshold as u64];
        let kernel = instance!(draws::draw_integers, Draw, dtype, [u32, u64]);
        self.draw(&Distribution { name: "integers", kernel, dtype, parameters }, &out.raw)
    }

    /// A mask whose elements are each `true` with probability `p`, which is rounded to a multiple of
    /// 2⁻³². A `p` outside `0.0..=1.0` is an error.
    pub fn bernoulli(&mut self, shape: impl AsRef<[usize]>, p: f64) -> Result<Array<bool>> {
        let mut out = self.empty(shape.as_ref())?;
        self.bernoulli_into(&mut out, p).map(|()| out)
    }

    /// [`bernoulli`](Self::bernoulli), into `out`.
    pub fn bernoulli_into(&mut self, out: &mut Array<bool>, p: f64) -> Result<()> {
        ensure!(
            (0.0..=1.0).contains(&p),
            InvalidInput,
            "`bernoulli` takes a probability from 0 to 1, not {p}"
        );
        let parameters = [(p * (1u64 << 32) as f64).round() as u64, 0, 0];
        let dtype = DType::Bool;
        let kernel = instance!(draws::draw_bernoulli, Draw, dtype, [bool]);
        self.draw(&Distribution { name: "bernoulli", kernel, dtype, parameters }, &out.raw)
    }

    fn empty<T: Element>(&self, shape: &[usize]) -> Result<Array<T>> {
        Untyped::empty(self.device(), T::DTYPE, shape).map(Array::from_raw)
    }

    /// Fills `out` in row-major order, and moves past the positions that this took.
    fn draw(&mut self, distribution: &Distribution, out: &Untyped) -> Result<()> {
        let &Distribution { name, kernel, dtype, parameters } = distribution;
        let device = Untyped::common_device(name, [&self.position.raw, out])?;
        out.ensure_writable(name)?;
        let (len, size) = (out.layout.len(), dtype.size());
        if len == 0 {
            return Ok(());
        }
        let is_aligned = || out.address().is_multiple_of((group_len(size) * size) as u64);
        if !(out.dtype.size() == size && out.layout.is_contiguous() && is_aligned()) {
            let packed = Untyped::empty(device, dtype, out.shape())?;
            self.draw(distribution, &packed)?;
            return out.convert(&packed);
        }

        let groups = len.div_ceil(group_len(size));
        let turns = match device.is_cpu() {
            true => CPU_TURNS,
            false => (groups / (GPU_BLOCKS * THREADS as usize)).clamp(1, GPU_TURNS),
        };
        let draw = Draw {
            output: out.address(),
            len: len as u64,
            position: self.position.raw.address(),
            // From the top down, since `Array::random` and `random_normal` have 0 and 1.
            high: !self.subsequence,
            key: self.seed,
            turns: turns as u64,
            parameters,
        };
        let grid = Grid::covering(groups.div_ceil(turns), THREADS as usize);
        let accesses = [self.position.raw.read(), out.overwrite()];
        // SAFETY: the draw describes exactly those arrays, and the output was checked above.
        unsafe { launch_with(device, kernel, grid, &draw, &accesses)? };
        self.position.try_add_assign(groups as u64)
    }
}

impl fmt::Debug for Rng {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rng")
            .field("seed", &self.seed)
            .field("subsequence", &self.subsequence)
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}
