//! Copies to and from `ndarray`.

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::array::Layout;
use crate::backend::cpu::memory::vec_with_capacity;
use crate::{AnyElement, Array, Result};

impl<T: AnyElement> Array<T> {
    /// A contiguous copy, on the current device, of an ndarray array or view with any strides.
    ///
    /// ```
    /// use cuprum::{Array, ndarray::array};
    ///
    /// let x = Array::from_ndarray(&array![[1, 2], [3, 4]].t())?;
    /// assert_eq!(x.to_ndarray()?, array![[1, 3], [2, 4]].into_dyn());
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn from_ndarray<D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self> {
        let contiguous = Layout::contiguous(array.shape())?;
        if let Some(values) = array.as_slice_memory_order().filter(|values| !values.is_empty()) {
            // The device reorders faster than the host would.
            let axes = array.shape().iter().copied().zip(array.strides().iter().copied());
            let backwards = axes.clone().filter(|&(_, stride)| stride < 0);
            let first = backwards.map(|(len, stride)| (len - 1) * stride.unsigned_abs()).sum();
            // ndarray allows any stride on an axis of one element.
            let axes = axes
                .zip(contiguous.strides())
                .map(|((len, stride), &usual)| (len, if len == 1 { usual } else { stride }));
            let view = Self::from_slice(values)?.raw.view(Layout::from_axes(first, axes)?);
            return view.contiguous().map(Self::from_raw);
        }
        let mut values = vec_with_capacity(array.len())?;
        array.iter().for_each(|&value| values.push(value));
        Ok(Self::from_slice(&values)?.view(contiguous))
    }

    /// Waits for the elements, and returns them as a row-major ndarray. Its `into_dimensionality`
    /// fixes the number of axes.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        Ok(ArrayD::from_shape_vec(self.shape(), self.to_vec()?).expect("a layout's shape is valid"))
    }
}
