//! Means, variances and norms.

use cuda_std::number::DType;
use cuda_std::prelude::*;

/// What the statistics of `T` accumulate in: `f32` for it and the half types, else `f64`.
pub type Real<T> = <<T as Element>::Mean as Number>::Wide;

#[inline(always)]
fn average<T: Number>(total: T, count: usize) -> T {
    total / (count as u64).cast()
}

#[reduction(
    T = numbers,
    identity = Element::ZERO,
    reduce = |a, b| a + b,
    finish = |total, count| average(total, count).cast(),
    output = T::Mean,
)]
pub fn mean<T: Element>(x: T) -> Real<T> {
    x.cast()
}

/// The mean of a half type, before it is rounded to one.
#[reduction(
    T = [f16, bf16],
    identity = 0.0,
    reduce = |a, b| a + b,
    finish = |total, count| average(total, count),
)]
pub fn wide_mean<T: Float>(x: T) -> f32 {
    x.cast()
}

#[reduction(T = numbers, identity = Element::ZERO, reduce = |a, b| a + b)]
pub fn squared_deviations<T: Element>(x: T, center: Real<T>) -> Real<T> {
    let deviation = x.cast::<Real<T>>() - center;
    deviation * deviation
}

#[elementwise(T = floats)]
pub fn var<T: Float>(squares: T::Wide, degrees_of_freedom: u64) -> T {
    (squares / degrees_of_freedom.cast()).cast()
}

#[elementwise(T = floats)]
pub fn std<T: Float>(squares: T::Wide, degrees_of_freedom: u64) -> T
where
    T::Wide: Float,
{
    (squares / degrees_of_freedom.cast()).sqrt().cast()
}

/// Sums of squares by Blue's method: small and large values are scaled toward the middle of the
/// range first, and have sums of their own.
#[derive(Clone, Copy, Default)]
pub struct Squares<T> {
    small: T,
    medium: T,
    large: T,
}

impl<T: Float> Squares<T> {
    /// Powers of two: the ends of the medium range, and the scale. With these, every square is
    /// normal, and 2^47 of them cannot overflow.
    const LIMITS: [f64; 3] = {
        const fn two_to(exponent: i64) -> f64 {
            f64::from_bits(((1023 + exponent) as u64) << 52)
        }
        match T::DTYPE {
            DType::F64 => [two_to(-450), two_to(450), two_to(600)],
            _ => [two_to(-48), two_to(40), two_to(88)],
        }
    };

    #[inline(always)]
    fn of(x: T) -> Self {
        let [low, high, scale] = Self::LIMITS;
        let (is_small, is_large) = (x.abs() < low.cast(), x.abs() > high.cast());
        let either = |condition: bool, a: T, b: T| if condition { a } else { b };
        let x = x * either(is_small, scale.cast(), either(is_large, scale.recip().cast(), T::ONE));
        Self {
            small: either(is_small, x * x, T::ZERO),
            medium: either(is_small | is_large, T::ZERO, x * x),
            large: either(is_large, x * x, T::ZERO),
        }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            small: self.small + other.small,
            medium: self.medium + other.medium,
            large: self.large + other.large,
        }
    }

    /// NaN counts as medium, so it reaches the result by every path.
    #[inline(always)]
    fn root(self) -> T {
        let (up, down) = (Self::LIMITS[2].cast::<T>(), Self::LIMITS[2].recip().cast::<T>());
        let (total, scale) = if self.large != T::ZERO {
            (self.large + self.medium * down * down, up)
        } else if self.medium != T::ZERO {
            (self.medium + self.small * down * down, T::ONE)
        } else {
            (self.small, down)
        };
        total.sqrt() * scale
    }
}

#[reduction(
    T = floats,
    identity = Squares::default(),
    reduce = Squares::plus,
    finish = |squares| squares.root().cast(),
    output = T,
)]
pub fn norm<T: Float>(x: T) -> Squares<T::Wide>
where
    T::Wide: Float,
{
    Squares::of(x.cast())
}
