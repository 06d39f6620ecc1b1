//! An array whose element type is a value. The library's logic works on these, so it is compiled
//! once rather than for each type.

use std::sync::Arc;

use super::Layout;
use crate::error::ensure;
use crate::runtime::{Access, Memory, Storage, Use};
use crate::{DType, Device, Result};

/// The one type of each size that copies are compiled for.
pub(crate) fn carrier(dtype: DType) -> DType {
    match dtype.size() {
        1 => DType::U8,
        2 => DType::F16,
        4 => DType::U32,
        _ => DType::U64,
    }
}

#[derive(Clone)]
pub struct Untyped {
    pub(crate) storage: Arc<Storage>,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
}

impl Untyped {
    pub(crate) fn new(
        device: Device,
        memory: Memory,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        Ok(Self {
            storage: Storage::new(device, memory, layout.len() * dtype.size())?,
            layout,
            dtype,
        })
    }

    pub(crate) fn empty(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::new(device, Memory::Own, dtype, shape)
    }

    /// The result of a map or a reduction, which gets memory only if it is ever stored.
    #[inline(always)]
    pub(crate) fn unbound(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        Ok(Self { storage: Storage::unbound(device, layout.len() * dtype.size()), layout, dtype })
    }

    /// A view; `layout` must have been made from this array's.
    pub(crate) fn view(&self, layout: Layout) -> Self {
        Self { storage: self.storage.clone(), layout, dtype: self.dtype }
    }

    /// The same bytes as the unsigned or 16-bit type of their size, for kernels that only move them.
    pub(crate) fn as_bits(&self) -> Self {
        Self { dtype: carrier(self.dtype), ..self.clone() }
    }

    pub(crate) fn device(&self) -> Device {
        self.storage.device
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The bytes from the start of the storage to the first element.
    pub(crate) fn byte_offset(&self) -> u64 {
        (self.layout.offset * self.dtype.size()) as u64
    }

    /// The first element's address, for the device's kernels.
    pub(crate) fn address(&self) -> u64 {
        self.storage.address() + self.byte_offset()
    }

    fn access(&self, how: Use) -> Access<'_> {
        let (span, size) = (self.layout.span(), self.dtype.size());
        Access { storage: &self.storage, bytes: span.start * size..span.end * size, how }
    }

    pub(crate) fn read(&self) -> Access<'_> {
        self.access(Use::Read)
    }

    pub(crate) fn update(&self) -> Access<'_> {
        self.access(Use::Update)
    }

    /// For work that writes every element.
    pub(crate) fn overwrite(&self) -> Access<'_> {
        let access = self.access(Use::Overwrite);
        let has_gaps = access.bytes.len() != self.layout.len() * self.dtype.size();
        if has_gaps { Access { how: Use::Update, ..access } } else { access }
    }

    /// Whether the two may share an element.
    pub(crate) fn may_overlap(&self, other: &Untyped) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && {
            let (ours, theirs) = (self.read().bytes, other.read().bytes);
            ours.start.max(theirs.start) < ours.end.min(theirs.end)
        }
    }

    pub(crate) fn ensure_writable(&self, operation: &str) -> Result<()> {
        ensure!(
            !self.layout.repeats(),
            InvalidInput,
            "`{operation}` cannot write to a broadcast or sliding-window view of shape {:?}, whose elements repeat; call `copy` first",
            self.shape()
        );
        Ok(())
    }

    /// Checks that this array can receive a result of `shape`.
    pub(crate) fn ensure_result(&self, operation: &str, shape: &[usize]) -> Result<()> {
        ensure!(
            self.shape() == shape,
            Shape,
            "`{operation}` cannot write a result of shape {shape:?} into an array of shape {:?}",
            self.shape()
        );
        self.ensure_writable(operation)
    }

    pub(crate) fn ensure_contiguous(&self, operation: &str) -> Result<()> {
        ensure!(
            self.layout.is_contiguous(),
            InvalidInput,
            "`{operation}` needs a contiguous array, and this view has shape {:?} and strides {:?}; call `copy` first",
            self.shape(),
            self.layout.strides()
        );
        Ok(())
    }

    /// The device that all of `arrays` are on; the current one if there are none.
    pub(crate) fn common_device<'a>(
        operation: &str,
        arrays: impl IntoIterator<Item = &'a Untyped>,
    ) -> Result<Device> {
        let mut devices = arrays.into_iter().map(Untyped::device);
        let Some(first) = devices.next() else { return Device::current() };
        for other in devices {
            ensure!(
                other == first,
                DeviceMismatch,
                "`{operation}` got arrays on {first} and on {other}; move one with `to` first"
            );
        }
        Ok(first)
    }
}
