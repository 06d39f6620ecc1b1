//! What the tests share.

use cuprum::ndarray::{ArrayD, IxDyn, SliceInfoElem};
use cuprum::{AnyElement, Array, Device, ErrorKind, Result};
use fastrand::Rng;

pub use crate::skip::{skip, skip_for_gpu};

/// Whether the build script found no rust-src, and so left the suite's kernels without GPU code.
pub fn rust_src_was_missing() -> bool {
    cfg!(rust_src_missing)
}

/// Every GPU, and then the CPU.
pub fn devices() -> Vec<Device> {
    let devices = Device::all().unwrap();
    if std::env::var_os("CUPRUM_REQUIRE_GPU").is_some_and(|value| value == "1") {
        Device::cuda(0).expect("CUPRUM_REQUIRE_GPU=1");
    }
    devices
}

fn run_on(device: Device, test: &impl Fn() -> Result<()>) {
    println!("on {device}");
    device.scope(test).unwrap_or_else(|error| panic!("on {device}: {error}"));
}

/// Runs `test` with each device current in turn.
pub fn on_each_device(test: impl Fn() -> Result<()>) {
    devices().into_iter().for_each(|device| run_on(device, &test));
}

/// Runs `test` with each GPU current in turn, and says so if there is none.
pub fn on_each_gpu(test: impl Fn() -> Result<()>) {
    let gpus: Vec<_> = devices().into_iter().filter(|device| !device.is_cpu()).collect();
    if gpus.is_empty() {
        skip_for_gpu("there is no GPU");
    }
    gpus.into_iter().for_each(|device| run_on(device, &test));
}

/// [`on_each_gpu`] for a test that `needs` much memory, and is skipped where that runs out.
pub fn on_each_large_gpu(needs: &str, test: impl Fn() -> Result<()>) {
    on_each_gpu(|| match test() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            skip_for_gpu(&format!("it needs {needs}"));
            Ok(())
        }
        result => result,
    });
}

/// A shape of up to `most_axes` axes and about `most` elements, with awkward lengths.
pub fn random_shape(rng: &mut Rng, most_axes: usize, most: usize) -> Vec<usize> {
    const LENGTHS: [usize; 18] =
        [1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 33, 64, 100, 256, 1000, 1031, 4096, 20_011];
    let mut room = most;
    let mut shape: Vec<usize> = (0..rng.usize(0..=most_axes))
        .map(|_| {
            let len = LENGTHS[rng.usize(..LENGTHS.partition_point(|&len| len <= room))];
            room /= len;
            len
        })
        .collect();
    rng.shuffle(&mut shape);
    shape
}

/// Random elements in a view of this shape, on the current device and in ndarray. The view may be
/// permuted, offset, strided and reversed.
pub fn random_view<T: AnyElement>(
    rng: &mut Rng,
    shape: &[usize],
    mut value: impl FnMut(&mut Rng) -> T,
) -> Result<(Array<T>, ArrayD<T>)> {
    let mut order: Vec<usize> = (0..shape.len()).collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let plain = rng.bool() || shape.len() > 4;
    let (mut whole, mut parts) = (vec![0; shape.len()], vec![SliceInfoElem::NewAxis; shape.len()]);
    for (&len, &axis) in shape.iter().zip(&order) {
        let (start, step) =
            if plain { (0, 1) } else { (rng.isize(0..3), [1, 1, 1, -1, 2, -2][rng.usize(..6)]) };
        let end = start + len as isize * isize::abs(step);
        whole[axis] = end as usize + if plain { 0 } else { rng.usize(0..2) };
        parts[axis] = SliceInfoElem::Slice { start, end: Some(end), step };
    }
    let host = ArrayD::from_shape_simple_fn(IxDyn(&whole), || value(rng));
    let device = Array::from_slice(host.as_slice().unwrap())?.reshape(&whole)?;
    Ok((device.slice(&parts)?.permute(&order)?, host.slice_move(&parts[..]).permuted_axes(order)))
}

/// An ndarray's elements in row-major order.
pub fn flat<T: Copy>(array: &ArrayD<T>) -> Vec<T> {
    array.iter().copied().collect()
}
