//! Arrays: a counted handle to storage, and a layout.

mod buffer;
mod guard;
mod layout;
mod slice;
pub(crate) mod transfer;
pub(crate) mod types;
mod untyped;
mod views;

use std::marker::PhantomData;

pub use buffer::Buffer;
pub use guard::{HostGuard, HostGuardMut};
pub use layout::INFER;
pub(crate) use layout::{Layout, MAX_AXES, Shape, broadcast_shapes, inferred};
pub(crate) use untyped::Untyped;

use crate::runtime::Memory;
use crate::{AnyElement, DType, Device, Result};

/// An array of up to eight axes on one device.
///
/// It is a handle: [`clone`](Clone::clone) and the views share the elements, as `Arc`'s clones do,
/// and [`copy`](Self::copy) copies them. Operations are queued and return at once. Whatever reads a
/// result on the host waits for it, and so does a call whose shape or error depends on the data.
///
/// Methods return a `Result`. Operators cannot, so they panic at the caller's line with the same
/// message; each has a `try_` method.
///
/// ```
/// use cuprum::{Array, s};
///
/// let x = Array::from_slice(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?.reshape([2, 3])?;
/// let y = (&x + &x.slice(s![0, ..])?) * 2.0;
/// assert_eq!(y.t().to_vec()?, [4.0, 10.0, 8.0, 14.0, 12.0, 18.0]);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct Array<T> {
    pub(crate) raw: Untyped,
    element: PhantomData<T>,
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        Self { raw: self.raw.clone(), element: PhantomData }
    }
}

impl<T: AnyElement> Array<T> {
    pub(crate) fn from_raw(raw: Untyped) -> Self {
        assert_eq!(raw.dtype, T::ELEMENT_TYPE);
        Self { raw, element: PhantomData }
    }

    /// An array on the current device, to be written later. It costs no kernel, and any element
    /// that is read before it is written is zero.
    pub fn empty(shape: impl AsRef<[usize]>) -> Result<Self> {
        Untyped::empty(Device::current()?, T::ELEMENT_TYPE, shape.as_ref()).map(Self::from_raw)
    }

    /// Zeros in host memory that the current device's kernels address directly: zero-copy.
    ///
    /// The host reads and writes it through [`host`](Self::host) and [`host_mut`](Self::host_mut).
    /// Every access by a kernel crosses the bus, so this pays for data that is used once.
    pub fn mapped(shape: impl AsRef<[usize]>) -> Result<Self> {
        Untyped::new(Device::current()?, Memory::Pinned, T::ELEMENT_TYPE, shape.as_ref())
            .map(Self::from_raw)
    }

    /// Zeros on the CPU device, in page-locked memory: [`copy_from`](Self::copy_from) and
    /// [`to`](Self::to) then move them to and from a GPU at full speed, without waiting. With no
    /// GPU it is an ordinary array.
    pub fn pinned(shape: impl AsRef<[usize]>) -> Result<Self> {
        Untyped::new(Device::cpu(), Memory::Pinned, T::ELEMENT_TYPE, shape.as_ref())
            .map(Self::from_raw)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.raw.shape()
    }

    /// The distance in elements between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        self.raw.layout.strides()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.layout.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements lie side by side, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.raw.layout.is_contiguous()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        T::ELEMENT_TYPE
    }

    /// The device whose kernels work on the array.
    pub fn device(&self) -> Device {
        self.raw.device()
    }
}

/// Shows no elements, so it never waits for the device.
impl<T: AnyElement> std::fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Array<{}> of shape {:?} on {}", T::ELEMENT_TYPE, self.shape(), self.device())
    }
}
