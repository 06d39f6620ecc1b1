//! Copying elements: within a device, between devices, and to and from the host.

use cuprum_kernels::convert;

use crate::array::{Layout, Untyped, inferred, transfer};
use crate::backend::cpu::memory::vec_with_capacity;
use crate::engine::builtin::apply_into;
use crate::engine::cast;
use crate::engine::operand::Input;
use crate::error::ensure;
use crate::runtime::{backlog, capture};
use crate::{AnyElement, AnyOperand, Array, DType, Device, ErrorKind, Result};

impl Untyped {
    /// Copies `from`, of the same type and device, into every element.
    pub(crate) fn assign(&self, from: Input<'_>) -> Result<()> {
        apply_into(convert::assign::INSTANCES, self, &[from])
    }

    /// Converts `from`, of any type, into every element.
    pub(crate) fn convert(&self, from: &Untyped) -> Result<()> {
        cast::into(self, Input::Array(from))
    }

    /// A new, contiguous array of another type.
    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        cast::new(self.device(), dtype, Input::Array(self))
    }

    pub(crate) fn copy(&self) -> Result<Self> {
        let copy = Self::unbound(self.device(), self.dtype, self.shape())?;
        copy.assign(Input::Array(self))?;
        Ok(copy)
    }

    /// A new array of this one's type on its device, which is not zeroed before it is written in
    /// several parts.
    ///
    /// # Safety
    ///
    /// No element may be read before it is written.
    pub(crate) unsafe fn unwritten_like(&self, shape: &[usize]) -> Result<Self> {
        let array = Self::empty(self.device(), self.dtype, shape)?;
        // A captured result has to stay marked as unwritten until the graph has run.
        if !capture::is_active() {
            // SAFETY: the caller's promise.
            unsafe { array.storage.skip_zeroing() };
        }
        Ok(array)
    }

    /// This array if it is contiguous, and otherwise a copy.
    pub(crate) fn contiguous(&self) -> Result<Self> {
        if self.layout.is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    /// The elements side by side, for the host to read. If the card has no room for that, the CPU
    /// gathers them, so that results can always be rescued.
    pub(crate) fn packed_for_host(&self) -> Result<Self> {
        // Deferred, the copy would find that there is no room only when it is read.
        match backlog::eagerly(|| self.contiguous()) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory && !self.device().is_cpu() => {
                let span = self.layout.span();
                let all = self.view(Layout::from_axes(span.start, [(span.len(), 1)])?);
                let near = Self::empty(Device::cpu(), self.dtype, all.shape())?;
                transfer::copy(&near, &all)?;
                near.view(Layout::from_axes(self.layout.offset - span.start, self.layout.axes())?)
                    .copy()
            }
            packed => packed,
        }
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Result<Self> {
        match self.layout.reshaped(shape)? {
            Some(layout) => Ok(self.view(layout)),
            None => self.copy()?.reshape(shape),
        }
    }

    /// Lets `fill` write contiguous elements: this array's own, or ones that are then assigned.
    fn write_through(
        &self,
        operation: &str,
        fill: impl FnOnce(&Untyped) -> Result<()>,
    ) -> Result<()> {
        self.ensure_writable(operation)?;
        if self.layout.is_contiguous() {
            return fill(self);
        }
        let packed = Self::empty(self.device(), self.dtype, self.shape())?;
        fill(&packed)?;
        self.assign(Input::Array(&packed))
    }

    pub(crate) fn copy_from(&self, from: &Untyped) -> Result<()> {
        ensure!(
            self.shape() == from.shape(),
            Shape,
            "cannot copy an array of shape {:?} into one of shape {:?}",
            from.shape(),
            self.shape()
        );
        let between_memories = self.storage.on_host != from.storage.on_host;
        let both_contiguous = self.layout.is_contiguous() && from.layout.is_contiguous();
        if self.device() == from.device() && !(between_memories && both_contiguous) {
            return self.assign(Input::Array(from));
        }
        // An import may show the same bytes as another kind of memory.
        if self.may_overlap(from) {
            return self.copy_from(&from.copy()?);
        }
        let source =
            || if self.device().is_cpu() { from.packed_for_host() } else { from.contiguous() };
        self.write_through("copy_from", |packed| transfer::copy(packed, &source()?))
    }

    /// A new array with the elements at `from`. During a capture they become a constant, which
    /// each launch copies afresh.
    ///
    /// # Safety
    ///
    /// `from` must hold that many valid elements.
    pub(crate) unsafe fn from_host(
        device: Device,
        dtype: DType,
        shape: &[usize],
        from: *const u8,
    ) -> Result<Self> {
        let array = capture::suspended(|| {
            let array = Self::empty(device, dtype, shape)?;
            // SAFETY: the caller's promise.
            unsafe { transfer::write(&array, from) }.map(|()| array)
        })?;
        if capture::is_active() { array.copy() } else { Ok(array) }
    }
}

impl<T: AnyElement> Array<T> {
    /// A one-dimensional array on the current device, with a copy of `values`.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        // SAFETY: the slice has that many elements.
        unsafe {
            Untyped::from_host(
                Device::current()?,
                T::ELEMENT_TYPE,
                &[values.len()],
                values.as_ptr().cast(),
            )
        }
        .map(Self::from_raw)
    }

    /// Overwrites the elements, in row-major order, with as many `values`.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        ensure!(
            values.len() == self.len(),
            Shape,
            "cannot copy {} values into an array of shape {:?}",
            values.len(),
            self.shape()
        );
        // SAFETY: the slice has that many elements.
        self.raw.write_through("copy_from_slice", |packed| unsafe {
            transfer::write(packed, values.as_ptr().cast())
        })
    }

    /// Waits for the elements, and copies them in row-major order into a slice of the same length.
    pub fn copy_to_slice(&self, values: &mut [T]) -> Result<()> {
        ensure!(
            values.len() == self.len(),
            Shape,
            "cannot copy an array of shape {:?} into {} values",
            self.shape(),
            values.len()
        );
        // SAFETY: the slice has room.
        unsafe { transfer::read(values.as_mut_ptr().cast(), &self.raw.packed_for_host()?) }
    }

    /// Waits for the elements, and returns them in row-major order, whatever the strides.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec_with_capacity::<T>(self.len())?;
        // SAFETY: there is room, and success means that every element was written.
        unsafe {
            transfer::read(values.as_mut_ptr().cast(), &self.raw.packed_for_host()?)?;
            values.set_len(self.len());
        }
        Ok(values)
    }

    /// Waits for the only element, and returns it.
    pub fn item(&self) -> Result<T> {
        ensure!(
            self.len() == 1,
            Shape,
            "`item` needs an array of one element, and this has shape {:?}",
            self.shape()
        );
        let mut value = [T::default()];
        self.copy_to_slice(&mut value)?;
        Ok(value[0])
    }

    /// Waits for the element at `index`, and returns it.
    pub fn get(&self, index: impl AsRef<[usize]>) -> Result<T> {
        self.view(self.raw.layout.at(index.as_ref())?).item()
    }

    /// A new, contiguous array with the same elements, on the same device.
    pub fn copy(&self) -> Result<Self> {
        self.raw.copy().map(Self::from_raw)
    }

    /// The elements in row-major order under another shape: a view if strides can express that,
    /// which they always can for a contiguous array, and otherwise a copy. One length may be
    /// [`INFER`](crate::INFER).
    ///
    /// ```
    /// # use cuprum::{Array, INFER};
    /// assert_eq!(Array::<f32>::zeros([4, 6])?.reshape([INFER, 3])?.shape(), [8, 3]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.raw.reshape(&inferred(self.shape(), shape.as_ref())?).map(Self::from_raw)
    }

    /// The elements in row-major order along one axis. Like [`reshape`](Self::reshape), and like
    /// NumPy's `ravel`, it is a view where it can be.
    pub fn flatten(&self) -> Result<Self> {
        self.reshape([self.len()])
    }

    /// Overwrites the elements with a scalar, or with an array on the same device that broadcasts
    /// to this one's shape.
    pub fn assign(&mut self, from: impl AnyOperand<Value = T>) -> Result<()> {
        self.raw.assign(from.input())
    }

    /// Overwrites the elements with those of an array of the same shape on any device.
    ///
    /// Between a GPU and a [pinned](Self::pinned) array, or two GPUs, the copy is queued on the
    /// current stream: the destination's, unless that is the CPU. With ordinary CPU memory it is
    /// done when this returns.
    pub fn copy_from(&mut self, from: &Array<T>) -> Result<()> {
        self.raw.copy_from(&from.raw)
    }

    /// The array on `device`: this one if it is there already, and otherwise a copy.
    pub fn to(&self, device: &Device) -> Result<Self> {
        if self.device() == *device {
            return Ok(self.clone());
        }
        let copy = Untyped::empty(*device, T::ELEMENT_TYPE, self.shape())?;
        copy.copy_from(&self.raw)?;
        Ok(Self::from_raw(copy))
    }

    /// A new array with each element converted as `as` does; to `bool`, by whether it is not zero.
    ///
    /// From a complex type to a real number is an error: cast [`real`](Self::real) instead.
    pub fn cast<U: AnyElement>(&self) -> Result<Array<U>> {
        self.raw.cast(U::ELEMENT_TYPE).map(Array::from_raw)
    }
}

/// [`Array::cast`], into `out`.
pub fn cast_into<T: AnyElement, U: AnyElement>(out: &mut Array<U>, x: &Array<T>) -> Result<()> {
    out.raw.convert(&x.raw)
}
