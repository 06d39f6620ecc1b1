//! From a managed tensor to an array.

use super::abi::{self, Description, Managed};
use crate::Result;
use crate::array::{Layout, MAX_AXES, Shape, Untyped};
use crate::error::{ensure, error};
use crate::runtime::Storage;
use crate::runtime::sharing::Import;

/// # Safety
///
/// As for [`Tensor::import`](super::Tensor::import).
pub unsafe fn import(managed: Managed) -> Result<Untyped> {
    let (tensor, read_only) = managed.contents()?;
    let (device, dtype) = (abi::device((tensor.device_type, tensor.device_id))?, tensor.dtype()?);
    let size = dtype.size() as u64;
    // SAFETY: the caller's promise.
    let layout = unsafe { layout(tensor, size) }?;
    let addresses = if layout.len() == 0 {
        // Its pointer may be anything, and a slice needs an aligned one.
        size..size
    } else {
        let first = (tensor.data as u64).wrapping_add(tensor.byte_offset);
        ensure!(
            !tensor.data.is_null() && first.is_multiple_of(size),
            InvalidInput,
            "cannot import {dtype} elements at {first:#x}: the address must be a multiple of {size}, and not null; copy the tensor first"
        );
        let addresses = || {
            let start = first.checked_sub((layout.offset as u64).checked_mul(size)?)?;
            let end = start.checked_add((layout.span().len() as u64).checked_mul(size)?)?;
            (end <= isize::MAX as u64).then_some(start..end)
        };
        addresses().ok_or_else(|| too_wide(layout.shape(), layout.strides()))?
    };
    let pinned = tensor.device_type == abi::CUDA_HOST;
    let import = Import { device, addresses, pinned, read_only };
    Ok(Untyped { storage: Storage::import(import, Box::new(managed))?, layout, dtype })
}

fn too_wide(shape: &[usize], strides: &[impl std::fmt::Debug]) -> crate::Error {
    error!(
        Shape,
        "cannot import a tensor of shape {shape:?} and strides {strides:?}: its addresses overflow"
    )
}

/// The tensor's layout, counted from its lowest element.
///
/// # Safety
///
/// Its shape and its strides must each be null, or have `ndim` numbers.
unsafe fn layout(tensor: &Description, size: u64) -> Result<Layout> {
    let ndim =
        usize::try_from(tensor.ndim).ok().filter(|&ndim| ndim <= MAX_AXES).ok_or_else(|| {
            error!(Shape, "cannot import a tensor of {} axes; the limit is {MAX_AXES}", tensor.ndim)
        })?;
    // SAFETY: the caller's promise.
    let list = |first: *const i64| {
        (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, ndim) })
    };
    let lens = list(tensor.shape).or((ndim == 0).then_some(&[]));
    let lens = lens.ok_or_else(|| error!(Shape, "cannot import a tensor whose shape is null"))?;
    let shape: Shape = (lens.iter().map(|&len| usize::try_from(len)).collect::<Result<_, _>>())
        .map_err(|_| {
            error!(Shape, "cannot import a tensor of shape {lens:?}: a length is negative")
        })?;
    let contiguous = Layout::contiguous(&shape)?;
    let Some(strides) = list(tensor.strides).filter(|_| contiguous.len() > 0) else {
        return Ok(contiguous);
    };

    // An axis of one element may come with any stride.
    let axes = (contiguous.axes().zip(strides))
        .map(|((len, usual), &stride)| (len, if len == 1 { usual } else { signed(stride, size) }));
    let reach = |(len, stride): (usize, isize)| (len - 1).saturating_mul(stride.unsigned_abs());
    if axes.clone().map(reach).fold(0, usize::saturating_add) >= isize::MAX as usize {
        return Err(too_wide(&shape, strides));
    }
    Layout::from_axes(axes.clone().filter(|&(_, stride)| stride < 0).map(reach).sum(), axes)
}

/// CuPy divides a negative stride in bytes by the element's size as if it had no sign.
fn signed(stride: i64, size: u64) -> isize {
    let bytes = (stride as u64).checked_mul(size);
    bytes.map_or(stride, |bytes| bytes as i64 / size as i64) as isize
}
