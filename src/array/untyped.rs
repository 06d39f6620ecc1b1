//! An array whose element type is a value. The library's logic works on these, so it is compiled
//! once rather than for each type.

use std::sync::Arc;

use super::Layout;
use super::types::{carrier, component};
use crate::error::ensure;
use crate::runtime::{Access, Memory, Storage, Use};
use crate::{DType, Device, Result};

/// The size of a new array. A layout has been checked only for elements of up to eight bytes.
#[inline(always)]
fn bytes(layout: &Layout, dtype: DType) -> Result<usize> {
    let bytes = layout.len() * dtype.size();
    ensure!(
        bytes <= isize::MAX as usize,
        Shape,
        "shape {:?} is too large for {dtype}: its size overflows",
        layout.shape()
    );
    Ok(bytes)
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
        Ok(Self { storage: Storage::new(device, memory, bytes(&layout, dtype)?)?, layout, dtype })
    }

    pub(crate) fn empty(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::new(device, Memory::Own, dtype, shape)
    }

    /// The result of a map or a reduction, which gets memory only if it is ever stored.
    #[inline(always)]
    pub(crate) fn unbound(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        Ok(Self { storage: Storage::unbound(device, bytes(&layout, dtype)?), layout, dtype })
    }

    /// A view; `layout` must have been made from this array's.
    pub(crate) fn view(&self, layout: Layout) -> Self {
        Self { storage: self.storage.clone(), layout, dtype: self.dtype }
    }

    /// The same bytes as the [`carrier`] of their size, for kernels that only move them.
    pub(crate) fn as_bits(&self) -> Self {
        Self { dtype: carrier(self.dtype), ..self.clone() }
    }

    /// Views of a complex array's real parts and of its imaginary ones.
    pub(crate) fn parts(&self) -> [Self; 2] {
        assert!(self.dtype.is_complex());
        [0, 1].map(|part| {
            let axes = self.layout.axes().map(|(len, stride)| (len, stride.wrapping_mul(2)));
            let layout = Layout::from_axes(2 * self.layout.offset + part, axes);
            Self {
                dtype: component(self.dtype),
                ..self.view(layout.expect("the shape is the same"))
            }
        })
    }

    /// A contiguous complex array's parts as they lie in memory, in a `shape` of twice its elements.
    pub(crate) fn interleaved(&self, shape: &[usize]) -> Result<Self> {
        let mut layout = Layout::contiguous(shape)?;
        assert!(self.dtype.is_complex() && self.layout.is_contiguous());
        assert_eq!(layout.len(), 2 * self.layout.len());
        layout.offset = 2 * self.layout.offset;
        Ok(Self { dtype: component(self.dtype), ..self.view(layout) })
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
        self.storage.has_root_of(&other.storage) && self.read().overlaps(&other.read())
    }

    /// The layout, counted from the start of the storage's root, so that those of arrays that
    /// overlap can be compared.
    pub(crate) fn layout_in_root(&self) -> Layout {
        let mut layout = self.layout;
        layout.offset += self.storage.origin() / self.dtype.size();
        layout
    }

    pub(crate) fn ensure_writable(&self, operation: &str) -> Result<()> {
        ensure!(
            !self.layout.repeats(),
            InvalidInput,
            "`{operation}` cannot write to a broadcast or sliding-window view of shape {:?}, whose elements repeat; call `copy` first",
            self.shape()
        );
        let named = |cause: &str| format!("`{operation}` {cause}");
        self.storage.ensure_writable().map_err(|cause| cause.reworded(named))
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
