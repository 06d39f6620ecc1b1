//! The typed calls of users' `#[elementwise]` and `#[reduction]` functions.

use cuda_std::__private::{Elements, Kind, Maker};
use smallvec::{SmallVec, smallvec};

use super::named::Named;
use crate::array::Untyped;
use crate::engine::operand::Input;
use crate::{
    AnyElement, AnyOperand, Array, Axes, Buffer, DeviceCopy, Element, Elementwise, Reduction,
    Result,
};

/// The arguments of an elementwise function or a reduction: a `&Array`, or a tuple of [operands](AnyOperand).
///
/// There is one for each parameter but an `Index`. A slice parameter takes a contiguous array, or a
/// [`&Buffer`](Buffer).
pub trait Operands: sealed::Operands {}

/// What an elementwise function returns: an element, or a tuple of up to four.
pub trait Outputs: sealed::Outputs {}

/// Where an elementwise function writes: a `&mut Array`, or a tuple of up to four.
pub trait Destinations: sealed::Destinations {}

mod sealed {
    use super::*;

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be the arguments of a function of elements",
        note = "pass `&Array<T>`, or a tuple of up to eight arrays, scalars and borrowed buffers"
    )]
    pub trait Operands {
        type Elements;
        fn inputs(&self) -> SmallVec<[Input<'_>; 4]>;
    }

    /// One of a tuple of those.
    pub trait Argument {
        type Element;
        fn as_input(&self) -> Input<'_>;
    }

    pub trait Outputs {
        type Arrays;
        fn wrap(arrays: Typing) -> Self::Arrays;
    }

    /// Gives each of a function's new outputs its type.
    pub struct Typing(pub smallvec::IntoIter<[Untyped; 1]>);

    pub trait Destinations {
        type Elements;
        fn arrays(&self) -> SmallVec<[&Untyped; 4]>;
    }
}

impl<O: sealed::Operands> Operands for O {}
impl<R: sealed::Outputs> Outputs for R {}
impl<D: sealed::Destinations> Destinations for D {}

impl<T: AnyElement> sealed::Operands for &Array<T> {
    type Elements = (T,);

    fn inputs(&self) -> SmallVec<[Input<'_>; 4]> {
        smallvec![Input::Array(&self.raw)]
    }
}

impl<O: AnyOperand> sealed::Argument for O {
    type Element = O::Value;

    fn as_input(&self) -> Input<'_> {
        self.input()
    }
}

// A buffer of an element type is an array of it. Any other type can only be a slice's.
impl<T: DeviceCopy> sealed::Argument for &Buffer<T> {
    type Element = T;

    fn as_input(&self) -> Input<'_> {
        Input::Array(&self.raw)
    }
}

impl<T: AnyElement> sealed::Destinations for &mut Array<T> {
    type Elements = T;

    fn arrays(&self) -> SmallVec<[&Untyped; 4]> {
        smallvec![&self.raw]
    }
}

impl Maker for sealed::Typing {
    type Of<T: AnyElement> = Array<T>;

    fn make<T: AnyElement>(&mut self) -> Array<T> {
        Array::from_raw(self.0.next().expect("one array for each output"))
    }
}

impl<R: Elements> sealed::Outputs for R {
    type Arrays = R::Each<sealed::Typing>;

    fn wrap(mut arrays: sealed::Typing) -> Self::Arrays {
        R::each(&mut arrays)
    }
}

macro_rules! operand_tuples {
    ($(($($type:ident $n:tt),*))*) => {$(
        impl<$($type: sealed::Argument),*> sealed::Operands for ($($type,)*) {
            type Elements = ($($type::Element,)*);

            fn inputs(&self) -> SmallVec<[Input<'_>; 4]> {
                smallvec![$(self.$n.as_input()),*]
            }
        }
    )*};
}

operand_tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

macro_rules! destination_tuples {
    ($(($($type:ident $n:tt),*))*) => {$(
        impl<$($type: Element),*> sealed::Destinations for ($(&mut Array<$type>,)*) {
            type Elements = ($($type,)*);

            fn arrays(&self) -> SmallVec<[&Untyped; 4]> {
                smallvec![$(&self.$n.raw),*]
            }
        }
    )*};
}

destination_tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// Applies an `#[elementwise]` function to arrays and scalars, which broadcast together. Returns a
/// new array, or a tuple of them if the function returns a tuple.
pub fn map<F, A, R>(_function: impl Named<F>, arguments: A) -> Result<R::Arrays>
where
    F: Elementwise<A::Elements, R>,
    A: Operands,
    R: Outputs,
{
    let (kernel, inputs) = (F::kernel(), arguments.inputs());
    let (device, shape) = crate::engine::map::result_place(kernel, &inputs)?;
    let dtypes = kernel
        .outputs
        .iter()
        .filter_map(|kind| if let Kind::Element(dtype) = kind { Some(*dtype) } else { None });
    let outputs: SmallVec<[Untyped; 1]> =
        dtypes.map(|dtype| Untyped::unbound(device, dtype, &shape)).collect::<Result<_>>()?;
    crate::engine::map::run(kernel, &outputs.iter().collect::<SmallVec<[_; 4]>>(), &inputs)?;
    Ok(R::wrap(sealed::Typing(outputs.into_iter())))
}

/// Like [`map`], into existing arrays, to whose shape the arguments broadcast.
pub fn map_into<F, D, A>(_function: impl Named<F>, destinations: D, arguments: A) -> Result<()>
where
    F: Elementwise<A::Elements, D::Elements>,
    D: Destinations,
    A: Operands,
{
    crate::engine::map::run(F::kernel(), &destinations.arrays(), &arguments.inputs())
}

/// Applies a `#[reduction]` to arrays and scalars, which broadcast together, over some [`Axes`].
pub fn reduce<F, A, T>(
    _function: impl Named<F>,
    arguments: A,
    axes: impl Into<Axes>,
) -> Result<Array<T>>
where
    F: Reduction<A::Elements, T>,
    A: Operands,
    T: AnyElement,
{
    crate::engine::reduce::run(F::kernel(), &arguments.inputs(), &axes.into()).map(Array::from_raw)
}

/// Like [`reduce`], into an existing array of the result's shape.
pub fn reduce_into<F, A, T>(
    _function: impl Named<F>,
    destination: &mut Array<T>,
    arguments: A,
    axes: impl Into<Axes>,
) -> Result<()>
where
    F: Reduction<A::Elements, T>,
    A: Operands,
    T: AnyElement,
{
    crate::engine::reduce::run_into(
        F::kernel(),
        &destination.raw,
        &arguments.inputs(),
        &axes.into(),
    )
}
