//! Logic on `bool`, and bit operations on integers.

use cuda_std::prelude::*;

#[elementwise(T = [u8, u16, u32, u64], _others = [Wrapping, Bool])]
pub fn bitand<T: Bits>(a: T, b: T) -> T {
    a & b
}

#[elementwise(T = [u8, u16, u32, u64], _others = [Wrapping, Bool])]
pub fn bitor<T: Bits>(a: T, b: T) -> T {
    a | b
}

#[elementwise(T = [u8, u16, u32, u64], _others = [Wrapping, Bool])]
pub fn bitxor<T: Bits>(a: T, b: T) -> T {
    a ^ b
}

#[elementwise(T = [u8, u16, u32, u64, bool], _others = [Wrapping])]
pub fn not<T: Bits>(x: T) -> T {
    !x
}

#[elementwise(T = [u8, u32, u64], _others = [Wrapping, Widened])]
pub fn shl<T: Integer>(x: T, count: T) -> T {
    x.shift_left(count)
}

#[elementwise(T = integers, _others = [Widened])]
pub fn shr<T: Integer>(x: T, count: T) -> T {
    x.shift_right(count)
}
