//! DLPack, against another library that the tests play themselves. `examples/python` has real ones.

mod aliasing;
mod formats;
mod hand_over;

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use cuprum::interop::dlpack::{Abi, Tensor};
use cuprum::{AnyElement, Array, Device, Result, interop};

use super::interop::{allocate, in_context};

/// `DLTensor`, as dlpack.h declares it.
#[repr(C)]
#[derive(Clone, Copy)]
struct Description {
    data: *mut u32,
    device: [i32; 2],
    ndim: i32,
    dtype: DataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct DataType(u8, u8, u16);

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: *mut Context,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
    flags: u64,
    tensor: Description,
}

/// What a deleter drops.
type Context = (Vec<i64>, Box<dyn Send>);

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: `Memory::offer` made both.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).context) });
}

/// The other library's memory on the current device. It is never freed.
#[derive(Clone, Copy)]
struct Memory {
    device: Device,
    data: *mut u32,
}

impl Memory {
    fn new(values: &[u32]) -> Result<Self> {
        let (device, mut data) = (Device::current()?, null_mut());
        if device.is_cpu() {
            data = vec![0u128; values.len()].leak().as_mut_ptr().cast();
        } else {
            // SAFETY: writes one pointer.
            in_context(|_| unsafe { allocate(&mut data, size_of_val(values)) })?;
        }
        let memory = Self { device, data };
        memory.unseen(0..values.len())?.copy_from_slice(values).map(|()| memory)
    }

    /// The memory of an array, as a consumer gets it.
    fn of(managed: NonNull<c_void>) -> Result<Self> {
        Ok(Self { device: Device::current()?, data: view(managed).tensor.data })
    }

    /// An array that is not ordered against imports, and so can stand for the other library's.
    fn unseen(&self, range: Range<usize>) -> Result<Array<u32>> {
        let first = self.data.wrapping_add(range.start);
        // SAFETY: the memory is there, and a race on it could only spoil numbers.
        unsafe { interop::array_from_ptr(&self.device, first, [range.len()], ()) }
    }

    /// A tensor of `u32` that `change` may edit, and whose deleter drops `owner`.
    fn offer(
        &self,
        [shape, strides]: [&[i64]; 2],
        owner: impl Send + 'static,
        change: impl FnOnce(&mut Managed),
    ) -> NonNull<c_void> {
        let axes = [shape, strides].concat();
        let tensor = Description {
            data: self.data,
            device: self.device.ordinal().map_or([1, 0], |ordinal| [2, ordinal as i32]),
            ndim: shape.len() as i32,
            dtype: DataType(1, 32, 1),
            shape: if shape.is_empty() { null() } else { axes.as_ptr() },
            strides: if strides.is_empty() { null() } else { axes[shape.len()..].as_ptr() },
            byte_offset: 0,
        };
        let context = Box::into_raw(Box::new((axes, Box::new(owner) as _)));
        let mut managed =
            Managed { version: [1, 3], context, deleter: Some(delete), flags: 0, tensor };
        change(&mut managed);
        NonNull::from(Box::leak(Box::new(managed))).cast()
    }

    fn import(&self, range: Range<usize>) -> Result<Array<u32>> {
        self.import_owned(range, ())
    }

    fn import_owned(&self, range: Range<usize>, owner: impl Send + 'static) -> Result<Array<u32>> {
        let start = |managed: &mut Managed| managed.tensor.byte_offset = 4 * range.start as u64;
        import(self.offer([&[range.len() as i64], &[]], owner, start))?.into_array()
    }
}

fn import(managed: NonNull<c_void>) -> Result<Tensor> {
    // SAFETY: the tests import each tensor once, and describe memory that is there or is refused.
    unsafe { Tensor::import(managed, Abi::Versioned) }
}

fn export<T: AnyElement>(array: &Array<T>, stream: Option<i64>) -> Result<NonNull<c_void>> {
    // SAFETY: the tests name live streams.
    unsafe { Tensor::from(array.clone()).export(Abi::Versioned, stream) }
}

fn view(managed: NonNull<c_void>) -> &'static Managed {
    // SAFETY: the tests look at a tensor only before they delete it.
    unsafe { managed.cast().as_ref() }
}

/// Deletes a tensor, as its consumer would.
fn give_back(managed: NonNull<c_void>) {
    // SAFETY: each is given back once.
    unsafe { view(managed).deleter.unwrap()(managed.cast().as_ptr()) }
}

fn is_deleted(owner: &Arc<()>) -> bool {
    Arc::strong_count(owner) == 1
}
