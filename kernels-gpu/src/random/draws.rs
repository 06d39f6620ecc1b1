//! The kernels of `Rng`. Each position of the generator gives a *group* of neighbouring elements,
//! which uses all four of its words: two elements of eight bytes, or four narrower ones.

use core::array::from_fn;
use core::f64::consts::FRAC_PI_2;

use cuda_std::math::sampling::{ln_of_fraction, sin_cos_near_zero, with_fma};
use cuda_std::prelude::*;

use super::philox::{paired, philox};
use super::seeded::fraction;

pub const THREADS: u32 = 256;

/// What each retry of a rejected integer adds to the key.
const RETRY_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The elements in a group, by their size.
#[inline(always)]
pub const fn group_len(bytes: usize) -> usize {
    if bytes == 8 { 2 } else { 4 }
}

/// One call of a generator.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Draw {
    /// The address of `len` contiguous elements, aligned for a whole group.
    pub output: u64,
    pub len: u64,
    /// The address of the first group's position, which is the counter's lower half.
    pub position: u64,
    /// The counter's upper half.
    pub high: u64,
    pub key: u64,
    /// The groups of each thread.
    pub turns: u64,
    /// What the distribution needs; each kernel says what that is.
    pub parameters: [u64; 3],
}

#[repr(C, align(16))]
struct Vector([u32; 4]);

/// Writes a group with one instruction.
///
/// # Safety
///
/// `to` must have room for a group, and be aligned to its size.
#[inline(always)]
unsafe fn store_group<T: Element>(to: *mut T, values: [T; 4]) {
    let from = values.as_ptr();
    // SAFETY: the caller's promise; each arm moves a group's bytes, and elements have no padding.
    unsafe {
        match size_of::<T>() {
            1 => to.cast::<u32>().write(from.cast::<u32>().read_unaligned()),
            2 => to.cast::<u64>().write(from.cast::<u64>().read_unaligned()),
            _ => to.cast::<Vector>().write(Vector(from.cast::<[u32; 4]>().read_unaligned())),
        }
    }
}

impl Draw {
    /// The random bits of each element of a group, from the top of a `u64` down.
    #[inline(always)]
    fn bits<T>(&self, position: u64, retries: u64) -> [u64; 4] {
        let key = self.key.wrapping_add(retries.wrapping_mul(RETRY_STEP));
        let words = philox(key, position, self.high);
        from_fn(|i| match size_of::<T>() {
            8 => paired(words)[i % 2],
            _ => u64::from(words[i]) << 32,
        })
    }

    /// Writes this thread's groups, which `group` makes from their positions.
    ///
    /// # Safety
    ///
    /// The draw must describe `T`s, and blocks must have [`THREADS`] threads.
    #[inline(always)]
    unsafe fn fill<T: Element>(&self, group: impl Fn(u64) -> [T; 4]) {
        let (len, threads) = (group_len(size_of::<T>()) as u64, u64::from(THREADS));
        let block = u64::from(thread::block_idx_x()) * threads * self.turns;
        let (whole, end) = (self.len / len, block + threads * self.turns);
        let at = |number: u64| (self.output as *mut T).wrapping_add((number * len) as usize);
        // SAFETY: the caller's promise; each group has one thread, which writes what exists of it.
        with_fma(
            #[inline(always)]
            || unsafe {
                let first = *(self.position as *const u64);
                let mut number = block + u64::from(thread::thread_idx_x());
                while number < end.min(whole) {
                    store_group(at(number), group(first.wrapping_add(number)));
                    number += threads;
                }
                // In the loop, these stores would be merged with the vector's and split it.
                if number == whole && number < end && !self.len.is_multiple_of(len) {
                    let values = group(first.wrapping_add(number));
                    for (i, value) in (0..3).zip(values) {
                        if i < self.len % len {
                            *at(number).add(i as usize) = value;
                        }
                    }
                }
            },
        );
    }
}

/// `bits` over 2^64, in (0, 1]. Small values keep all their bits, which the tails are made of.
#[inline(always)]
fn open_fraction<F: Float>(bits: u64) -> F {
    let (whole, unit): (F, f64) = match size_of::<F>() {
        8 => (bits.cast(), 1.0 / u64::MAX as f64),
        _ => (((bits >> 32) as u32).cast(), 1.0 / (1u64 << 32) as f64),
    };
    whole.mul_add(unit.cast(), (unit / 2.0).cast())
}

/// Two normal numbers. The angle is twice one of at most an eighth of a turn, which needs no
/// reduction, and its lowest bit picks the half of the circle.
#[inline(always)]
fn box_muller<F: Float>(first: u64, second: u64) -> [F; 2] {
    let (whole, unit, lowest_bit): (F, f64, _) = match size_of::<F>() {
        8 => (second.cast_signed().cast(), FRAC_PI_2 / u64::MAX as f64, second & 1),
        _ => (((second >> 32) as i32).cast(), FRAC_PI_2 / (1u64 << 32) as f64, second >> 32 & 1),
    };
    let (sin, cos) = sin_cos_near_zero(whole * unit.cast());
    let radius = (ln_of_fraction(open_fraction::<F>(first)) * (-2).cast()).sqrt();
    let radius = if lowest_bit == 0 { radius } else { -radius };
    let chord = (radius + radius) * sin;
    [chord.mul_add(-sin, radius), chord * cos]
}

/// # Safety
///
/// The draw must describe `T`s, and blocks must have [`THREADS`] threads.
#[kernel(T = floats, max_threads = THREADS)]
pub unsafe fn draw_uniform<T: Float>(draw: Draw) {
    // SAFETY: the caller's promise.
    unsafe {
        draw.fill::<T>(
            #[inline(always)]
            |position| {
                let bits = draw.bits::<T>(position, 0);
                from_fn(|i| fraction(bits[i]))
            },
        );
    }
}

/// # Safety
///
/// As for [`draw_uniform`].
#[kernel(T = floats, max_threads = THREADS)]
pub unsafe fn draw_normal<T: Float>(draw: Draw)
where
    T::Wide: Float,
{
    // SAFETY: the caller's promise.
    unsafe {
        draw.fill::<T>(
            #[inline(always)]
            |position| {
                let bits = draw.bits::<T>(position, 0);
                let [a, b] = box_muller::<T::Wide>(bits[0], bits[1]);
                let [c, d] = box_muller::<T::Wide>(bits[2], bits[3]);
                [a.cast(), b.cast(), c.cast(), d.cast()]
            },
        );
    }
}

/// # Safety
///
/// As for [`draw_uniform`].
#[kernel(T = floats, max_threads = THREADS)]
pub unsafe fn draw_exponential<T: Float>(draw: Draw)
where
    T::Wide: Float,
{
    // SAFETY: the caller's promise.
    unsafe {
        draw.fill::<T>(
            #[inline(always)]
            |position| {
                let (bits, mut values) = (draw.bits::<T>(position, 0), [T::ZERO; 4]);
                for i in 0..group_len(size_of::<T>()) {
                    values[i] = ln_of_fraction(open_fraction::<T::Wide>(bits[i])).abs().cast();
                }
                values
            },
        );
    }
}

/// The first parameter is how many of the 2^32 words give `true`.
///
/// # Safety
///
/// As for [`draw_uniform`].
#[kernel(T = [bool], max_threads = THREADS)]
pub unsafe fn draw_bernoulli<T: Element>(draw: Draw) {
    // SAFETY: the caller's promise.
    unsafe {
        draw.fill::<T>(
            #[inline(always)]
            |position| {
                let bits = draw.bits::<T>(position, 0);
                from_fn(|i| (bits[i] >> 32 < draw.parameters[0]).cast())
            },
        );
    }
}

/// `bits` times `count`, as the upper and the lower half of the product in the width of `T`.
#[inline(always)]
fn scaled<T>(bits: u64, count: u64) -> (u64, u64) {
    if size_of::<T>() == 8 {
        let product = u128::from(bits) * u128::from(count);
        // All 2^64 values are counted as 0.
        (if count == 0 { bits } else { (product >> 64) as u64 }, product as u64)
    } else {
        let product = (bits >> 32) * count;
        (product >> 32, product & 0xffff_ffff)
    }
}

/// Lemire's method (2019). The parameters are the least value, the number of values, and the lower
/// half of a product below which it is rejected.
///
/// # Safety
///
/// As for [`draw_uniform`].
#[kernel(T = [u32, u64], max_threads = THREADS)]
pub unsafe fn draw_integers<T: Integer>(draw: Draw) {
    let [least, count, threshold] = draw.parameters;
    // SAFETY: the caller's promise.
    unsafe {
        draw.fill::<T>(
            #[inline(always)]
            |position| {
                let (mut values, mut is_open, mut retries) = ([T::ZERO; 4], [true; 4], 0);
                while is_open[0] | is_open[1] | is_open[2] | is_open[3] {
                    let bits = draw.bits::<T>(position, retries);
                    for i in 0..4 {
                        let (offset, rest) = scaled::<T>(bits[i], count);
                        if is_open[i] {
                            values[i] = least.wrapping_add(offset).cast();
                        }
                        is_open[i] &= rest < threshold;
                    }
                    retries += 1;
                }
                values
            },
        );
    }
}
