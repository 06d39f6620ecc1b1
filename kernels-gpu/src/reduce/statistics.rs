//! Means, variances and norms.

use cuda_std::prelude::*;

/// What the statistics of `T` accumulate in: `f32` for it and the half types, else `f64`.
pub type Real<T> = <<T as Element>::Mean as Number>::Wide;

#[inline(always)]
fn average<T: Number>(total: T, count: usize) -> T {
    total / (count as u64).cast()
}

#[reduction(
    T = numbers,
    _others = [Bool, In(crate::complex::mean::INSTANCES), Widened],
    identity = Element::ZERO,
    reduce = |a, b| a + b,
    finish = |total, count| average(total, count).cast(),
    output = T::Mean,
)]
pub fn mean<T: Element>(x: T) -> Real<T> {
    x.cast()
}

/// The mean of an `f16`, before it is rounded to one.
#[reduction(identity = 0.0, reduce = |a, b| a + b, finish = |total, count| average(total, count))]
pub fn wide_mean(x: f16) -> f32 {
    x.cast()
}

#[reduction(
    T = [u8, i32, u32, i64, u64, f16, f32, f64],
    _others = [Bool, Widened],
    identity = Element::ZERO,
    reduce = |a, b| a + b,
    finish = |total| total.cast(),
    output = f64,
)]
pub fn squared_deviations<T: Element>(x: T, center: Real<T>) -> Real<T> {
    let deviation = x.cast::<Real<T>>() - center;
    deviation * deviation
}

/// The sums of some deviations and of their squares.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, squares: self.squares + other.squares }
    }

    /// The sum of the squared deviations from the mean.
    #[inline(always)]
    fn centered(self, count: usize) -> f64 {
        math::maximum(self.squares - self.sum * average(self.sum, count), 0.0)
    }
}

/// [`squared_deviations`] from the mean in one pass, by way of those from `sample`, one of the values.
/// A sample is at most √n standard deviations from the mean, so the subtraction at the end cancels
/// at most log₂ n of the 29 bits that `f64` has to spare.
#[reduction(
    T = [bf16, f32],
    identity = Moments::default(),
    reduce = Moments::plus,
    finish = |moments, count| moments.centered(count),
    output = f64,
)]
pub fn moments<T: Float>(x: T, sample: T) -> Moments {
    let deviation = x.cast::<f64>() - sample.cast::<f64>();
    Moments { sum: deviation, squares: deviation * deviation }
}

#[elementwise(T = floats)]
pub fn var<T: Float>(squares: f64, degrees_of_freedom: u64) -> T {
    (squares / degrees_of_freedom.cast::<f64>()).cast()
}

#[elementwise(T = floats)]
pub fn std<T: Float>(squares: f64, degrees_of_freedom: u64) -> T {
    math::sqrt(squares / degrees_of_freedom.cast::<f64>()).cast()
}

/// A sum of squares that neither overflows nor underflows.
pub trait SumOfSquares: Copy + Default {
    fn of<T: Float>(x: T) -> Self;
    fn plus(self, other: Self) -> Self;
    fn root(self) -> f64;
}

/// For a type whose squares this one holds.
impl<W: Float> SumOfSquares for W {
    #[inline(always)]
    fn of<T: Float>(x: T) -> W {
        x.cast::<W>() * x.cast::<W>()
    }

    #[inline(always)]
    fn plus(self, other: W) -> W {
        self + other
    }

    #[inline(always)]
    fn root(self) -> f64 {
        self.sqrt().cast()
    }
}

/// Blue's method, for `f64`: small and large values are scaled toward the middle of the range first,
/// and have sums of their own.
#[derive(Clone, Copy, Default)]
pub struct Scaled {
    small: f64,
    medium: f64,
    large: f64,
}

const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Scaled {
    /// The ends of the medium range, and the scales. With these, every square is normal, and 2^47 of
    /// them cannot overflow.
    const LOW: f64 = two_to(-450);
    const HIGH: f64 = two_to(450);
    const UP: f64 = two_to(600);
    const DOWN: f64 = two_to(-600);

    /// The root of the sum over `divisor`. NaN counts as medium, so it gets there by every path.
    #[inline(always)]
    fn root_over(self, divisor: f64) -> f64 {
        let (total, scale) = if self.large != 0.0 {
            (self.large + self.medium * Self::DOWN * Self::DOWN, Self::UP)
        } else if self.medium != 0.0 {
            (self.medium + self.small * Self::DOWN * Self::DOWN, 1.0)
        } else {
            (self.small, Self::DOWN)
        };
        math::sqrt(total / divisor) * scale
    }
}

impl SumOfSquares for Scaled {
    #[inline(always)]
    fn of<T: Float>(x: T) -> Self {
        let x = x.cast::<f64>();
        let (is_small, is_large) = (math::abs(x) < Self::LOW, math::abs(x) > Self::HIGH);
        let either = |condition: bool, a: f64, b: f64| if condition { a } else { b };
        let x = x * either(is_small, Self::UP, either(is_large, Self::DOWN, 1.0));
        Self {
            small: either(is_small, x * x, 0.0),
            medium: either(is_small | is_large, 0.0, x * x),
            large: either(is_large, x * x, 0.0),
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

    #[inline(always)]
    fn root(self) -> f64 {
        self.root_over(1.0)
    }
}

/// A float, and what its squares are summed in.
pub trait Squared: Float {
    type Squares: SumOfSquares;
}

impl Squared for f16 {
    type Squares = f32;
}

impl Squared for bf16 {
    type Squares = f64;
}

impl Squared for f32 {
    type Squares = f64;
}

impl Squared for f64 {
    type Squares = Scaled;
}

#[reduction(
    T = floats,
    identity = Default::default(),
    reduce = SumOfSquares::plus,
    finish = |squares| squares.root().cast(),
    output = T,
)]
pub fn norm<T: Squared>(x: T) -> T::Squares {
    SumOfSquares::of(x)
}

/// The standard deviation of `f64` values, whose variance may be out of range. The accumulator
/// carries the divisor to the end.
#[reduction(
    identity = Default::default(),
    reduce = |a, b| (a.0.plus(b.0), a.1.max(b.1)),
    finish = |total| total.0.root_over(total.1.cast()),
    output = f64,
)]
pub fn scaled_std(x: f64, center: f64, degrees_of_freedom: u64) -> (Scaled, u64) {
    (Scaled::of(x - center), degrees_of_freedom)
}
