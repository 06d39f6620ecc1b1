//! Lines whose length is a power of two. Each thread keeps 16 points in registers from its loads to
//! its stores: point `rank` of its line, and every `len / 16`th from there.
//!
//! The first stage has a radix of 2, 4, 8 or 16, and all others 16. Between two stages the threads
//! exchange their points through shared memory, which has a row for each output of a butterfly.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::butterfly::{Twiddles, butterfly, turned};
use super::point::Slots;
use super::port::Run;
use super::real::untangle_both;
use super::{Format, Pass, Point, Seat, max_threads};

pub const POINTS: usize = 16;

/// The shortest line has an exchange, in which the seating can change.
pub const SHORTEST: usize = 2 * POINTS;

/// How many slots apart things lie in an exchange. The host pads them against bank conflicts.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Pitches {
    /// The outputs of one butterfly.
    pub output: u32,
    pub line: u32,
    pub butterfly: u32,
}

impl Pitches {
    /// Where a seat writes its first butterfly's first output.
    #[inline(always)]
    pub fn written_by(&self, seat: Seat) -> u32 {
        seat.line * self.line + seat.rank * self.butterfly
    }

    /// Where a seat reads its first point, after a stage of radix `2^bits` that followed `2^done`.
    #[inline(always)]
    pub fn read_by(&self, seat: Seat, done: u32, bits: u32) -> u32 {
        let (phase, rest) = (seat.rank & ((1 << done) - 1), seat.rank >> done);
        let (output, rank) = (rest & ((1 << bits) - 1), rest >> bits << done | phase);
        output * self.output + self.written_by(Seat { rank, ..seat })
    }

    /// With rows that start in the bank after those that `2^done` butterflies take.
    #[inline(always)]
    pub fn staggered(self, done: u32) -> Self {
        Self { output: self.output + (self.butterfly << done) % POINTS as u32, ..self }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Exchanges {
    /// The logarithm of the first radix.
    pub first_bits: u32,
    /// From the input's seating to the output's.
    pub first: Pitches,
    /// All others, which are [`staggered`](Pitches::staggered) first.
    pub later: Pitches,
    /// Whole lines in order, for an untangled output; a point counts as a butterfly.
    pub lines: Pitches,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PowerOfTwo {
    pub pass: Pass,
    pub exchanges: Exchanges,
}

type Points<T> = [Point<T>; POINTS];

/// The outputs of a stage in shared memory.
#[derive(Clone, Copy)]
struct Exchange {
    pitches: Pitches,
    /// The logarithms of that stage's radix, and of the product of those before it.
    bits: u32,
    before: u32,
}

impl Exchange {
    #[inline(always)]
    fn done(&self) -> u32 {
        1 << (self.before + self.bits)
    }
}

impl PowerOfTwo {
    /// Runs a thread's `16 / R` butterflies of the first stage, and writes their outputs.
    #[inline(always)]
    unsafe fn first_stage<T: Float, const R: usize, const A: usize, const B: usize>(
        &self,
        points: &Points<T>,
        seat: Seat,
    ) {
        let pitches =
            &Pitches { output: opaque_word(self.exchanges.first.output), ..self.exchanges.first };
        for m in 0..POINTS / R {
            let mut own = [Point::ZERO; R];
            for r in 0..R {
                own[r] = points[m + r * (POINTS / R)];
            }
            butterfly::<T, R, A, B>(&mut own);
            let rank = seat.rank + m as u32 * self.pass.threads_per_line;
            let slots = Slots::all().skip(pitches.written_by(Seat { rank, ..seat }));
            for r in 0..R {
                // SAFETY: each output has a slot of its own.
                unsafe { slots.write(r as u32 * pitches.output, own[r]) };
            }
        }
    }

    /// Waits for the last stage's outputs, and runs a thread's butterfly of the next stage.
    #[inline(always)]
    unsafe fn later_stage<T: Float>(&self, exchange: &Exchange, seat: Seat) -> Points<T> {
        let Exchange { pitches, bits, before } = *exchange;
        let slots = Slots::all().skip(pitches.read_by(seat, before, bits));
        let (pitch, done) =
            ((self.pass.threads_per_line >> bits) * pitches.butterfly, exchange.done());
        let mut points = [Point::ZERO; POINTS];
        // SAFETY: the caller's promise.
        unsafe {
            // These loads are under way while the block meets.
            let twiddles = Twiddles::load(self.pass.twiddles, done, seat.rank & (done - 1));
            thread::sync_threads();
            for i in 0..POINTS {
                points[i] = slots.read(i as u32 * pitch);
            }
            twiddles.apply(&mut points);
        }
        butterfly::<T, POINTS, 4, 4>(&mut points);
        points
    }

    /// Transforms the lines, whose points `from` holds beforehand and `to` afterwards.
    #[inline(always)]
    unsafe fn transform<T: Float>(&self, points: &Points<T>, from: Seat, to: Seat) -> Points<T> {
        let Exchanges { first, first_bits, later, .. } = self.exchanges;
        let mut exchange = Exchange { pitches: first, bits: first_bits, before: 0 };
        // SAFETY: the caller's promise. A barrier lies between each write and read of a slot.
        unsafe {
            match first_bits {
                1 => self.first_stage::<T, 2, 2, 1>(points, from),
                2 => self.first_stage::<T, 4, 4, 1>(points, from),
                3 => self.first_stage::<T, 8, 2, 4>(points, from),
                _ => self.first_stage::<T, 16, 4, 4>(points, from),
            }
            while exchange.done() < self.pass.threads_per_line {
                let points = self.later_stage::<T>(&exchange, to);
                let before = exchange.before + exchange.bits;
                // Hidden, or LLVM would compile the first turn of the loop separately.
                let bits = opaque_word(POINTS.ilog2());
                exchange = Exchange { pitches: later.staggered(before), bits, before };
                let slots = Slots::all().skip(exchange.pitches.written_by(to));
                thread::sync_threads();
                for i in 0..POINTS {
                    slots.write(i as u32 * exchange.pitches.output, points[i]);
                }
            }
            self.later_stage(&exchange, to)
        }
    }

    /// Writes every bin of a real line. Each thread hands over the later half of its points, and
    /// makes two opposite bins from each of the others.
    #[inline(always)]
    unsafe fn store_untangled<T: Float>(&self, points: &Points<T>, seat: Seat, run: &Run) {
        const PAIRS: usize = POINTS / 2;
        let (pass, port, pitches) = (&self.pass, &self.pass.output, &self.exchanges.lines);
        let (half, pitch) = (pass.len, pass.threads_per_line * pitches.butterfly);
        let slots_of = |rank| Slots::all().skip(pitches.written_by(Seat { rank, ..seat }));
        let (own, opposite) = (slots_of(seat.rank), slots_of(pass.threads_per_line - seat.rank));
        let (re, im) = (pass.scale[0].cast(), pass.scale[1].cast());
        // SAFETY: the caller's promise. A barrier lies between each write and read of a slot.
        unsafe {
            let root = Point::look_up(pass.mirrored_roots, (half - seat.rank) & (half - 1));
            thread::sync_threads();
            for i in 0..PAIRS {
                own.write(i as u32 * pitch, points[PAIRS + i]);
            }
            thread::sync_threads();
            if run.end == 0 {
                return;
            }
            // The first point and the middle one are their own mirror images.
            let mut mirrors = [points[0]; PAIRS];
            for i in 0..PAIRS {
                if i > 0 || seat.rank > 0 {
                    mirrors[i] = opposite.read((PAIRS - 1 - i) as u32 * pitch);
                }
            }
            if seat.rank == 0 {
                let middle = (points[PAIRS] + points[PAIRS]).conj();
                middle.scaled(re, im).store(port.address(run, half / 2));
            }
            let ends = port.address(run, 0).wrapping_add(port.address(run, half));
            port.for_each::<PAIRS>(run, true, |i, at| {
                let root = turned::<T, { 2 * POINTS }>(root, i);
                let [low, high] =
                    untangle_both(points[i], mirrors[i], root, i == 0 && seat.rank == 0);
                low.scaled(re, im).store(at);
                high.scaled(re, im).store(ends.wrapping_sub(at));
            });
        }
    }
}

/// For a pass with [plain](super::Port::is_plain) ports and no spectrum, as most are; the output
/// may also be untangled. The other kernel's branches cost it a fifth more instructions.
#[kernel(T = [f32, f64], max_threads = max_threads(size_of::<T>()), min_blocks = 1)]
pub unsafe fn fft_plain_power_of_two<T: Float>(job: PowerOfTwo) {
    let (pass, from) = (&job.pass, job.pass.input.seating.seat());
    // SAFETY: the caller's promise.
    unsafe {
        let points: Points<T> = pass.load(&pass.run(&pass.input, from), true);
        let to = pass.output.seating.seat();
        let points = job.transform(&points, from, to);
        let run = &pass.run(&pass.output, to);
        match pass.output.format {
            Format::Untangled => job.store_untangled(&points, to, run),
            _ => pass.store(run, &points, true),
        }
    }
}

#[kernel(T = [f32, f64], max_threads = max_threads(size_of::<T>()), min_blocks = 1)]
pub unsafe fn fft_power_of_two<T: Float>(job: PowerOfTwo) {
    let (pass, mut convolves) = (&job.pass, u32::from(job.pass.spectrum != 0));
    // SAFETY: the caller's promise. A barrier lies between each write and read of a slot.
    unsafe {
        let mut points: Points<T> = pass.load(&pass.seated_run(&pass.input), false);
        let mut from = pass.input.seating.seat();
        loop {
            let to = pass.output.seating.seat();
            points = job.transform(&points, from, to);
            // Hidden, or LLVM would compile the transform twice.
            if opaque_word(convolves) == 0 {
                break;
            }
            let threads = opaque_word(pass.threads_per_line);
            for i in 0..POINTS {
                let factor = Point::look_up(pass.spectrum, to.rank + i as u32 * threads);
                points[i] = points[i].conj() * factor;
            }
            (from, convolves) = (to, 0);
            thread::sync_threads();
        }

        // Each step works its run out again, which is cheaper than spilling it.
        if pass.output.factors != 0 {
            pass.modulate(&pass.seated_run(&pass.output), &mut points);
        }
        if pass.output.format == Format::Untangled {
            let (to, pitches) = (pass.output.seating.seat(), &job.exchanges.lines);
            let line = Slots::all().skip(to.line * pitches.line);
            let own = line.skip(to.rank * pitches.butterfly);
            thread::sync_threads();
            for i in 0..POINTS {
                own.write(i as u32 * pass.threads_per_line * pitches.butterfly, points[i]);
            }
            thread::sync_threads();
            let read = |point| line.read(point * pitches.butterfly);
            pass.untangle(&pass.seated_run(&pass.output), &mut points, read);
        }
        pass.store(&pass.seated_run(&pass.output), &points, false);
    }
}
