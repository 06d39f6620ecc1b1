//! Arrays like another, ranges, and triangles.

use crate::array::Untyped;
use crate::engine::axes::resolve;
use crate::error::ensure;
use crate::{AnyElement, Array, Element, Number, Result};

impl<T: AnyElement> Array<T> {
    /// [`empty`](Self::empty), with this array's shape and device.
    pub fn empty_like(&self) -> Result<Self> {
        Untyped::empty(self.device(), T::ELEMENT_TYPE, self.shape()).map(Self::from_raw)
    }

    /// [`full`](Self::full), with this array's shape and device.
    pub fn full_like(&self, value: T) -> Result<Self> {
        self.device().scope(|| Self::full(self.shape(), value))
    }

    /// [`zeros`](Self::zeros), with this array's shape and device.
    pub fn zeros_like(&self) -> Result<Self> {
        self.full_like(T::default())
    }

    /// [`ones`](Self::ones), with this array's shape and device.
    pub fn ones_like(&self) -> Result<Self> {
        self.full_like(T::__from_real(1.0))
    }

    /// A matrix of zeros on the current device, with ones on the diagonal that lies `offset` above
    /// the main one: NumPy's `eye(rows, columns, offset)`.
    pub fn eye_offset(rows: usize, columns: usize, offset: isize) -> Result<Self> {
        let matrix = Self::zeros([rows, columns])?;
        matrix.diagonal(offset, 0, 1)?.assign(T::__from_real(1.0))?;
        Ok(matrix)
    }

    /// A new array with zeros above a diagonal of each matrix in the last two axes. That diagonal
    /// lies `offset` above the main one.
    ///
    /// ```
    /// let x = cuprum::Array::<u8>::ones([2, 3])?;
    /// assert_eq!(x.tril(0)?.to_vec()?, [1, 0, 0, 1, 1, 0]);
    /// assert_eq!(x.triu(1)?.to_vec()?, [0, 1, 1, 0, 0, 1]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn tril(&self, offset: isize) -> Result<Self> {
        let (columns, diagonal) = self.columns_and_diagonal("tril", offset)?;
        columns.le(diagonal)?.select(self, T::default())
    }

    /// Like [`tril`](Self::tril), with zeros below the diagonal instead.
    pub fn triu(&self, offset: isize) -> Result<Self> {
        let (columns, diagonal) = self.columns_and_diagonal("triu", offset)?;
        columns.ge(diagonal)?.select(self, T::default())
    }

    /// A row of the columns' numbers, and a column of those at which a diagonal crosses each row.
    fn columns_and_diagonal(&self, name: &str, offset: isize) -> Result<(Array<i64>, Array<i64>)> {
        let first = resolve(name, -2, self.shape())?;
        let (rows, columns) = (self.shape()[first], self.shape()[first + 1]);
        let offset = offset.clamp(-(rows as isize), columns as isize) as i64;
        self.device().scope(|| {
            let diagonal = Array::<i64>::arange(rows)?.try_add(offset)?.insert_axis(1)?;
            Ok((Array::arange(columns)?, diagonal))
        })
    }
}

impl<T: Number> Array<T> {
    /// `start`, `start + step` and so on, short of `end`, on the current device: NumPy's
    /// `arange(start, end, step)`. Floats are computed in `f64`; where rounding decides whether
    /// `end` is reached, prefer [`linspace`](Self::linspace).
    ///
    /// ```
    /// assert_eq!(cuprum::Array::range(5, -2, -3)?.to_vec()?, [5, 2, -1]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn range(start: T, end: T, step: T) -> Result<Self> {
        let [first, last, stride] = [start, end, step].map(Element::cast::<f64>);
        let steps = (last - first) / stride;
        ensure!(
            steps.is_finite() && stride.is_finite(),
            InvalidInput,
            "`range` cannot count from {start} to {end} in steps of {step}"
        );
        let is_float = 0.5.cast::<T>() != T::ZERO;
        if is_float {
            let counts = Array::<f64>::arange(steps.ceil() as usize)?;
            return counts.try_mul(stride)?.try_add(first)?.cast();
        }
        let exact =
            |x: T| if x < T::ZERO { x.cast::<i64>().into() } else { x.cast::<u64>().into() };
        let [first, last, stride]: [i128; 3] = [start, end, step].map(exact);
        let distance = ((last - first) * stride.signum()).max(0).unsigned_abs();
        let len = distance.div_ceil(stride.unsigned_abs()).try_into().unwrap_or(usize::MAX);
        // Whatever wraps on the way, the results are in range.
        Self::arange(len)?.try_mul(step)?.try_add(start)
    }
}
