//! Applying a reduction kernel: check the axes, plan the passes, submit each.

use std::sync::Arc;

use cuda_std::__private::ReduceKernel;
use smallvec::SmallVec;

use super::operand::{Input, Loop, bind, common_shape};
use crate::array::{Layout, Untyped};
use crate::backend::cpu;
use crate::backend::plan::{self, ReducePlan};
use crate::runtime::work::{self, Work};
use crate::runtime::{Access, Memory, Storage, Use, kernels};
use crate::{Axes, Device, Result};

/// Applies `kernel`, into a new array.
pub(crate) fn run(
    kernel: &'static ReduceKernel,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<Untyped> {
    let device =
        Untyped::common_device(kernel.name, inputs.iter().filter_map(|input| input.array()))?;
    let shape =
        axes.result_shape(kernel.name, &common_shape(kernel.name, kernel.first.inputs, inputs)?)?;
    let output = Untyped::empty(device, kernel.output, &shape)?;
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
    let mut kept = output
        .layout
        .axes()
        .enumerate()
        .filter(|&(axis, _)| !(axes.are_kept() && axes.contains(axis)));
    let spread = (0..shape.len()).map(|axis| {
        if axes.contains(axis) { None } else { kept.next() }.map_or((1, 0), |(_, kept)| kept)
    });
    let mut operands = Loop::new(name, &shape);
    bind(kinds, inputs).try_for_each(|(kind, input)| {
        operands.add_input(kind, input, |axis| axes.contains(axis))
    })?;
    operands.add_array(output, &Layout::from_axes(output.layout.offset, spread)?)?;
    if output.layout.len() == 0 {
        return Ok(());
    }
    let pick = |reduced: bool| -> plan::Axes {
        let numbered = operands.axes.iter().zip((0..shape.len()).rev());
        numbered
            .filter(|&(_, number)| axes.contains(number) == reduced)
            .map(|(axis, _)| *axis)
            .collect()
    };
    let plan = ReducePlan::new(kernel, operands.ports.clone(), pick(false), pick(true));
    submit_passes(device, plan, &arrays.map(Untyped::read).collect::<Vec<_>>(), output)
}

fn submit_passes(
    device: Device,
    mut plan: ReducePlan,
    reads: &[Access<'_>],
    output: &Untyped,
) -> Result<()> {
    let partials: Option<Arc<Storage>> = match plan.chunk_stride() * plan.chunks {
        0 => None,
        bytes => Some(Storage::new(device, Memory::Own, bytes as usize)?),
    };
    let next = partials.as_ref().map(|partials| (plan.divert(partials.address), partials));
    let written = partials
        .as_ref()
        .map_or_else(|| output.overwrite(), |partials| partials.whole(Use::Overwrite));
    let accesses: SmallVec<[Access<'_>; 4]> = reads.iter().cloned().chain([written]).collect();
    let work = if device.is_cpu() {
        // SAFETY: work runs only through `submit`, which holds the memory.
        Work::cpu(plan.pass.entry.name, move || unsafe { cpu::reduce(&plan) })
    } else {
        let (dimensions, params) = plan.launch();
        kernels::launch(device, &plan.pass.entry, dimensions, params)?
    };
    // SAFETY: a pass reads its inputs and writes all its results, and nothing else.
    unsafe { work::submit(device, &accesses, work) }?;
    next.map_or(Ok(()), |(plan, partials)| {
        submit_passes(device, plan, &[partials.whole(Use::Read)], output)
    })
}
