//! Reading and writing along an axis by an array of indices.

use cuprum_kernels::index::{self, Resolve};
use cuprum_kernels::walk::Walk;

use crate::array::{Layout, Shape, Untyped};
use crate::engine::grid::launch_with;
use crate::engine::operand::{Input, Operand};
use crate::engine::walk::{self, Track, instance};
use crate::error::error;
use crate::runtime::capture;
use crate::{Array, DType, Element, Integer, Number, Result, bf16, f16};

impl<T: Element> Array<T> {
    /// A new array of the slices at `indices` along `axis`, as NumPy's `take`: the shape of
    /// `indices` takes the place of that axis. A negative index counts from the end.
    ///
    /// An index outside the axis is an error. Finding that out waits for the device, so a graph
    /// cannot capture this.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[1, 2, 3, 4, 5, 6])?.reshape([2, 3])?;
    /// assert_eq!(x.take(&Array::from_slice(&[-1, 0])?, 1)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn take<I: Integer>(&self, indices: &Array<I>, axis: usize) -> Result<Self> {
        let selection = Selection::new("take", &self.raw, &indices.raw, axis)?;
        let out = Untyped::empty(self.device(), T::DTYPE, &selection.shape)?;
        selection.gather(&out)?;
        Ok(Self::from_raw(out))
    }
}

/// [`Array::take`], into `out`, which must have the result's shape.
pub fn take_into<T: Element, I: Integer>(
    out: &mut Array<T>,
    x: &Array<T>,
    indices: &Array<I>,
    axis: usize,
) -> Result<()> {
    Selection::new("take", &x.raw, &indices.raw, axis)?.gather(&out.raw)
}

impl<T: Number> Array<T> {
    /// Adds `values` to the slices at `indices` along `axis`, once for each time that an index
    /// occurs, as `numpy.add.at` does. `values` is a scalar, or an array that broadcasts to the
    /// shape that [`take`](Self::take) would give.
    ///
    /// An index outside the axis is an error, and nothing is added. Finding that out waits for the
    /// device, so a graph cannot capture this.
    ///
    /// The additions are atomic and in no fixed order: floats may round differently from run to
    /// run, and a GPU takes subnormal `f32` values for zero.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let mut histogram = Array::<u32>::zeros([3])?;
    /// histogram.scatter_add(&Array::from_slice(&[2, 0, 2])?, 1, 0)?;
    /// assert_eq!(histogram.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn scatter_add<I: Integer>(
        &mut self,
        indices: &Array<I>,
        values: impl Operand<Element = T>,
        axis: usize,
    ) -> Result<()> {
        Selection::new("scatter_add", &self.raw, &indices.raw, axis)?.add(values.input())
    }
}

/// The slices of an array that some indices name.
struct Selection<'a> {
    operation: &'static str,
    array: &'a Untyped,
    indices: &'a Untyped,
    axis: usize,
    shape: Shape,
}

impl<'a> Selection<'a> {
    fn new(
        operation: &'static str,
        array: &'a Untyped,
        indices: &'a Untyped,
        axis: usize,
    ) -> Result<Self> {
        capture::forbid(&format!("check the indices of `{operation}` on the host"))?;
        Untyped::common_device(operation, [array, indices])?;
        array.layout.check_axis(axis)?;
        let (before, after) = (&array.shape()[..axis], &array.shape()[axis + 1..]);
        let shape = [before, indices.shape(), after].into_iter().flatten().copied().collect();
        Ok(Self { operation, array, indices, axis, shape })
    }

    fn gather(&self, out: &Untyped) -> Result<()> {
        let device = Untyped::common_device(self.operation, [self.array, out])?;
        out.ensure_result(self.operation, &self.shape)?;
        if out.may_overlap(self.array) {
            return Selection { array: &self.array.copy()?, shape: self.shape.clone(), ..*self }
                .gather(out);
        }
        let offsets = self.offsets()?;
        if self.shape.contains(&0) {
            return Ok(());
        }
        let (walk, grid) = walk::plan(device, &self.shape, &self.tracks(&offsets, out));
        let kernel = instance!(index::gather, Walk, out.as_bits().dtype, [u8, f16, u32, u64]);
        let accesses = [self.array.read(), offsets.read(), out.overwrite()];
        // SAFETY: the offsets were checked, and nobody else has a handle to them.
        unsafe { launch_with(device, kernel, grid, &walk, &accesses) }
    }

    fn add(&self, values: Input<'_>) -> Result<()> {
        self.array.ensure_writable(self.operation)?;
        let values = self.spread(values)?;
        let offsets = self.offsets()?;
        if self.shape.contains(&0) {
            return Ok(());
        }
        let device = self.array.device();
        let (walk, grid) = walk::plan(device, &self.shape, &self.tracks(&offsets, &values));
        let kernel = instance!(
            index::scatter_add,
            Walk,
            values.dtype,
            [u8, i32, u32, i64, u64, f16, bf16, f32, f64]
        );
        let accesses = [values.read(), offsets.read(), self.array.update()];
        // SAFETY: as in `gather`.
        unsafe { launch_with(device, kernel, grid, &walk, &accesses) }
    }

    /// `values` in the selection's shape, apart from the array.
    fn spread(&self, values: Input<'_>) -> Result<Untyped> {
        Layout::contiguous(&self.shape)?;
        let device =
            Untyped::common_device(self.operation, [self.array].into_iter().chain(values.array()))?;
        let values = match values {
            Input::Array(array) if array.may_overlap(self.array) => array.copy()?,
            Input::Array(array) => array.clone(),
            Input::Scalar(dtype, _) => {
                let scalar = Untyped::empty(device, dtype, &[])?;
                scalar.assign(values).map(|()| scalar)?
            }
        };
        let layout = values.layout.broadcast_to(&self.shape).map_err(|_| {
            error!(
                Shape,
                "`{}` cannot broadcast values of shape {:?} to {:?}, which indices of shape {:?} select along axis {} of {:?}",
                self.operation,
                values.shape(),
                self.shape,
                self.indices.shape(),
                self.axis,
                self.array.shape()
            )
        })?;
        Ok(values.view(layout))
    }

    /// The array, the offsets and `other`, over the selection's shape.
    fn tracks(&self, offsets: &Untyped, other: &Untyped) -> [Track; 3] {
        let (axis, index_axes) = (self.axis, offsets.shape().len());
        let after = self.shape.len() - axis - index_axes;
        [
            Track::of(self.array).resting(axis..axis + 1, index_axes),
            Track::of(offsets).resting(index_axes..index_axes, after).resting(0..0, axis),
            Track::of(other),
        ]
    }

    /// Each index as a distance in bytes along the axis. Kernels follow these rather than the
    /// indices, which another thread could change after the check.
    fn offsets(&self) -> Result<Untyped> {
        let (indices, device) = (self.indices, self.array.device());
        let offsets = Untyped::empty(device, DType::I64, indices.shape())?;
        if indices.layout.len() == 0 {
            return Ok(offsets);
        }
        let first_bad = Untyped::empty(device, DType::U64, &[])?;
        first_bad.assign(Input::Scalar(DType::U64, u64::MAX))?;
        let tracks = [Track::of(indices), Track::counting(indices.shape()), Track::of(&offsets)];
        let (walk, grid) = walk::plan(device, indices.shape(), &tracks);
        let job = Resolve {
            walk,
            len: self.array.shape()[self.axis] as i64,
            stride: Track::of(self.array).strides[self.axis] as i64,
            first_bad: first_bad.address(),
        };
        let kernel = instance!(index::resolve, Resolve, indices.dtype, [u8, i32, u32, i64, u64]);
        let accesses = [indices.read(), first_bad.update(), offsets.overwrite()];
        // SAFETY: the job describes exactly those three arrays.
        unsafe { launch_with(device, kernel, grid, &job, &accesses)? };
        match Array::<u64>::from_raw(first_bad).item()? {
            u64::MAX => Ok(offsets),
            position => Err(self.bad_index(position as usize)?),
        }
    }

    /// The error for the index at this row-major position.
    fn bad_index(&self, position: usize) -> Result<crate::Error> {
        let shape = self.indices.shape();
        let coordinate = |(&len, stride)| position / stride as usize % len;
        let place: Shape =
            shape.iter().zip(Track::counting(shape).strides).map(coordinate).collect();
        let index = self.indices.view(self.indices.layout.at(&place)?);
        let index: i128 = match index.dtype {
            DType::U8 => Array::<u8>::from_raw(index).item()?.into(),
            DType::I32 => Array::<i32>::from_raw(index).item()?.into(),
            DType::U32 => Array::<u32>::from_raw(index).item()?.into(),
            DType::I64 => Array::<i64>::from_raw(index).item()?.into(),
            _ => Array::<u64>::from_raw(index).item()?.into(),
        };
        Ok(error!(
            Index,
            "`{}` got index {index} (at {place:?} of the indices) for axis {}, whose length is {}",
            self.operation,
            self.axis,
            self.array.shape()[self.axis]
        ))
    }
}
