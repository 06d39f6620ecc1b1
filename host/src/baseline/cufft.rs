//! cuFFT's forward transforms of contiguous arrays.

use std::ffi::{OsString, c_int, c_void};

use anyhow::{Context, Result, bail, ensure};
use cuprum::interop::{Lent, as_ptr, with_stream};
use cuprum::{AnyElement, Array, Complex, Component, DType};

use super::{Handle, functions};

const NAMES: &[&str] = match cfg!(windows) {
    true => &["cufft64_12.dll", "cufft64_11.dll"],
    false => &["libcufft.so.12", "libcufft.so.11", "libcufft.so"],
};

// `cufftType`
const R2C: c_int = 0x2a;
const C2C: c_int = 0x29;
const D2Z: c_int = 0x6a;
const Z2Z: c_int = 0x69;
const FORWARD: c_int = -1;

functions!(Functions {
    cufftPlanMany(plan: *mut c_int, rank: c_int, n: *const c_int, in_embed: *const c_int, in_stride: c_int, in_distance: c_int, out_embed: *const c_int, out_stride: c_int, out_distance: c_int, kind: c_int, batch: c_int);
    cufftDestroy(plan: c_int);
    cufftSetStream(plan: c_int, stream: Handle);
    cufftExecR2C(plan: c_int, input: *mut c_void, output: *mut c_void);
    cufftExecD2Z(plan: c_int, input: *mut c_void, output: *mut c_void);
    cufftExecC2C(plan: c_int, input: *mut c_void, output: *mut c_void, direction: c_int);
    cufftExecZ2Z(plan: c_int, input: *mut c_void, output: *mut c_void, direction: c_int);
});

pub struct Cufft(Functions);

/// A transform from one array into another.
pub struct Plan<'a, T, U> {
    functions: &'a Functions,
    number: c_int,
    kind: c_int,
    input: Array<T>,
    pub output: Array<Complex<U>>,
}

impl Cufft {
    /// The library that `CUPRUM_CUFFT` names, or else the system's.
    pub fn load() -> Result<Self> {
        let chosen = std::env::var_os("CUPRUM_CUFFT").filter(|path| !path.is_empty());
        let names: Vec<_> = chosen.into_iter().chain(NAMES.iter().map(OsString::from)).collect();
        let library =
            super::load(&names).context("cuFFT is missing (set CUPRUM_CUFFT to its path)");
        Functions::of(library?).map(Self)
    }

    /// Plans a transform along every axis but the first; or for `columns`, but the last.
    pub fn plan<T: AnyElement, U: Component>(
        &self,
        input: &Array<T>,
        columns: bool,
    ) -> Result<Plan<'_, T, U>> {
        let kind = match (T::ELEMENT_TYPE, U::DTYPE) {
            (DType::F32, DType::F32) => R2C,
            (DType::F64, DType::F64) => D2Z,
            (DType::ComplexF32, DType::F32) => C2C,
            (DType::ComplexF64, DType::F64) => Z2Z,
            (from, to) => bail!("cuFFT does not transform {from} into complex {to}"),
        };
        let fits =
            input.ndim() > 1 && input.is_contiguous() && c_int::try_from(input.len()).is_ok();
        ensure!(fits, "cuFFT is only given contiguous batches of under 2^31, not {input:?}");
        let (last, mut shape) = (input.ndim() - 1, input.shape().to_vec());
        let (axes, batch) = if columns { (0..last, shape[last]) } else { (1..last + 1, shape[0]) };
        if !input.dtype().is_complex() {
            shape[axes.end - 1] = shape[axes.end - 1] / 2 + 1;
        }
        let (output, mut number) = (Array::zeros(&shape)?, 0);
        let [read, written] = [input.shape(), &shape]
            .map(|shape| shape[axes.clone()].iter().map(|&len| len as c_int).collect::<Vec<_>>());
        let (rank, stride) = (axes.len() as c_int, if columns { batch as c_int } else { 1 });
        let distance = |lens: &[c_int]| if columns { 1 } else { lens.iter().product() };
        // SAFETY: each list has `rank` lengths, and the device's context is current.
        #[rustfmt::skip]
        unsafe {
            with_stream(&[], |_| self.0.cufftPlanMany(
                &mut number, rank, read.as_ptr(),
                read.as_ptr(), stride, distance(&read),
                written.as_ptr(), stride, distance(&written),
                kind, batch as c_int,
            ))??
        };
        Ok(Plan { functions: &self.0, number, kind, input: input.clone(), output })
    }
}

impl<T: AnyElement, U: Component> Plan<'_, T, U> {
    /// Queues the transform `count` times.
    pub fn run(&self, count: usize) -> Result<()> {
        let Self { functions, number, .. } = *self;
        let (input, output) = (as_ptr(&self.input).cast(), as_ptr(&self.output).cast());
        // SAFETY: the plan was made for these arrays, which are lent, and the stream is theirs.
        unsafe {
            with_stream(&[Lent::read(&self.input), Lent::write(&self.output)], |stream| {
                functions.cufftSetStream(number, stream)?;
                (0..count).try_for_each(|_| match self.kind {
                    R2C => functions.cufftExecR2C(number, input, output),
                    D2Z => functions.cufftExecD2Z(number, input, output),
                    C2C => functions.cufftExecC2C(number, input, output, FORWARD),
                    _ => functions.cufftExecZ2Z(number, input, output, FORWARD),
                })
            })?
        }
    }
}

impl<T, U> Drop for Plan<'_, T, U> {
    fn drop(&mut self) {
        // SAFETY: the plan is live, and the library waits for its work before it frees anything.
        _ = unsafe { with_stream(&[], |_| self.functions.cufftDestroy(self.number)) };
    }
}
