//! Seeded inputs, and the places at which results are sampled.

use anyhow::Result;
use cuprum::{AnyElement, Array, Complex, Component, DType, Element, Float};

use crate::timing;

/// Values spread evenly over [-1, 1), made on the current device.
pub fn signed<T: Element>(shape: &[usize], seed: u64) -> Result<Array<T>> {
    fn through<F: Float, T: Element>(shape: &[usize], seed: u64) -> Result<Array<T>> {
        let mut values = Array::<F>::random(shape, seed)?;
        values.try_mul_assign(2f32.cast::<F>())?;
        values.try_sub_assign(F::ONE)?;
        Ok(values.cast()?)
    }
    match T::DTYPE {
        DType::F64 => through::<f64, T>(shape, seed),
        _ => through::<f32, T>(shape, seed),
    }
}

/// Both parts as [`signed`] makes them.
pub fn complex<T: Component>(shape: &[usize], seed: u64) -> Result<Array<Complex<T>>> {
    Ok(Array::from_parts(&signed::<T>(shape, seed)?, &signed::<T>(shape, !seed)?)?)
}

/// The norm of the difference over that of `exact`.
pub fn relative_error(
    found: &Array<impl AnyElement>,
    exact: &Array<impl AnyElement>,
) -> Result<f64> {
    let (found, exact) = (found.cast::<Complex<f64>>()?, exact.cast::<Complex<f64>>()?);
    Ok(found.try_sub(&exact)?.norm()?.item()? / exact.norm()?.item()?)
}

/// Fills `values` with numbers in [-1, 1), on the host.
pub fn fill(values: &mut [f32], seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    values.fill_with(|| random.f32() * 2.0 - 1.0);
}

/// Fills `array` with NaN, so that an element which the work misses cannot pass a check.
pub fn poison<T: Element>(array: &Array<T>) -> Result<()> {
    // Left pending, the fill could be dropped in favour of the work that overwrites it.
    timing::once(|| array.clone().assign(f32::NAN.cast::<T>()))
}

/// Up to `count` positions below `len`: both ends, and one from each equal stretch between them.
pub fn positions(len: usize, count: usize, seed: u64) -> Vec<usize> {
    if len <= count.max(2) {
        return (0..len).collect();
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let stretches = count.saturating_sub(2);
    let edge = |stretch: usize| 1 + stretch * (len - 2) / stretches;
    let inner = (0..stretches).map(|stretch| random.usize(edge(stretch)..edge(stretch + 1)));
    [0].into_iter().chain(inner).chain([len - 1]).collect()
}

/// The elements in row-major order.
pub fn to_f64<T: Element>(array: &Array<T>) -> Result<Vec<f64>> {
    Ok(array.to_vec()?.into_iter().map(Element::cast).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_distinct_and_include_both_ends() {
        for (len, count) in [(1, 4), (5, 5), (6, 5), (1000, 2), (1000, 33)] {
            let found = positions(len, count, 1);
            assert_eq!((found.len(), found[0]), (len.min(count), 0));
            assert_eq!(found.last(), Some(&(len - 1)));
            assert!(found.is_sorted_by(|a, b| a < b), "{found:?}");
        }
    }
}
