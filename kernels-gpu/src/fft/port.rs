//! The input and the output of a pass: where a line's points lie, and in what form.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::real::tangle;
use super::{Circle, Lines, Point, Seating};

/// The points of an untangled line that a thread reads at once, which takes two loads each.
const GROUP: usize = 4;

/// What memory holds for the points of a line.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Complex,
    /// Their real parts.
    Real,
    /// Only read: their first half, which the second mirrors.
    Hermitian,
    /// The spectrum of a real line, of which each point holds two neighbours; see [`real`](super::real).
    Untangled,
}

/// The input or the output of a pass. Point `p` of a line is `p·spacing` positions past its first.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Port {
    pub lines: Lines,
    pub seating: Seating,
    pub format: Format,
    pub spacing: u32,
    /// The bytes from one position to the next.
    pub stride: i64,
    /// Positions from here on read as zero, and are not written.
    pub end: u32,
    /// The length of the real line behind a Hermitian or untangled one.
    pub period: Circle,
    /// A table of `factor_count` points that multiply those at their positions, or 0. An output is
    /// conjugated first, which lets a forward transform stand for the inverse in a convolution.
    pub factors: u64,
    pub factor_count: u32,
}

/// Evenly spaced points of one line, which one thread moves.
#[derive(Clone, Copy)]
pub struct Run {
    /// The address of position 0, and the position of the line's first point.
    pub origin: u64,
    pub start: u32,
    /// The number of the run's first point in its line.
    pub point: u32,
    /// Its position, and the positions from each point to the next.
    pub first: u32,
    pub step: u32,
    /// The port's, or 0 for a line past the last.
    pub end: u32,
}

impl Run {
    #[inline(always)]
    pub fn position(&self, i: usize) -> u32 {
        self.first.wrapping_add(i as u32 * self.step)
    }

    /// The same run, but not to LLVM. Each use begins with this: LLVM would otherwise keep every
    /// position in a register from one use to the next, or work it out ahead of a loop.
    #[inline(always)]
    pub fn afresh(&self) -> Self {
        Self { first: opaque_word(self.first), step: opaque_word(self.step), ..*self }
    }
}

impl Port {
    /// Whether it holds every one of a line's `len` points as it is, and has no factors.
    pub fn is_plain(&self, len: u32) -> bool {
        self.format == Format::Complex && self.factors == 0 && self.end == len * self.spacing
    }

    #[inline(always)]
    pub fn address(&self, run: &Run, position: u32) -> u64 {
        run.origin.wrapping_add_signed(i64::from(position).wrapping_mul(self.stride))
    }

    /// Calls `visit` with the index and the address of each of `K` points that memory holds, which
    /// are known to be all if the run `is_whole`.
    #[inline(always)]
    pub fn for_each<const K: usize>(
        &self,
        run: &Run,
        is_whole: bool,
        mut visit: impl FnMut(usize, u64),
    ) {
        let run = &run.afresh();
        let (mut address, step) = (self.address(run, run.first), i64::from(run.step) * self.stride);
        for i in 0..K {
            if is_whole || run.position(i) < run.end {
                visit(i, address);
            }
            address = address.wrapping_add_signed(step);
        }
    }

    #[inline(always)]
    unsafe fn read_or_zero<T: Float>(&self, run: &Run, position: u32) -> Point<T> {
        // SAFETY: the caller's promise.
        let read = || unsafe { Point::load(self.address(run, position)) };
        if position < run.end { read() } else { Point::ZERO }
    }

    /// The two bins of an untangled line that make the point at `position`.
    #[inline(always)]
    unsafe fn read_opposites<T: Float>(&self, run: &Run, position: u32) -> [Point<T>; 2] {
        let half = self.period.parts / 2;
        let bin = |bin: u32| {
            // SAFETY: the caller's promise.
            let point = unsafe { self.read_or_zero(run, if position < half { bin } else { !0 }) };
            if position == 0 { Point::real(point.re) } else { point }
        };
        [bin(position), bin(half.wrapping_sub(position))]
    }

    /// Reads `K` points, with their imaginary parts times `sign`.
    #[inline(always)]
    pub unsafe fn read<T: Float, const K: usize>(&self, run: &Run, sign: T) -> [Point<T>; K] {
        let (run, period, mut points) = (&run.afresh(), self.period.parts, [Point::ZERO; K]);
        let signed = |point: Point<T>| Point { im: point.im * sign, ..point };
        // SAFETY: the caller's promise.
        unsafe {
            match self.format {
                Format::Complex => {
                    self.for_each::<K>(run, false, |i, at| points[i] = Point::load(at));
                    for i in 0..K {
                        points[i] = signed(points[i]);
                    }
                }
                Format::Real => {
                    self.for_each::<K>(run, false, |i, at| points[i].re = *(at as *const T));
                }
                Format::Hermitian => {
                    for i in 0..K {
                        let position = run.position(i);
                        let mirror = if position < period { period - position } else { position };
                        points[i] = self.read_or_zero(run, position.min(mirror));
                    }
                    let run = &run.afresh();
                    for i in 0..K {
                        let (position, im) = (run.position(i), signed(points[i]).im);
                        let is_real = position == 0 || position << 1 == period;
                        let im = if position > period / 2 { -im } else { im };
                        points[i].im = if is_real { T::ZERO } else { im };
                    }
                }
                Format::Untangled => {
                    // The branches keep `ptxas` from starting all the loads at once, and spilling.
                    for group in 0..K.div_ceil(GROUP) {
                        let first = run.position(group * GROUP);
                        if first >= period / 2 {
                            break;
                        }
                        self.period.for_roots::<T, GROUP>(first, run.step, |i, root| {
                            if let Some(point) = points.get_mut(group * GROUP + i) {
                                let position = first.wrapping_add(i as u32 * run.step);
                                let [own, mirror] = self.read_opposites(run, position);
                                *point = tangle(signed(own), signed(mirror), root);
                            }
                        });
                    }
                }
            }
        }
        points
    }

    #[inline(always)]
    pub unsafe fn factor<T: Float>(&self, position: u32) -> Point<T> {
        // SAFETY: the caller's promise. Points past the table are zero, or are never written.
        unsafe { Point::look_up(self.factors, position.min(self.factor_count - 1)) }
    }
}
