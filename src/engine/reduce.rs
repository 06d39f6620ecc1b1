//! Applying a reduction kernel: check the axes, and resolve overlap.

use cuda_std::__private::ReduceKernel;

use super::operand::{Input, Loop, bind, common_shape};
use super::record::Function;
use crate::array::{Layout, Untyped};
use crate::backend::plan::Static;
use crate::{Axes, DType, Result};

/// An array of `dtype` for the result of `kernel`, or of another instance of its function.
pub(super) fn new_output(
    kernel: &ReduceKernel,
    dtype: DType,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<Untyped> {
    let (name, kinds) = (kernel.name, kernel.first.inputs);
    let device = Untyped::common_device(name, inputs.iter().filter_map(|input| input.array()))?;
    let shape = axes.result_shape(name, &common_shape(name, kinds, inputs)?)?;
    Untyped::unbound(device, dtype, &shape)
}

/// Applies `kernel`, into a new array.
pub(crate) fn run(
    kernel: &'static ReduceKernel,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<Untyped> {
    let output = new_output(kernel, kernel.output, inputs, axes)?;
    run_into(kernel, &output, inputs, axes)?;
    Ok(output)
}

/// Applies `kernel`, whose types the operands must have.
pub(crate) fn run_into(
    kernel: &'static ReduceKernel,
    output: &Untyped,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<()> {
    let (name, kinds) = (kernel.name, kernel.first.inputs);
    let arrays = inputs.iter().filter_map(|input| input.array());
    let device = Untyped::common_device(name, arrays.clone().chain([output]))?;
    let shape = common_shape(name, kinds, inputs)?;
    axes.ensure_result(name, &shape, output)?;
    if arrays.clone().any(|input| input.may_overlap(output)) {
        return output.assign(Input::Array(&run(kernel, inputs, axes)?));
    }

    // The output joins the loop as if broadcast along the reduced axes.
    Layout::contiguous(&shape)?;
    let is_reduced = |axis| axes.contains(axis, shape.len());
    let mut kept = output
        .layout
        .axes()
        .enumerate()
        .filter(|&(axis, _)| !(axes.are_kept() && is_reduced(axis)));
    let spread = (0..shape.len()).map(|axis| {
        if is_reduced(axis) { None } else { kept.next() }.map_or((1, 0), |(_, kept)| kept)
    });
    let mut operands = Loop::new(Function::Reduce(Static(kernel)), &shape);
    bind(kinds, inputs)
        .try_for_each(|(kind, input)| operands.add_input(kind, input, is_reduced))?;
    operands.add_array(output, &Layout::from_axes(output.layout.offset, spread)?)?;
    if output.layout.len() == 0 {
        return Ok(());
    }
    operands.submit(device, is_reduced)
}
