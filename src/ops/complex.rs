//! What only complex arrays can do.

use std::ops::Deref;

use cuprum_kernels::{complex, convert};

use super::elementwise::forms::call;
use crate::engine::builtin::apply_into;
use crate::error::ensure;
use crate::{AnyNumber, AnyOperand, Array, Axes, Complex, Component, Element, Operand, Result};

impl<T: Component> Array<Complex<T>> {
    /// The complex numbers with these real and imaginary parts, which broadcast together.
    ///
    /// ```
    /// use cuprum::{Array, Complex};
    ///
    /// let z = Array::from_parts(&Array::from_slice(&[3.0f32, 0.0])?, 4.0)?;
    /// assert_eq!(z.abs()?.to_vec()?, [5.0, 4.0]);
    /// z.imag().assign(1.0)?;
    /// assert_eq!(z.get([0])?, Complex::new(3.0, 1.0));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn from_parts(
        re: impl Operand<Element = T>,
        im: impl Operand<Element = T>,
    ) -> Result<Self> {
        call!(complex::from_parts, [re, im] -> Complex<T>)
    }

    /// A view of the real parts. It is writable.
    pub fn real(&self) -> Array<T> {
        let [re, _] = self.raw.parts();
        Array::from_raw(re)
    }

    /// A view of the imaginary parts. It is writable.
    pub fn imag(&self) -> Array<T> {
        let [_, im] = self.raw.parts();
        Array::from_raw(im)
    }

    /// The angles from the positive real axis, from -π to π.
    #[doc(alias = "angle")]
    pub fn arg(&self) -> Result<Array<T>> {
        call!(complex::arg, [self] -> T)
    }

    /// Both parts times a real scalar or array, with broadcasting.
    pub fn scale(&self, factor: impl Operand<Element = T>) -> Result<Self> {
        call!(complex::scale, [self, factor] -> Complex<T>)
    }

    /// Both parts divided by a real scalar or array, with broadcasting.
    pub fn unscale(&self, divisor: impl Operand<Element = T>) -> Result<Self> {
        call!(complex::unscale, [self, divisor] -> Complex<T>)
    }
}

impl<T: AnyNumber> Array<T> {
    /// The complex conjugates; of real numbers, a copy.
    pub fn conj(&self) -> Result<Self> {
        if T::ELEMENT_TYPE.is_complex() { call!(complex::conj, [self] -> T) } else { self.copy() }
    }
}

/// [`conj`](Array::conj), into `out`.
pub fn conj_into<T: AnyNumber>(out: &mut Array<T>, x: impl AnyOperand<Value = T>) -> Result<()> {
    let is_complex = T::ELEMENT_TYPE.is_complex();
    let kernels = if is_complex { complex::conj::INSTANCES } else { convert::assign::INSTANCES };
    apply_into(kernels, &out.raw, &[x.input()]).map_err(|error| error.renamed("assign", "conj"))
}

/// The methods of a complex array whose namesakes keep a real array's type, where these give a real
/// one. The array dereferences to this, so they are called as any other: `z.abs()`.
// With one method for both, Rust could not infer a real array's type from the result's.
#[derive(Debug)]
#[repr(transparent)]
pub struct RealValued<T: Component>(Array<Complex<T>>);

impl<T: Component> Deref for Array<Complex<T>> {
    type Target = RealValued<T>;

    fn deref(&self) -> &RealValued<T> {
        // SAFETY: the wrapper is transparent.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl<T: Component> RealValued<T> {
    /// The magnitudes, with no overflow on the way.
    pub fn abs(&self) -> Result<Array<T>> {
        let z = &self.0;
        call!(complex::abs, [z] -> T)
    }

    /// The square root of the sum of the squared magnitudes. Nothing overflows or underflows on the way.
    pub fn norm(&self) -> Result<Array<T>> {
        self.norm_axis(..)
    }

    /// [`norm`](Self::norm) over one axis or several; see [`Axes`].
    pub fn norm_axis(&self, axes: impl Into<Axes>) -> Result<Array<T>> {
        self.abs()?.norm_axis(axes)
    }

    /// The sum of the [variances](Array::var) of the two parts.
    pub fn var(&self, ddof: usize) -> Result<Array<T>> {
        self.var_axis(.., ddof)
    }

    /// [`var`](Self::var) over one axis or several; see [`Axes`].
    pub fn var_axis(&self, axes: impl Into<Axes>, ddof: usize) -> Result<Array<T>> {
        let axes = axes.into();
        self.0.real().var_axis(axes.clone(), ddof)?.try_add(self.0.imag().var_axis(axes, ddof)?)
    }

    /// The square root of [`var`](Self::var).
    pub fn std(&self, ddof: usize) -> Result<Array<T>> {
        self.std_axis(.., ddof)
    }

    /// [`std`](Self::std) over one axis or several; see [`Axes`].
    pub fn std_axis(&self, axes: impl Into<Axes>, ddof: usize) -> Result<Array<T>> {
        let axes = axes.into();
        self.0.real().std_axis(axes.clone(), ddof)?.hypot(self.0.imag().std_axis(axes, ddof)?)
    }

    /// [`Array::allclose`], by the magnitudes of the differences. It waits for the answer.
    pub fn allclose(
        &self,
        other: impl AnyOperand<Value = Complex<T>>,
        rtol: f64,
        atol: f64,
    ) -> Result<bool> {
        ensure!(
            rtol >= 0.0 && atol >= 0.0,
            InvalidInput,
            "`allclose` needs tolerances of zero or more, and got rtol {rtol} and atol {atol}"
        );
        let z = &self.0;
        let close = {
            let equal = call!(complex::eq, [z, other] -> bool)
                .map_err(|error| error.renamed("eq", "allclose"))?;
            let w: Array<Complex<T>> =
                Array::from_raw(crate::engine::cast::new(z.device(), z.dtype(), other.input())?);
            let distance = z.try_sub(&w)?.abs()?;
            let allowed = w.abs()?.try_mul(rtol.cast::<T>())?.try_add(atol.cast::<T>())?;
            distance.le(allowed)?.try_bitand(w.is_finite()?)?.try_bitor(equal)?.all()?
        };
        close.item()
    }
}
