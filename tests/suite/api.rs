//! The traits that public types have. Programs rely on them, and a private field can take one away.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use cuprum::interop::Lent;
use cuprum::*;

macro_rules! assert_traits {
    ($([$($bound:path),*]: $($type:ty),*;)*) => {$(
        const _: () = {
            const fn has<T: $($bound +)*>() {}
            $(has::<$type>();)*
        };
    )*};
}

assert_traits! {
    [Send, Sync, Unpin, Debug]:
        Array<f32>, Axes, Buffer<u128>, Device, DType, Error, ErrorKind, Event, Gemm<f32>, Graph, Grid,
        HostGuard<'static, f32>, HostGuardMut<'static, f32>, Lent<'static>, MemoryUsage, Module,
        ModuleKernel, NpyFile, NpyType, Precision, Properties, Stream;
    [UnwindSafe, RefUnwindSafe]:
        Array<f32>, Buffer<u128>, Device, Error, Event, Graph, Module, ModuleKernel, Stream;
    [Clone]: Array<f32>, Axes, Buffer<u128>, Error, Lent<'static>, Module, ModuleKernel, Properties, Stream;
    [Send, Sync, Unpin, Debug]: ArrayFile, Indexed<f32>, NamedArrays, Pad<f32>, cuprum::Rng;
    [Copy]: Device, DType, ErrorKind, Gemm<f32>, Grid, MemoryUsage, NpyType, Precision;
    [Eq, Hash]: Axes, Device, DType, ErrorKind, Grid, NpyType, Precision, Stream;
    [Display]: Array<f32>, Device, DType, NpyType;
    [std::error::Error]: Error;
    [FromStr]: Device;
}

/// A dependency's comparisons with numbers, such as `serde_json`'s, would leave these without a type
/// in every program.
#[test]
fn comparisons_keep_their_inferred_types() {
    let (wide, narrow, none) = (7u64, 7u32, Vec::<f32>::new());
    assert_eq!(wide, narrow.into());
    assert_eq!(none, []);
}
