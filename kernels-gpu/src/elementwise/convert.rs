//! Copies and conversions.

use cuda_std::prelude::*;

/// One type of each size: a copy does not care what the bits mean.
#[elementwise(T = [u32, u64, f16, u8])]
pub fn assign<T: Element>(x: T) -> T {
    x
}

#[elementwise(T = all, U = all)]
pub fn cast<T: Element, U: Element>(x: T) -> U {
    x.cast()
}
