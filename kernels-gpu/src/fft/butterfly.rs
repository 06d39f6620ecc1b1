//! Transforms of up to 16 points, in registers.

use cuda_std::prelude::*;

use super::Point;
use super::circle::cosines_and_sines;

/// The transform of `R = A·B` points, where each factor is 1, 2, 4 or an odd prime.
#[inline(always)]
pub fn butterfly<T: Float, const R: usize, const A: usize, const B: usize>(
    points: &mut [Point<T>; R],
) {
    // Coprime factors need no twiddles between them, only another order (Good and Thomas).
    let coprime = const { !B.is_multiple_of(A) };
    let mut rows = [[Point::ZERO; B]; A];
    for b in 0..B {
        let mut column = [Point::ZERO; A];
        for a in 0..A {
            column[a] = points[(B * a + if coprime { A * b } else { b }) % R];
        }
        elementary(&mut column);
        for a in 0..A {
            rows[a][b] = if coprime { column[a] } else { turned::<T, R>(column[a], a * b) };
        }
    }
    for a in 0..A {
        elementary(&mut rows[a]);
    }
    for k in 0..R {
        points[k] = rows[k % A][if coprime { k % B } else { k / A }];
    }
}

/// Times exp(−2πi·`turn`/`R`).
#[inline(always)]
pub fn turned<T: Float, const R: usize>(point: Point<T>, turn: usize) -> Point<T> {
    let [cos, sin] = const { &cosines_and_sines::<R>() }[turn];
    match turn {
        0 => point,
        _ if 4 * turn == R => point.quarter_turned(),
        _ => point * Point { re: cos.cast(), im: (-sin).cast() },
    }
}

#[inline(always)]
fn elementary<T: Float, const R: usize>(points: &mut [Point<T>; R]) {
    let x = &mut points[..];
    if const { R == 2 } {
        (x[0], x[1]) = (x[0] + x[1], x[0] - x[1]);
    } else if const { R == 4 } {
        let (even, odd) = (x[0] + x[2], x[1] + x[3]);
        let (near, far) = (x[0] - x[2], (x[1] - x[3]).quarter_turned());
        (x[0], x[1], x[2], x[3]) = (even + odd, near + far, even - odd, near - far);
    } else if const { R > 1 } {
        odd(points);
    }
}

/// Outputs `k` and `R − k` share their products: the sums of opposite points meet only cosines, and
/// their differences only sines.
#[inline(always)]
fn odd<T: Float, const R: usize>(points: &mut [Point<T>; R]) {
    let (table, mut folded) = (const { &cosines_and_sines::<R>() }, *points);
    for n in 1..R / 2 + 1 {
        (folded[n], folded[R - n]) = (points[n] + points[R - n], points[n] - points[R - n]);
        points[0] = points[0] + folded[n];
    }
    for k in 1..R / 2 + 1 {
        let sin = table[k][1].cast();
        let (mut cosines, mut sines) = (folded[0], folded[R - 1].scaled(sin, sin));
        for n in 1..R / 2 + 1 {
            let [cos, sin] = table[n * k % R];
            cosines = folded[n].mul_add(cos.cast(), cosines);
            if n > 1 {
                sines = folded[R - n].mul_add(sin.cast(), sines);
            }
        }
        let sines = sines.quarter_turned();
        (points[k], points[R - k]) = (cosines + sines, cosines - sines);
    }
}

/// What a butterfly's points are multiplied by beforehand. Only those of the points 1, 2, 3, 4, 8
/// and 12 are loaded, which keeps the table in the L1 cache; each other is a product of two.
pub struct Twiddles<T, const R: usize>([Point<T>; R]);

impl<T: Float, const R: usize> Twiddles<T, R> {
    /// Those of a butterfly whose number is `phase` modulo `done`; see [`Pass::twiddles`](super::Pass).
    #[inline(always)]
    pub unsafe fn load(table: u64, done: u32, phase: u32) -> Self {
        let mut twiddles = [Point::ZERO; R];
        for r in 1..R {
            if r < 4 || r % 4 == 0 {
                // SAFETY: the caller's promise.
                twiddles[r] = unsafe { Point::look_up(table, phase + r as u32 * done) };
            }
        }
        Self(twiddles)
    }

    #[inline(always)]
    pub fn apply(&self, points: &mut [Point<T>; R]) {
        for r in 1..R {
            let is_loaded = r < 4 || r % 4 == 0;
            let twiddle = if is_loaded { self.0[r] } else { self.0[r / 4 * 4] * self.0[r % 4] };
            points[r] = points[r] * twiddle;
        }
    }
}
