//! Each kind of operation on awkward shapes and types, against a copy of its input and its result.
//! The check is the CPU device's result, which must be the same.

use anyhow::Result;
use cuprum::{AnyElement, Array, Complex, Component, Device, Float, Number, f16, s};

use super::rig::{Measurement, Rig, verify};
use crate::timing::{self, Clock};

/// Rows of a colour, rows that are just over a warp, and long rows that are never aligned.
const ROW_LENGTHS: [usize; 3] = [3, 33, 1001];

pub type Work = Box<dyn Fn(&Rig) -> Result<Measurement>>;

/// An operation on a matrix, along an axis if it takes one.
type Operation<T, U> = fn(&Array<T>, usize) -> cuprum::Result<Array<U>>;

struct Sweep {
    /// The size of each input.
    bytes: usize,
    rows: Vec<(String, Work)>,
}

fn measure<T: AnyElement, U: AnyElement>(
    rig: &Rig,
    shape: [usize; 2],
    axis: usize,
    operation: Operation<T, U>,
) -> Result<Measurement> {
    // From 1 to 4, where every function is finite and integers differ too.
    let x = timing::once(|| Array::<f32>::random(shape, 1)?.try_mul(3.0)?.try_add(1.0)?.cast())?;
    let bytes = x.len() * size_of::<T>() + operation(&x, axis)?.len() * size_of::<U>();
    let measurement = rig.against_copy(Clock::Device, bytes, || Ok(operation(&x, axis)?))?;

    let found = timing::once(|| operation(&x, axis))?.to(&Device::cpu())?;
    let expected = operation(&x.to(&Device::cpu())?, axis)?;
    let differing = found.ne(&expected)?.sum()?.item()?;
    verify!(differing == 0, "{differing} elements differ from the CPU's");
    Ok(measurement)
}

impl Sweep {
    fn add<T: AnyElement, U: AnyElement>(
        &mut self,
        name: &str,
        columns: usize,
        axis: Option<usize>,
        operation: Operation<T, U>,
    ) {
        let shape = [self.bytes / size_of::<T>() / columns, columns];
        let along = axis.map_or(String::new(), |axis| format!("/axis{axis}"));
        let work = move |rig: &Rig| measure(rig, shape, axis.unwrap_or(0), operation);
        // A name goes on the command line, where angle brackets would need quotes.
        let dtype = T::ELEMENT_TYPE.name().replace("Complex<", "complex-").replace('>', "");
        self.rows.push((format!("{name}/{dtype}/rows{columns}{along}"), Box::new(work)));
    }

    /// An operation whose speed does not depend on the shape.
    fn once<T: AnyElement, U: AnyElement>(&mut self, name: &str, operation: Operation<T, U>) {
        self.add(name, ROW_LENGTHS[2], None, operation);
    }

    fn on_each_shape<T: AnyElement, U: AnyElement>(
        &mut self,
        name: &str,
        operation: Operation<T, U>,
    ) {
        ROW_LENGTHS.into_iter().for_each(|columns| self.add(name, columns, None, operation));
    }

    fn on_each_axis<T: AnyElement, U: AnyElement>(
        &mut self,
        name: &str,
        operation: Operation<T, U>,
    ) {
        for columns in ROW_LENGTHS {
            (0..2).for_each(|axis| self.add(name, columns, Some(axis), operation));
        }
    }

    fn numbers<T: Number>(&mut self) {
        self.once::<T, _>("divide", |x, _| x.try_div(x));
        self.once::<T, _>("compare", |x, _| x.gt(T::ONE));
        self.once::<T, f32>("cast", |x, _| x.cast());
        self.on_each_shape::<T, _>("add-row", |x, _| x.try_add(&x.slice(s![0, ..])?));
        self.on_each_shape::<T, _>("add-column", |x, _| x.try_add(&x.slice(s![.., ..1])?));
        self.on_each_shape::<T, _>("transpose", |x, _| x.t().copy());
        self.on_each_shape::<T, _>("reverse", |x, _| x.slice(s![.., ..;-1])?.copy());
        self.on_each_axis::<T, _>("roll", |x, axis| x.roll(1, axis));
        self.on_each_axis::<T, _>("repeat", |x, axis| x.repeat(2, axis));
        self.on_each_axis::<T, _>("concatenate", |x, axis| Array::concatenate(&[x, x], axis));
        self.on_each_axis::<T, _>("take", |x, axis| {
            x.take(&Array::<u32>::arange(x.shape()[axis])?.to(&x.device())?.flip(0)?, axis)
        });
        self.on_each_axis::<T, _>("sum", |x, axis| x.sum_axis(axis));
        self.on_each_axis::<T, _>("argmax", |x, axis| x.argmax_axis(axis));
        self.on_each_axis::<T, _>("var", |x, axis| x.var_axis(axis, 0));
        self.on_each_axis::<T, _>("cumsum", |x, axis| x.cumsum_axis(axis));
    }

    fn floats<T: Float>(&mut self) {
        self.numbers::<T>();
        self.once::<T, _>("sqrt", |x, _| x.sqrt());
        self.once::<T, _>("exp", |x, _| x.exp());
        self.once::<T, _>("ln", |x, _| x.ln());
        self.once::<T, _>("sin", |x, _| x.sin());
        self.once::<T, _>("tanh", |x, _| x.tanh());
        self.once::<T, _>("erf", |x, _| x.erf());
        self.once::<T, _>("ln-gamma", |x, _| x.ln_gamma());
        self.once::<T, _>("atan2", |x, _| x.atan2(T::ONE));
        self.once::<T, _>("pow", |x, _| x.pow(x));
        self.on_each_axis::<T, _>("norm", |x, axis| x.norm_axis(axis));
    }

    /// Sums by an index, into so many bins that they do not fit in shared memory.
    fn crowds(&mut self) {
        self.once::<u32, _>("scatter-add-to-four", |x, _| {
            let mut totals = Array::full([1 << 14], 0)?.to(&x.device())?;
            totals.scatter_add(x, x, 0).map(|()| totals)
        });
    }

    /// They move as `f16` does, so this is what has other kernels, or is widened.
    fn shorts(&mut self) {
        self.once::<i16, _>("add", |x, _| x.try_add(x));
        self.once::<i16, _>("divide", |x, _| x.try_div(x));
        self.once::<i16, _>("compare", |x, _| x.gt(1));
        self.once::<u16, f32>("cast", |x, _| x.cast());
        self.once::<u16, u8>("narrow", |x, _| x.cast());
        self.add::<i16, _>("sum", ROW_LENGTHS[2], Some(1), |x, axis| x.sum_axis(axis));
        self.add::<u16, _>("mean", ROW_LENGTHS[2], Some(0), |x, axis| x.mean_axis(axis));
        self.add::<i16, _>("cumsum", ROW_LENGTHS[2], Some(1), |x, axis| x.cumsum_axis(axis));
    }

    fn complex<T: Component>(&mut self) {
        self.once::<Complex<T>, _>("multiply", |z, _| z.try_mul(z));
        self.once::<Complex<T>, _>("divide", |z, _| z.try_div(z));
        self.once::<Complex<T>, _>("abs", |z, _| z.abs());
        self.once::<Complex<T>, _>("exp", |z, _| z.exp());
        self.once::<Complex<T>, _>("sin", |z, _| z.sin());
        self.once::<Complex<T>, _>("real", |z, _| z.real().copy());
        self.once::<Complex<T>, _>("transpose", |z, _| z.t().copy());
        self.on_each_axis::<Complex<T>, _>("sum", |z, axis| z.sum_axis(axis));
    }
}

/// Every row of the sweep, with its name, for inputs of so many bytes.
pub fn all(bytes: usize) -> Vec<(String, Work)> {
    let mut sweep = Sweep { bytes, rows: Vec::new() };
    sweep.numbers::<u8>();
    sweep.floats::<f16>();
    sweep.floats::<f32>();
    sweep.floats::<f64>();
    sweep.crowds();
    sweep.shorts();
    sweep.complex::<f32>();
    sweep.complex::<f64>();
    sweep.rows
}
