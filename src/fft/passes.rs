//! Launching the passes of a route along one axis.
//!
//! A long line is seen as an array with an axis for each pass. The first pass transforms its
//! outermost axis, and writes the axes in reverse order. Each later one then rotates its points and
//! transforms the next axis outwards, in place.

use cuda_std::__private::{Divisor32, Prefetch};
use cuprum_kernels::fft::mixed_radix::{LARGEST_RADIX, MixedRadix, fft_mixed_radix};
use cuprum_kernels::fft::power_of_two::{PowerOfTwo, fft_plain_power_of_two, fft_power_of_two};
use cuprum_kernels::fft::{Circle, Format, LineAxis, Lines, Pass, Port};
use smallvec::SmallVec;

use super::route::{Limits, Stages};
use super::tables;
use super::tile::{Kernel, Tile};
use crate::array::types::component;
use crate::array::{MAX_AXES, Shape, Untyped};
use crate::engine::grid::{launch_with, prefetch};
use crate::engine::walk::instance;
use crate::runtime::Access;
use crate::{DType, Grid, Result};

/// An array as the input or the output of a transform. The fields are those of a [`Port`].
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub array: &'a Untyped,
    pub format: Format,
    pub stride: i64,
    pub end: usize,
    pub period: usize,
    pub factors: Option<&'a Untyped>,
}

impl<'a> Side<'a> {
    /// All of an array.
    pub fn new(array: &'a Untyped, axis: usize) -> Self {
        let (stride, end) = (byte_stride(array, axis), array.shape()[axis]);
        Self { array, format: Format::Complex, stride, end, period: 0, factors: None }
    }

    /// With each two neighbours of a real array as one point.
    pub fn in_pairs(self) -> Self {
        Self { stride: 2 * self.stride, end: self.end / 2, ..self }
    }
}

pub fn byte_stride(array: &Untyped, axis: usize) -> i64 {
    array.layout.strides()[axis] as i64 * array.dtype.size() as i64
}

/// An axis that numbers lines, with a [`LineAxis`]'s steps in the input and in the output.
#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    positions: [usize; 2],
    pub bytes: [i64; 2],
}

type Axes = SmallVec<[Axis; MAX_AXES]>;

/// The axes other than `axis`, innermost first, and merged where they continue one another.
pub fn other_axes(arrays: [&Untyped; 2], axis: usize) -> Axes {
    let (shape, mut axes) = (arrays[0].shape(), Axes::new());
    for other in (0..shape.len()).rev().filter(|&other| other != axis && shape[other] > 1) {
        let bytes = arrays.map(|array| byte_stride(array, other));
        match axes.last_mut() {
            Some(inner) if inner.bytes.map(|step| step * inner.len as i64) == bytes => {
                inner.len *= shape[other];
            }
            _ => axes.push(Axis { len: shape[other], positions: [0; 2], bytes }),
        }
    }
    axes
}

/// Transforms along one axis.
#[derive(Clone, Copy)]
pub struct Passes<'a> {
    pub limits: Limits,
    /// The complex type.
    pub dtype: DType,
    pub axis: usize,
    pub stages: &'a [Stages],
    /// These are as in a [`Pass`].
    pub input_sign: f32,
    pub scale: [f64; 2],
    pub spectrum: Option<&'a Untyped>,
}

impl Passes<'_> {
    pub fn len(&self) -> usize {
        self.stages.iter().map(|stages| stages.len).product()
    }

    /// A complex array with room for `array`'s lines, at the passes' length.
    pub fn scratch(&self, array: &Untyped) -> Result<Untyped> {
        let mut shape = Shape::from_slice(array.shape());
        shape[self.axis] = self.len();
        Untyped::empty(array.device(), self.dtype, &shape)
    }

    /// # Safety
    ///
    /// The sides must be aligned for their formats and lie within their arrays, which differ only
    /// along the axis and have few enough lines and [`other_axes`]. The output must be all of its
    /// array, and be apart from the input unless it is the very same and there is one pass.
    pub unsafe fn run(&self, input: Side<'_>, output: Side<'_>) -> Result<()> {
        let (len, last) = (self.len(), self.stages.len() - 1);
        let is_own_scratch = output.format == Format::Complex && output.end == len;
        let scratch =
            (last > 0 && !is_own_scratch).then(|| self.scratch(input.array)).transpose()?;
        let between = match &scratch {
            Some(scratch) => Side::new(scratch, self.axis),
            None => Side { factors: None, ..output },
        };
        let mut done = 1;
        for (number, &stages) in self.stages.iter().enumerate() {
            // Short of the last pass, the positions are those of a line of this length.
            let between = Side { end: done * stages.len, ..between };
            let from = if number == 0 { input } else { between };
            let to = if number == last { output } else { between };
            let mut axes = other_axes([from.array, to.array], self.axis);
            let (mut pass, later) = (Pass::default(), len / done / stages.len);
            if number == 0 {
                let (mut read, mut written) = (later, stages.len);
                for &Stages { len, .. } in &self.stages[1..] {
                    read /= len;
                    let bytes = [0, written as i64 * to.stride];
                    axes.push(Axis { len, positions: [read, 0], bytes });
                    written *= len;
                }
                (pass.input.spacing, pass.input_sign) = (later as u32, self.input_sign);
            } else {
                let bytes = [from, to].map(|side| between.end as i64 * side.stride);
                axes.push(Axis { len: done, positions: [1; 2], bytes: [0; 2] });
                axes.extend((later > 1).then_some(Axis { len: later, positions: [0; 2], bytes }));
                (pass.input.spacing, pass.input_sign) = (done as u32, 1.0);
                pass.rotation = Circle::new(between.end as u32);
            }
            pass.output.spacing = done as u32;
            pass.scale = if number == last { self.scale } else { [1.0; 2] };
            // SAFETY: the caller's promise; a pass in place writes each line where it read it.
            unsafe { self.launch(stages, pass, [from, to], axes)? };
            done *= stages.len;
        }
        Ok(())
    }

    /// Completes `pass` and launches it.
    unsafe fn launch(
        &self,
        stages: Stages,
        mut pass: Pass,
        sides: [Side<'_>; 2],
        mut axes: Axes,
    ) -> Result<()> {
        let (device, count) = (sides[1].array.device(), axes.iter().map(|axis| axis.len).product());
        let across = seat(&mut axes, sides, [pass.input.spacing, pass.output.spacing]);
        let tile = Tile::new(&self.limits, stages, across, count);
        for (i, port) in [&mut pass.input, &mut pass.output].into_iter().enumerate() {
            let Side { array, format, stride, end, period, factors } = sides[i];
            let address = array.address();
            let mut lines = Lines { address, count: count as u32, ..Lines::default() };
            for (place, axis) in axes.iter().enumerate() {
                let (len, positions) = (Divisor32::new(axis.len as u32), axis.positions[i] as u32);
                lines.axes[place] = LineAxis { len, positions, bytes: axis.bytes[i] };
            }
            *port = Port {
                lines,
                seating: tile.seating(across[i]),
                format,
                spacing: port.spacing,
                stride,
                end: end as u32,
                period: Circle::new(period as u32),
                factors: factors.map_or(0, Untyped::address),
                factor_count: factors.map_or(0, |table| table.layout.len() as u32),
            };
        }
        let twiddles = tables::twiddles(device, self.dtype, stages)?;
        (pass.len, pass.twiddles) = (stages.len as u32, twiddles.address());
        let untangles = sides[1].format == Format::Untangled;
        let roots = untangles.then(|| tables::mirrored_roots(device, self.dtype, sides[1].period));
        let roots = roots.transpose()?;
        pass.mirrored_roots = roots.as_ref().map_or(0, Untyped::address);
        pass.spectrum = self.spectrum.map_or(0, Untyped::address);
        (pass.threads_per_line, pass.lines_per_block) =
            (tile.threads_per_line as u32, tile.lines as u32);

        let [input, output] = sides.map(|side| side.array);
        let read = [sides[0].factors, sides[1].factors, self.spectrum, roots.as_ref()];
        let mut accesses: SmallVec<[Access<'_>; 7]> =
            read.into_iter().flatten().map(Untyped::read).collect();
        accesses.extend([twiddles.read(), input.read(), output.overwrite()]);
        let grid = Grid::new(count.div_ceil(tile.lines), tile.lines * tile.threads_per_line);
        let grid = |slots: usize| grid.shared_memory(slots * self.limits.point_bytes);
        let real = component(self.dtype);
        // SAFETY: the caller's promise; the pass describes exactly those arrays.
        unsafe {
            match tile.kernel {
                Kernel::PowerOfTwo(exchanges) => {
                    let format = if untangles { Format::Complex } else { pass.output.format };
                    let ports = [pass.input, Port { format, ..pass.output }];
                    let kernel = match ports.map(|port| is_plain(&pass, &port)) {
                        [true, true] => {
                            instance!(fft_plain_power_of_two, PowerOfTwo, real, [f32, f64])
                        }
                        _ => instance!(fft_power_of_two, PowerOfTwo, real, [f32, f64]),
                    };
                    launch_with(
                        device,
                        kernel,
                        grid(tile.slots),
                        &PowerOfTwo { pass, exchanges },
                        &accesses,
                    )
                }
                Kernel::MixedRadix { across, pitch } => {
                    let kernel = instance!(fft_mixed_radix, MixedRadix, real, [f32, f64]);
                    let (mut job, slots) = mixed_radix(pass, stages, &tile, across, pitch);
                    // The blocks then read all of the array, in order.
                    if let [rows] = &axes[..]
                        && self.stages.len() == 1
                        && !pass.input.seating.across
                        && input.layout.is_contiguous()
                        && rows.bytes[0] <= (stages.len as i64 + 1) * sides[0].stride
                    {
                        job.prefetch = prefetch(input, rows.bytes[0] as usize * tile.lines);
                    }
                    launch_with(device, kernel, grid(slots), &job, &accesses)
                }
            }
        }
    }
}

fn is_plain(pass: &Pass, port: &Port) -> bool {
    port.is_plain(pass.len) && pass.spectrum == 0
}

/// The kernel's parameter, and the slots of shared memory that it needs.
fn mixed_radix(
    pass: Pass,
    stages: Stages,
    tile: &Tile,
    across: bool,
    pitch: usize,
) -> (MixedRadix, usize) {
    let is_direct = |port: &Port, radix: Option<usize>| {
        is_plain(&pass, port)
            && radix.is_some_and(|radix| radix <= LARGEST_RADIX)
            && (port.seating.across == across || tile.threads_per_line == 1)
    };
    let reads_directly =
        is_direct(&pass.input, stages.radices().next()) && pass.rotation.parts == 0;
    let writes_directly = is_direct(&pass.output, stages.radices().last());
    let exchanges =
        stages.radices().count() + usize::from(!reads_directly) + usize::from(!writes_directly) - 1;
    // A line that passes through shared memory once needs no second copy, and may need no first.
    let (copies, copy) = (exchanges.min(2), tile.slots / 2);
    let job = MixedRadix {
        pass,
        radices: stages.radices,
        seating: tile.seating(across),
        pitch: if copies > 0 { pitch as u32 } else { 0 },
        copy: if copies > 1 { copy as u32 } else { 0 },
        reads_directly,
        writes_directly,
        prefetch: Prefetch::default(),
    };
    (job, copies * copy)
}

/// Puts first the axis whose lines a block should take, and says for each side whether its threads
/// should be seated across those.
fn seat(axes: &mut Axes, sides: [Side<'_>; 2], spacings: [u32; 2]) -> [bool; 2] {
    let distance = |axis: &Axis, i: usize| {
        let bytes = axis.bytes[i] + axis.positions[i] as i64 * sides[i].stride;
        // Along a broadcast there is nothing to coalesce.
        if bytes == 0 { u64::MAX } else { bytes.unsigned_abs() }
    };
    let is_closer = |axis: &Axis, i: usize| {
        distance(axis, i) < sides[i].stride.unsigned_abs() * u64::from(spacings[i])
    };
    let leader = usize::from(!axes.iter().any(|axis| is_closer(axis, 0)));
    axes.sort_by_key(|axis| distance(axis, leader));
    [0, 1].map(|i| axes.first().is_some_and(|axis| is_closer(axis, i)))
}
