//! Shapes and strides: pure logic. Every layout made here stays inside the one it was made from.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Result;
use crate::error::{ensure, error};

pub const MAX_AXES: usize = 8;

pub type Shape = SmallVec<[usize; MAX_AXES]>;

/// Where each element lies in its storage, counted in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    ndim: usize,
    shape: [usize; MAX_AXES],
    strides: [isize; MAX_AXES],
    pub offset: usize,
    /// Kept up to date by `settled`, since every operation asks several times.
    len: usize,
    contiguous: bool,
}

/// Checks that a shape can exist, with elements of up to eight bytes.
fn validate(shape: &[usize]) -> Result<()> {
    ensure!(
        shape.len() <= MAX_AXES,
        Shape,
        "shape {shape:?} has {} axes; the limit is {MAX_AXES}",
        shape.len()
    );
    let bytes = shape.iter().try_fold(8usize, |bytes, &len| bytes.checked_mul(len.max(1)));
    ensure!(
        bytes.is_some_and(|bytes| bytes <= isize::MAX as usize),
        Shape,
        "shape {shape:?} is too large: its size overflows"
    );
    Ok(())
}

/// In the shape given to [`reshape`](crate::Array::reshape), the one length to work out from the
/// others: NumPy's `-1`.
// No length is this large. `usize::MAX` would pass off a subtraction that wrapped as a wish.
pub const INFER: usize = usize::MAX / 3 * 2;

/// `shape` with its [`INFER`], if it has one, replaced so that it holds as much as `from`.
pub fn inferred(from: &[usize], shape: &[usize]) -> Result<Shape> {
    let mut whole = Shape::from_slice(shape);
    let Some(axis) = shape.iter().position(|&len| len == INFER) else { return Ok(whole) };
    let refused = |reason: &str| {
        let wanted = format!("{shape:?}").replace(&INFER.to_string(), "INFER");
        error!(Shape, "cannot reshape {from:?} to {wanted}: {reason}")
    };
    whole[axis] = 1;
    if whole.contains(&INFER) {
        return Err(refused("only one length can be inferred"));
    }
    validate(&whole)?;
    let (len, known) = (from.iter().product::<usize>(), whole.iter().product::<usize>());
    match len.checked_rem(known) {
        Some(0) => whole[axis] = len / known,
        Some(_) => return Err(refused(&format!("{len} elements are not a multiple of {known}"))),
        None => return Err(refused("beside a length of 0, any other would do")),
    }
    Ok(whole)
}

/// The shape that two broadcast to, as in NumPy.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        match (*len, other) {
            (1, _) => *len = other,
            (len, other) if other == len || other == 1 => {}
            _ => return None,
        }
    }
    Some(shape)
}

impl Layout {
    /// Row-major, from the start of the storage.
    #[inline(always)]
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        validate(shape)?;
        let mut layout = Self { ndim: shape.len(), ..Self::scalar(0) };
        let mut stride = 1;
        for (axis, &len) in shape.iter().enumerate().rev() {
            (layout.shape[axis], layout.strides[axis]) = (len, stride);
            stride *= len.max(1) as isize;
            layout.len *= len;
        }
        Ok(layout)
    }

    fn scalar(offset: usize) -> Self {
        Self {
            ndim: 0,
            shape: [0; MAX_AXES],
            strides: [0; MAX_AXES],
            offset,
            len: 1,
            contiguous: true,
        }
    }

    fn settled(mut self) -> Self {
        let follows = |expected: isize, (len, stride)| {
            (len == 1 || stride == expected).then_some(expected * len as isize)
        };
        self.len = self.shape().iter().product();
        self.contiguous = self.len == 0 || self.axes().rev().try_fold(1, follows).is_some();
        self
    }

    /// From each axis's length and stride, which the caller keeps inside the storage.
    pub fn from_axes(
        offset: usize,
        axes: impl IntoIterator<Item = (usize, isize)>,
    ) -> Result<Self> {
        let (shape, strides): (Shape, SmallVec<[isize; MAX_AXES]>) = axes.into_iter().unzip();
        validate(&shape)?;
        let mut layout = Self { ndim: shape.len(), ..Self::scalar(offset) };
        layout.shape[..shape.len()].copy_from_slice(&shape);
        layout.strides[..shape.len()].copy_from_slice(&strides);
        Ok(layout.settled())
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.ndim]
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.ndim]
    }

    /// Each axis's length and stride.
    pub fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + Clone {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }

    /// Whether several positions may share an element, as in a broadcast or in sliding windows:
    /// some axis does not step clear of all the finer ones.
    pub fn repeats(&self) -> bool {
        let long = || {
            let steps = self.axes().map(|(len, stride)| (len, stride.unsigned_abs()));
            steps.enumerate().filter(|&(_, (len, _))| len > 1)
        };
        !self.contiguous
            && long().any(|(axis, (_, step))| {
                let finer = long().filter(|&(other, (_, theirs))| other != axis && theirs <= step);
                step <= finer.map(|(_, (len, step))| (len - 1) * step).sum()
            })
    }

    /// The smallest range of the storage that holds every element.
    pub fn span(&self) -> Range<usize> {
        if self.len() == 0 {
            return 0..0;
        }
        if self.contiguous {
            return self.offset..self.offset + self.len;
        }
        self.axes().fold(self.offset..self.offset + 1, |span, (len, stride)| {
            let reach = (len - 1) * stride.unsigned_abs();
            if stride < 0 { span.start - reach..span.end } else { span.start..span.end + reach }
        })
    }

    /// Whether both put every position at the same element.
    pub fn coincides_with(&self, other: &Layout) -> bool {
        let agree = |((len, ours), theirs): ((usize, isize), &isize)| len == 1 || ours == *theirs;
        self.offset == other.offset
            && self.shape() == other.shape()
            && self.axes().zip(other.strides()).all(agree)
    }

    pub fn check_axis(&self, axis: usize) -> Result<()> {
        ensure!(axis < self.ndim, Shape, "there is no axis {axis} in shape {:?}", self.shape());
        Ok(())
    }

    pub fn transposed(mut self) -> Self {
        self.shape[..self.ndim].reverse();
        self.strides[..self.ndim].reverse();
        self.settled()
    }

    /// Both axes must exist.
    pub fn swapped(mut self, a: usize, b: usize) -> Self {
        self.shape[..self.ndim].swap(a, b);
        self.strides[..self.ndim].swap(a, b);
        self.settled()
    }

    pub fn permuted(&self, order: &[usize]) -> Result<Self> {
        ensure!(
            order.len() == self.ndim && (0..self.ndim).all(|axis| order.contains(&axis)),
            Shape,
            "cannot permute shape {:?} by {order:?}: that must list each of its {} axes once",
            self.shape(),
            self.ndim
        );
        Self::from_axes(
            self.offset,
            order.iter().map(|&axis| (self.shape[axis], self.strides[axis])),
        )
    }

    /// The part of an existing `axis` within `range`, which must lie inside it.
    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.shape()[axis]);
        self.shape[axis] = range.len();
        self = self.settled();
        if self.len() > 0 {
            self.offset =
                self.offset.wrapping_add_signed(range.start as isize * self.strides[axis]);
        }
        self
    }

    /// With an existing `axis` running backwards.
    pub fn flipped(mut self, axis: usize) -> Self {
        if self.len > 0 {
            let reach = (self.shape()[axis] - 1) as isize * self.strides[axis];
            self.offset = self.offset.wrapping_add_signed(reach);
            self.strides[axis] = -self.strides[axis];
        }
        self.settled()
    }

    /// With two different, existing axes replaced by a last one, which starts `offset` places along
    /// `columns`, or along `rows` if that is negative.
    pub fn diagonal(&self, offset: isize, rows: usize, columns: usize) -> Self {
        let shifted = if offset < 0 { rows } else { columns };
        let len = self.shape()[shifted];
        let corner = self.narrowed(shifted, offset.unsigned_abs().min(len)..len);
        let len = corner.shape[rows].min(corner.shape[columns]);
        let stride = if len > 1 { self.strides[rows] + self.strides[columns] } else { 1 };
        let others = corner.without_axes(|axis| axis == rows || axis == columns);
        Self::from_axes(corner.offset, others.axes().chain([(len, stride)]))
            .expect("a diagonal is no larger")
    }

    /// With a last axis over `window` neighbours along an existing `axis`, which must hold that many.
    pub fn windowed(&self, axis: usize, window: usize) -> Result<Self> {
        assert!((1..=self.shape()[axis]).contains(&window));
        let starts = self.narrowed(axis, 0..self.shape[axis] - window + 1);
        Self::from_axes(self.offset, starts.axes().chain([(window, self.strides[axis])]))
    }

    pub fn with_new_axis(&self, axis: usize) -> Result<Self> {
        ensure!(
            axis <= self.ndim,
            Shape,
            "cannot insert axis {axis} into shape {:?}: the last place is {}",
            self.shape(),
            self.ndim
        );
        Self::from_axes(
            self.offset,
            self.axes().take(axis).chain([(1, 0)]).chain(self.axes().skip(axis)),
        )
    }

    /// Without the axes that `drop` picks, each of which stays at its first element.
    pub fn without_axes(&self, drop: impl Fn(usize) -> bool) -> Self {
        let kept = self.axes().enumerate().filter(|&(axis, _)| !drop(axis)).map(|(_, kept)| kept);
        Self::from_axes(self.offset, kept).expect("fewer axes are no larger")
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            return Ok(*self);
        }
        let refused = || error!(Shape, "cannot broadcast shape {:?} to {shape:?}", self.shape());
        let added = shape.len().checked_sub(self.ndim).ok_or_else(refused)?;
        if self.shape().iter().zip(&shape[added..]).any(|(&len, &target)| len != target && len != 1)
        {
            return Err(refused());
        }
        let strides = std::iter::repeat_n(0, added)
            .chain(self.axes().map(|(len, stride)| if len == 1 { 0 } else { stride }));
        Self::from_axes(self.offset, shape.iter().copied().zip(strides))
    }

    /// The same elements in row-major order under another shape, if strides can express that.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Option<Self>> {
        let mut layout = Self { offset: self.offset, ..Self::contiguous(shape)? };
        let (from, to) = (self.len(), layout.len());
        ensure!(
            from == to,
            Shape,
            "cannot reshape {:?} to {shape:?}: {from} elements are not {to}",
            self.shape()
        );
        if self.is_contiguous() {
            return Ok(Some(layout));
        }
        // From the inside out, new axes are cut from `run`: old axes that continue one another.
        let mut old = self.axes().rev().filter(|&(len, _)| len != 1);
        let (mut run, mut step) = (1, 0);
        for axis in (0..shape.len()).rev() {
            while run % shape[axis] != 0 {
                let (len, stride) = old.next().expect("the sizes are equal");
                if run > 1 && stride != step * run as isize {
                    return Ok(None);
                }
                (run, step) = (run * len, if run > 1 { step } else { stride });
            }
            layout.strides[axis] = step;
            (run, step) = (run / shape[axis], step * shape[axis] as isize);
        }
        Ok(Some(layout.settled()))
    }
}
