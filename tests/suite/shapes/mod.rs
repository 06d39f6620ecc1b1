//! Building, rearranging and summarising arrays, against NumPy.

mod errors;
mod formulas;
mod rearranging;

use cuprum::{Array, Element, Result};
use fastrand::Rng;

use crate::support::random_view;

/// One to `most_axes` short axes, of which one is now and then empty.
pub fn small_shape(rng: &mut Rng, most_axes: usize) -> Vec<usize> {
    let lens = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9];
    (0..rng.usize(1..=most_axes)).map(|_| lens[rng.usize(..lens.len())]).collect()
}

/// Whole numbers from -9 to 9, in a view of any kind.
pub fn small_numbers<T: Element>(rng: &mut Rng, shape: &[usize]) -> Result<Array<T>> {
    random_view(rng, shape, |rng| rng.i32(-9..10).cast()).map(|(view, _)| view)
}

/// One of `ndim` axes: as it is named, which may be from the end, and counted from the start.
pub fn any_axis(rng: &mut Rng, ndim: usize) -> (i32, usize) {
    let axis = rng.i32(-(ndim as i32)..ndim as i32);
    (axis, axis.rem_euclid(ndim as i32) as usize)
}
