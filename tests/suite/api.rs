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
    [Send, Sync, Unpin, Debug]: Array<Complex<f32>>, ArrayFile, Indexed<f32>, NamedArrays, Pad<f32>, RealValued<f32>, cuprum::Rng;
    [Send, Sync, Unpin, Debug]: linalg::Cholesky<f32>, linalg::Lu<f32>, linalg::Qr<f32>, linalg::Status;
    [Send, Sync, Unpin, Debug]: Communicator, MessageGroup;
    [Send, Sync, Unpin, Debug, Clone, UnwindSafe, RefUnwindSafe]: interop::dlpack::Tensor;
    [Copy, Eq, Hash, Debug]: interop::dlpack::Abi;
    [Copy, Eq, Hash, Debug]: linalg::MatrixNorm, linalg::Triangular;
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

/// Generic code as it was written before there were complex arrays, whose bounds name none of the
/// looser traits.
#[test]
fn generic_code_needs_no_new_bounds() -> Result<()> {
    fn totals<T: Element>(x: &Array<T>) -> Result<(T::Sum, T::Mean)> {
        let total = x.sum()? + x.prod()? * <T::Sum as Element>::ZERO;
        Ok((total.maximum(x.cumsum()?)?.min()?.item()?, (x.mean()?.sqrt()? * x.var(0)?).item()?))
    }
    fn shifted<T: Number, O: Operand<Element = T>>(x: &Array<T>, by: O) -> Result<Array<T>> {
        (x + by).abs()?.dot(&-x)
    }
    fn lowest<O: Operand>(x: O) -> Result<(String, bool)> {
        let mut array = Array::<O::Element>::zeros([])?;
        array.assign(x)?;
        Ok((O::Element::DTYPE.to_string(), array.item()? > O::Element::LOWEST))
    }
    fn unit<T: Float>(x: &Array<T>) -> Result<Array<T>> {
        let total: Array<T> = x.exp()?.sum()?.mean()?;
        Ok(x / x.norm()? + total * T::ZERO)
    }
    Device::cpu().scope(|| {
        let x = Array::from_slice(&[3, 5])?;
        assert_eq!(totals(&x)?, (8i64, 2.0));
        assert_eq!(shifted(&x, -4)?.item()?, -8);
        assert_eq!(lowest(2u8)?, ("u8".into(), true));
        assert_eq!(unit(&Array::from_slice(&[3.0, 4.0])?)?.to_vec()?, [0.6f32, 0.8]);
        Ok(())
    })
}

/// An element type may be known only from a scalar beside the array, or from a later result.
#[test]
fn element_types_are_still_inferred_backwards() -> Result<()> {
    Device::cpu().scope(|| {
        let length: f32 = Array::ones([4])?.abs()?.norm()?.item()?;
        assert_eq!(length, 2.0);
        assert_eq!((Array::ones([1])? * 2.0f32).dtype(), DType::F32);
        assert_eq!(Array::from_slice(&[-4.0])?.abs()?.sqrt()?.to_vec()?, [2.0f32]);
        assert_eq!((Array::from_slice(&[4])? * 2).dtype(), DType::I32);
        assert_eq!(Array::from_slice(&[0.5])?.sum()?.dtype(), DType::F64);
        Ok(())
    })
}
