//! Sums, products, and their counterparts in logic.

use cuda_std::prelude::*;

#[reduction(
    T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64, bool],
    _others = [In(crate::complex::sum::INSTANCES)],
    identity = Element::ZERO,
    reduce = |a, b| a + b,
    finish = |total| total.cast(),
    output = T::Sum,
)]
pub fn sum<T: Element>(x: T) -> T::Total {
    x.cast()
}

#[reduction(
    T = all,
    _others = [In(crate::complex::prod::INSTANCES), Widened],
    identity = Element::ONE,
    reduce = |a, b| a * b,
    finish = |total| total.cast(),
    output = T::Sum,
)]
pub fn prod<T: Element>(x: T) -> T::Total {
    x.cast()
}

#[reduction(identity = false, reduce = |a, b| a | b)]
pub fn any(x: bool) -> bool {
    x
}

#[reduction(identity = true, reduce = |a, b| a & b)]
pub fn all(x: bool) -> bool {
    x
}

#[reduction(T = floats, identity = true, reduce = |a, b| a & b)]
pub fn allclose<T: Float>(a: T, b: T, relative: T::Wide, absolute: T::Wide) -> bool {
    let (x, y) = (a.cast::<T::Wide>(), b.cast::<T::Wide>());
    ((x - y).abs() <= absolute + relative * y.abs()) & b.is_finite() | (x == y)
}
