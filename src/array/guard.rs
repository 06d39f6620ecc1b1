//! Arrays and buffers as slices, for memory that the host can reach.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{Array, Untyped};
use crate::error::error;
use crate::runtime::order::Hold;
use crate::runtime::{Access, capture};
use crate::{AnyElement, Result};

/// Elements as a `&[T]`, from [`Array::host`] or [`Buffer::host`](crate::Buffer::host). While it
/// lives, writing them through any handle is an error.
pub struct HostGuard<'a, T> {
    address: u64,
    len: usize,
    _hold: Hold,
    array: PhantomData<&'a [T]>,
}

/// Elements as a `&mut [T]`, from [`Array::host_mut`] or [`Buffer::host_mut`](crate::Buffer::host_mut).
/// While it lives, using them through any handle is an error.
pub struct HostGuardMut<'a, T>(HostGuard<'a, T>, PhantomData<&'a mut [T]>);

impl<T: AnyElement> Array<T> {
    /// Waits for queued writes, and lends the elements as a slice. The array must be contiguous,
    /// and mapped, pinned or on the CPU.
    pub fn host(&self) -> Result<HostGuard<'_, T>> {
        // SAFETY: an array holds valid elements of its type.
        unsafe { HostGuard::new(&self.raw) }
    }

    /// Like [`host`](Self::host), but waits for queued reads too, and the slice is mutable.
    pub fn host_mut(&mut self) -> Result<HostGuardMut<'_, T>> {
        // SAFETY: as in `host`.
        unsafe { HostGuardMut::new(&self.raw) }
    }
}

impl<T> HostGuardMut<'_, T> {
    /// # Safety
    ///
    /// As for [`HostGuard::new`].
    pub(super) unsafe fn new(array: &Untyped) -> Result<Self> {
        Ok(Self(HostGuard::hold("host_mut", array, array.update())?, PhantomData))
    }
}

impl<T> HostGuard<'_, T> {
    /// # Safety
    ///
    /// The array's bytes must be aligned, valid values of `T`.
    pub(super) unsafe fn new(array: &Untyped) -> Result<Self> {
        Self::hold("host", array, array.read())
    }

    fn hold(operation: &str, array: &Untyped, access: Access<'_>) -> Result<Self> {
        capture::forbid("use an array on the host")?;
        let unreachable = || {
            error!(
                InvalidInput,
                "`{operation}` cannot reach the memory of {}; use `to_vec`, or allocate with `Array::mapped` or `Buffer::mapped`",
                array.device()
            )
        };
        let address = array.storage.host().ok_or_else(unreachable)? + array.byte_offset();
        array.ensure_contiguous(operation)?;
        Ok(Self {
            address,
            len: access.bytes.len() / size_of::<T>(),
            _hold: Hold::new(&[access], true)?,
            array: PhantomData,
        })
    }
}

impl<T> Deref for HostGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the hold keeps the elements alive, initialised and unwritten by anyone else.
        unsafe { std::slice::from_raw_parts(self.address as *const T, self.len) }
    }
}

impl<T> Deref for HostGuardMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for HostGuardMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: this hold keeps readers away too.
        unsafe { std::slice::from_raw_parts_mut(self.0.address as *mut T, self.0.len) }
    }
}

impl<T: fmt::Debug> fmt::Debug for HostGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for HostGuardMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
