//! What can stand on either side of an operation, and how loops see it.

use cuda_std::__private::{Kind, bits_of};
use smallvec::SmallVec;

use super::pending::submit;
use super::record::{Function, Record};
use crate::array::{Layout, Shape, Untyped, broadcast_shapes};
use crate::backend::plan::{Axis, Port};
use crate::error::{ensure, error};
use crate::runtime::backlog::Touch;
use crate::{AnyElement, AnyFloat, Array, DType, Device, Element, Result};

/// An array, borrowed or not, or a scalar that stands for an array of any shape: a `T` or a
/// [`literal`]. Its type is an [`Element`]; [`AnyOperand`] adds the complex ones.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an array nor a scalar",
    note = "methods of arrays return a `Result`; is a `?` missing?"
)]
pub trait Operand: AnyOperand<Value = <Self as Operand>::Element> {
    /// The element type.
    type Element: Element;
}

/// Like an [`Operand`], of any element type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither an array nor a scalar",
    note = "methods of arrays return a `Result`; is a `?` missing?"
)]
pub trait AnyOperand: Sealed {
    /// The element type.
    type Value: AnyElement;
}

pub trait Sealed {
    fn input(&self) -> Input<'_>;
}

/// An operand with its type erased.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Array(&'a Untyped),
    /// Its bytes come first, and then zeros.
    Scalar(DType, [u64; 2]),
}

#[diagnostic::do_not_recommend]
impl<T: Element> Operand for T {
    type Element = T;
}

#[diagnostic::do_not_recommend]
impl<T: AnyElement> AnyOperand for T {
    type Value = T;
}

impl<T: AnyElement> Sealed for T {
    fn input(&self) -> Input<'_> {
        Input::Scalar(T::ELEMENT_TYPE, bits_of(*self))
    }
}

macro_rules! array_operands {
    ($($array:ty),*) => {$(
        impl<T: Element> Operand for $array {
            type Element = T;
        }

        impl<T: AnyElement> AnyOperand for $array {
            type Value = T;
        }

        impl<T: AnyElement> Sealed for $array {
            fn input(&self) -> Input<'_> {
                Input::Array(&self.raw)
            }
        }
    )*};
}

array_operands!(Array<T>, &Array<T>, &mut Array<T>);

/// What [`literal`] returns.
#[derive(Clone, Copy, Debug)]
pub struct Literal<T>(T);

/// A scalar of whichever float or complex type the operation has, rounded to that. A plain `0.5` can be only an
/// `f32` or an `f64`.
///
/// ```
/// use cuprum::{Array, Float, f16, literal};
///
/// fn complement<T: Float>(x: &Array<T>) -> Array<T> {
///     literal(1.0) - x * literal(0.5)
/// }
/// assert_eq!(complement(&Array::<f16>::ones([1])?).item()?, f16::from_f32(0.5));
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn literal<T: AnyFloat>(value: f64) -> Literal<T> {
    Literal(T::__from_real(value))
}

impl<T: Element> Operand for Literal<T> {
    type Element = T;
}

impl<T: AnyElement> AnyOperand for Literal<T> {
    type Value = T;
}

impl<T: AnyElement> Sealed for Literal<T> {
    fn input(&self) -> Input<'_> {
        self.0.input()
    }
}

impl<'a> Input<'a> {
    pub(crate) fn array(self) -> Option<&'a Untyped> {
        if let Input::Array(array) = self { Some(array) } else { None }
    }

    pub(crate) fn dtype(self) -> DType {
        match self {
            Input::Array(array) => array.dtype,
            Input::Scalar(dtype, _) => dtype,
        }
    }
}

/// Pairs each of a function's parameters with its input; an index has none.
pub(crate) fn bind<'a>(
    kinds: &[Kind],
    inputs: &[Input<'a>],
) -> impl Iterator<Item = (Kind, Option<Input<'a>>)> + Clone {
    let next = |inputs: &mut std::slice::Iter<'_, Input<'a>>, &kind: &Kind| {
        Some((kind, if kind == Kind::Index { None } else { inputs.next().copied() }))
    };
    kinds.iter().scan(inputs.iter(), next)
}

/// The shape that a function's element inputs broadcast to.
pub(crate) fn common_shape(operation: &str, kinds: &[Kind], inputs: &[Input<'_>]) -> Result<Shape> {
    let mut shape = Shape::new();
    for (kind, input) in bind(kinds, inputs) {
        let (Kind::Element(_), Some(Input::Array(array))) = (kind, input) else { continue };
        if shape.is_empty() {
            shape.extend_from_slice(array.shape());
        } else if !shape.iter().eq(array.shape()) {
            shape = broadcast_shapes(&shape, array.shape()).ok_or_else(|| {
                error!(
                    Shape,
                    "`{operation}` cannot broadcast shapes {shape:?} and {:?} together",
                    array.shape()
                )
            })?;
        }
    }
    Ok(shape)
}

/// The operands of a loop over one shape, on their way to becoming a [`Record`].
pub(crate) struct Loop<'a> {
    shape: &'a [usize],
    /// It still has the axes of length 1.
    record: Record,
    /// By each port's slot.
    touches: SmallVec<[Touch<'a>; 4]>,
}

impl<'a> Loop<'a> {
    #[inline(always)]
    pub fn new(function: Function, shape: &'a [usize]) -> Self {
        let mut this = Self { shape, record: Record::new(function), touches: SmallVec::new() };
        let ports = function.inputs().len() + function.output_count();
        shape.iter().rev().for_each(|&len| this.record.axes.push(Axis::still(len as u64, ports)));
        this
    }

    #[inline(always)]
    fn add_port(&mut self, kind: Kind, array: &'a Untyped, extra: u64) {
        let (slot, ports) = (self.touches.len() as u16, &mut self.record.ports);
        self.touches.push((&array.storage, ports.len() >= self.record.function.inputs().len()));
        ports.push(Port { kind, scalar: false, slot, address: array.byte_offset(), extra });
    }

    /// Adds an array, seen through `layout`, which is broadcast to the loop's shape.
    #[inline]
    pub fn add_array(&mut self, array: &'a Untyped, layout: &Layout) -> Result<()> {
        let (i, mut fits) = (self.record.ports.len(), layout.shape().len() <= self.shape.len());
        for (axis, (len, stride)) in self.record.axes.iter_mut().zip(layout.axes().rev()) {
            fits &= len == 1 || len as u64 == axis.len;
            axis.strides[i] = if len == 1 { 0 } else { stride as i64 * array.dtype.size() as i64 };
        }
        ensure!(
            fits,
            Shape,
            "`{}` cannot broadcast an input of shape {:?} to its output's {:?}",
            self.record.function.name(),
            layout.shape(),
            self.shape
        );
        self.add_port(Kind::Element(array.dtype), array, 0);
        Ok(())
    }

    /// Hands the operation to the engine. `is_reduced` picks axes by their numbers in the shape.
    #[inline]
    pub fn submit(&mut self, device: Device, is_reduced: impl Fn(usize) -> bool) -> Result<()> {
        let Self { shape, record, touches } = self;
        let long = (0..shape.len()).filter(|&axis| shape[axis] != 1);
        record.reduced = long.fold(0, |bits, axis| bits << 1 | u16::from(is_reduced(axis)));
        if shape.contains(&1) {
            record.axes.retain(|axis| axis.len != 1);
        }
        submit(device, record, touches)
    }

    /// Adds a function's parameter. An index counts over the axes that `counted` picks.
    #[inline]
    pub fn add_input(
        &mut self,
        kind: Kind,
        input: Option<Input<'a>>,
        counted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (operation, i) = (self.record.function.name(), self.record.ports.len());
        let (scalar, [extra, address]) = match (kind, input) {
            (Kind::Slice(_), Some(Input::Array(array))) => {
                array.ensure_contiguous(operation)?;
                self.add_port(kind, array, array.layout.len() as u64);
                return Ok(());
            }
            (Kind::Slice(dtype), _) => {
                return Err(error!(
                    InvalidInput,
                    "`{operation}` takes a whole array of {dtype} where it got a scalar"
                ));
            }
            (_, Some(Input::Array(array))) => return self.add_array(array, &array.layout),
            (_, Some(Input::Scalar(_, bits))) => (true, bits),
            (_, None) => {
                let mut count = 1;
                for (_, axis) in self
                    .record
                    .axes
                    .iter_mut()
                    .rev()
                    .enumerate()
                    .rev()
                    .filter(|&(number, _)| counted(number))
                {
                    axis.strides[i] = count as i64;
                    count *= axis.len;
                }
                (false, [count, 0])
            }
        };
        self.record.ports.push(Port { kind, scalar, slot: 0, address, extra });
        Ok(())
    }
}
