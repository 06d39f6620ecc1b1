//! Convolution and correlation: term by term with a small filter, and otherwise through transforms.

use std::ops::Range;

use cuda_std::__private::Divisor32;
use cuprum_kernels::arithmetic;
use cuprum_kernels::fft::direct::{Correlation, OUTPUTS, Plane, TAPS, THREADS, correlate_directly};

use super::Transform;
use super::axis::{Direction, Kind};
use super::route::{Limits, quick_length};
use crate::array::{Shape, Untyped};
use crate::engine::builtin::apply_into;
use crate::engine::grid::launch_with;
use crate::engine::operand::Input;
use crate::engine::walk::instance;
use crate::error::ensure;
use crate::{AnyFloat, Array, Complex, Component, DType, Grid, Result};

/// A term costs about one and a half instructions, and three transforms about a thousand an element.
const MOST_TERMS: usize = 512;

/// A tile of an image is this many threads wide, which keeps its halo small.
const TILE_THREADS: usize = 32;

/// Which part of a convolution is kept, as in SciPy. The lengths are for operands of `m` and `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Wherever the operands meet: `m + n − 1`.
    Full,
    /// The middle of that, in the first operand's shape: `m`.
    Same,
    /// Wherever one operand lies wholly within the other: `|m − n| + 1`.
    Valid,
}

/// The convolution of two arrays with equally many axes, which are taken to be zero outside:
/// element `k` of the full result is the sum of `a[j]·b[k − j]`.
///
/// A filter of one or two axes and up to 512 elements is summed term by term, unless it is too
/// tall for a block's shared memory. Any other goes through Fourier transforms; each error is then
/// relative to the largest results, and a NaN or an infinity spreads to them all.
///
/// ```
/// use cuprum::Array;
/// use cuprum::fft::{self, Mode};
///
/// let (a, b) = (Array::from_slice(&[1.0f32, 2.0, 3.0])?, Array::from_slice(&[1.0, 10.0])?);
/// assert_eq!(fft::convolve(&a, &b, Mode::Full)?.to_vec()?, [1.0, 12.0, 23.0, 30.0]);
/// assert_eq!(fft::correlate(&a, &b, Mode::Valid)?.to_vec()?, [21.0, 32.0]);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[doc(alias = "convolve2d", alias = "fftconvolve")]
pub fn convolve<T: AnyFloat>(a: &Array<T>, b: &Array<T>, mode: Mode) -> Result<Array<T>> {
    convolution("convolve", &a.raw, &b.raw, mode).map(Array::from_raw)
}

/// The cross-correlation: the [convolution](convolve()) of `a` with the conjugate of `b`, reversed
/// along every axis. This is SciPy's `correlate`; with [`Mode::Same`] and a filter of even length, its
/// `correlate2d` is shifted by one.
#[doc(alias = "correlate2d")]
pub fn correlate<T: AnyFloat>(a: &Array<T>, b: &Array<T>, mode: Mode) -> Result<Array<T>> {
    let b = if b.dtype().is_complex() { &b.conj()? } else { b };
    convolution("correlate", &a.raw, &reversed(&b.raw), mode).map(Array::from_raw)
}

fn reversed(array: &Untyped) -> Untyped {
    array.view((0..array.shape().len()).fold(array.layout, |layout, axis| layout.flipped(axis)))
}

/// The part of the full convolution that `mode` keeps, along each axis.
fn kept(operation: &str, a: &[usize], b: &[usize], mode: Mode) -> Result<Vec<Range<usize>>> {
    ensure!(
        a.len() == b.len() && !a.is_empty(),
        Shape,
        "`{operation}` needs arrays with equally many axes, at least one, and got shapes {a:?} and {b:?}"
    );
    ensure!(
        !a.contains(&0) && !b.contains(&0),
        Shape,
        "`{operation}` needs arrays that are not empty, and got shapes {a:?} and {b:?}"
    );
    let lens = || a.iter().copied().zip(b.iter().copied());
    ensure!(
        mode != Mode::Valid || lens().all(|(m, n)| m >= n) || lens().all(|(m, n)| m <= n),
        Shape,
        "`{operation}` with `Mode::Valid` needs one array to fit within the other, and got shapes {a:?} and {b:?}"
    );
    let range = |(m, n): (usize, usize)| match mode {
        Mode::Full => 0..m + n - 1,
        Mode::Same => (n - 1) / 2..(n - 1) / 2 + m,
        Mode::Valid => m.min(n) - 1..m.max(n),
    };
    Ok(lens().map(range).collect())
}

fn convolution(operation: &'static str, a: &Untyped, b: &Untyped, mode: Mode) -> Result<Untyped> {
    Untyped::common_device(operation, [a, b])?;
    let kept = kept(operation, a.shape(), b.shape(), mode)?;
    if matches!(a.dtype, DType::F16 | DType::BF16) {
        let (wide_a, wide_b) = (a.cast(DType::F32)?, b.cast(DType::F32)?);
        return convolution(operation, &wide_a, &wide_b, mode)?.cast(a.dtype);
    }
    let (image, filter) = if a.layout.len() >= b.layout.len() { (a, b) } else { (b, a) };
    let is_small = kept.len() <= 2 && filter.layout.len() <= MOST_TERMS;
    let sum = if a.dtype.is_complex() { by_parts } else { directly };
    if is_small && let Some(output) = sum(image, &reversed(filter), &kept)? {
        return Ok(output);
    }

    // What wraps around must fall before the part that is kept.
    let period = |(axis, kept): (usize, &Range<usize>)| {
        quick_length(kept.end.max(a.shape()[axis] + b.shape()[axis] - 1 - kept.start))
    };
    let transform =
        Transform::along(..).lengths(kept.iter().enumerate().map(period).collect::<Shape>());
    let kinds =
        if a.dtype.is_complex() { [Kind::Complex; 2] } else { [Kind::FromReal, Kind::ToReal] };
    let spectrum = |array| transform.apply(operation, kinds[0], Direction::Forward, array);
    let product = spectrum(image)?;
    match product.dtype {
        DType::ComplexF32 => multiply::<f32>(&product, spectrum(filter)?)?,
        _ => multiply::<f64>(&product, spectrum(filter)?)?,
    }
    let whole = transform.apply(operation, kinds[1], Direction::Inverse, &product)?;
    let ranges = kept.into_iter().enumerate();
    whole.view(ranges.fold(whole.layout, |layout, (axis, kept)| layout.narrowed(axis, kept))).copy()
}

fn multiply<T: Component>(product: &Untyped, factor: Untyped) -> Result<()> {
    let [mut product, factor] = [product.clone(), factor].map(Array::<Complex<T>>::from_raw);
    product.try_mul_assign(&factor)
}

/// The last two of some values for each axis; a vector's first is `missing`.
fn pair<T: Copy>(values: impl DoubleEndedIterator<Item = T>, missing: T) -> [T; 2] {
    let mut values = values.rev();
    let [columns, rows] = [(); 2].map(|()| values.next().unwrap_or(missing));
    [rows, columns]
}

/// Like [`directly`], for complex numbers, and with no conjugate.
fn by_parts(image: &Untyped, filter: &Untyped, kept: &[Range<usize>]) -> Result<Option<Untyped>> {
    let ([a, b], [c, d]) = (image.parts(), filter.parts());
    let Some(ac) = directly(&a, &c, kept)? else { return Ok(None) };
    let output = Untyped::empty(ac.device(), image.dtype, ac.shape())?;
    let term = |x, y| directly(x, y, kept).map(|term| term.expect("it fits as the first did"));
    let combine = |how, part: &Untyped, x: Untyped, y: Untyped| {
        apply_into(how, part, &[Input::Array(&x), Input::Array(&y)])
    };
    let [re, im] = output.parts();
    combine(arithmetic::sub::INSTANCES, &re, ac, term(&b, &d)?)?;
    combine(arithmetic::add::INSTANCES, &im, term(&a, &d)?, term(&b, &c)?)?;
    Ok(Some(output))
}

/// The correlation of real vectors or matrices, unless a tile would not fit in shared memory.
fn directly(image: &Untyped, filter: &Untyped, kept: &[Range<usize>]) -> Result<Option<Untyped>> {
    let (device, shape) = (image.device(), kept.iter().map(Range::len).collect::<Shape>());
    let [[rows, columns], [tall, taps]] =
        [&shape, filter.shape()].map(|shape| pair(shape.iter().copied(), 1));
    // With fewer threads across, the tile would be taller than the output.
    let fewest = THREADS as usize / rows.next_power_of_two();
    let threads = columns.div_ceil(OUTPUTS).next_power_of_two().min(TILE_THREADS).max(fewest);
    let (height, width) = (THREADS as usize / threads, threads * OUTPUTS);
    let pitch = width + taps.next_multiple_of(TAPS) - 1;
    let slots = (height + tall - 1) * pitch;
    let bytes = (slots + tall * taps) * image.dtype.size();
    if bytes > Limits::of(device, image.dtype).shared_bytes {
        return Ok(None);
    }

    let output = Untyped::empty(device, image.dtype, &shape)?;
    let plane = |array: &Untyped| Plane {
        address: array.address(),
        shape: pair(array.shape().iter().map(|&len| len as u64), 1),
        strides: pair(array.layout.strides().iter().map(|&stride| stride as i64), 0),
    };
    let corner =
        kept.iter().zip(filter.shape()).map(|(kept, &len)| kept.start as i64 + 1 - len as i64);
    let (tiles, divisor) = (columns.div_ceil(width), |value| Divisor32::new(value as u32));
    let job = Correlation {
        image: plane(image),
        filter: plane(filter),
        output: plane(&output),
        corner: pair(corner, 0),
        tiles: divisor(tiles),
        threads: divisor(threads),
        width: divisor(width),
        pitch: divisor(pitch),
        slots: slots as u32,
        taps: divisor(taps),
    };
    let kernel = instance!(correlate_directly, Correlation, image.dtype, [f32, f64]);
    let grid = Grid::new(tiles * rows.div_ceil(height), THREADS as usize).shared_memory(bytes);
    let accesses = [image.read(), filter.read(), output.overwrite()];
    // SAFETY: the job describes exactly those arrays, and the output is new.
    unsafe { launch_with(device, kernel, grid, &job, &accesses)? };
    Ok(Some(output))
}
