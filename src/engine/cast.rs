//! Conversions between any two element types.
//!
//! A pair with no kernel goes through a third type that changes nothing in the result. Fusion joins
//! the steps.

use cuprum_kernels::{complex, convert};

use super::builtin::{Maps, apply_into};
use super::operand::Input;
use crate::array::Untyped;
use crate::array::types::{component, is_narrow_integer, wider};
use crate::error::error;
use crate::{DType, Device, Result};

/// A new array on `device`, with the elements of `x` converted.
pub(crate) fn new(device: Device, dtype: DType, x: Input<'_>) -> Result<Untyped> {
    let out = Untyped::unbound(device, dtype, x.array().map_or(&[], Untyped::shape))?;
    into(&out, x).map(|()| out)
}

/// Converts `x` into every element of `out`.
pub(crate) fn into(out: &Untyped, x: Input<'_>) -> Result<()> {
    use DType::*;

    let (from, to) = (x.dtype(), out.dtype);
    let run = |kernels: Maps, out: &Untyped, inputs: &[Input<'_>]| {
        apply_into(kernels, out, inputs).map_err(|error| error.renamed(kernels[0].name, "cast"))
    };
    let through = |dtype| into(out, Input::Array(&new(out.device(), dtype, x)?));
    let zero = Input::Scalar(from, [0; 2]);
    match (from, to) {
        _ if [from, to].into_iter().all(|it| !is_narrow_integer(it) && !it.is_complex()) => {
            apply_into(convert::cast::INSTANCES, out, &[x])
        }
        _ if from == to => run(convert::assign::INSTANCES, out, &[x]),

        (ComplexF32, ComplexF64) => run(complex::to_double::INSTANCES, out, &[x]),
        (ComplexF64, ComplexF32) => run(complex::to_single::INSTANCES, out, &[x]),
        (ComplexF32 | ComplexF64, Bool) => run(complex::ne::INSTANCES, out, &[x, zero]),
        (ComplexF32 | ComplexF64, _) => Err(error!(
            InvalidInput,
            "`cast` cannot convert {from} to {to}, which would drop the imaginary parts; cast `real()` or `abs()` instead"
        )),
        _ if from == component(to) => run(complex::from_parts::INSTANCES, out, &[x, zero]),
        (_, ComplexF32 | ComplexF64) => through(component(to)),

        (I8 | I16 | U16, F32) => run(convert::widen::INSTANCES, out, &[x]),
        (I8 | I16 | U16, I32 | U32) => run(convert::widen::INSTANCES, &out.as_bits(), &[x]),
        (I8 | I16 | U16 | F16 | BF16, _) => through(wider(from)),
        (F32 | F64, _) => run(convert::saturate::INSTANCES, out, &[x]),
        // Between integers, only the low bits are kept.
        (_, I8) => into(&out.as_bits(), x),
        _ => run(convert::low_16_bits::INSTANCES, &out.as_bits(), &[x]),
    }
}
