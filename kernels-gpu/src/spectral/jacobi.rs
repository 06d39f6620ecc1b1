//! Jacobi's method, for batches of small matrices in shared memory.
//!
//! A matrix is a few *lines*, each followed by a row of the identity that records its rotations. A
//! round rotates disjoint pairs of lines, one pair to a thread. If the matrix is symmetric, each
//! rotation is applied across the lines too, and clears an element. Otherwise it makes its two lines
//! orthogonal, and they end as singular vectors times their values.

use cuda_std::number::Component;
use cuda_std::prelude::*;

use super::{epsilon, precedes, stride};
use crate::linalg::{Failure, Matrix, StatusWords};

pub const MOST_THREADS: u32 = 128;

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: u32 = 60;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Jacobi {
    /// Its rows are the lines, and are no more than its columns.
    pub a: Matrix,
    /// Receives one row: ascending eigenvalues, or descending singular values.
    pub values: Matrix,
    /// Receives the rotations, as a row for each value, unless it has no columns.
    pub rotations: Matrix,
    /// Likewise receives the lines, normalised.
    pub directions: Matrix,
    pub status: StatusWords,
    /// The threads of each matrix, which divide those of a block.
    pub lanes: u32,
    pub is_symmetric: bool,
}

impl Jacobi {
    /// Odd, as is [`room`](Self::room), to spread the threads over the banks.
    #[inline(always)]
    fn pitch(&self) -> u32 {
        (self.a.columns + self.rotations.columns) as u32 | 1
    }

    /// The elements of dynamic shared memory for each matrix: its lines, and two notes on each.
    #[inline(always)]
    pub fn room(&self) -> u32 {
        (self.a.rows as u32 * (self.pitch() + 2)) | 1
    }
}

/// One matrix in shared memory. Its methods need what [`Shared`]'s do.
struct Lines<T> {
    memory: Shared<T>,
    count: u32,
    len: u32,
    pitch: u32,
}

impl<T: Component> Lines<T> {
    #[inline(always)]
    fn at(&self, line: u32, i: u32) -> u32 {
        line * self.pitch + i
    }

    #[inline(always)]
    fn note(&self, line: u32, which: u32) -> u32 {
        self.at(self.count, which * self.count + line)
    }

    #[inline(always)]
    unsafe fn get(&self, place: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.memory.read(place as usize) }
    }

    #[inline(always)]
    unsafe fn set(&self, place: u32, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.memory.write(place as usize, value) }
    }

    /// The products p·p, q·q and p·q of two lines.
    #[inline(always)]
    unsafe fn products(&self, p: u32, q: u32) -> [T; 3] {
        (0..self.len).fold([T::ZERO; 3], |[pp, qq, pq], i| {
            // SAFETY: the caller's promise.
            let (x, y) = unsafe { (self.get(self.at(p, i)), self.get(self.at(q, i))) };
            [x.mul_add(x, pp), y.mul_add(y, qq), x.mul_add(y, pq)]
        })
    }

    /// Rotates `len` pairs of elements, `step` apart. In Rutishauser's form, by the sine and the
    /// tangent of half the angle, a tiny rotation changes no length.
    #[inline(always)]
    unsafe fn rotate(&self, [p, q]: [u32; 2], len: u32, step: u32, [sine, half]: [T; 2]) {
        // SAFETY: the caller's promise.
        (0..len).for_each(|i| unsafe {
            let (x, y) = (self.get(p + i * step), self.get(q + i * step));
            self.set(p + i * step, (-sine).mul_add(half.mul_add(x, y), x));
            self.set(q + i * step, sine.mul_add((-half).mul_add(y, x), y));
        });
    }

    /// Sets a line to `factor` times itself, less `weight` times another.
    #[inline(always)]
    unsafe fn combine(&self, line: u32, factor: T, other: u32, weight: T) {
        // SAFETY: the caller's promise.
        (0..self.len).for_each(|i| unsafe {
            let (x, y) = (self.get(self.at(line, i)), self.get(self.at(other, i)));
            self.set(self.at(line, i), x * factor - y * weight);
        });
    }

    /// Makes a line of zeros into a unit vector that is orthogonal to the others, starting from the
    /// axis that they cover least.
    #[inline(always)]
    unsafe fn complete(&self, line: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            let (mut axis, mut least) = (0, T::HIGHEST);
            for i in 0..self.len {
                let elements = (0..self.count).map(|other| self.get(self.at(other, i)));
                let cover = elements.fold(T::ZERO, |sum, x| x.mul_add(x, sum));
                (axis, least) = if cover < least { (i, cover) } else { (axis, least) };
            }
            self.set(self.at(line, axis), T::ONE);
            for _ in 0..2 {
                for other in (0..line).chain(line + 1..self.count) {
                    self.combine(line, T::ONE, other, self.products(line, other)[2]);
                }
            }
            self.combine(line, T::ONE / self.products(line, line)[0].sqrt(), line, T::ZERO);
        }
    }

    /// A round robin: the lines of a pair, in one of the sweep's [`rounds`](Self::rounds).
    #[inline(always)]
    fn pair(&self, round: u32, pair: u32) -> [u32; 2] {
        let ring = self.rounds();
        let wrap = |place: u32| if place < ring { place } else { place - ring };
        match pair < ring / 2 {
            true => [wrap(round + pair + 1), wrap(round + ring - pair - 1)],
            false => [round, ring],
        }
    }

    #[inline(always)]
    fn rounds(&self) -> u32 {
        (self.count - 1) | 1
    }
}

/// The sine, and the tangent of half the angle, of the lesser rotation that makes a symmetric matrix
/// of two rows diagonal.
#[inline(always)]
fn rotation<T: Component>([pp, qq, pq]: [T; 3]) -> [T; 2] {
    let skew = (qq - pp) * 0.5f32.cast::<T>();
    let tangent = pq / (skew + skew.hypot(pq).copysign(skew));
    let secant = tangent.mul_add(tangent, T::ONE).sqrt();
    [tangent / secant, tangent / (secant + T::ONE)]
}

/// Launch it with `lanes` threads and [`Jacobi::room`] for each matrix.
#[kernel(T = [f32, f64], max_threads = MOST_THREADS)]
pub unsafe fn jacobi<T: Component>(job: Jacobi) {
    let (lanes, thread) = (job.lanes.max(1), thread::thread_idx_x());
    let (team, lane) = (thread / lanes, thread % lanes);
    let matrix =
        thread::block_idx_x() as usize * (thread::block_dim_x() / lanes) as usize + team as usize;
    let (count, len, room) = (job.a.rows as u32, job.a.columns as u32, job.room() as usize);
    let memory = Shared::<T>::dynamic().slice(team as usize * room, room);
    let lines = Lines { memory, count, len, pitch: job.pitch() };
    let whole = len + job.rotations.columns as u32;
    // Threads past the batch's end have no lines and no pairs, and only keep the barriers company.
    let own_count = if matrix < job.a.count { count } else { 0 };

    // What is below the floor counts as zero. Rounding limits how orthogonal two lines can look.
    let floor = epsilon::<T>() * epsilon::<T>();
    let slack: T = if job.is_symmetric { T::ONE } else { len.cast::<T>().sqrt() };
    let tolerance = slack * epsilon::<T>();

    // SAFETY: the job's promise. Between two barriers, each line or column is one thread's.
    unsafe {
        for line in 0..own_count {
            stride(lane, whole, lanes, |i| {
                let element = match i < len {
                    true => *job.a.at(matrix, line as usize, i as usize),
                    false => u32::from(i - len == line).cast(),
                };
                lines.set(lines.at(line, i), element);
            });
        }
        thread::sync_threads();

        for sweep in 1..=MOST_SWEEPS {
            let mut has_rotated = false;
            for round in 0..lines.rounds() {
                stride(lane, own_count / 2, lanes, |pair| {
                    let [p, q] = lines.pair(round, pair);
                    let element = |line, i| lines.get(lines.at(line, i));
                    let form @ [pp, qq, pq] = match job.is_symmetric {
                        true => [element(p, p), element(q, q), element(p, q)],
                        false => lines.products(p, q),
                    };
                    let sizes = [pp.abs().sqrt(), qq.abs().sqrt()];
                    let least =
                        if job.is_symmetric { pq.abs() } else { sizes[0].minimum(sizes[1]) };
                    let mut angle = [T::ZERO; 2];
                    if (least > floor) & (pq.abs() > tolerance * sizes[0] * sizes[1]) {
                        (angle, has_rotated) = (rotation(form), true);
                        lines.rotate([lines.at(p, 0), lines.at(q, 0)], whole, 1, angle);
                    }
                    (0..2).for_each(|i| lines.set(lines.note(pair, i), angle[i as usize]));
                });
                thread::sync_threads();
                if job.is_symmetric {
                    stride(lane, own_count / 2, lanes, |pair| {
                        let [p, q] = lines.pair(round, pair);
                        let angle =
                            [lines.get(lines.note(pair, 0)), lines.get(lines.note(pair, 1))];
                        if angle[0] != T::ZERO {
                            lines.rotate([p, q], count, lines.pitch, angle);
                            lines.set(lines.at(p, q), T::ZERO);
                            lines.set(lines.at(q, p), T::ZERO);
                        }
                    });
                    thread::sync_threads();
                }
            }
            if thread::sync_threads_or(has_rotated.into()) == 0 {
                break;
            }
            if has_rotated & (sweep == MOST_SWEEPS) {
                job.status.report(matrix, 0, Failure::NoConvergence);
            }
        }

        stride(lane, own_count, lanes, |line| {
            let mut value = lines.get(lines.at(line, line));
            if !job.is_symmetric {
                value = lines.products(line, line)[0].sqrt();
                let factor = if value > floor { T::ONE / value } else { T::ZERO };
                lines.combine(line, factor, line, T::ZERO);
            }
            lines.set(lines.note(line, 0), value);
        });
        thread::sync_threads();
        let value = |line| lines.get(lines.note(line, 0));
        if (lane == 0) & (job.directions.columns > 0) {
            for line in 0..own_count {
                if value(line) <= floor {
                    lines.complete(line);
                }
            }
        }
        thread::sync_threads();

        // NaN has no fixed bits, and every lane must see each value alike.
        let key = |line| {
            let signed: f64 = if job.is_symmetric { value(line) } else { -value(line) }.cast();
            (signed.min(f64::INFINITY), line)
        };
        stride(lane, own_count, lanes, |line| {
            let rank = (0..count).filter(|&other| precedes(key(other), key(line))).count();
            *job.values.at(matrix, 0, rank) = value(line);
            let write = |to: &Matrix, start: u32| {
                for i in 0..to.columns {
                    *to.at(matrix, rank, i) = lines.get(lines.at(line, start + i as u32));
                }
            };
            write(&job.directions, 0);
            write(&job.rotations, len);
        });
    }
}
