//! Copies and conversions.
//!
//! `i8`, `i16` and `u16` have only the conversions that are common, or that no two others make up.

use cuda_std::Complex;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;

/// One type of each size: a copy does not care what the bits mean.
#[elementwise(T = [u32, u64, u16, u8, Complex<f64>], _others = [Bits])]
pub fn assign<T: AnyElement>(x: T) -> T {
    x
}

#[elementwise(T = all, U = all)]
pub fn cast<T: Element, U: Element>(x: T) -> U {
    x.cast()
}

#[elementwise(T = [i8, i16, u16], U = [f32, u32])]
pub fn widen<T: Integer, U: Number>(x: T) -> U {
    x.cast()
}

#[elementwise(T = [f32, f64], U = [i8, i16, u16])]
pub fn saturate<T: Float, U: Integer>(x: T) -> U {
    x.cast()
}

#[elementwise(T = [u8, u32, u64], _others = [Wrapping, Bool])]
pub fn low_16_bits<T: Integer>(x: T) -> u16 {
    x.cast()
}
