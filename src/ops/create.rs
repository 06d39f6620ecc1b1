//! Arrays whose elements are computed on the device.

use cuprum_kernels::{create, random};

use super::elementwise::forms::call;
use crate::array::{Layout, Untyped};
use crate::{AnyElement, Array, Device, Float, Number, Result};

impl<T: AnyElement> Array<T> {
    /// An array on the current device that one elementwise function is about to fill.
    fn unwritten(shape: impl AsRef<[usize]>) -> Result<Self> {
        Untyped::unbound(Device::current()?, T::ELEMENT_TYPE, shape.as_ref()).map(Self::from_raw)
    }

    /// An array on the current device with `value` in every element.
    pub fn full(shape: impl AsRef<[usize]>, value: T) -> Result<Self> {
        let mut array = Self::unwritten(shape)?;
        array.assign(value)?;
        Ok(array)
    }

    /// An array of zeros on the current device.
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(shape, T::default())
    }

    /// An array of ones on the current device.
    pub fn ones(shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(shape, T::__from_real(1.0))
    }

    /// The `n` by `n` identity matrix, on the current device.
    pub fn eye(n: usize) -> Result<Self> {
        let matrix = Self::zeros([n, n])?;
        let diagonal = Layout::from_axes(0, [(n, n as isize + 1)])?;
        matrix.view(diagonal).assign(T::__from_real(1.0))?;
        Ok(matrix)
    }
}

impl<T: Number> Array<T> {
    /// 0, 1, … `n - 1` on the current device, each converted as `as` does.
    pub fn arange(n: usize) -> Result<Self> {
        let array = Self::unwritten([n])?;
        call!(create::arange, [] => array).map(|()| array)
    }
}

impl<T: Float> Array<T> {
    /// `n` evenly spaced values from `start` to `end`, both included, on the current device. They
    /// are computed in `f64`. One value is `start`.
    pub fn linspace(start: T, end: T, n: usize) -> Result<Self> {
        let (start, end) = (start.cast::<f64>(), end.cast::<f64>());
        let (step, last) = if n > 1 { ((end - start) / (n - 1) as f64, end) } else { (0.0, start) };
        let array = Self::unwritten([n])?;
        call!(create::linspace, [start, step, last] => array).map(|()| array)
    }

    /// Uniform random numbers in [0, 1), made on the current device.
    ///
    /// An element depends only on `seed` and its row-major position, so every device gives the same
    /// bits. The generator is Philox4x32-10, which is not for cryptography.
    pub fn random(shape: impl AsRef<[usize]>, seed: u64) -> Result<Self> {
        let array = Self::unwritten(shape)?;
        call!(random::random, [seed] => array).map(|()| array)
    }

    /// Normal random numbers with mean 0 and variance 1, as repeatable as those of
    /// [`random`](Self::random) and independent of them.
    pub fn random_normal(shape: impl AsRef<[usize]>, seed: u64) -> Result<Self> {
        let array = Self::unwritten(shape)?;
        call!(random::random_normal, [seed] => array).map(|()| array)
    }
}
