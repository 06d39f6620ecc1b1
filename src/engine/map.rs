//! Applying an elementwise kernel: check, broadcast, and resolve overlap.

use cuda_std::__private::{Kind, MapKernel};

use super::operand::{Input, Loop, bind, common_shape};
use super::record::Function;
use crate::array::{Shape, Untyped};
use crate::backend::plan::Static;
use crate::error::ensure;
use crate::{Device, Result};

/// The device and the shape of a kernel's new outputs.
pub(crate) fn result_place(kernel: &MapKernel, inputs: &[Input<'_>]) -> Result<(Device, Shape)> {
    let device =
        Untyped::common_device(kernel.name, inputs.iter().filter_map(|input| input.array()))?;
    Ok((device, common_shape(kernel.name, kernel.inputs, inputs)?))
}

/// Whether writing `output` could change an element of `input` before its thread reads it.
fn clobbers(output: &Untyped, kind: Kind, input: &Untyped) -> bool {
    let in_place = || {
        let layout = input.layout_in_root().broadcast_to(output.shape());
        input.dtype.size() == output.dtype.size()
            && layout.is_ok_and(|layout| layout.coincides_with(&output.layout_in_root()))
    };
    output.may_overlap(input) && !(matches!(kind, Kind::Element(_)) && in_place())
}

/// Applies `kernel`, whose types the operands must have.
pub(crate) fn run(
    kernel: &'static MapKernel,
    outputs: &[&Untyped],
    inputs: &[Input<'_>],
) -> Result<()> {
    let (name, shape) = (kernel.name, outputs[0].shape());
    let arrays = inputs.iter().filter_map(|input| input.array());
    let device = Untyped::common_device(name, arrays.chain(outputs.iter().copied()))?;
    for (i, output) in outputs.iter().enumerate() {
        output.ensure_writable(name)?;
        ensure!(
            output.shape() == shape,
            Shape,
            "the outputs of `{name}` differ in shape: {shape:?} and {:?}",
            output.shape()
        );
        ensure!(
            !outputs[..i].iter().any(|other| other.may_overlap(output)),
            InvalidInput,
            "the outputs of `{name}` overlap in memory"
        );
    }

    // As in NumPy, the result is as if every input had been read first.
    let supplied = bind(kernel.inputs, inputs).filter_map(|(kind, input)| Some((kind, input?)));
    for (i, (kind, input)) in supplied.enumerate() {
        if let Some(array) =
            input.array().filter(|array| outputs.iter().any(|output| clobbers(output, kind, array)))
        {
            let (copy, mut inputs) = (array.copy()?, inputs.to_vec());
            inputs[i] = Input::Array(&copy);
            return run(kernel, outputs, &inputs);
        }
    }

    let mut operands = Loop::new(Function::Map(Static(kernel)), shape);
    bind(kernel.inputs, inputs)
        .try_for_each(|(kind, input)| operands.add_input(kind, input, |_| true))?;
    outputs.iter().try_for_each(|output| operands.add_array(output, &output.layout))?;
    if shape.contains(&0) {
        return Ok(());
    }
    operands.submit(device, |_| false)
}
