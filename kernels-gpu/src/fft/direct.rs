//! Correlation with a small filter, term by term. A block loads a tile of the image with its halo
//! into shared memory, and each thread slides the filter's rows along a few neighbouring outputs.

use cuda_std::__private::Divisor32;
use cuda_std::prelude::*;

pub const THREADS: u32 = 256;

/// A thread's outputs. With an odd number, neighbouring threads read different banks.
pub const OUTPUTS: usize = 7;

/// The taps that one window of registers serves. The halo has room for a whole last window.
pub const TAPS: usize = 8;

/// The loads that a thread has in flight.
const BATCH: usize = 8;

/// Any view of a matrix. Each pair has the rows first, and strides count elements.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Plane {
    pub address: u64,
    pub shape: [u64; 2],
    pub strides: [i64; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Correlation {
    pub image: Plane,
    pub filter: Plane,
    pub output: Plane,
    /// Where in the image the filter's first element lies for the first output.
    pub corner: [i64; 2],
    /// The tiles, the threads and the outputs in a row of the grid and of a block.
    pub tiles: Divisor32,
    pub threads: Divisor32,
    pub width: Divisor32,
    /// The elements of a tile's row with its halo, and of all its rows. The filter follows those.
    pub pitch: Divisor32,
    pub slots: u32,
    /// The filter's columns again.
    pub taps: Divisor32,
}

impl Plane {
    /// The element at `corner` plus `offset`, if there is one.
    #[inline(always)]
    fn at<T>(&self, corner: [i64; 2], offset: (u32, u32)) -> Option<*mut T> {
        let (row, column) = (corner[0] + i64::from(offset.0), corner[1] + i64::from(offset.1));
        let place = (row * self.strides[0] + column * self.strides[1]) as isize;
        let is_inside = (row as u64) < self.shape[0] && (column as u64) < self.shape[1];
        is_inside.then_some((self.address as *mut T).wrapping_offset(place))
    }

    /// Has the block copy rows of `pitch` elements from `corner` on, with zeros outside the plane.
    #[inline(always)]
    unsafe fn stage<T: Float>(&self, corner: [i64; 2], pitch: &Divisor32, to: Shared<T>) {
        let mut first = thread::thread_idx_x();
        while (first as usize) < to.len() {
            let (slot, mut values) = (|i: usize| first + i as u32 * THREADS, [T::ZERO; BATCH]);
            for i in 0..BATCH {
                let from = self.at::<T>(corner, pitch.divide(slot(i).min(to.len() as u32 - 1)));
                // SAFETY: the caller's promise.
                values[i] = from.map_or(T::ZERO, |from| unsafe { *from });
            }
            for i in 0..BATCH {
                if (slot(i) as usize) < to.len() {
                    // SAFETY: each slot has one thread.
                    unsafe { to.write(slot(i) as usize, values[i]) };
                }
            }
            first = slot(BATCH);
        }
    }
}

#[kernel(T = [f32, f64], max_threads = THREADS, min_blocks = 4)]
pub unsafe fn correlate_directly<T: Float>(job: Correlation) {
    let (id, taps, rows) = (thread::thread_idx_x(), job.taps.value, job.filter.shape[0] as u32);
    let tile = Shared::<T>::dynamic().slice(0, job.slots as usize);
    let filter = Shared::<T>::dynamic().slice(job.slots as usize, (rows * taps) as usize);
    let (down, right) = job.tiles.divide(thread::block_idx_x());
    let first = [
        i64::from(down) * i64::from(job.threads.divide(THREADS).0),
        i64::from(right) * i64::from(job.width.value),
    ];
    let (row, column) = job.threads.divide(id);
    let mut sums = [T::ZERO; OUTPUTS];
    // SAFETY: the caller's promise. A barrier lies between each write and read of a slot.
    unsafe {
        job.image.stage([first[0] + job.corner[0], first[1] + job.corner[1]], &job.pitch, tile);
        job.filter.stage([0; 2], &job.taps, filter);
        thread::sync_threads();

        let (mut line, mut tap) = (0, 0);
        while line < rows {
            let start = (row + line) * job.pitch.value + column * OUTPUTS as u32 + tap;
            let mut window = [T::ZERO; OUTPUTS + TAPS - 1];
            for i in 0..window.len() {
                window[i] = tile.read(start as usize + i);
            }
            for j in 0..TAPS {
                // A zero for a missing tap would spread an infinity as NaN.
                if tap + (j as u32) < taps {
                    let weight = filter.read((line * taps + tap) as usize + j);
                    for i in 0..OUTPUTS {
                        sums[i] = window[i + j].mul_add(weight, sums[i]);
                    }
                }
            }
            tap += TAPS as u32;
            if tap >= taps {
                (line, tap) = (line + 1, 0);
            }
        }

        // The sums change threads, so that the stores coalesce.
        thread::sync_threads();
        for i in 0..OUTPUTS {
            tile.write(id as usize * OUTPUTS + i, sums[i]);
        }
        thread::sync_threads();
        for i in 0..OUTPUTS as u32 {
            let slot = id + i * THREADS;
            if let Some(to) = job.output.at::<T>(first, job.width.divide(slot)) {
                *to = tile.read(slot as usize);
            }
        }
    }
}
