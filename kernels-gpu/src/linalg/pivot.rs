//! Choosing a pivot within a warp, judging it, and dividing by it.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;
use cuda_std::warp::FULL_MASK;

use super::Failure;

/// What pivots are compared by. NaN wins, so that it is reported. Rows that do not compete have −1.
#[inline(always)]
pub fn merit<T: Float>(value: T, competes: bool) -> T {
    let magnitude = if value.is_nan() { T::HIGHEST } else { value.abs() };
    if competes { magnitude } else { -T::ONE }
}

/// The greatest merit in each aligned group of `lanes`, a power of two, and a bit for each lane of
/// the warp that has its group's.
#[inline(always)]
pub unsafe fn greatest<T: Float>(merit: T, lanes: u32) -> (T, u32) {
    let mut best = merit;
    for bit in 0..5 {
        let partner = warp::lane_id() ^ (1 << bit & (lanes - 1));
        // SAFETY: the whole warp is here.
        let other = unsafe { warp::broadcast(FULL_MASK, best, partner) };
        best = if other > best { other } else { best };
    }
    // SAFETY: as above.
    (best, unsafe { warp::ballot(FULL_MASK, merit == best) })
}

/// What is wrong with a pivot of an LU factorisation.
#[inline(always)]
pub fn lu_failure<T: Float>(pivot: T) -> Option<Failure> {
    match pivot.is_finite() {
        true => (pivot == T::ZERO).then_some(Failure::Singular),
        false => Some(Failure::NotFinitePivot),
    }
}

/// What is wrong with a pivot of a Cholesky factorisation.
#[inline(always)]
pub fn cholesky_failure<T: Float>(pivot: T) -> Option<Failure> {
    match pivot.is_finite() {
        true => (pivot <= T::ZERO).then_some(Failure::Indefinite),
        false => Some(Failure::NotFinitePivot),
    }
}

/// `value / pivot`, but zero stays zero: a column of zeros is left alone, and no lane takes the GPU's
/// slow way of dividing for it.
#[inline(always)]
pub fn divide<T: Float>(value: T, pivot: T) -> T {
    let is_zero = value == T::ZERO;
    let quotient = if is_zero { T::ONE } else { value } / pivot;
    // Opaque, or LLVM would see that the quotient of 1 is never used, and divide the zero after all.
    if opaque_word(is_zero.into()) != 0 { T::ZERO } else { quotient }
}

/// A division that is prepared ahead of a chain of dependent steps.
#[derive(Clone, Copy)]
pub struct Reciprocal<T> {
    scaled: T,
    scale: T,
}

impl<T: Float> Reciprocal<T> {
    #[inline(always)]
    pub fn of(pivot: T) -> Self {
        // The plain reciprocal of a subnormal number can overflow.
        let least = if size_of::<T>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let scale = if pivot.abs() < least.cast() { (1u64 << 54).cast() } else { T::ONE };
        Self { scaled: T::ONE / (pivot * scale), scale }
    }

    #[inline(always)]
    pub fn times(self, value: T) -> T {
        value * self.scaled * self.scale
    }
}
