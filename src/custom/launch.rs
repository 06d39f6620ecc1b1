//! Launching a `#[kernel]` on a grid of threads.

use cuda_std::__private::{Kernel, RawKernel, Reads, Writes};
use smallvec::SmallVec;

use crate::array::Untyped;
use crate::backend::{Dimensions, Params};
use crate::error::ensure;
use crate::runtime::work::{self, Work};
use crate::runtime::{Access, Use, kernels};
use crate::{AnyElement, Array, Buffer, Device, DeviceCopy, Grid, Result};

/// The arguments of a raw launch, as a tuple: an [`Array`] or a [`Buffer`], by `&` for a `&[T]`, a
/// `&T` or a `*const T` and by `&mut` for a `*mut T`, and [`DeviceCopy`] values for the rest.
pub trait Arguments: sealed::Arguments {}

pub(crate) mod sealed {
    pub trait Argument {
        type Parameter;
        fn pass<'a>(&'a self, call: &mut super::Call<'a>);
    }

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be the arguments of a launch",
        note = "pass a tuple of borrowed arrays and buffers, and `DeviceCopy` values; for one argument, write `(x,)`"
    )]
    pub trait Arguments {
        type Parameters;
        fn pass<'a>(&'a self, call: &mut super::Call<'a>);
    }
}

impl<A: sealed::Arguments> Arguments for A {}

/// The arguments of a launch, as they are gathered.
pub struct Call<'a> {
    /// Which of the remaining parameters are slices.
    slices: std::slice::Iter<'static, bool>,
    params: Params,
    arrays: SmallVec<[(&'a Untyped, Use); 4]>,
}

impl<'a> Call<'a> {
    pub(crate) fn gather(slices: &'static [bool], arguments: &'a impl Arguments) -> Self {
        let mut call = Self {
            slices: slices.iter(),
            params: Params::with_capacity(128),
            arrays: SmallVec::new(),
        };
        arguments.pass(&mut call);
        call
    }

    fn array(&mut self, array: &'a Untyped, len: usize, how: Use) {
        self.arrays.push((array, how));
        self.params.push(&array.address());
        if self.slices.next() == Some(&true) {
            self.params.push(&len);
        }
    }

    /// Checks the arrays, and submits the work that `prepare` makes for their device.
    ///
    /// # Safety
    ///
    /// As for [`launch`].
    pub(crate) unsafe fn submit(
        self,
        name: &str,
        grid: Grid,
        fallback: Option<Device>,
        prepare: &dyn Fn(Device, Dimensions, Params) -> Result<Work>,
    ) -> Result<()> {
        let device = match fallback {
            Some(device) if self.arrays.is_empty() => device,
            _ => Untyped::common_device(name, self.arrays.iter().map(|&(array, _)| array))?,
        };
        for &(array, how) in &self.arrays {
            array.ensure_contiguous(name)?;
            let clashes = self.arrays.iter().any(|&(other, its)| {
                how == Use::Update && its == Use::Read && array.may_overlap(other)
            });
            ensure!(
                !clashes,
                InvalidInput,
                "`{name}` writes an array that overlaps one it reads; pass a `copy`, or read through the `*mut`"
            );
        }
        let Some(dimensions) = grid.dimensions(name)? else { return Ok(()) };
        let accesses: SmallVec<[Access<'_>; 4]> =
            self.arrays.iter().map(|&(array, how)| Access { how, ..array.read() }).collect();
        // SAFETY: the caller's promise.
        unsafe { work::submit(device, &accesses, prepare(device, dimensions, self.params)?) }
    }
}

macro_rules! memory_arguments {
    ($($memory:ident<T: $bound:ident>),*) => {$(
        impl<T: $bound> sealed::Argument for &$memory<T> {
            type Parameter = Reads<T>;

            fn pass<'a>(&'a self, call: &mut Call<'a>) {
                call.array(&self.raw, self.len(), Use::Read);
            }
        }

        impl<T: $bound> sealed::Argument for &mut $memory<T> {
            type Parameter = Writes<T>;

            fn pass<'a>(&'a self, call: &mut Call<'a>) {
                call.array(&self.raw, self.len(), Use::Update);
            }
        }
    )*};
}

memory_arguments!(Array<T: AnyElement>, Buffer<T: DeviceCopy>);

impl<T: DeviceCopy> sealed::Argument for T {
    type Parameter = T;

    fn pass<'a>(&'a self, call: &mut Call<'a>) {
        call.slices.next();
        call.params.push(self);
    }
}

macro_rules! argument_tuples {
    () => {
        impl sealed::Arguments for () {
            type Parameters = ();

            fn pass<'a>(&'a self, _: &mut Call<'a>) {}
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: sealed::Argument, $($rest: sealed::Argument),*> sealed::Arguments for ($first, $($rest,)*) {
            type Parameters = ($first::Parameter, $($rest::Parameter,)*);

            #[allow(non_snake_case)]
            fn pass<'a>(&'a self, call: &mut Call<'a>) {
                let ($first, $($rest,)*) = self;
                $first.pass(call);
                $($rest.pass(call);)*
            }
        }

        argument_tuples!($($rest)*);
    };
}

argument_tuples!(A B C D E F G H I J K L M N O P);

/// Runs a `#[kernel]` once for each thread of `grid`, on the device of its arrays.
///
/// Arrays must be contiguous, and one that is written may not overlap one that is read. A grid with
/// no blocks does nothing.
///
/// # Safety
///
/// The kernel must be sound for this grid and these arguments: it stays inside its arrays and
/// buffers, leaves valid values in them, its threads do not race, and all of a block's threads reach
/// the same barriers.
pub unsafe fn launch<K, A, Types>(_kernel: fn() -> K, grid: Grid, arguments: A) -> Result<()>
where
    K: Kernel<A::Parameters, Types>,
    A: Arguments,
{
    let RawKernel { entry, slices } = K::kernel();
    let prepare = |device, dimensions, params| kernels::launch(device, entry, dimensions, params);
    // SAFETY: the caller's promise.
    unsafe { Call::gather(slices, &arguments).submit(entry.name, grid, None, &prepare) }
}
