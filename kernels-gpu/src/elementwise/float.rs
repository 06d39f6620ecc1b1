//! Functions of one floating-point number.

use cuda_std::prelude::*;

#[elementwise(T = floats)]
pub fn sqrt<T: Float>(x: T) -> T {
    x.sqrt()
}

#[elementwise(T = floats)]
pub fn exp<T: Float>(x: T) -> T {
    x.exp()
}

#[elementwise(T = floats)]
pub fn exp_m1<T: Float>(x: T) -> T {
    x.exp_m1()
}

#[elementwise(T = floats)]
pub fn ln<T: Float>(x: T) -> T {
    x.ln()
}

#[elementwise(T = floats)]
pub fn ln_1p<T: Float>(x: T) -> T {
    x.ln_1p()
}

#[elementwise(T = floats)]
pub fn sin<T: Float>(x: T) -> T {
    x.sin()
}

#[elementwise(T = floats)]
pub fn cos<T: Float>(x: T) -> T {
    x.cos()
}

#[elementwise(T = floats)]
pub fn tanh<T: Float>(x: T) -> T {
    x.tanh()
}

#[elementwise(T = floats)]
pub fn floor<T: Float>(x: T) -> T {
    x.floor()
}

#[elementwise(T = floats)]
pub fn ceil<T: Float>(x: T) -> T {
    x.ceil()
}

#[elementwise(T = floats)]
pub fn round<T: Float>(x: T) -> T {
    x.round()
}

#[elementwise(T = floats)]
pub fn is_nan<T: Float>(x: T) -> bool {
    x.is_nan()
}
