//! Buffers: contiguous memory that holds a type of the user's own.
//!
//! A buffer is an untyped array of one axis. Its values may have padding, so only transfers move
//! them, never a kernel that would read those bytes as numbers. And zeros may be no value of the
//! type, so every constructor writes all of it.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use cuda_std::__private::{unit_of, units_in};

use super::{HostGuard, HostGuardMut, Layout, Untyped, transfer};
use crate::backend::cpu::memory::vec_with_capacity;
use crate::error::{ensure, error};
use crate::runtime::{Memory, Storage, capture};
use crate::{Device, DeviceCopy, ErrorKind, Result};

/// Every kind of memory is aligned to this. A type that needs more starts further in.
const ALIGNMENT: usize = 16;

/// A fill uploads this many bytes of its value, and doubles them on the device.
const SEED_BYTES: usize = 64 << 10;

/// Values of any [`DeviceCopy`] type, side by side on one device: structs, enums, `[u8; 32]`, `u128`.
///
/// It has no arithmetic, and is for kernels of your own. A [`launch`](crate::launch) takes it
/// wherever it takes an [`Array`](crate::Array), and [`map`](crate::map) and
/// [`reduce`](crate::reduce) take it for a slice. Like an array it is a handle, whose clones and
/// [slices](Self::slice) share the values; its memory is pooled, its uses are ordered across threads
/// and streams, and a [`Graph`](crate::Graph) can capture them.
///
/// ```
/// use cuprum::Buffer;
///
/// let mut keys = Buffer::full(4, [0u8; 32])?;
/// keys.slice(2..)?.copy_from_slice(&[[1; 32], [2; 32]])?;
/// assert_eq!(keys.get(3)?, [2; 32]);
/// # Ok::<(), cuprum::Error>(())
/// ```
///
/// The type must have a size:
///
/// ```compile_fail,E0080
/// cuprum::Buffer::full(4, [0u8; 0]);
/// ```
pub struct Buffer<T> {
    /// It counts in [`unit_of`] `T`.
    pub(crate) raw: Untyped,
    values: PhantomData<Arc<T>>,
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self { raw: self.raw.clone(), values: PhantomData }
    }
}

impl<T: DeviceCopy> Buffer<T> {
    const UNITS: usize = units_in::<T>();

    /// A buffer on the current device, with a copy of `values`. During a capture they become a
    /// constant, which each launch copies afresh.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        // SAFETY: it is returned only once all of it is written.
        let buffer = unsafe { Self::unwritten(Device::current()?, Memory::Own, values.len()) }?;
        buffer.initialise(values).map(|()| buffer)
    }

    /// A buffer on the current device, with `len` copies of `value`.
    pub fn full(len: usize, value: T) -> Result<Self> {
        Self::filled(Device::current()?, Memory::Own, len, value)
    }

    /// [`full`](Self::full), in the zero-copy memory of [`Array::mapped`](crate::Array::mapped).
    pub fn mapped(len: usize, value: T) -> Result<Self> {
        Self::filled(Device::current()?, Memory::Pinned, len, value)
    }

    /// [`full`](Self::full), on the CPU device in the page-locked memory of
    /// [`Array::pinned`](crate::Array::pinned).
    pub fn pinned(len: usize, value: T) -> Result<Self> {
        Self::filled(Device::cpu(), Memory::Pinned, len, value)
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.raw.layout.len() / Self::UNITS
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device whose kernels work on the buffer.
    pub fn device(&self) -> Device {
        self.raw.device()
    }

    /// A view of the values in `range`. Work on views that do not overlap is independent.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (bounds, len) =
            ((range.start_bound().cloned(), range.end_bound().cloned()), self.len());
        let start = match bounds.0 {
            Bound::Included(first) => first as u128,
            Bound::Excluded(before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match bounds.1 {
            Bound::Included(last) => last as u128 + 1,
            Bound::Excluded(end) => end as u128,
            Bound::Unbounded => len as u128,
        };
        ensure!(
            start <= end && end <= len as u128,
            Index,
            "range {start}..{end} is outside a buffer of {len} values"
        );
        Ok(self.part(start as usize..end as usize))
    }

    /// Waits for the value at `index`, and returns it.
    pub fn get(&self, index: usize) -> Result<T> {
        let len = self.len();
        ensure!(index < len, Index, "index {index} is outside a buffer of {len} values");
        Ok(self.part(index..index + 1).to_vec()?[0])
    }

    /// Waits for the values, and returns them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec_with_capacity::<T>(self.len())?;
        // SAFETY: there is room, and success means that every value was written.
        unsafe {
            transfer::read(values.as_mut_ptr().cast(), &self.raw)?;
            values.set_len(self.len());
        }
        Ok(values)
    }

    /// Overwrites the values with as many from the host.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.ensure_len("copy_from_slice", values.len())?;
        // SAFETY: the slice has that many values.
        self.after_transfer(unsafe { transfer::write(&self.raw, values.as_ptr().cast()) })
    }

    /// Overwrites the values with as many from a buffer on any device, which may overlap this one.
    /// It is queued where [`Array::copy_from`](crate::Array::copy_from) is.
    pub fn copy_from(&mut self, from: &Buffer<T>) -> Result<()> {
        self.ensure_len("copy_from", from.len())?;
        if self.raw.may_overlap(&from.raw) {
            return self.copy_from(&from.copy()?);
        }
        self.after_transfer(transfer::copy(&self.raw, &from.raw))
    }

    /// A new buffer with the same values, on the same device.
    pub fn copy(&self) -> Result<Self> {
        self.copy_on(self.device())
    }

    /// The buffer on `device`: this one if it is there already, and otherwise a copy.
    pub fn to(&self, device: &Device) -> Result<Self> {
        if self.device() == *device { Ok(self.clone()) } else { self.copy_on(*device) }
    }

    /// Waits for queued writes, and lends the values as a slice. The buffer must be mapped, pinned
    /// or on the CPU.
    pub fn host(&self) -> Result<HostGuard<'_, T>> {
        // SAFETY: a buffer holds valid values of its type.
        unsafe { HostGuard::new(&self.raw) }
    }

    /// Like [`host`](Self::host), but waits for queued reads too, and the slice is mutable.
    pub fn host_mut(&mut self) -> Result<HostGuardMut<'_, T>> {
        // SAFETY: as in `host`.
        unsafe { HostGuardMut::new(&self.raw) }
    }

    /// # Safety
    ///
    /// No value may be read before it is written.
    unsafe fn unwritten(device: Device, memory: Memory, len: usize) -> Result<Self> {
        let (dtype, slack) = (unit_of::<T>(), align_of::<T>().saturating_sub(ALIGNMENT));
        let too_large = || {
            error!(
                Shape,
                "a buffer of {len} `{}` is too large: its size overflows",
                type_name::<T>()
            )
        };
        let units = len.checked_mul(Self::UNITS).ok_or_else(too_large)?;
        let mut layout = Layout::contiguous(&[units]).map_err(|_| too_large())?;
        let storage = Storage::new(device, memory, units * dtype.size() + slack)?;
        if slack > 0 {
            // Mapped memory has one address for the host and the GPU.
            storage.ensure_bound()?;
            let skipped = storage.address().wrapping_neg() as usize % align_of::<T>();
            assert!(skipped <= slack, "memory is aligned to {ALIGNMENT} bytes");
            layout.offset = skipped / dtype.size();
        }
        Ok(Self { raw: Untyped { storage, layout, dtype }, values: PhantomData })
    }

    fn filled(device: Device, memory: Memory, len: usize, value: T) -> Result<Self> {
        // SAFETY: each copy reads only what has been written, and the last one completes it.
        let buffer = unsafe { Self::unwritten(device, memory, len) }?;
        let mut done = len.min(SEED_BYTES.div_ceil(size_of::<T>()));
        buffer.part(0..done).initialise(&vec![value; done])?;
        while done < len {
            let more = done.min(len - done);
            transfer::copy(&buffer.part(done..done + more).raw, &buffer.part(0..more).raw)?;
            done += more;
        }
        Ok(buffer)
    }

    fn copy_on(&self, device: Device) -> Result<Self> {
        // SAFETY: it is returned only once all of it is written.
        let copy = unsafe { Self::unwritten(device, Memory::Own, self.len()) }?;
        transfer::copy(&copy.raw, &self.raw).map(|()| copy)
    }

    /// Writes all of it, in a way that a graph can repeat.
    fn initialise(&self, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.len());
        // SAFETY: the slice has that many values.
        let write = |to: &Untyped| unsafe { transfer::write(to, values.as_ptr().cast()) };
        if !capture::is_active() {
            return write(&self.raw);
        }
        let constant = capture::suspended(|| {
            let constant = Untyped::empty(self.device(), self.raw.dtype, self.raw.shape())?;
            write(&constant).map(|()| constant)
        })?;
        transfer::copy(&self.raw, &constant)
    }

    fn part(&self, range: Range<usize>) -> Self {
        let units = range.start * Self::UNITS..range.end * Self::UNITS;
        Self { raw: self.raw.view(self.raw.layout.narrowed(0, units)), values: PhantomData }
    }

    fn ensure_len(&self, operation: &str, len: usize) -> Result<()> {
        ensure!(
            len == self.len(),
            Shape,
            "`{operation}` cannot copy {len} values into a buffer of {}; use `slice` for a part",
            self.len()
        );
        Ok(())
    }

    /// A transfer that the driver broke off may have left half of a value, which must not be read.
    fn after_transfer(&self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|cause| {
            if cause.driver_code().is_some() || cause.kind() == ErrorKind::OutOfMemory {
                self.raw.storage.spoil(cause.clone());
            }
        })
    }
}

/// Shows no values, so it never waits for the device.
impl<T: DeviceCopy> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}> of length {} on {}", type_name::<T>(), self.len(), self.device())
    }
}
