//! Applying an elementwise kernel: broadcast, resolve overlap, plan, submit.

use cuda_std::__private::{Kind, MapKernel};
use smallvec::SmallVec;

use super::operand::{Input, Loop, bind, common_shape};
use crate::array::{Shape, Untyped};
use crate::backend::cpu;
use crate::backend::plan::{Axes, Axis, MapPlan, Port, Ports};
use crate::error::ensure;
use crate::runtime::work::{self, Work};
use crate::runtime::{Access, kernels};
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
        input
            .layout
            .broadcast_to(output.shape())
            .is_ok_and(|layout| layout.coincides_with(&output.layout))
    };
    output.may_overlap(input) && !(matches!(kind, Kind::Element(_)) && in_place())
}

/// The plan for the usual call, where nothing broadcasts, strides or overlaps. Finding that out in
/// one pass keeps a small launch near the driver's own cost.
fn plan_flat(
    kernel: &'static MapKernel,
    output: &Untyped,
    inputs: &[Input<'_>],
) -> Option<MapPlan> {
    let is_flat = |array: &Untyped| {
        array.layout.is_contiguous()
            && array.shape().iter().eq(output.shape())
            && array.device() == output.device()
            && (!array.may_overlap(output) || array.layout.offset == output.layout.offset)
    };
    if inputs.len() != kernel.inputs.len() || output.layout.len() == 0 {
        return None;
    }
    let mut plan = MapPlan { kernel, ports: Ports::new(), axes: Axes::new() };
    plan.axes.push(Axis { len: output.layout.len() as u64, ..Axis::UNIT });
    let operands = inputs.iter().copied().chain([Input::Array(output)]);
    for (i, (&kind, operand)) in
        kernel.inputs.iter().chain(kernel.outputs).zip(operands).enumerate()
    {
        plan.ports.push(match (kind, operand) {
            (Kind::Element(dtype), Input::Array(array)) if is_flat(array) => {
                plan.axes[0].strides[i] = dtype.size() as i64;
                Port { kind, scalar: false, address: array.address(), extra: 0 }
            }
            (Kind::Element(_), Input::Scalar(_, bits)) => {
                Port { kind, scalar: true, address: 0, extra: bits }
            }
            _ => return None,
        });
    }
    Some(plan)
}

/// Applies `kernel`, whose types the operands must have.
pub(crate) fn run(
    kernel: &'static MapKernel,
    outputs: &[&Untyped],
    inputs: &[Input<'_>],
) -> Result<()> {
    if let [output] = outputs
        && let Some(plan) = plan_flat(kernel, output, inputs)
    {
        return submit(output.device(), plan, outputs, inputs);
    }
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

    let mut operands = Loop::new(name, shape);
    bind(kernel.inputs, inputs)
        .try_for_each(|(kind, input)| operands.add_input(kind, input, |_| true))?;
    outputs.iter().try_for_each(|output| operands.add_array(output, &output.layout))?;
    if shape.contains(&0) {
        return Ok(());
    }
    let plan = MapPlan::new(kernel, operands.ports, operands.axes);
    submit(device, plan, outputs, inputs)
}

fn submit(device: Device, plan: MapPlan, outputs: &[&Untyped], inputs: &[Input<'_>]) -> Result<()> {
    let kernel = plan.kernel;
    let work = if device.is_cpu() {
        // SAFETY: work runs only through `submit`, which holds the memory.
        Work::cpu(kernel.entry.name, move || unsafe { cpu::map(&plan) })
    } else {
        let (dimensions, params) = plan.launch();
        kernels::launch(device, &kernel.entry, dimensions, params)?
    };
    let mut accesses = SmallVec::<[Access<'_>; 4]>::new();
    inputs.iter().filter_map(|input| input.array()).for_each(|array| accesses.push(array.read()));
    outputs.iter().for_each(|output| accesses.push(output.overwrite()));
    // SAFETY: the loop reads the inputs and writes every element of the outputs, and nothing else.
    unsafe { work::submit(device, &accesses, work) }
}
