//! Random numbers that are each a function of the seed and its position alone. Their values are a
//! promise to the programs that use them.

use core::f64::consts::TAU;

use cuda_std::number::DType;
use cuda_std::prelude::*;

use super::philox::{paired, philox};

/// The upper half of the counter, so that two distributions with one seed are independent.
const UNIFORM: u64 = 0;
const NORMAL: u64 = 1;

/// The leading bits as a fraction. It takes only as many as `T` holds, so none rounds up to 1.
#[inline(always)]
pub(super) fn fraction<T: Number>(bits: u64) -> T {
    let digits = match T::DTYPE {
        DType::BF16 => bf16::MANTISSA_DIGITS,
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let whole: T::Wide = match digits {
        ..32 => ((bits >> 32) as u32 >> (32 - digits)).cast(),
        _ => (bits >> (64 - digits)).cast(),
    };
    (whole / (1u64 << digits).cast()).cast()
}

#[elementwise(T = floats)]
pub fn random<T: Float>(index: Index, seed: u64) -> T {
    fraction(paired(philox(seed, index.get() as u64, UNIFORM))[0])
}

/// With `libm`'s functions, whose last bits define the values in `f64`.
#[inline(never)]
fn box_muller_f64(uniform: f64, angle: f64) -> f64 {
    math::sqrt(libm::log(uniform) * -2.0) * libm::cos(angle)
}

/// The Box-Muller transform.
#[elementwise(T = floats)]
pub fn random_normal<T: Float>(index: Index, seed: u64) -> T
where
    T::Wide: Float,
{
    let [first, second] = paired(philox(seed, index.get() as u64, NORMAL));
    // In (0, 1]. Small values keep all their bits, which the tails are made of.
    let uniform = (first | 1).cast::<T::Wide>() / u64::MAX.cast();
    let angle = fraction::<T::Wide>(second) * TAU.cast();
    match T::DTYPE {
        DType::F64 => box_muller_f64(uniform.cast(), angle.cast()).cast(),
        _ => ((uniform.ln() * (-2).cast()).sqrt() * angle.cos()).cast(),
    }
}
