//! From an array to a managed tensor.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

use super::Abi;
use super::abi::{self, Description, Unversioned, Versioned};
use crate::array::{Layout, MAX_AXES, Untyped};
use crate::error::{ensure, error};
use crate::runtime::lending::{Export, LEGACY_STREAM};
use crate::{Device, Result};

/// A managed tensor `H`, and what it points to.
#[repr(C)]
struct Exported<H> {
    header: H,
    /// The shape and the strides.
    axes: Vec<i64>,
    export: Export,
}

/// # Safety
///
/// As for [`Tensor::export`](super::Tensor::export).
pub unsafe fn export(array: &Untyped, abi: Abi, stream: Option<i64>) -> Result<NonNull<c_void>> {
    let stream = consumer(array.device(), stream)?;
    let read_only = array.layout.repeats() || array.storage.ensure_writable().is_err();
    ensure!(
        !read_only || abi == Abi::Versioned,
        Unsupported,
        "cannot export a read-only, broadcast or sliding-window array through DLPack without a version, which cannot mark it read-only; call `copy` first"
    );
    // Consumers tell row-major order by the strides, also on axes of one element.
    let layout = match array.layout.is_contiguous() {
        true => Layout::contiguous(array.shape())?,
        false => array.layout,
    };
    // SAFETY: the caller's promise.
    let export =
        unsafe { Export::new(if read_only { array.read() } else { array.update() }, stream) }?;

    let mut axes = Vec::with_capacity(2 * MAX_AXES);
    axes.extend(layout.shape().iter().map(|&len| len as i64));
    axes.extend(layout.strides().iter().map(|&stride| stride as i64));
    let ((device_type, device_id), ndim) = (device(array.device()), layout.shape().len());
    let tensor = Description {
        // Not every consumer honours a byte offset.
        data: if layout.len() == 0 { null_mut() } else { array.address() as _ },
        device_type,
        device_id,
        ndim: ndim as i32,
        code: abi::code_of(array.dtype),
        bits: (array.dtype.size() * 8) as u8,
        lanes: 1,
        shape: axes.as_ptr(),
        strides: axes[ndim..].as_ptr(),
        byte_offset: 0,
    };
    let (context, flags) = (null_mut(), if read_only { abi::READ_ONLY } else { 0 });
    Ok(match abi {
        Abi::Versioned => {
            let (version, deleter) = (abi::VERSION, Some(delete::<Versioned> as _));
            leak(Versioned { version, context, deleter, flags, tensor }, axes, export)
        }
        Abi::Unversioned => {
            let deleter = Some(delete::<Unversioned> as _);
            leak(Unversioned { tensor, context, deleter }, axes, export)
        }
    })
}

/// A device's `DLDevice`.
pub fn device(device: Device) -> (i32, i32) {
    device.ordinal().map_or((abi::CPU, 0), |ordinal| (abi::CUDA, ordinal as i32))
}

/// The `CUstream` that a consumer's number stands for, if it wants one to wait.
fn consumer(device: Device, stream: Option<i64>) -> Result<Option<usize>> {
    match (device.is_cpu(), stream) {
        (true, None) | (_, Some(-1)) => Ok(None),
        (false, None) => Ok(Some(LEGACY_STREAM)),
        (false, Some(raw @ 1..)) => Ok(Some(raw as usize)),
        (true, Some(raw)) => Err(error!(
            InvalidInput,
            "cannot export an array on the CPU to stream {raw}; pass no stream"
        )),
        (false, Some(raw)) => Err(error!(
            InvalidInput,
            "cannot export an array to stream {raw}; pass 1 for the legacy default stream, 2 for the thread's, a `CUstream`, or -1 for no wait"
        )),
    }
}

fn leak<H>(header: H, axes: Vec<i64>, export: Export) -> NonNull<c_void> {
    NonNull::from(Box::leak(Box::new(Exported { header, axes, export }))).cast()
}

unsafe extern "C" fn delete<H>(tensor: *mut c_void) {
    if !tensor.is_null() {
        // SAFETY: `leak` made it, and a consumer deletes it once.
        unsafe { Box::from_raw(tensor.cast::<Exported<H>>()) }.export.end();
    }
}
