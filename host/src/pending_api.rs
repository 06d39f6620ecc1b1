//! Stand-ins for the library's fusion interface.

use cuprum::{Array, Axes, Graph, Result, Stream};

pub fn unfused<R>(body: impl FnOnce() -> R) -> R {
    body()
}

pub fn __await_compiles() {}

pub trait Flush {
    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

impl Flush for Stream {}

pub trait KernelCount {
    fn kernel_count(&self) -> usize;
}

impl KernelCount for Graph {
    fn kernel_count(&self) -> usize {
        self.node_count()
    }
}

pub trait Softmax: Sized {
    fn softmax(&self, axes: impl Into<Axes>) -> Result<Self>;
}

impl Softmax for Array<f32> {
    fn softmax(&self, axes: impl Into<Axes>) -> Result<Self> {
        let axes = Axes::keep(axes);
        let e = (self - self.max_axis(axes.clone())?).exp()?;
        Ok(&e / e.sum_axis(axes)?)
    }
}
