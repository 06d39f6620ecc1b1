//! Applying users' `#[rowwise]` functions.

use cuda_std::__private::rows::{Kernel, Operand, Role, Shape as Rows};
use cuda_std::Rowwise;
use smallvec::SmallVec;

use super::named::Named;
use crate::array::{Layout, Shape, Untyped, broadcast_shapes};
use crate::backend::Params;
use crate::backend::plan::{self, Axes, Axis};
use crate::engine::operand::Input;
use crate::error::{ensure, error};
use crate::runtime::{Access, kernels, work};
use crate::{Array, Element, Grid, Operands, Result};

/// Applies a `#[rowwise]` function to each row, which runs along the last axis.
///
/// The arguments, other than slices, broadcast together. The result has their shape if the function
/// returns a row of values, and lacks the last axis if it returns one element. A view whose rows
/// are not contiguous is copied first.
pub fn map_rows<F, A, T>(_function: impl Named<F>, arguments: A) -> Result<Array<T>>
where
    F: Rowwise<A::Elements, T>,
    A: Operands,
    T: Element,
{
    let (kernel, inputs) = (F::kernel(), arguments.inputs());
    let device =
        Untyped::common_device(kernel.cpu.name, inputs.iter().filter_map(|it| it.array()))?;
    let shape = common_shape(kernel, &inputs)?;
    let output = Untyped::empty(device, T::DTYPE, result_shape(kernel, &shape))?;
    run(kernel, &shape, &output, &inputs)?;
    Ok(Array::from_raw(output))
}

/// Like [`map_rows`], into an existing array of the result's shape.
pub fn map_rows_into<F, A, T>(
    _function: impl Named<F>,
    destination: &mut Array<T>,
    arguments: A,
) -> Result<()>
where
    F: Rowwise<A::Elements, T>,
    A: Operands,
    T: Element,
{
    let (kernel, inputs) = (F::kernel(), arguments.inputs());
    run(kernel, &common_shape(kernel, &inputs)?, &destination.raw, &inputs)
}

fn roles(kernel: &Kernel) -> impl DoubleEndedIterator<Item = Role> {
    kernel.operands.iter().map(|&(role, _)| role)
}

/// Checks each input against its parameter, and returns the shape that they broadcast to.
fn common_shape(kernel: &Kernel, inputs: &[Input<'_>]) -> Result<Shape> {
    let (name, mut shape) = (kernel.cpu.name, Shape::new());
    for (number, (role, input)) in (1..).zip(roles(kernel).zip(inputs)) {
        let Some(array) = input.array() else {
            ensure!(
                role == Role::Single,
                InvalidInput,
                "`{name}` takes an array as argument {number}, where it got a scalar"
            );
            continue;
        };
        if role == Role::Slice {
            array.ensure_contiguous(name)?;
            continue;
        }
        let own = array.shape();
        ensure!(
            role == Role::Row || own.last().is_none_or(|&len| len == 1),
            Shape,
            "`{name}` takes one value for each row as argument {number}, and got shape {own:?}; give it a last axis of length 1"
        );
        shape = broadcast_shapes(&shape, own).ok_or_else(|| {
            error!(Shape, "`{name}` cannot broadcast shapes {shape:?} and {own:?} together")
        })?;
    }
    ensure!(
        !shape.is_empty(),
        Shape,
        "`{name}` works along the last axis, and its arguments have no axes; reshape one to [1]"
    );
    Ok(shape)
}

fn result_shape<'a>(kernel: &Kernel, shape: &'a [usize]) -> &'a [usize] {
    if roles(kernel).next_back() == Some(Role::Row) { shape } else { &shape[..shape.len() - 1] }
}

/// Runs `kernel`, whose types the operands must have, over their common `shape`.
fn run(
    kernel: &'static Kernel,
    shape: &[usize],
    output: &Untyped,
    inputs: &[Input<'_>],
) -> Result<()> {
    let arrays = || inputs.iter().filter_map(|input| input.array());
    let device = Untyped::common_device(kernel.cpu.name, arrays().chain([output]))?;
    output.ensure_result(kernel.cpu.name, result_shape(kernel, shape))?;
    if output.layout.len() == 0 {
        return Ok(());
    }
    let len = shape[shape.len() - 1];
    let is_scattered = |role: Role, array: &Untyped| {
        role == Role::Row && len > 1 && array.layout.axes().next_back() != Some((len, 1))
    };
    if roles(kernel).next_back().is_some_and(|role| is_scattered(role, output)) {
        let packed = Untyped::empty(device, output.dtype, shape)?;
        run(kernel, shape, &packed, inputs)?;
        return output.assign(Input::Array(&packed));
    }
    for (i, (role, input)) in roles(kernel).zip(inputs).enumerate() {
        let copy = match input.array() {
            // A copy reads such a view in the order of its memory, which a row's threads could not.
            Some(array) if is_scattered(role, array) => with_whole_rows(array, len)?.copy()?,
            // As in NumPy, the result is as if every input had been read first.
            Some(array) if array.may_overlap(output) => array.copy()?,
            _ => continue,
        };
        let mut inputs = inputs.to_vec();
        inputs[i] = Input::Array(&copy);
        return run(kernel, shape, output, &inputs);
    }

    let (rows, params) = describe(kernel, shape, output, inputs)?;
    let [blocks, threads, shared_bytes] = rows.grid(device.is_cpu());
    let grid = Grid::new(blocks, threads).shared_memory(shared_bytes);
    let Some(dimensions) = grid.dimensions(kernel.cpu.name)? else { return Ok(()) };
    let entry = if device.is_cpu() { &kernel.cpu } else { &kernel.gpu[rows.plan() as usize] };
    let launch = kernels::launch(device, entry, dimensions, params)?;
    let accesses: SmallVec<[Access<'_>; 4]> =
        arrays().map(Untyped::read).chain([output.overwrite()]).collect();
    // SAFETY: the parameter describes exactly those arrays, on the grid that it asks for, and the
    // output is apart from the others.
    unsafe { work::submit(device, &accesses, launch) }
}

/// `array` with a last axis of `len`, and with no other axis along which it only repeats.
fn with_whole_rows(array: &Untyped, len: usize) -> Result<Untyped> {
    let mut outer = array.layout.axes();
    let step = outer.next_back().filter(|&(own, _)| own == len).map_or(0, |(_, step)| step);
    let outer = outer.map(|(len, stride)| (if stride == 0 { 1 } else { len }, stride));
    Ok(array.view(Layout::from_axes(array.layout.offset, outer.chain([(len, step)]))?))
}

/// The rows, and the entry's parameter.
fn describe(
    kernel: &Kernel,
    shape: &[usize],
    output: &Untyped,
    inputs: &[Input<'_>],
) -> Result<(Rows, Params)> {
    let (last, count) = (shape.len() - 1, kernel.operands.len());
    let mut axes: Axes =
        shape[..last].iter().rev().map(|&len| Axis::still(len as u64, count)).collect();
    let mut place = |port: usize, array: &Untyped, layout: Layout| {
        let bytes = |stride: &isize| (stride * array.dtype.size() as isize) as i64;
        for (axis, stride) in axes.iter_mut().zip(layout.strides()[..last].iter().rev()) {
            axis.strides[port] = bytes(stride);
        }
        Operand { address: array.address(), ..Operand::default() }
    };
    let mut operands = SmallVec::<[Operand; 4]>::new();
    for (port, (role, &input)) in roles(kernel).zip(inputs).enumerate() {
        operands.push(match (role, input) {
            (_, Input::Scalar(_, [bits, _])) => Operand { extra: bits, ..Operand::default() },
            (Role::Slice, Input::Array(array)) => {
                let (address, extra) = (array.address(), array.layout.len() as u64);
                Operand { address, extra, ..Operand::default() }
            }
            (_, Input::Array(array)) => place(port, array, array.layout.broadcast_to(shape)?),
        });
    }
    operands.push(place(count - 1, output, output.layout));

    plan::merge(&mut axes, count);
    let lens: SmallVec<[u64; 4]> = axes.iter().map(|axis| axis.len).collect();
    let rows = Rows::new(&lens, shape[last] as u64, output.device().is_cpu());
    let mut params = Params::with_capacity(size_of::<Rows>() + size_of_val(&operands[..]));
    params.push(&rows);
    for (port, mut operand) in operands.into_iter().enumerate() {
        (0..axes.len()).for_each(|axis| operand.strides[axis] = axes[axis].strides[port]);
        params.append(&operand);
    }
    Ok((rows, params))
}
