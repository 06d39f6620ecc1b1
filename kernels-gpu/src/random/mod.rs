//! Random numbers, each a function of the seed and its position alone.

use core::f64::consts::TAU;

use cuda_std::number::DType;
use cuda_std::prelude::*;

/// Part of the counter, so that two distributions with one seed are independent.
#[derive(Clone, Copy)]
enum Distribution {
    Uniform,
    Normal,
}

/// 128 bits from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
#[inline(always)]
fn philox(seed: u64, position: u64, distribution: Distribution) -> [u64; 2] {
    const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
    const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
    let halves = |x: u64| [x as u32, (x >> 32) as u32];

    let (mut key, [mut a, mut b]) = (halves(seed), halves(position));
    let (mut c, mut d) = (distribution as u32, 0);
    for _ in 0..10 {
        let [a_low, a_high] = halves(MULTIPLIERS[0] * u64::from(a));
        let [c_low, c_high] = halves(MULTIPLIERS[1] * u64::from(c));
        (a, b, c, d) = (c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low);
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    [u64::from(a) << 32 | u64::from(b), u64::from(c) << 32 | u64::from(d)]
}

/// The leading bits as a fraction. It takes only as many as `T` holds, so none rounds up to 1.
#[inline(always)]
fn fraction<T: Number>(bits: u64) -> T {
    let digits = match T::DTYPE {
        DType::BF16 => bf16::MANTISSA_DIGITS,
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    ((bits >> (64 - digits)).cast::<T::Wide>() / (1u64 << digits).cast()).cast()
}

#[elementwise(T = floats)]
pub fn random<T: Float>(index: Index, seed: u64) -> T {
    fraction(philox(seed, index.get() as u64, Distribution::Uniform)[0])
}

/// The Box-Muller transform.
#[elementwise(T = floats)]
pub fn random_normal<T: Float>(index: Index, seed: u64) -> T
where
    T::Wide: Float,
{
    let [first, second] = philox(seed, index.get() as u64, Distribution::Normal);
    // In (0, 1]. Small values keep all their bits, which the tails are made of.
    let uniform = (first | 1).cast::<T::Wide>() / u64::MAX.cast();
    let radius = (uniform.ln() * (-2).cast()).sqrt();
    (radius * (fraction::<T::Wide>(second) * TAU.cast()).cos()).cast()
}
