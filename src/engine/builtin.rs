//! Running a built-in function on any type that its method allows.
//!
//! A function is compiled only for the types that are common, or whose bits it treats in a way of their
//! own. It serves any other type in one of the ways that it declares as its [`Others`], and in no other.

use cuda_std::__private::{Kind, MapKernel, Others, ReduceKernel};
use smallvec::SmallVec;

use super::operand::Input;
use super::{cast, map, reduce};
use crate::array::Untyped;
use crate::array::types::{carrier, unsigned, wider};
use crate::{Axes, DType, Result};

/// The compiled instances of a generic elementwise function.
pub(crate) type Maps = &'static [&'static MapKernel];

/// The compiled instances of a generic reduction.
pub(crate) type Reductions = &'static [&'static ReduceKernel];

/// An instance of either kind of function.
trait Instance: Sized + 'static {
    fn name(&self) -> &'static str;
    fn signature(&self) -> (&'static [Kind], Kind);
    fn others(&self) -> &'static [Others<Self>];
}

impl Instance for MapKernel {
    fn name(&self) -> &'static str {
        self.name
    }

    fn signature(&self) -> (&'static [Kind], Kind) {
        (self.inputs, self.outputs[0])
    }

    fn others(&self) -> &'static [Others<Self>] {
        self.others
    }
}

impl Instance for ReduceKernel {
    fn name(&self) -> &'static str {
        self.name
    }

    fn signature(&self) -> (&'static [Kind], Kind) {
        (self.first.inputs, Kind::Element(self.output))
    }

    fn others(&self) -> &'static [Others<Self>] {
        self.others
    }
}

enum Choice<K: 'static> {
    /// Each of its types is the operand's, or else that one's carrier.
    Instance(&'static K),
    Widened,
}

/// The instance each of whose types is the operand's own, or its `stand_in`.
#[inline(always)]
fn matching<K: Instance>(
    instances: &[&'static K],
    inputs: &[Input<'_>],
    output: DType,
    stand_in: impl Fn(DType) -> DType,
) -> Option<Choice<K>> {
    let fits = |kind, dtype| kind == Kind::Element(dtype) || kind == Kind::Element(stand_in(dtype));
    let suits = |kernel: &&K| {
        let (parameters, result) = kernel.signature();
        fits(result, output)
            && supplied(parameters).zip(inputs).all(|(kind, input)| fits(kind, input.dtype()))
    };
    instances.iter().copied().find(suits).map(Choice::Instance)
}

fn choose<K: Instance>(instances: &[&'static K], inputs: &[Input<'_>], output: DType) -> Choice<K> {
    let exact = |instances| matching(instances, inputs, output, |dtype| dtype);
    let byte = |dtype| if dtype == DType::Bool { DType::U8 } else { dtype };
    let is_narrow = |input: &Input<'_>| wider(input.dtype()) != input.dtype();
    let declared = |way: &Others<K>| match *way {
        Others::Bits => matching(instances, inputs, output, carrier),
        Others::Wrapping => matching(instances, inputs, output, unsigned),
        Others::Bool => matching(instances, inputs, output, byte),
        Others::Widened => inputs.iter().any(is_narrow).then_some(Choice::Widened),
        Others::In(more) => exact(more),
    };
    exact(instances).or_else(|| instances[0].others().iter().find_map(declared)).unwrap_or_else(
        || {
            let (name, types) = (instances[0].name(), inputs.iter().map(|input| input.dtype()));
            panic!(
                "the built-in `{name}` neither lists nor declares {:?} -> {output:?}",
                Vec::from_iter(types)
            )
        },
    )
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

/// Calls `run` on the [`wider`] types of the operands of `name`, with exact casts before it and one
/// after it. Fused, none of those gets memory.
fn widened(
    name: &str,
    output: &Untyped,
    inputs: &[Input<'_>],
    run: &dyn Fn(&Untyped, &[Input<'_>]) -> Result<()>,
) -> Result<()> {
    let arrays = inputs.iter().filter_map(|input| input.array());
    let device = Untyped::common_device(name, arrays.chain([output]))?;
    output.ensure_writable(name)?;
    let widen = |&input: &Input<'_>| {
        let dtype = wider(input.dtype());
        (dtype != input.dtype()).then(|| cast::new(device, dtype, input)).transpose()
    };
    let casts = inputs.iter().map(widen).collect::<Result<SmallVec<[_; 3]>>>()?;
    let inputs = inputs.iter().zip(&casts);
    let inputs: SmallVec<[_; 3]> =
        inputs.map(|(&input, cast)| cast.as_ref().map_or(input, Input::Array)).collect();
    if wider(output.dtype) == output.dtype {
        return run(output, &inputs);
    }
    let result = Untyped::unbound(device, wider(output.dtype), output.shape())?;
    run(&result, &inputs)?;
    cast::into(output, Input::Array(&result))
}

/// The kernel that copies elements of this type.
pub(super) fn copier(dtype: DType) -> &'static MapKernel {
    let copies = |kernel: &&MapKernel| kernel.outputs == [Kind::Element(carrier(dtype))];
    let mut instances = cuprum_kernels::convert::assign::INSTANCES.iter().copied();
    instances.find(copies).expect("`assign` lists every carrier")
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
    let Choice::Instance(kernel) = choose(instances, inputs, output.dtype) else {
        let run = |output: &Untyped, inputs: &[Input<'_>]| apply_into(instances, output, inputs);
        return widened(instances[0].name, output, inputs, &run);
    };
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
    let output = reduce::new_output(instances[0], dtype, inputs, axes)?;
    fold_into(instances, &output, inputs, axes)?;
    Ok(output)
}

/// Applies a reduction, into an existing array.
pub(crate) fn fold_into(
    instances: Reductions,
    output: &Untyped,
    inputs: &[Input<'_>],
    axes: &Axes,
) -> Result<()> {
    let Choice::Instance(kernel) = choose(instances, inputs, output.dtype) else {
        let run =
            |output: &Untyped, inputs: &[Input<'_>]| fold_into(instances, output, inputs, axes);
        return widened(instances[0].name, output, inputs, &run);
    };
    with_types(kernel.first.inputs, inputs, |inputs| {
        with_output(Kind::Element(kernel.output), output, |output| {
            reduce::run_into(kernel, output, inputs, axes)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "the built-in `floor` neither lists nor declares [I16] -> I16"]
    fn no_type_runs_as_another_of_its_size_undeclared() {
        let floors = cuprum_kernels::float::floor::INSTANCES;
        choose(floors, &[Input::Scalar(DType::I16, [0; 2])], DType::I16);
    }
}
