//! Functions of a float's bits. They take the half types as they are: widening one need not keep
//! the sign of a NaN.

use crate::number::{Element, Float};

#[inline(always)]
pub(super) fn to_bits<T: Float>(x: T) -> u64 {
    match size_of::<T>() {
        2 => bytemuck::cast::<T, u16>(x).into(),
        4 => bytemuck::cast::<T, u32>(x).into(),
        _ => bytemuck::cast(x),
    }
}

#[inline(always)]
fn from_bits<T: Float>(bits: u64) -> T {
    match size_of::<T>() {
        2 => bytemuck::cast(bits as u16),
        4 => bytemuck::cast(bits as u32),
        _ => bytemuck::cast(bits),
    }
}

#[inline(always)]
const fn sign_position<T>() -> usize {
    8 * size_of::<T>() - 1
}

/// `-x` if the lowest bit of `flip` is set, and otherwise `x`.
#[inline(always)]
pub(super) fn flip_sign<T: Float>(x: T, flip: u32) -> T {
    from_bits(to_bits(x) ^ u64::from(flip) << sign_position::<T>())
}

#[inline(always)]
pub(crate) fn copysign<T: Float>(x: T, sign: T) -> T {
    if size_of::<T>() > 2 {
        // The compiler knows these, and folds them into the instructions around them.
        return super::real::by_width!(T: f32::copysign, f64::copysign; x, sign);
    }
    let mask = 1 << sign_position::<T>();
    from_bits(to_bits(x) & !mask | to_bits(sign) & mask)
}

/// Whether the sign bit is set, as it is in -0.0 and in some NaNs.
#[inline(always)]
pub fn is_sign_negative<T: Float>(x: T) -> bool {
    to_bits(x) >> sign_position::<T>() == 1
}

/// The next float after `x` in the direction of `toward`. It is `toward` if the two are equal, and
/// NaN if either is.
#[inline(always)]
pub fn nextafter<T: Float>(x: T, toward: T) -> T {
    let (from, to) = (x.widened(), toward.widened());
    let grows = (from < to) != is_sign_negative(x);
    let stepped = from_bits(to_bits(x).wrapping_add(if grows { 1 } else { u64::MAX }));
    let next = if from == T::ZERO.widened() { copysign(from_bits(1), toward) } else { stepped };
    let unmoved = if x.is_nan() { x } else { toward };
    if (from < to) | (from > to) { next } else { unmoved }
}
