//! Functions of floating-point numbers.

use cuda_std::prelude::*;

#[elementwise(T = floats, _others = [In(crate::complex::sqrt::INSTANCES)])]
pub fn sqrt<T: Float>(x: T) -> T {
    x.sqrt()
}

#[elementwise(T = floats, _others = [In(crate::complex::exp::INSTANCES)])]
pub fn exp<T: Float>(x: T) -> T {
    x.exp()
}

#[elementwise(T = floats, _others = [In(crate::complex::exp_m1::INSTANCES), Widened])]
pub fn exp_m1<T: Float>(x: T) -> T {
    x.exp_m1()
}

#[elementwise(T = floats, _others = [In(crate::complex::ln::INSTANCES)])]
pub fn ln<T: Float>(x: T) -> T {
    x.ln()
}

#[elementwise(T = floats, _others = [In(crate::complex::ln_1p::INSTANCES), Widened])]
pub fn ln_1p<T: Float>(x: T) -> T {
    x.ln_1p()
}

#[elementwise(T = floats, _others = [In(crate::complex::sin::INSTANCES), Widened])]
pub fn sin<T: Float>(x: T) -> T {
    x.sin()
}

#[elementwise(T = floats, _others = [In(crate::complex::cos::INSTANCES), Widened])]
pub fn cos<T: Float>(x: T) -> T {
    x.cos()
}

#[elementwise(T = floats, _others = [In(crate::complex::tanh::INSTANCES), Widened])]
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

#[elementwise(T = floats, _others = [In(crate::complex::is_nan::INSTANCES)])]
pub fn is_nan<T: Float>(x: T) -> bool {
    x.is_nan()
}

#[elementwise(T = floats)]
pub fn trunc<T: Float>(x: T) -> T {
    math::trunc(x)
}

#[elementwise(T = floats, _others = [In(crate::complex::round_ties_even::INSTANCES)])]
pub fn round_ties_even<T: Float>(x: T) -> T {
    math::round_ties_even(x)
}

#[elementwise(T = floats)]
pub fn rsqrt<T: Float>(x: T) -> T {
    math::rsqrt(x)
}

#[elementwise(T = floats)]
pub fn sigmoid<T: Float>(x: T) -> T {
    math::sigmoid(x)
}

#[elementwise(T = floats)]
pub fn erf<T: Float>(x: T) -> T {
    math::erf(x)
}

#[elementwise(T = floats)]
pub fn powi<T: Float>(x: T, exponent: i32) -> T {
    x.powi(exponent)
}

#[elementwise(T = floats)]
pub fn copysign<T: Float>(x: T, sign: T) -> T {
    math::copysign(x, sign)
}

#[elementwise(T = floats)]
pub fn nextafter<T: Float>(x: T, toward: T) -> T {
    math::nextafter(x, toward)
}

#[elementwise(T = floats)]
pub fn hypot<T: Float>(x: T, y: T) -> T {
    math::hypot(x, y)
}

#[elementwise(T = floats)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    math::atan2(y, x)
}

#[elementwise(T = floats)]
pub fn logaddexp<T: Float>(x: T, y: T) -> T {
    math::logaddexp(x, y)
}
