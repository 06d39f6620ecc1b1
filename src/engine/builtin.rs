//! Running a built-in function on any type that its method allows.
//!
//! A function is compiled only for the types whose bits it treats differently. Any other type runs
//! on the instance for its [`carrier`].

use cuda_std::__private::{Kind, MapKernel, ReduceKernel};
use smallvec::SmallVec;

use super::operand::Input;
use super::{map, reduce};
use crate::array::{Untyped, carrier};
use crate::{Axes, DType, Result};

/// The compiled instances of a generic elementwise function.
pub(crate) type Maps = &'static [&'static MapKernel];

/// The compiled instances of a generic reduction.
pub(crate) type Reductions = &'static [&'static ReduceKernel];

/// The instance with exactly these types, or else the one that has carriers for some.
fn choose<K>(
    instances: &[&'static K],
    signature: impl Fn(&'static K) -> (&'static [Kind], Kind),
    inputs: &[Input<'_>],
    output: DType,
) -> &'static K {
    let find = |stand_in: fn(DType) -> DType| {
        let fits =
            |kind, dtype| kind == Kind::Element(dtype) || kind == Kind::Element(stand_in(dtype));
        instances.iter().copied().find(|&kernel| {
            let (parameters, result) = signature(kernel);
            fits(result, output)
                && supplied(parameters).zip(inputs).all(|(kind, input)| fits(kind, input.dtype()))
        })
    };
    find(|dtype| dtype)
        .or_else(|| find(carrier))
        .expect("a built-in function is compiled for every type that its method allows")
}

fn supplied(parameters: &[Kind]) -> impl Iterator<Item = Kind> {
    parameters.iter().copied().filter(|&kind| kind != Kind::Index)
}

/// Calls `run` with the inputs seen as the types of `parameters`.
fn with_types<R>(
    parameters: &[Kind],
    inputs: &[Input<'_>],
    run: impl FnOnce(&[Input<'_>]) -> R,
) -> R {
    let differs = |(kind, input): (Kind, &Input<'_>)| kind != Kind::Element(input.dtype());
    let differ = || supplied(parameters).zip(inputs).map(differs);
    if !differ().any(|differs| differs) {
        return run(inputs);
    }
    let views: SmallVec<[_; 3]> =
        inputs.iter().map(|input| input.array().map(Untyped::as_bits)).collect();
    let carried = inputs.iter().zip(&views).zip(differ()).map(|((&input, view), differs)| {
        match (input, view) {
            (Input::Scalar(dtype, bits), _) if differs => Input::Scalar(carrier(dtype), bits),
            (_, Some(view)) if differs => Input::Array(view),
            _ => input,
        }
    });
    run(&carried.collect::<SmallVec<[_; 3]>>())
}

/// Calls `run` with the output seen as the type of `result`.
fn with_output<R>(result: Kind, output: &Untyped, run: impl FnOnce(&Untyped) -> R) -> R {
    if result == Kind::Element(output.dtype) { run(output) } else { run(&output.as_bits()) }
}

/// The kernel that copies elements of this type.
pub(super) fn copier(dtype: DType) -> &'static MapKernel {
    let instances = cuprum_kernels::convert::assign::INSTANCES;
    choose(instances, |k| (k.inputs, k.outputs[0]), &[Input::Scalar(dtype, 0)], dtype)
}

/// Applies an elementwise function, into a new array.
pub(crate) fn apply(instances: Maps, dtype: DType, inputs: &[Input<'_>]) -> Result<Untyped> {
    let (device, shape) = map::result_place(instances[0], inputs)?;
    let output = Untyped::unbound(device, dtype, &shape)?;
    apply_into(instances, &output, inputs)?;
    Ok(output)
}

/// Applies an elementwise function, into an existing array.
pub(crate) fn apply_into(instances: Maps, output: &Untyped, inputs: &[Input<'_>]) -> Result<()> {
    let kernel = choose(instances, |k| (k.inputs, k.outputs[0]), inputs, output.dtype);
    with_types(kernel.inputs, inputs, |inputs| {
        with_output(kernel.outputs[0], output, |output| map::run(kernel, &[output], inputs))
    })
}

/// Applies a reduction, into a new array.
pub(crate) fn fold(
    instances: Reductions,
    dtype: DType,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<Untyped> {
    let kernel = choose(instances, |k| (k.first.inputs, Kind::Element(k.output)), inputs, dtype);
    let output =
        with_types(kernel.first.inputs, inputs, |inputs| reduce::run(kernel, inputs, axes));
    Ok(Untyped { dtype, ..output? })
}

/// Applies a reduction, into an existing array.
pub(crate) fn fold_into(
    instances: Reductions,
    output: &Untyped,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<()> {
    let kernel =
        choose(instances, |k| (k.first.inputs, Kind::Element(k.output)), inputs, output.dtype);
    with_types(kernel.first.inputs, inputs, |inputs| {
        with_output(Kind::Element(kernel.output), output, |output| {
            reduce::run_into(kernel, output, inputs, axes)
        })
    })
}
