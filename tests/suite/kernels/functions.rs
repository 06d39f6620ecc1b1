//! `#[elementwise]` and `#[reduction]` functions as a user writes them.

use cuda_std::prelude::*;

#[elementwise(T = [f32, i32])]
pub fn diff<T: Number>(x: T, y: T) -> T {
    x - y
}

#[elementwise]
pub fn add_reversed(x: f32, y: &[f32], at: Index) -> f32 {
    x + y[at.count() - at.get() - 1]
}

#[elementwise]
pub fn pipeline(a: f32, b: f32, c: f32) -> f32 {
    (a + b) * c - a
}

#[elementwise]
pub fn butterfly(x: f32, y: f32) -> (f32, f32) {
    ((x + y) * 0.5, (x - y) * 0.5)
}

type Real = f64;

#[elementwise]
pub fn square(x: Real) -> Real {
    x * x
}

#[elementwise(T = [i32])]
pub fn divide<T: Number>(x: T, y: T) -> (T, T, bool) {
    (x / y, x % y, diff::call(x, y) > T::ZERO)
}

#[elementwise(T = [i32])]
pub fn negated_quotient<T: Number + core::ops::Neg<Output = T> + core::fmt::Debug>(
    x: T,
    y: T,
) -> T {
    -(x / y)
}

#[elementwise(A = [u8, f32], B = [f16, f64])]
pub fn halve_as<A: Number, B: Float>(x: A, half: B) -> B {
    x.cast::<B>() * half
}

#[reduction(T = [f32, i32], identity = T::ZERO, reduce = |a, b| a + b)]
pub fn sum<T: Number>(x: T) -> T {
    x
}

#[reduction(identity = 0.0, reduce = |a, b| a + b)]
pub fn sum_of_squares(x: f32) -> f32 {
    x * x
}

#[reduction(identity = 0.0, reduce = |a, b| a + b, finish = |sum| sum.sqrt())]
pub fn distance(x: f32, y: f32) -> f32 {
    (x - y) * (x - y)
}

#[derive(Clone, Copy)]
pub struct Moments {
    sum: f64,
    squares: f64,
}

#[reduction(
    identity = Moments { sum: 0.0, squares: 0.0 },
    reduce = |a, b| Moments { sum: a.sum + b.sum, squares: a.squares + b.squares },
    finish = |m, n| ((m.squares - m.sum * m.sum / n as f64) / n as f64) as f32,
    output = f32,
)]
pub fn variance(x: f32) -> Moments {
    Moments { sum: x.into(), squares: f64::from(x) * f64::from(x) }
}
