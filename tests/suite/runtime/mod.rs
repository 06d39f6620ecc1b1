//! Streams, events, graphs, guards and the pool: on each device, and against the mock driver.

mod capture;
mod dlpack;
mod faults;
mod graphs;
#[cfg(target_os = "linux")]
mod growth;
mod guards;
mod interop;
mod limits;
mod memory;
#[cfg(target_os = "linux")]
pub(crate) mod mock;
mod streams;
mod stress;
mod threads;

use cuprum::{Array, Grid, Result, launch};

use crate::kernels::streams as kernels;

/// Microseconds in which the host can queue a good deal more.
const SLOW: u32 = 5000;

/// Delays are for GPUs: the CPU's work is done when the call returns.
fn delay_for(array: &Array<u32>, microseconds: u32) -> u32 {
    if array.device().is_cpu() { 0 } else { microseconds }
}

/// Fills `to`, after a delay.
fn fill(to: &Array<u32>, value: u32, microseconds: u32) -> Result<()> {
    let arguments = (&mut to.clone(), to.len(), value, delay_for(to, microseconds));
    // SAFETY: one block, and the array's own length.
    unsafe { launch(kernels::late_fill, Grid::new(1, 32), arguments) }
}

/// `to = to * factor + from`, after a delay.
fn mix(to: &Array<u32>, factor: u32, from: &Array<u32>, microseconds: u32) -> Result<()> {
    assert_eq!(to.len(), from.len());
    let arguments = (from, &mut to.clone(), factor, delay_for(to, microseconds));
    // SAFETY: one block, and arrays of one length.
    unsafe { launch(kernels::late_mix, Grid::new(1, 32), arguments) }
}

/// A new array that a kernel fills, after a delay.
fn filled(len: usize, value: u32, microseconds: u32) -> Result<Array<u32>> {
    let array = Array::empty([len])?;
    fill(&array, value, microseconds).map(|()| array)
}

/// A new array into which a kernel copies `from`, after a delay.
fn copied(from: &Array<u32>, microseconds: u32) -> Result<Array<u32>> {
    let array = Array::empty([from.len()])?;
    mix(&array, 0, from, microseconds).map(|()| array)
}

/// `from[index]`, by a kernel that panics if that is out of range.
fn pick(from: &Array<u32>, index: usize) -> Result<Array<u32>> {
    let mut picked = Array::empty([1])?;
    // SAFETY: one thread, and room for its element.
    unsafe { launch(kernels::pick_one, Grid::new(1, 1), (from, index, &mut picked)) }?;
    Ok(picked)
}

/// A function of the driver that Cuprum has loaded, as another library would find it.
///
/// # Safety
///
/// `F` must be the function's type.
pub(crate) unsafe fn driver<F: Copy>(name: &str) -> F {
    let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: the caller's promise; Cuprum keeps the library loaded.
    unsafe { *libloading::Library::new(file).unwrap().get::<F>(name).unwrap() }
}
