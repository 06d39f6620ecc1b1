//! Complex numbers, and the traits that they share with the real types.
//!
//! The real types get these traits from blanket implementations. As supertraits they would add names
//! to every `T: Element`, and a literal's type could not be inferred through them.

use core::fmt::{Debug, Display};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use num_complex::Complex;

use super::{DType, Element, Float, Number, Portable};
use crate::{DeviceCopy, math};

/// `f32` or `f64`: the type of a [`Complex`] element's two parts.
pub trait Component: Float<Wide = Self, Total = Self> + num_traits::NumAssign + DeviceCopy {}

impl Component for f32 {}
impl Component for f64 {}

/// Seals [`AnyElement`]: it cannot be named outside this crate.
pub trait Sealed {}

/// A type that an array can hold: an [`Element`], `Complex<f32>` or `Complex<f64>`. Its `default` is
/// zero. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "an array cannot hold `{Self}`",
    note = "it holds `bool`, integers of 8 to 64 bits, floats, `Complex<f32>` or `Complex<f64>`; a `Buffer` holds other types"
)]
pub trait AnyElement:
    Sealed + Copy + Default + PartialEq + Debug + Display + Send + Sync + 'static
{
    /// This type as a value: [`Element::DTYPE`].
    const ELEMENT_TYPE: DType;

    /// The result of a sum or product: [`Element::Sum`], or the complex type itself.
    type Summed: AnyNumber;
    /// The result of a mean: [`Element::Mean`], or the complex type itself.
    type Averaged: AnyFloat;

    #[doc(hidden)]
    fn __from_real(value: f64) -> Self;
}

/// A [`Number`] or a complex number.
///
/// On a type parameter of a kernel, the operators are as for [`Number`], and complex division is
/// [`math::complex::div`].
pub trait AnyNumber:
    AnyElement
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
{
}

/// A [`Float`] or a complex number.
pub trait AnyFloat: AnyNumber<Summed = Self, Averaged = Self> + Neg<Output = Self> {}

impl<T: Element> Sealed for T {}

#[diagnostic::do_not_recommend]
impl<T: Element> AnyElement for T {
    const ELEMENT_TYPE: DType = T::DTYPE;
    type Summed = T::Sum;
    type Averaged = T::Mean;

    #[inline(always)]
    fn __from_real(value: f64) -> T {
        value.cast()
    }
}

impl<T: Number> AnyNumber for T {}
impl<T: Float> AnyFloat for T {}

macro_rules! complex_types {
    ($($type:ty = $wrap:expr;)*) => {$(
        impl<T: Component> Sealed for $type {}

        impl<T: Component> AnyElement for $type {
            const ELEMENT_TYPE: DType =
                if size_of::<T>() == 8 { DType::ComplexF64 } else { DType::ComplexF32 };
            type Summed = Self;
            type Averaged = Self;

            #[inline(always)]
            fn __from_real(value: f64) -> Self {
                $wrap(Complex::new(value.cast(), T::ZERO))
            }
        }

        impl<T: Component> AnyNumber for $type {}
        impl<T: Component> AnyFloat for $type {}
    )*};
}

complex_types! {
    Complex<T> = core::convert::identity;
    Portable<Complex<T>> = Portable;
}

impl<T: Component> PartialEq for Portable<Complex<T>> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Component> Neg for Portable<Complex<T>> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident, $assign_trait:ident $assign:ident => $function:path;)*) => {$(
        impl<T: Component> $trait for Portable<Complex<T>> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($function(self.0, other.0))
            }
        }

        impl<T: Component> $assign_trait for Portable<Complex<T>> {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                self.0 = $function(self.0, other.0);
            }
        }
    )*};
}

arithmetic! {
    Add add, AddAssign add_assign => Add::add;
    Sub sub, SubAssign sub_assign => Sub::sub;
    Mul mul, MulAssign mul_assign => Mul::mul;
    Div div, DivAssign div_assign => math::complex::div;
}
