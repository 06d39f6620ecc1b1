//! Functions of floats that are made of other kernels, which fusion joins into one.

use cuprum_kernels::{arithmetic, compare, complex, float};

use super::forms::call;
use crate::array::Untyped;
use crate::engine::builtin::{Maps, apply_into};
use crate::engine::operand::{Input, Sealed};
use crate::{AnyElement, AnyFloat, Array, Float, Result};

/// An array for an intermediate result on its way to `out`. Fused, it never gets memory.
fn beside<T: AnyElement>(out: &Untyped) -> Result<Array<T>> {
    Untyped::unbound(out.device(), T::ELEMENT_TYPE, out.shape()).map(Array::from_raw)
}

/// Defines methods from the bodies of their write-into forms.
macro_rules! formulas {
    ($bound:ident, $operands:ident<$item:ident>: $(
        $(#[$doc:meta])*
        $name:ident -> $element:ty, $into:ident = |$out:ident, $x:ident| $body:expr;
    )*) => {$(
        impl<T: $bound> Array<T> {
            $(#[$doc])*
            pub fn $name(&self) -> Result<Array<$element>> {
                let mut out = beside(&self.raw)?;
                $into(&mut out, self).map(|()| out)
            }
        }

        #[doc = concat!("[`", stringify!($name), "`](Array::", stringify!($name), "), into `out`.")]
        pub fn $into<T: $bound>(
            $out: &mut Array<$element>,
            $x: impl crate::$operands<$item = T>,
        ) -> Result<()> {
            $body
        }
    )*};
}

formulas! { AnyFloat, AnyOperand<Value>:
    /// `1 / x`; of floats, correctly rounded.
    recip -> T, recip_into = |out, x| {
        let one = T::__from_real(1.0);
        call!(arithmetic::div, [one, x] => out).map_err(|error| error.renamed("div", "recip"))
    };
    /// Whether each element is neither infinite nor NaN, in either part.
    is_finite -> bool, is_finite_into = |out, x| {
        compare_magnitude::<T>(compare::lt::INSTANCES, complex::is_finite::INSTANCES, &out.raw, x.input())
    };
    /// Whether each element, or either of its parts, is infinite.
    is_infinite -> bool, is_infinite_into = |out, x| {
        compare_magnitude::<T>(compare::eq::INSTANCES, complex::is_infinite::INSTANCES, &out.raw, x.input())
    };
}

formulas! { Float, Operand<Element>:
    /// Whether each element's sign bit is set, as it is in -0.0 and in some NaNs.
    #[doc(alias = "signbit")]
    is_sign_negative -> bool, is_sign_negative_into = |out, x| {
        let (one, zero, sign) = (T::ONE, T::ZERO, beside::<T>(&out.raw)?);
        let named = |kernel| move |error: crate::Error| error.renamed(kernel, "is_sign_negative");
        call!(float::copysign, [one, x] => sign).map_err(named("copysign"))?;
        call!(compare::lt, [sign, zero] => out).map_err(named("lt"))
    };
}

/// Compares the magnitude of a real `x` with infinity. For a complex one, `complex` is the function.
fn compare_magnitude<T: AnyFloat>(
    by: Maps,
    complex: Maps,
    out: &Untyped,
    x: Input<'_>,
) -> Result<()> {
    if T::ELEMENT_TYPE.is_complex() {
        return apply_into(complex, out, &[x]);
    }
    let (name, magnitude) = (complex[0].name, beside::<T>(out)?);
    apply_into(arithmetic::abs::INSTANCES, &magnitude.raw, &[x])
        .map_err(|error| error.renamed("abs", name))?;
    apply_into(by, out, &[magnitude.input(), T::__from_real(f64::INFINITY).input()])
        .map_err(|error| error.renamed(by[0].name, name))
}
