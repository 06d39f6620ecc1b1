//! What the macros tell `cuprum` about a kernel. Traits carry its types; plain structs the rest,
//! so that the code that plans and launches is not generic.

use std::marker::PhantomData;
use std::sync::OnceLock;

use crate::__private::Bounds;
use crate::loops::{Combine, Cursor, Inputs, Kind, Map, Outputs, Reduce, THREADS, runs};
use crate::number::{AnyElement, DType};

/// Runs one GPU thread on the CPU, given a pointer to each parameter.
pub type ThreadBody = unsafe fn(*const *const u8);

/// One entry of the PTX.
#[derive(Debug)]
pub struct Entry {
    pub package: &'static str,
    pub name: &'static str,
    /// A hash of its source and operand types, which the PTX of that name must have been compiled from.
    pub digest: u32,
    /// The digest of a `#[kernel]` whose types are `DeviceCopy` on the host only.
    plain_digest: u32,
    /// The kernels that the package's own build script compiled, if it has one.
    pub archive: Option<&'static [u8]>,
    pub bounds: Bounds,
    pub thread: Option<ThreadBody>,
    /// The runtime's number for it, in each device's table of loaded functions.
    pub slot: OnceLock<usize>,
}

impl Entry {
    pub const LOOP_BOUNDS: Bounds =
        Bounds { max_threads: THREADS, min_blocks: 0, cluster: 0, arch: 0 };

    pub const fn new(
        package: &'static str,
        name: &'static str,
        digest: u32,
        archive: Option<&'static [u8]>,
        bounds: Bounds,
        thread: Option<ThreadBody>,
    ) -> Self {
        let slot = OnceLock::new();
        Self { package, name, digest, plain_digest: digest, archive, bounds, thread, slot }
    }

    pub const fn with_plain_digest(mut self, digest: u32) -> Self {
        self.plain_digest = digest;
        self
    }

    /// Whether PTX with this digest was compiled from it.
    pub fn is_source_of(&self, digest: u32) -> bool {
        digest == self.digest || digest == self.plain_digest
    }
}

/// A `#[kernel]`, for one choice of its types.
#[derive(Debug)]
pub struct RawKernel {
    pub entry: Entry,
    /// For each parameter, whether it is a slice, and so is followed by its length.
    pub slices: &'static [bool],
}

/// A way in which a built-in function serves types that it has no instance for. The function declares
/// each, with `_others = […]`, because none is right for every function.
#[derive(Debug)]
pub enum Others<K: 'static> {
    /// It only moves bits, so any type runs as the one of its size that is listed.
    Bits,
    /// It gives a signed integer the bits that it gives the unsigned one of that size.
    Wrapping,
    /// It treats `bool` as the `u8` 0 or 1, and gives a `bool` result no other value.
    Bool,
    /// Its result for a narrow type is that for a wider one, converted back.
    Widened,
    /// They are among the instances of another function.
    In(&'static [&'static K]),
}

/// An `#[elementwise]` function, for one choice of its types.
#[derive(Debug)]
pub struct MapKernel {
    pub name: &'static str,
    pub entry: Entry,
    /// The function alone, for fused kernels.
    pub piece: Entry,
    pub inputs: &'static [Kind],
    pub outputs: &'static [Kind],
    pub lanes: usize,
    pub packets: usize,
    pub run: unsafe fn(&[Cursor], usize),
    pub others: &'static [Others<Self>],
}

impl MapKernel {
    pub const fn new<M: Map>(
        name: &'static str,
        entry: Entry,
        piece: Entry,
        others: &'static [Others<Self>],
    ) -> Self {
        let (inputs, outputs) = (M::In::KINDS, M::Out::KINDS);
        Self {
            name,
            entry,
            piece,
            inputs,
            outputs,
            lanes: M::LANES,
            packets: M::PACKETS,
            run: runs::map::<M>,
            others,
        }
    }
}

/// The first pass of a reduction, or the later ones.
#[derive(Debug)]
pub struct ReducePass {
    pub entry: Entry,
    pub inputs: &'static [Kind],
    pub lanes: usize,
    pub absorb: unsafe fn(*mut u8, &[Cursor], usize),
}

impl ReducePass {
    const fn new<R: Reduce>(entry: Entry) -> Self {
        Self { entry, inputs: R::In::KINDS, lanes: R::LANES, absorb: runs::absorb::<R> }
    }
}

/// A `#[reduction]`, for one choice of its types.
#[derive(Debug)]
pub struct ReduceKernel {
    pub name: &'static str,
    pub first: ReducePass,
    pub combine: ReducePass,
    /// For fused kernels: the identity, absorbing an element, merging two totals, and finishing.
    pub pieces: [Entry; 4],
    pub accumulator_bytes: usize,
    pub output: DType,
    pub start: unsafe fn(*mut u8, usize),
    pub finish: unsafe fn(*const u8, *mut u8, usize, usize),
    pub others: &'static [Others<Self>],
}

impl ReduceKernel {
    pub const fn new<R: Reduce>(
        name: &'static str,
        first: Entry,
        combine: Entry,
        pieces: [Entry; 4],
        others: &'static [Others<Self>],
    ) -> Self {
        assert!(size_of::<R::Acc>() > 0, "a reduction's accumulator cannot be empty");
        Self {
            name,
            first: ReducePass::new::<R>(first),
            combine: ReducePass::new::<Combine<R>>(combine),
            pieces,
            accumulator_bytes: size_of::<R::Acc>(),
            output: R::Out::ELEMENT_TYPE,
            start: runs::start::<R>,
            finish: runs::finish::<R>,
            others,
        }
    }
}

/// In a [`Kernel`]'s signature: a `&[T]` or a `*const T`.
pub struct Reads<T: ?Sized>(PhantomData<T>);

/// In a [`Kernel`]'s signature: a `*mut T`.
pub struct Writes<T: ?Sized>(PhantomData<T>);

/// A `#[kernel]` with these parameters, once its type parameters are `Types`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a #[kernel] that takes these arguments",
    note = "pass an `Array<T>` or a `Buffer<T>` by `&` for `&[T]` and `*const T`, and by `&mut` for `*mut T`; pass the rest by value"
)]
pub trait Kernel<Parameters, Types> {
    fn kernel() -> &'static RawKernel;
}

/// An `#[elementwise]` function from `In` to `Out`, for the bounds of generic code that applies one:
/// `where relu: Elementwise<(T,), T>`.
///
/// `In` is the tuple of its parameters' types, without any `Index` and with `T` for `&[T]`. Only the
/// macro may implement this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an #[elementwise] function that takes `{In}`",
    note = "a generic function exists only for the types that its attribute lists"
)]
#[expect(clippy::missing_safety_doc, reason = "users do not implement it")]
pub unsafe trait Elementwise<In, Out> {
    #[doc(hidden)]
    fn kernel() -> &'static MapKernel;
}

/// Like [`Elementwise`], for a `#[reduction]` whose result has elements of type `Out`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a #[reduction] that takes `{In}`",
    note = "a generic function exists only for the types that its attribute lists"
)]
#[expect(clippy::missing_safety_doc, reason = "users do not implement it")]
pub unsafe trait Reduction<In, Out> {
    #[doc(hidden)]
    fn kernel() -> &'static ReduceKernel;
}

/// Makes something for each element type that it is asked about, such as an array.
pub trait Maker {
    type Of<T: AnyElement>;
    fn make<T: AnyElement>(&mut self) -> Self::Of<T>;
}

/// An element or a tuple of them. Only this crate knows that no tuple is an [`AnyElement`].
pub trait Elements {
    type Each<M: Maker>;
    fn each<M: Maker>(maker: &mut M) -> Self::Each<M>;
}

impl<T: AnyElement> Elements for T {
    type Each<M: Maker> = M::Of<T>;

    fn each<M: Maker>(maker: &mut M) -> M::Of<T> {
        maker.make()
    }
}

macro_rules! element_tuples {
    ($(($($type:ident),*))*) => {$(
        impl<$($type: AnyElement),*> Elements for ($($type,)*) {
            type Each<M: Maker> = ($(M::Of<$type>,)*);

            fn each<M: Maker>(maker: &mut M) -> Self::Each<M> {
                ($(maker.make::<$type>(),)*)
            }
        }
    )*};
}

element_tuples!((A, B)(A, B, C)(A, B, C, D));
