//! What the host says about a pass, and the loads and stores that both kernels share.

use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

use super::port::Run;
use super::real::tangle;
use super::{Circle, Format, Point, Port, Seat};

/// The most threads of a block: those leave 64 registers each for `f32`, and 128 for `f64`.
pub const fn max_threads(real_bytes: usize) -> u32 {
    4096 / real_bytes as u32
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Pass {
    pub input: Port,
    pub output: Port,
    pub len: u32,
    pub threads_per_line: u32,
    pub lines_per_block: u32,
    /// A table of `len` points. For each stage, entry `r·done + phase` is the twiddle of point `r`.
    pub twiddles: u64,
    /// For a convolution, a table of `len` points: the conjugate of the transform is multiplied by
    /// them, and transformed again. Otherwise 0.
    pub spectrum: u64,
    /// For an untangled output, a table of the roots of the bins, by the bins that mirror them.
    pub mirrored_roots: u64,
    /// For the later passes of a long line: each point is first turned by its number times the
    /// position of its line's first point.
    pub rotation: Circle,
    /// What multiplies the imaginary parts that are read: 1 or −1.
    pub input_sign: f32,
    /// What multiplies the real and the imaginary parts that are written.
    pub scale: [f64; 2],
}

impl Pass {
    /// The points of a seat: its rank, and from there every `threads_per_line`th.
    #[inline(always)]
    pub fn run(&self, port: &Port, seat: Seat) -> Run {
        let line = thread::block_idx_x() * self.lines_per_block + seat.line;
        let (origin, start) = port.lines.locate(line.min(port.lines.count - 1));
        Run {
            origin,
            start,
            point: seat.rank,
            first: start + seat.rank * port.spacing,
            step: self.threads_per_line * port.spacing,
            end: if line < port.lines.count { port.end } else { 0 },
        }
    }

    /// This thread's run in a port.
    #[inline(always)]
    pub fn seated_run(&self, port: &Port) -> Run {
        self.run(port, port.seating.seat())
    }

    /// Moves a run past `count` of its points.
    #[inline(always)]
    pub fn advance(&self, run: &mut Run, count: usize) {
        (run.first, run.point) =
            (run.position(count), run.point + count as u32 * self.threads_per_line);
    }

    /// Reads `K` points, and makes them ready for the first stage. If the input
    /// [`is_plain`](Port::is_plain) and the run lies within its line, the caller may say so.
    #[inline(always)]
    pub unsafe fn load<T: Float, const K: usize>(
        &self,
        run: &Run,
        is_plain: bool,
    ) -> [Point<T>; K] {
        let (port, sign) = (&self.input, self.input_sign.cast::<T>());
        let mut points = [Point::<T>::ZERO; K];
        // SAFETY: the caller's promise. A line past the last is the last again.
        unsafe {
            if is_plain {
                port.for_each::<K>(run, true, |i, at| points[i] = Point::load(at));
                for i in 0..K {
                    points[i].im *= sign;
                }
            } else {
                points = port.read(run, sign);
            }
            if !is_plain && port.factors != 0 {
                let run = &run.afresh();
                for i in 0..K {
                    points[i] = points[i] * port.factor(run.position(i));
                }
            }
        }
        if self.rotation.parts != 0 {
            let (first, step) =
                (run.start * run.point, opaque_word(run.start * self.threads_per_line));
            self.rotation.for_roots::<T, K>(first, step, |i, root| points[i] = points[i] * root);
        }
        points
    }

    /// Applies the output's factors, if it has any.
    #[inline(always)]
    pub unsafe fn modulate<T: Float, const K: usize>(&self, run: &Run, points: &mut [Point<T>; K]) {
        if self.output.factors != 0 {
            let run = &run.afresh();
            for i in 0..K {
                // SAFETY: the caller's promise.
                points[i] = points[i].conj() * unsafe { self.output.factor(run.position(i)) };
            }
        }
    }

    /// [`modulate`](Self::modulate), for one point.
    #[inline(always)]
    pub unsafe fn modulated<T: Float>(&self, point: Point<T>, position: u32) -> Point<T> {
        // SAFETY: the caller's promise.
        let modulated = || point.conj() * unsafe { self.output.factor(position) };
        if self.output.factors == 0 { point } else { modulated() }
    }

    /// For an untangled output: makes twice the bins of the real line, and writes its last one.
    /// `read` gives any point of the transformed line.
    #[inline(always)]
    pub unsafe fn untangle<T: Float, const K: usize>(
        &self,
        run: &Run,
        points: &mut [Point<T>; K],
        read: impl Fn(u32) -> Point<T>,
    ) {
        let (port, half, run) = (&self.output, self.output.period.parts / 2, &run.afresh());
        if run.first == 0 && run.end != 0 {
            let last = (points[0].re - points[0].im) * (2.0 * self.scale[0]).cast();
            // SAFETY: the caller's promise.
            unsafe { Point::real(last).store(port.address(run, half)) };
        }
        for i in 0..K {
            let mirror = half.wrapping_sub(run.position(i));
            let mirror = if mirror < half { mirror } else { 0 };
            // SAFETY: the caller's promise.
            let root = unsafe { Point::look_up(self.mirrored_roots, mirror) };
            points[i] = tangle(points[i], read(mirror), root);
        }
    }

    /// Scales and writes `K` points; `is_plain` is as for [`load`](Self::load).
    #[inline(always)]
    pub unsafe fn store<T: Float, const K: usize>(
        &self,
        run: &Run,
        points: &[Point<T>; K],
        is_plain: bool,
    ) {
        let (port, re, im) = (&self.output, self.scale[0].cast(), self.scale[1].cast());
        // SAFETY: the caller's promise.
        unsafe {
            if !is_plain && port.format == Format::Real {
                port.for_each::<K>(run, false, |i, at| *(at as *mut T) = points[i].re * re);
            } else if run.end != 0 {
                port.for_each::<K>(run, is_plain, |i, at| points[i].scaled(re, im).store(at));
            }
        }
    }
}
