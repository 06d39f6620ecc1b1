//! Lines of any length with small prime factors. Each stage reads one copy of the block's lines in
//! shared memory and writes the other, so a line may have any number of threads.

use cuda_std::__private::Prefetch;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::point::Slots;
use super::stage::Stage;
use super::{Format, Pass, Point, Seat, Seating, max_threads};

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
    /// Whether the first stage reads the input itself, and whether the last writes the
    /// output. That takes a plain port and a radix in registers, and no rotation or spectrum.
    pub reads_directly: bool,
    pub writes_directly: bool,
    /// Of the input.
    pub prefetch: Prefetch,
}

impl MixedRadix {
    #[inline(always)]
    fn line<T: Float>(&self, copy: u32, seat: Seat) -> Slots<T> {
        Slots::all().skip(copy + seat.line * self.pitch)
    }

    /// Brings the input into the first copy.
    #[inline(always)]
    unsafe fn load<T: Float>(&self) {
        let (pass, seat) = (&self.pass, self.pass.input.seating.seat());
        let (mut run, line) = (pass.run(&pass.input, seat), self.line::<T>(0, seat));
        while run.point < pass.len {
            // SAFETY: the caller's promise; each point has one thread.
            unsafe {
                let points: [Point<T>; BATCH] = pass.load(&run, false);
                let threads = opaque_word(pass.threads_per_line);
                for i in 0..BATCH {
                    if run.point + i as u32 * threads < pass.len {
                        line.write(run.point + i as u32 * threads, points[i]);
                    }
                }
            }
            pass.advance(&mut run, BATCH);
        }
        thread::sync_threads();
    }

    /// Transforms the lines in one copy, and returns which has the results.
    #[inline(always)]
    unsafe fn transform<T: Float>(&self, mut copy: u32) -> u32 {
        let (pass, seat) = (&self.pass, self.seating.seat());
        let start = Seat { rank: 0, ..seat };
        let (read, written) = (pass.run(&pass.input, start), pass.run(&pass.output, start));
        let input = pass.input.address(&read, read.first);
        let output = pass.output.address(&written, written.first);
        // A line past the last has no butterflies to write.
        let rank = if self.writes_directly && written.end == 0 { u32::MAX } else { seat.rank };
        let (from, to) = (self.line::<T>(copy, seat), self.line(self.copy - copy, seat));
        let mut stage =
            Stage { job: self, rank, from, to, input, output, done: 1, reciprocal: 1.0 };
        // The bits that the stages so far take in `radices`.
        let mut bits = 0;
        while stage.done < pass.len {
            let radix = u32::from((self.radices >> bits) as u8);
            // SAFETY: the caller's promise.
            unsafe { stage.run(radix) };
            if self.writes_directly && stage.done == pass.len {
                break;
            }
            (bits, copy) = (bits + u8::BITS, self.copy - copy);
            thread::sync_threads();
        }
        copy
    }

    /// Multiplies the conjugates in a copy by the spectrum.
    #[inline(always)]
    unsafe fn convolve<T: Float>(&self, copy: u32) {
        let (pass, seat) = (&self.pass, self.seating.seat());
        let (line, mut first) = (self.line::<T>(copy, seat), seat.rank);
        while first < pass.len {
            let (threads, mut factors) = (opaque_word(pass.threads_per_line), [Point::ZERO; BATCH]);
            let point = |i: usize| first + i as u32 * threads;
            // SAFETY: the caller's promise; each point has one thread.
            unsafe {
                for i in 0..BATCH {
                    factors[i] = Point::look_up(pass.spectrum, point(i).min(pass.len - 1));
                }
                for i in 0..BATCH {
                    if point(i) < pass.len {
                        line.write(point(i), line.read(point(i)).conj() * factors[i]);
                    }
                }
            }
            first = point(BATCH);
        }
        thread::sync_threads();
    }

    /// Writes the output from a copy.
    #[inline(always)]
    unsafe fn store<T: Float>(&self, copy: u32) {
        let (pass, seat) = (&self.pass, self.pass.output.seating.seat());
        let (mut run, line) = (pass.run(&pass.output, seat), self.line::<T>(copy, seat));
        while run.first < run.end {
            let (mut points, threads) = ([Point::ZERO; BATCH], opaque_word(pass.threads_per_line));
            // SAFETY: the caller's promise.
            unsafe {
                for i in 0..BATCH {
                    points[i] = line.read((run.point + i as u32 * threads).min(pass.len - 1));
                }
                pass.modulate(&run, &mut points);
                if pass.output.format == Format::Untangled {
                    // A convolution's factors are still missing from the mirrored points.
                    pass.untangle(&run, &mut points, |point| {
                        pass.modulated(line.read(point), point)
                    });
                }
                pass.store(&run, &points, false);
            }
            pass.advance(&mut run, BATCH);
        }
    }
}

#[kernel(T = [f32, f64], max_threads = max_threads(size_of::<T>()), min_blocks = 1)]
pub unsafe fn fft_mixed_radix<T: Float>(job: MixedRadix) {
    let (mut copy, mut convolves) = (0, u32::from(job.pass.spectrum != 0));
    job.prefetch.start(thread::block_idx_x());
    // SAFETY: the caller's promise. A barrier lies between each write and read of a slot.
    unsafe {
        if !job.reads_directly {
            job.load::<T>();
        }
        loop {
            copy = job.transform::<T>(copy);
            // Hidden, or LLVM would compile the transform twice.
            if opaque_word(convolves) == 0 {
                break;
            }
            job.convolve::<T>(copy);
            convolves = 0;
        }
        if !job.writes_directly {
            job.store::<T>(copy);
        }
    }
}
