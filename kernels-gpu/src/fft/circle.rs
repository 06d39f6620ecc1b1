//! Roots of unity. Angles are reduced in integers, so their error does not grow with the length.

use core::f64::consts::FRAC_PI_2;

use cuda_std::prelude::*;

use super::Point;

/// A circle in up to 2³¹ equal parts. The default has none, and stands for no circle.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Circle {
    pub parts: u32,
    quarters_per_part: f32,
    /// The angle of a quarter of a part.
    unit: f64,
}

/// The Taylor coefficients of the cosine and the sine, interleaved. Within an eighth of a turn
/// these reach `f64`'s precision, and the first eleven `f32`'s.
const TAYLOR: [f64; 18] = {
    let (mut coefficients, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < coefficients.len() {
        factorial *= n as f64;
        coefficients[n] = if n % 4 < 2 { 1.0 } else { -1.0 } / factorial;
        n += 1;
    }
    coefficients
};

impl Circle {
    pub fn new(parts: u32) -> Self {
        Self { parts, quarters_per_part: 4.0 / parts as f32, unit: FRAC_PI_2 / f64::from(parts) }
    }

    /// exp(−2πi·`turn`/parts), for a `turn` of at most a whole circle.
    #[inline(always)]
    pub fn root<T: Float>(&self, turn: u32) -> Point<T> {
        // A sum with this keeps no fraction, so its lowest bits are the nearest integer.
        const WHOLE: f32 = (1 << 23) as f32;
        let quarters = (turn as f32 * self.quarters_per_part + WHOLE).to_bits() % 8;
        let rest = (turn << 2).wrapping_sub(quarters.wrapping_mul(self.parts)) as i32;
        let x = rest.cast::<T>() * self.unit.cast();
        let (square, terms) = (x * x, if size_of::<T>() == 4 { 11 } else { TAYLOR.len() });
        let series = |lowest: usize| {
            let count = (terms - lowest).div_ceil(2);
            let mut sum = TAYLOR[lowest + 2 * (count - 1)].cast::<T>();
            for i in 2..count + 1 {
                sum = sum.mul_add(square, TAYLOR[lowest + 2 * (count - i)].cast());
            }
            sum
        };
        let near = Point { re: series(0), im: -(x * square).mul_add(series(3), x) };
        let half = if quarters & 1 == 0 { near } else { near.quarter_turned() };
        if quarters & 2 == 0 { half } else { Point { re: -half.re, im: -half.im } }
    }

    /// Calls `visit` with each `i` below `K` and the root of `first + i·step`. Most roots are one
    /// product of two others, which costs a sixth of a root.
    #[inline(always)]
    pub fn for_roots<T: Float, const K: usize>(
        &self,
        first: u32,
        step: u32,
        mut visit: impl FnMut(usize, Point<T>),
    ) {
        let (mut fine, mut coarse) = ([Point::ZERO; 4], Point::ZERO);
        for i in 1..4 {
            fine[i] = self.root(step.wrapping_mul(i as u32));
        }
        for i in 0..K {
            if i % 4 == 0 {
                coarse = self.root(first.wrapping_add(step.wrapping_mul(i as u32)));
            }
            visit(i, if i % 4 == 0 { coarse } else { coarse * fine[i % 4] });
        }
    }
}

/// The cosine and the sine of each `R`th of a turn, summed in fixed point so that they round once.
pub const fn cosines_and_sines<const R: usize>() -> [[f64; 2]; R] {
    const BITS: u32 = 60;
    const PI: i128 = 0x3243_f6a8_885a_308d;
    let (mut table, mut k) = ([[0.0; 2]; R], 0);
    while k < R {
        let angle = 2 * PI * (k as i128 - if 2 * k > R { R as i128 } else { 0 }) / R as i128;
        let (mut sums, mut term, mut n) = ([0, 0], 1 << BITS, 0);
        while term != 0 {
            sums[n % 2] += if n % 4 < 2 { term } else { -term };
            n += 1;
            term = term * angle / ((n as i128) << BITS);
        }
        let one = (1u64 << BITS) as f64;
        table[k] = [sums[0] as f64 / one, sums[1] as f64 / one];
        k += 1;
    }
    table
}
