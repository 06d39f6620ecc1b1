//! One stage of the [mixed-radix](super::mixed_radix) kernel, whose radix is a run-time value.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::butterfly::{Twiddles, butterfly};
use super::mixed_radix::MixedRadix;
use super::point::Slots;
use super::{Point, Port};

/// One thread's view of a stage.
pub struct Stage<'a, T> {
    pub job: &'a MixedRadix,
    pub rank: u32,
    pub from: Slots<T>,
    pub to: Slots<T>,
    /// The addresses of the line's first point, for a job that reads or writes it directly.
    pub input: u64,
    pub output: u64,
    /// The product of the radices so far, and its reciprocal.
    pub done: u32,
    pub reciprocal: f32,
}

/// The quotient by the number with this reciprocal. A block's lines are short enough for `f32`.
#[inline(always)]
fn quotient(number: u32, reciprocal: f32) -> u32 {
    // SAFETY: it is positive, and at most `number`.
    unsafe { ((number as f32 + 0.5) * reciprocal).to_int_unchecked() }
}

/// Calls `visit` with each `r` and the address of point `first + r·step` of a line in a port.
#[inline(always)]
fn for_each<const R: usize>(
    port: &Port,
    line: u64,
    [first, step]: [u32; 2],
    mut visit: impl FnMut(usize, u64),
) {
    let bytes = |points: u32| i64::from(points * port.spacing) * port.stride;
    let mut address = line.wrapping_add_signed(bytes(first));
    for r in 0..R {
        visit(r, address);
        address = address.wrapping_add_signed(bytes(step));
    }
}

impl<T: Float> Stage<'_, T> {
    /// Runs this thread's butterflies, and makes itself the next stage.
    #[inline(always)]
    pub unsafe fn run(&mut self, radix: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            match radix {
                2 => self.in_registers::<2, 2, 1>(),
                3 => self.in_registers::<3, 3, 1>(),
                4 => self.in_registers::<4, 4, 1>(),
                5 => self.in_registers::<5, 5, 1>(),
                6 => self.in_registers::<6, 2, 3>(),
                7 => self.in_registers::<7, 7, 1>(),
                8 => self.in_registers::<8, 2, 4>(),
                9 => self.in_registers::<9, 3, 3>(),
                10 => self.in_registers::<10, 2, 5>(),
                11 => self.in_registers::<11, 11, 1>(),
                12 => self.in_registers::<12, 4, 3>(),
                13 => self.in_registers::<13, 13, 1>(),
                14 => self.in_registers::<14, 2, 7>(),
                15 => self.in_registers::<15, 3, 5>(),
                16 => self.in_registers::<16, 4, 4>(),
                _ => self.term_by_term(radix),
            }
        }
        (self.from, self.to, self.done) = (self.to, self.from, self.done * radix);
    }

    #[inline(always)]
    unsafe fn read<const R: usize>(&self, first: u32, step: u32) -> [Point<T>; R] {
        let (from, mut points) = (self.from.skip(first), [Point::ZERO; R]);
        for r in 0..R {
            // SAFETY: the caller's promise.
            points[r] = unsafe { from.read(r as u32 * step) };
        }
        points
    }

    #[inline(always)]
    unsafe fn in_registers<const R: usize, const A: usize, const B: usize>(&mut self) {
        let (job, pass) = (self.job, &self.job.pass);
        let butterflies = opaque_word(pass.len) / R as u32;
        let mut j = self.rank;
        while j < butterflies {
            // Hidden, or LLVM would keep their multiples in registers.
            let (butterflies, done) = (opaque_word(butterflies), opaque_word(self.done));
            let (mut phase, mut points) = (0, [Point::ZERO; R]);
            // SAFETY: the caller's promise; each output has a slot of its own.
            unsafe {
                if done > 1 {
                    phase = j - quotient(j, self.reciprocal) * done;
                    let twiddles = Twiddles::load(pass.twiddles, done, phase);
                    points = self.read(j, butterflies);
                    twiddles.apply(&mut points);
                } else if job.reads_directly {
                    for_each::<R>(&pass.input, self.input, [j, butterflies], |r, at| {
                        points[r] = Point::load(at)
                    });
                    for r in 0..R {
                        points[r].im *= pass.input_sign.cast();
                    }
                } else {
                    points = self.read(j, butterflies);
                }
                butterfly::<T, R, A, B>(&mut points);
                if job.writes_directly && done == butterflies {
                    let (re, im) = (pass.scale[0].cast(), pass.scale[1].cast());
                    for_each::<R>(&pass.output, self.output, [j, done], |r, at| {
                        points[r].scaled(re, im).store(at)
                    });
                } else if const { R.is_multiple_of(2) && Point::<T>::BYTES == 8 }
                    && done == 1
                    && job.pitch.is_multiple_of(2)
                {
                    // An even stride has bank conflicts, and pairs have half as many or none.
                    let to = self.to.skip(j * R as u32);
                    for pair in 0..R / 2 {
                        to.write_pair(pair, [points[2 * pair], points[2 * pair + 1]]);
                    }
                } else {
                    let to = self.to.skip((j - phase) * R as u32 + phase);
                    for r in 0..R {
                        to.write(r as u32 * done, points[r]);
                    }
                }
            }
            j += pass.threads_per_line;
        }
        self.reciprocal *= 1.0 / R as f32;
    }

    /// A first stage of any odd radix. Each task sums two opposite outputs of one butterfly, term
    /// by term; neighbouring tasks read the same roots.
    #[inline(always)]
    unsafe fn term_by_term(&mut self, radix: u32) {
        let pass = &self.job.pass;
        self.reciprocal = 1.0 / radix as f32;
        let butterflies = quotient(pass.len, self.reciprocal);
        let (mut task, reciprocal) = (self.rank, 1.0 / butterflies as f32);
        while task < butterflies * (radix / 2 + 1) {
            let k = quotient(task, reciprocal);
            let j = task - k * butterflies;
            let (from, to) = (self.from.skip(j), self.to.skip(j * radix));
            // SAFETY: as in `in_registers`.
            unsafe {
                let (mut cosines, mut sines, mut turn) = (from.read(0), Point::ZERO, 0);
                let (mut low, mut high) = (butterflies, pass.len - butterflies);
                while low < high {
                    turn = (turn + k).min((turn + k).wrapping_sub(radix));
                    let root = Point::<T>::look_up(pass.twiddles, turn);
                    let (a, b) = (from.read(low), from.read(high));
                    cosines = (a + b).mul_add(root.re, cosines);
                    sines = (b - a).mul_add(root.im, sines);
                    (low, high) = (low + butterflies, high - butterflies);
                }
                to.write(k, if k == 0 { cosines } else { cosines + sines.quarter_turned() });
                if k > 0 {
                    to.write(radix - k, cosines - sines.quarter_turned());
                }
            }
            task += pass.threads_per_line;
        }
    }
}
