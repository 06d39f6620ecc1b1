//! Functions of floats that are made of other kernels, which fusion joins into one.

use cuprum_kernels::elementwise::wide;
use cuprum_kernels::{arithmetic, compare, convert, float};

use super::forms::{call, renamed};
use crate::array::Untyped;
use crate::engine::builtin::{Maps, apply_into};
use crate::engine::operand::{Input, Sealed};
use crate::{Array, DType, Element, Float, Operand, Result};

/// An array for an intermediate result on its way to `out`. Fused, it never gets memory.
fn beside<T: Element>(out: &Untyped) -> Result<Array<T>> {
    Untyped::unbound(out.device(), T::DTYPE, out.shape()).map(Array::from_raw)
}

/// Applies a function that has no kernels for the half types: those go through `f32`.
fn widened(name: &str, kernels: Maps, out: &Untyped, x: Input<'_>) -> Result<()> {
    if !matches!(out.dtype, DType::F16 | DType::BF16) {
        return apply_into(kernels, out, &[x]);
    }
    let cast = |to: &Untyped, from| {
        apply_into(convert::cast::INSTANCES, to, &[from]).map_err(|e| renamed(e, "cast", name))
    };
    let (argument, result) = (beside::<f32>(out)?.raw, beside::<f32>(out)?.raw);
    cast(&argument, x)?;
    apply_into(kernels, &result, &[Input::Array(&argument)])?;
    cast(out, Input::Array(&result))
}

/// Defines methods from the bodies of their write-into forms.
macro_rules! formulas {
    ($($(#[$doc:meta])* $name:ident -> $element:ty, $into:ident = |$out:ident, $x:ident| $body:expr;)*) => {$(
        impl<T: Float> Array<T> {
            $(#[$doc])*
            pub fn $name(&self) -> Result<Array<$element>> {
                let mut out = beside(&self.raw)?;
                $into(&mut out, self).map(|()| out)
            }
        }

        #[doc = concat!("[`", stringify!($name), "`](Array::", stringify!($name), "), into `out`.")]
        pub fn $into<T: Float>(
            $out: &mut Array<$element>,
            $x: impl Operand<Element = T>,
        ) -> Result<()> {
            $body
        }
    )*};
}

formulas! {
    /// `1 / x`, correctly rounded.
    recip -> T, recip_into = |out, x| {
        let one = T::ONE;
        call!(arithmetic::div, [one, x] => out).map_err(|error| renamed(error, "div", "recip"))
    };
    /// Whether each element is neither infinite nor NaN.
    is_finite -> bool, is_finite_into = |out, x| {
        compare_magnitude::<T>("is_finite", compare::lt::INSTANCES, &out.raw, x.input())
    };
    /// Whether each element is either infinity.
    is_infinite -> bool, is_infinite_into = |out, x| {
        compare_magnitude::<T>("is_infinite", compare::eq::INSTANCES, &out.raw, x.input())
    };
    /// Whether each element's sign bit is set, as it is in -0.0 and in some NaNs.
    #[doc(alias = "signbit")]
    is_sign_negative -> bool, is_sign_negative_into = |out, x| {
        let (one, zero, sign) = (T::ONE, T::ZERO, beside::<T>(&out.raw)?);
        let named = |kernel| move |error| renamed(error, kernel, "is_sign_negative");
        call!(float::copysign, [one, x] => sign).map_err(named("copysign"))?;
        call!(compare::lt, [sign, zero] => out).map_err(named("lt"))
    };
}

/// Compares the magnitude of `x` with infinity.
fn compare_magnitude<T: Float>(name: &str, by: Maps, out: &Untyped, x: Input<'_>) -> Result<()> {
    let magnitude = beside::<T>(out)?;
    apply_into(arithmetic::abs::INSTANCES, &magnitude.raw, &[x])
        .map_err(|error| renamed(error, "abs", name))?;
    apply_into(by, out, &[magnitude.input(), T::HIGHEST.input()])
        .map_err(|error| renamed(error, by[0].name, name))
}

/// Defines the methods whose kernels are in [`wide`].
macro_rules! widened {
    ($($(#[$doc:meta])* $name:ident, $into:ident;)*) => {
        formulas! {$(
            $(#[$doc])*
            $name -> T, $into = |out, x| {
                widened(stringify!($name), wide::$name::INSTANCES, &out.raw, x.input())
            };
        )*}
    };
}

widened! {
    /// The logarithms to base 2; within 1 ULP in `f32`.
    log2, log2_into;
    /// The logarithms to base 10; within 1 ULP in `f32`.
    log10, log10_into;
    /// The tangents of angles in radians; within 2 ULP in `f32`.
    tan, tan_into;
    /// The inverse sines, in radians; within 2 ULP in `f32`.
    asin, asin_into;
    /// The inverse cosines, in radians; within 1.5 ULP in `f32`.
    acos, acos_into;
    /// The inverse tangents, in radians; within 2 ULP in `f32`.
    atan, atan_into;
    /// The hyperbolic sines; within 2 ULP in `f32`.
    sinh, sinh_into;
    /// The hyperbolic cosines; within 2 ULP in `f32`.
    cosh, cosh_into;
    /// The inverse hyperbolic sines; within 2 ULP in `f32`.
    asinh, asinh_into;
    /// The inverse hyperbolic cosines; within 2.5 ULP in `f32`.
    acosh, acosh_into;
    /// The inverse hyperbolic tangents; within 2 ULP in `f32`.
    atanh, atanh_into;
    /// `1 - erf(x)`, accurate for large `x`; within 3 ULP in `f32`.
    erfc, erfc_into;
    /// The inverse of [`erf`](Array::erf), infinite at ±1 and NaN beyond; within 3 ULP in `f32`.
    erf_inv, erf_inv_into;
    /// The natural logarithm of the gamma function's magnitude.
    ln_gamma, ln_gamma_into;
}
