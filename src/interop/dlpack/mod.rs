//! Arrays to and from PyTorch, CuPy, JAX, NumPy and other users of DLPack 1.x, with no copy.
//!
//! These items speak DLPack's C interface, and the numbers of its Python protocol. They need no
//! Python; `examples/python` has the few lines that join them to PyO3.
//!
//! ```
//! use cuprum::Array;
//! use cuprum::interop::dlpack::{self, Abi, Tensor};
//!
//! let mut x = Array::<f32>::zeros([3])?;
//! let sent = Tensor::from(x.clone());
//! let stream = dlpack::stream(sent.dlpack_device())?;
//! // SAFETY: the stream is the current one, and the tensor is used once.
//! let back = unsafe { Tensor::import(sent.export(Abi::Versioned, stream)?, Abi::Versioned) }?;
//! x.assign(7.0)?;
//! assert_eq!(back.into_array::<f32>()?.to_vec()?, [7.0; 3]);
//! # Ok::<(), cuprum::Error>(())
//! ```

mod abi;
mod export;
mod import;

use std::ffi::c_void;
use std::fmt;
use std::ptr::NonNull;

use self::abi::Managed;
use crate::array::Untyped;
use crate::error::ensure;
use crate::runtime::lending::LEGACY_STREAM;
use crate::runtime::release;
use crate::{AnyElement, Array, DType, Result};

/// The C structure that a pointer addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Abi {
    /// `DLManagedTensorVersioned`, in a capsule named `dltensor_versioned`.
    Versioned,
    /// The older `DLManagedTensor`, in a capsule named `dltensor`. It has no read-only flag, so
    /// every import of it is read-only, and a read-only array cannot be exported as it.
    Unversioned,
}

/// An array of any element type, on its way to or from another library. Like an [`Array`], it is a
/// handle.
#[derive(Clone)]
pub struct Tensor(Untyped);

impl Tensor {
    /// Takes over a managed tensor. Imports that share memory, with each other or with an array that
    /// was exported, are ordered like views of one array.
    ///
    /// The deleter is called once the last handle is gone and the work on the memory is done: on a
    /// thread of Cuprum's, or within a later import. If this fails, it is called at once.
    ///
    /// # Safety
    ///
    /// `managed` must be that structure, and nobody else's to delete. A GPU's elements must be ready
    /// on the [`stream`] that is current on this thread. No array made by
    /// [`array_from_ptr`](super::array_from_ptr) may share the memory.
    ///
    /// Whenever an [`Array`] of the memory is used, its elements must be valid: a `bool` is 0 or 1.
    /// Neither other code nor a write through an import of another type may break that.
    ///
    /// From the time that Cuprum is given work on the memory, other code must not use it in a way
    /// that conflicts, until that work has been waited for or a later [`export`](Self::export) has
    /// ordered it. A GPU's export orders only the consumer's stream, and so not the host's use of
    /// pinned memory that a queued copy reads or writes.
    pub unsafe fn import(managed: NonNull<c_void>, abi: Abi) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { import::import(Managed(managed, abi)) }.map(Self)
    }

    /// A new managed tensor of the same memory, which must be given to a consumer or to [`delete`].
    /// Read-only imports and views whose elements repeat are marked read-only.
    ///
    /// `stream` is the argument of `__dlpack__`. On a GPU, that stream waits for the array, and for
    /// all that the current stream has been given. It is a `CUstream`, or 1 or `None` for the legacy
    /// default stream, or 2 for this thread's; with -1 the work is started and nothing waits. On the
    /// CPU it is `None` or -1, and the call waits.
    ///
    /// Any thread may call the deleter. If the memory is Cuprum's own, that stream may still be
    /// using it then.
    ///
    /// # Safety
    ///
    /// A `CUstream` must be a live one of the device's primary context, and not be capturing. Cuprum
    /// does not see the consumer's work: until the memory has been imported again or that work is
    /// done, Cuprum must be given no work that conflicts with it. The consumer must leave valid
    /// elements.
    ///
    /// If the memory is another library's, deleting the tensor may give it back at once. The
    /// consumer's work must by then be done, or ordered as that library requires for freeing it.
    pub unsafe fn export(&self, abi: Abi, stream: Option<i64>) -> Result<NonNull<c_void>> {
        // SAFETY: the caller's promise.
        unsafe { export::export(&self.0, abi, stream) }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// DLPack's type and number of the device: the result of `__dlpack_device__`.
    pub fn dlpack_device(&self) -> (i32, i32) {
        export::device(self.0.device())
    }

    /// The array, if its elements are of type `T`.
    pub fn into_array<T: AnyElement>(self) -> Result<Array<T>> {
        ensure!(
            self.dtype() == T::ELEMENT_TYPE,
            InvalidInput,
            "expected a tensor of {}, and got one of {}; convert it first",
            T::ELEMENT_TYPE,
            self.dtype()
        );
        Ok(Array::from_raw(self.0))
    }
}

impl<T: AnyElement> From<Array<T>> for Tensor {
    fn from(array: Array<T>) -> Self {
        Self(array.raw)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Tensor of {} and shape {:?} on {}",
            self.dtype(),
            self.0.shape(),
            self.0.device()
        )
    }
}

/// The `stream` to pass to the `__dlpack__` of a producer whose `__dlpack_device__` is `device`:
/// this thread's current stream there, or `None` for the host's memory.
pub fn stream(device: (i32, i32)) -> Result<Option<i64>> {
    let stream = abi::device(device)?.stream()?;
    // A borrowed null stream is the legacy one, which the protocol calls 1.
    Ok(stream.timeline().map(|timeline| timeline.queue.raw().addr().max(LEGACY_STREAM) as i64))
}

/// Calls a managed tensor's deleter, as the destructor of a capsule that nobody took has to.
///
/// # Safety
///
/// `managed` must be that structure, and nobody else's to delete.
pub unsafe fn delete(managed: NonNull<c_void>, abi: Abi) {
    drop(Managed(managed, abi));
}

/// Stops calling the deleters of imports, for the rest of the process, and waits for those that
/// are running.
///
/// A deleter that takes the GIL would crash an interpreter that is shutting down. So call this from
/// Python's `atexit`, with the GIL released.
pub fn stop_deleters() {
    release::stop();
}
