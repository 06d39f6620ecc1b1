//! Lines of any length with small prime factors. Each stage reads one copy of the block's lines in
//! shared memory and writes the other, so a line may have any number of threads.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::butterfly::{Twiddles, butterfly};
use super::point::Slots;
use super::{Format, Pass, Point, Seating, max_threads};

/// Every radix from 2 up to this one has a butterfly in registers.
pub const LARGEST_RADIX: usize = 16;

/// The loads that a thread has in flight: about as many as it has points.
pub const BATCH: usize = 10;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct MixedRadix {
    pub pass: Pass,
    /// A byte for each stage, from the lowest. Only the first may exceed [`LARGEST_RADIX`]: it must
    /// then be odd, and its roots of unity stand in for that stage's twiddles.
    pub radices: u64,
    /// That of the stages.
    pub seating: Seating,
    /// The slots from one line to the next, and from one copy to the other.
    pub pitch: u32,
    pub copy: u32,
}

/// One thread's view of a stage.
struct Stage<'a, T> {
    pass: &'a Pass,
    rank: u32,
    from: Slots<T>,
    to: Slots<T>,
    /// The product of the radices so far, and its reciprocal.
    done: u32,
    reciprocal: f32,
}

/// The quotient by the number with this reciprocal. A block's lines are short enough for `f32`.
#[inline(always)]
fn quotient(number: u32, reciprocal: f32) -> u32 {
    // SAFETY: it is positive, and at most `number`.
    unsafe { ((number as f32 + 0.5) * reciprocal).to_int_unchecked() }
}

impl<T: Float> Stage<'_, T> {
    #[inline(always)]
    unsafe fn run<const R: usize, const A: usize, const B: usize>(&mut self) {
        let (butterflies, done) = (opaque_word(self.pass.len) / R as u32, self.done);
        let mut j = self.rank;
        while j < butterflies {
            let (butterflies, done) = (opaque_word(butterflies), opaque_word(done));
            let phase = j - quotient(j, self.reciprocal) * done;
            let (from, to) = (self.from.skip(j), self.to.skip((j - phase) * R as u32 + phase));
            let mut points = [Point::ZERO; R];
            // SAFETY: the caller's promise; each output has a slot of its own.
            unsafe {
                for r in 0..R {
                    points[r] = from.read(r as u32 * butterflies);
                }
                if done > 1 {
                    Twiddles::load(self.pass.twiddles, done, phase).apply(&mut points);
                }
                butterfly::<T, R, A, B>(&mut points);
                for r in 0..R {
                    to.write(r as u32 * done, points[r]);
                }
            }
            j += self.pass.threads_per_line;
        }
        self.reciprocal *= 1.0 / R as f32;
    }

    /// A first stage of any odd radix. Each task sums two opposite outputs of one butterfly, term
    /// by term; neighbouring tasks read the same roots.
    #[inline(always)]
    unsafe fn run_odd(&mut self, radix: u32) {
        self.reciprocal = 1.0 / radix as f32;
        let butterflies = quotient(self.pass.len, self.reciprocal);
        let (mut task, reciprocal) = (self.rank, 1.0 / butterflies as f32);
        while task < butterflies * (radix / 2 + 1) {
            let k = quotient(task, reciprocal);
            let j = task - k * butterflies;
            let (from, to) = (self.from.skip(j), self.to.skip(j * radix));
            // SAFETY: as in `run`.
            unsafe {
                let (mut cosines, mut sines, mut turn) = (from.read(0), Point::ZERO, 0);
                let (mut low, mut high) = (butterflies, self.pass.len - butterflies);
                while low < high {
                    turn = (turn + k).min((turn + k).wrapping_sub(radix));
                    let root = Point::<T>::look_up(self.pass.twiddles, turn);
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
            task += self.pass.threads_per_line;
        }
    }
}

#[kernel(T = [f32, f64], max_threads = max_threads(size_of::<T>()), min_blocks = 1)]
pub unsafe fn fft_mixed_radix<T: Float>(job: MixedRadix) {
    let (pass, threads) = (&job.pass, job.pass.threads_per_line);
    let line_in = |copy: u32, line: u32| Slots::<T>::all().skip(copy + line * job.pitch);
    // SAFETY: the caller's promise. A barrier lies between each write and read of a slot.
    unsafe {
        let seat = pass.input.seating.seat();
        let (mut run, line) = (pass.run(&pass.input, seat), line_in(0, seat.line));
        while run.point < pass.len {
            let points: [Point<T>; BATCH] = pass.load(&run, false);
            let threads = opaque_word(threads);
            for i in 0..BATCH {
                if run.point + i as u32 * threads < pass.len {
                    line.write(run.point + i as u32 * threads, points[i]);
                }
            }
            pass.advance(&mut run, BATCH);
        }
        thread::sync_threads();

        let (seat, mut radices, mut copy) = (job.seating.seat(), job.radices, 0);
        let (from, to) = (line_in(0, seat.line), line_in(job.copy, seat.line));
        let mut stage = Stage { pass, rank: seat.rank, from, to, done: 1, reciprocal: 1.0 };
        while radices != 0 {
            let radix = u32::from(radices as u8);
            match radix {
                2 => stage.run::<2, 2, 1>(),
                3 => stage.run::<3, 3, 1>(),
                4 => stage.run::<4, 4, 1>(),
                5 => stage.run::<5, 5, 1>(),
                6 => stage.run::<6, 2, 3>(),
                7 => stage.run::<7, 7, 1>(),
                8 => stage.run::<8, 2, 4>(),
                9 => stage.run::<9, 3, 3>(),
                10 => stage.run::<10, 2, 5>(),
                11 => stage.run::<11, 11, 1>(),
                12 => stage.run::<12, 4, 3>(),
                13 => stage.run::<13, 13, 1>(),
                14 => stage.run::<14, 2, 7>(),
                15 => stage.run::<15, 3, 5>(),
                16 => stage.run::<16, 4, 4>(),
                _ => stage.run_odd(radix),
            }
            (stage.from, stage.to, stage.done) = (stage.to, stage.from, stage.done * radix);
            (radices, copy) = (radices >> 8, job.copy - copy);
            thread::sync_threads();
        }

        let seat = pass.output.seating.seat();
        let (mut run, line) = (pass.run(&pass.output, seat), line_in(copy, seat.line));
        while run.point < pass.len {
            let (mut points, threads) = ([Point::ZERO; BATCH], opaque_word(threads));
            for i in 0..BATCH {
                points[i] = line.read((run.point + i as u32 * threads).min(pass.len - 1));
            }
            pass.modulate(&run, &mut points);
            if pass.output.format == Format::Untangled {
                pass.untangle(&run, &mut points, |point| line.read(point));
            }
            pass.store(&run, &points, false);
            pass.advance(&mut run, BATCH);
        }
    }
}
