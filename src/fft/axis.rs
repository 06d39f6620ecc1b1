//! One transform along one axis: how the kernels see its arrays, and which route it takes.

use cuda_std::__private::Divisor32;
use cuprum_kernels::fft::real::{THREADS, Untangle, fft_untangle};
use cuprum_kernels::fft::{Circle, Format, MAX_LINE_AXES};

use super::passes::{Passes, Side, byte_stride, other_axes};
use super::route::{LONGEST, Limits, Route, SECTOR};
use super::tables;
use crate::array::types::component;
use crate::array::{Shape, Untyped};
use crate::backend::cpu::fft::{Lines, Transforms};
use crate::engine::grid::launch_with;
use crate::engine::walk::instance;
use crate::error::error;
use crate::runtime::work::{self, Work};
use crate::{DType, Grid, Result};

/// What a transform takes and gives. A real line's spectrum is kept only up to its middle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    FromReal,
    Complex,
    ToReal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

#[derive(Clone, Copy, Debug)]
pub struct AlongAxis {
    pub operation: &'static str,
    pub kind: Kind,
    pub direction: Direction,
    /// The complex type.
    pub dtype: DType,
    pub axis: usize,
    /// The input is cut to this length, or padded with zeros.
    pub len: usize,
    pub scale: f64,
    pub limits: Limits,
    /// Whether the CPU's library does the work, and not the kernels.
    pub calls_library: bool,
}

impl AlongAxis {
    /// The transform of `input`, which it may overwrite if that is a `temporary`.
    pub fn apply(&self, input: &Untyped, temporary: bool) -> Result<Untyped> {
        let (mut shape, half) = (Shape::from_slice(input.shape()), self.len / 2 + 1);
        let (dtype, [read, written]) = match self.kind {
            Kind::Complex => (self.dtype, [self.len; 2]),
            Kind::FromReal => (self.dtype, [self.len, half]),
            Kind::ToReal => (component(self.dtype), [half, self.len]),
        };
        let read = read.min(shape[self.axis]);
        shape[self.axis] = written;
        let allocate = || Untyped::empty(input.device(), dtype, &shape);
        // New memory reads as zeros.
        if read == 0 || shape.contains(&0) {
            return allocate();
        }
        let is_reusable = temporary && self.kind == Kind::Complex && input.shape() == &shape[..];
        let input = input.view(input.layout.narrowed(self.axis, 0..read));
        // Before the output is allocated, so that too long a line is refused as such.
        let route = self.route(&input, self.is_paired(&input))?;
        let is_in_place = is_reusable && (self.calls_library || route.passes.len() == 1);
        let output = if is_in_place { input.clone() } else { allocate()? };
        let write = if self.calls_library { Self::call_library } else { Self::write };
        write(self, &input, &output).map(|()| output)
    }

    fn call_library(&self, input: &Untyped, output: &Untyped) -> Result<()> {
        let batch = other_axes([input, output], self.axis);
        let lines = |side: usize, array: &Untyped| Lines {
            address: array.address(),
            is_real: !array.dtype.is_complex(),
            len: array.shape()[self.axis],
            stride: byte_stride(array, self.axis),
            batch_strides: batch.iter().map(|axis| axis.bytes[side]).collect(),
        };
        let transforms = Transforms {
            input: lines(0, input),
            output: lines(1, output),
            batch: batch.iter().map(|axis| axis.len).collect(),
            len: self.len,
            is_inverse: self.direction == Direction::Inverse,
            scale: self.scale,
        };
        let run = match self.dtype {
            DType::ComplexF32 => Transforms::run::<f32>,
            _ => Transforms::run::<f64>,
        };
        // SAFETY: the library reads the input and writes all of the output, which `submit` holds.
        unsafe {
            let work = Work::cpu("fft", move || run(&transforms));
            work::submit(output.device(), &[input.read(), output.overwrite()], work)
        }
    }

    /// Whether the real line can be seen as half as many complex points.
    fn is_paired(&self, input: &Untyped) -> bool {
        let (shape, point) = (input.shape(), self.dtype.size() as i64);
        let is_aligned = |other| shape[other] == 1 || byte_stride(input, other) % point == 0;
        self.len.is_multiple_of(2)
            && shape[self.axis + 1..].iter().all(|&len| len == 1)
            && (self.kind == Kind::ToReal
                || self.kind == Kind::FromReal
                    && input.layout.strides()[self.axis] == 1
                    && shape[self.axis].is_multiple_of(2)
                    && input.address().is_multiple_of(point as u64)
                    && (0..self.axis).all(is_aligned))
    }

    fn route(&self, input: &Untyped, paired: bool) -> Result<Route> {
        let points = if paired { self.len / 2 } else { self.len };
        let (shape, strides) = (input.shape(), input.layout.strides());
        let finer = |&other: &usize| strides[other].abs() < strides[self.axis].abs();
        let beside = (0..shape.len()).filter(|other| *other > self.axis || finer(other));
        let columns: usize = beside.map(|other| shape[other]).product();
        let columns = columns.min(SECTOR / self.dtype.size()).next_power_of_two();
        (self.len <= LONGEST).then(|| self.limits.route(points, columns)).flatten().ok_or_else(|| {
            error!(
                Unsupported,
                "`{}` cannot transform a length of {}: the limit is 2^31, or 2^30 with a large prime factor",
                self.operation,
                self.len
            )
        })
    }

    /// Whether the passes can read `input` as it lies, and both read and write whole sectors.
    fn suits(&self, input: &Untyped, output: &Untyped, route: &Route) -> bool {
        let long = || (0..input.shape().len()).filter(|&axis| input.shape()[axis] > 1);
        let step = |&axis: &usize| input.layout.strides()[axis].unsigned_abs().wrapping_sub(1);
        let finest = [long().min_by_key(step), long().next_back()];
        let transposes = route.passes.len() == 1 && finest.contains(&Some(self.axis));
        (finest[0] == finest[1] || transposes)
            && other_axes([input, output], self.axis).len() + route.passes.len()
                <= MAX_LINE_AXES + 1
    }

    fn write(&self, input: &Untyped, output: &Untyped) -> Result<()> {
        let (axis, shape, half) = (self.axis, output.shape(), self.len / 2);
        let paired = self.is_paired(input) && output.layout.strides()[axis] == 1;
        let route = self.route(input, paired)?;
        if !self.suits(input, output, &route) {
            return self.write(&input.copy()?, output);
        }
        let shortest = route.passes.iter().map(|stages| stages.len).min().unwrap_or(1);
        let lines = (output.layout.len() / shape[axis]).saturating_mul(route.len() / shortest);
        let halved = (0..shape.len()).find(|&other| other != axis && shape[other] > 1);
        if let Some(other) = halved.filter(|_| lines > self.limits.lines) {
            return [0..shape[other] / 2, shape[other] / 2..shape[other]].into_iter().try_for_each(
                |range| {
                    let part = |all: &Untyped| all.view(all.layout.narrowed(other, range.clone()));
                    self.write(&part(input), &part(output))
                },
            );
        }

        let (mut from, mut to) = (Side::new(input, axis), Side::new(output, axis));
        let sign = if self.direction == Direction::Inverse { -1.0 } else { 1.0 };
        let (mut input_sign, mut scale) = (sign as f32, [self.scale, self.scale * sign]);
        match (self.kind, paired) {
            (Kind::Complex, _) => {}
            (Kind::FromReal, false) => from.format = Format::Real,
            (Kind::FromReal, true) => {
                from = from.in_pairs();
                (to.format, to.end, to.period) = (Format::Untangled, half, self.len);
                (input_sign, scale) = (1.0, scale.map(|scale| scale / 2.0));
            }
            (Kind::ToReal, false) => {
                (from.format, from.period, to.format) = (Format::Hermitian, self.len, Format::Real);
            }
            (Kind::ToReal, true) => {
                (from.format, from.period) = (Format::Untangled, self.len);
                (to, scale[1]) = (to.in_pairs(), -self.scale);
            }
        }
        let (limits, dtype, stages) = (self.limits, self.dtype, &route.passes[..]);
        let passes = Passes { limits, dtype, axis, stages, input_sign, scale, spectrum: None };
        let points = route.convolves.then_some(if paired { half } else { self.len });
        // SAFETY: checked above. The output is new, or the input of a single pass.
        unsafe {
            if to.format != Format::Untangled || stages.len() == 1 {
                return transform(passes, points, from, to);
            }
            let mut shape = Shape::from_slice(shape);
            shape[axis] = half;
            let tangled = Untyped::empty(output.device(), dtype, &shape)?;
            let unscaled = Passes { scale: [1.0; 2], ..passes };
            transform(unscaled, points, from, Side::new(&tangled, axis))?;
            untangle(&tangled, output, half, scale)
        }
    }
}

/// Runs the passes; for Bluestein's algorithm on so many `points`, twice.
///
/// # Safety
///
/// As for [`Passes::run`].
unsafe fn transform(
    passes: Passes<'_>,
    points: Option<usize>,
    from: Side<'_>,
    to: Side<'_>,
) -> Result<()> {
    // SAFETY: the caller's promise, and the array between two transforms is new.
    unsafe {
        let Some(points) = points else { return passes.run(from, to) };
        let [chirp, spectrum] = &tables::bluestein(to.array.device(), &passes, points)?;
        let [from, to] = [from, to].map(|side| Side { factors: Some(chirp), ..side });
        if passes.stages.len() == 1 {
            return Passes { spectrum: Some(spectrum), ..passes }.run(from, to);
        }
        let product = passes.scratch(from.array)?;
        let between = Side::new(&product, passes.axis);
        Passes { scale: [1.0; 2], ..passes }
            .run(from, Side { factors: Some(spectrum), ..between })?;
        Passes { input_sign: 1.0, ..passes }.run(between, to)
    }
}

/// # Safety
///
/// The arrays must be contiguous and apart, with equally many rows of `half` and `half + 1` points.
unsafe fn untangle(input: &Untyped, output: &Untyped, half: usize, scale: [f64; 2]) -> Result<()> {
    let blocks = (half / 2 + 1).div_ceil(THREADS as usize);
    let job = Untangle {
        input: input.address(),
        output: output.address(),
        period: Circle::new(2 * half as u32),
        blocks_per_row: Divisor32::new(blocks as u32),
        scale,
    };
    let kernel = instance!(fft_untangle, Untangle, component(output.dtype), [f32, f64]);
    let grid = Grid::new(input.layout.len() / half * blocks, THREADS as usize);
    // SAFETY: the caller's promise.
    unsafe { launch_with(output.device(), kernel, grid, &job, &[input.read(), output.overwrite()]) }
}
