//! Rust functions that take a PyTorch, CuPy, JAX or NumPy array and return one, with no copy.

mod exchange;
mod kernels;

use cuprum::{Array, Axes};
use pyo3::prelude::*;

use exchange::{Shared, import, like, value_error};

/// The softmax, along the last axis, of `float32` scores that are first capped softly.
#[pyfunction]
fn capped_softmax<'py>(scores: &Bound<'py, PyAny>, cap: f32) -> PyResult<Bound<'py, PyAny>> {
    let x = import::<f32>(scores)?;
    let weights = scores.py().detach(|| softmax(cuprum::map(kernels::soft_cap, (x, cap))?));
    like(scores, weights.map_err(value_error)?)
}

fn softmax(x: Array<f32>) -> cuprum::Result<Array<f32>> {
    let e = x.try_sub(x.max_axis(Axes::keep(-1))?)?.exp()?;
    e.try_div(e.sum_axis(Axes::keep(-1))?)
}

/// Adds `x` to `total` in place. Returning `total` makes the caller's stream wait for that.
#[pyfunction]
fn accumulate<'py>(
    total: &Bound<'py, PyAny>,
    x: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (mut sum, x) = (import::<f32>(total)?, import::<f32>(x)?);
    total.py().detach(|| sum.try_add_assign(x)).map_err(value_error)?;
    like(total, sum)
}

#[pymodule]
fn cuprum_example(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(capped_softmax, module)?)?;
    module.add_function(wrap_pyfunction!(accumulate, module)?)?;
    module.add_class::<Shared>()?;
    exchange::prepare_exit(module)
}
