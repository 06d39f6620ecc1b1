//! The kernels that the `cuprum` program shows and times. It calls them as a user would call their
//! own; they live here so that it installs without compiling any.

pub mod rows;

use cuda_std::prelude::*;

#[elementwise]
pub fn vector_add(a: f32, b: f32) -> f32 {
    a + b
}

#[elementwise]
pub fn pipeline(a: f32, b: f32, c: f32) -> f32 {
    (a + b) * c - a
}

#[elementwise]
pub fn softplus(x: f32) -> f32 {
    math::ln_1p(math::exp(-math::abs(x)))
}

#[reduction(identity = 0.0, reduce = |a, b| a + b)]
pub fn sum_of_squares(x: f32) -> f32 {
    x * x
}
