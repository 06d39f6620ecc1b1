//! Normalised exponentials. They are plain array code, which fusion makes one pass over each row.

use cuprum_kernels::arithmetic;

use crate::ops::elementwise::forms::call;
use crate::{Array, Axes, Float, Result};

impl<T: Float> Array<T> {
    /// `exp(x)` over its sum along one axis or several, in an array of the same shape. Large values
    /// do not overflow. Half types are computed in `f32`.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[1000.0f32, 1000.0, f32::NEG_INFINITY])?;
    /// assert_eq!(x.softmax(0)?.to_vec()?, [0.5, 0.5, 0.0]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn softmax(&self, axes: impl Into<Axes>) -> Result<Self> {
        let axes = Axes::keep(axes);
        axes.result_shape("softmax", self.shape())?;
        match size_of::<T>() {
            _ if self.is_empty() => self.copy(),
            2 => self.cast::<f32>()?.softmax(axes)?.cast(),
            _ => {
                let weights = self.try_sub(self.max_axis(axes.clone())?)?.exp()?;
                // Dividing a masked weight, which is zero, would take the division's slow path.
                let (one, total) = (T::ONE, weights.sum_axis(axes)?);
                weights.try_mul(call!(arithmetic::div, [one, total] -> T)?)
            }
        }
    }

    /// The logarithm of the sum of `exp(x)` over one axis or several; see [`Axes`]. Large values do
    /// not overflow, and no elements give negative infinity. Half types are computed in `f32`.
    pub fn log_sum_exp(&self, axes: impl Into<Axes>) -> Result<Self> {
        let axes = axes.into();
        let shape = axes.result_shape("log_sum_exp", self.shape())?;
        match size_of::<T>() {
            _ if self.is_empty() => self.sum_axis(axes)?.cast::<T>()?.ln(),
            2 => self.cast::<f32>()?.log_sum_exp(axes)?.cast(),
            _ => {
                // Subtracting an infinite peak from itself would give NaN.
                let peak = self.max_axis(Axes::keep(axes.clone()))?;
                let shift = peak.abs()?.lt(T::HIGHEST)?.select(&peak, T::ZERO)?;
                let total = self.try_sub(&shift)?.exp()?.sum_axis(axes)?.cast::<T>()?;
                total.ln()?.try_add(shift.reshape(shape)?)
            }
        }
    }
}
