//! Batches of matrices of at most [`SIDE`] rows. Each gets a *group* of lanes, one for each row, and a
//! tile of shared memory. Rows move up through their registers as a [`Line`](super::line::Line) does.

use cuda_std::prelude::*;
use cuda_std::warp::FULL_MASK;

use super::pivot::{Reciprocal, cholesky_failure, divide, greatest, lu_failure, merit};
use super::triangular::Triangle;
use super::{Matrix, StatusWords};

pub const SIDE: usize = 32;
pub const THREADS: usize = 128;

/// Rows are updated in runs of this many elements, as far as they are live.
const RUN: usize = 4;

/// The lanes of a group.
#[inline(always)]
pub const fn lanes(side: usize) -> usize {
    if side < RUN { RUN } else { side.next_power_of_two() }
}

/// The elements of a block's shared memory. Rows are of odd length, to spread them over the banks.
pub const fn shared_len(side: usize) -> usize {
    THREADS * (lanes(side) + 1)
}

struct Group<T> {
    tile: Shared<T>,
    side: u32,
    lanes: u32,
    /// This lane in the group, and the group's first in the warp.
    lane: u32,
    first: u32,
    /// A group beyond the batch repeats the last matrix, and stores nothing.
    batch: usize,
    is_spare: bool,
}

impl<T: Float> Group<T> {
    /// Loads this group's matrix, with zeros around it.
    #[inline(always)]
    unsafe fn load(a: &Matrix) -> Self {
        const LOADS: usize = 8;
        let (side, id) = (a.rows as u32, thread::thread_idx_x());
        let lanes = lanes(a.rows) as u32;
        let (lane, pitch) = (id & (lanes - 1), lanes + 1);
        let batch =
            (thread::block_idx_x() as usize * THREADS + id as usize) >> lanes.trailing_zeros();
        let group = Self {
            tile: Shared::dynamic().slice(((id - lane) * pitch) as usize, (lanes * pitch) as usize),
            side,
            lanes,
            lane,
            first: warp::lane_id() - lane,
            batch: batch.min(a.count - 1),
            is_spare: batch >= a.count,
        };
        // Neighbouring lanes go the way of memory.
        let (from, stride, place, spacing) = match a.is_row_major() {
            true => (a.at::<T>(group.batch, 0, lane as usize), a.row_stride, lane, pitch),
            false => (a.at::<T>(group.batch, lane as usize, 0), a.column_stride, lane * pitch, 1),
        };
        let (mut from, mut start) = (from, 0);
        // SAFETY: the job's promise; each element of the tile has one writer.
        unsafe {
            while start < lanes {
                let mut values = [T::ZERO; LOADS];
                for i in 0..LOADS {
                    if (lane < side) & (start + (i as u32) < side) {
                        values[i] = *from;
                    }
                    from = from.wrapping_offset(stride);
                }
                for i in 0..LOADS {
                    if i < RUN || lanes > RUN as u32 {
                        group
                            .tile
                            .write((place + (start + i as u32) * spacing) as usize, values[i]);
                    }
                }
                start += LOADS as u32;
            }
            warp::sync_warp(FULL_MASK);
        }
        group
    }

    /// Whether this lane has a row, and a column, of a result.
    #[inline(always)]
    fn stores(&self) -> bool {
        (self.lane < self.side) & !self.is_spare
    }

    #[inline(always)]
    fn row(&self, row: u32) -> Shared<T> {
        self.tile.slice((row * (self.lanes + 1)) as usize, self.lanes as usize)
    }

    /// The `value` of a lane of the group.
    #[inline(always)]
    unsafe fn of_lane<V: Copy>(&self, value: V, lane: u32) -> V {
        // SAFETY: the whole warp is here.
        unsafe { warp::broadcast(FULL_MASK, value, self.first + lane) }
    }

    #[inline(always)]
    unsafe fn own_line(&self) -> [T; SIDE] {
        let (mut line, row) = ([T::ZERO; SIDE], self.row(self.lane));
        // SAFETY: the row is this lane's.
        each_live(self.side, |i| line[i] = unsafe { row.read(i) });
        line
    }

    /// Solves with the lower triangle, of which this lane has `row`, for this lane's unknown.
    #[inline(always)]
    unsafe fn forward(&self, row: Shared<T>, mut value: T, finish: impl Fn(T) -> T) -> T {
        for step in 0..self.side {
            // SAFETY: the caller's promise.
            let (x, element) =
                unsafe { (self.of_lane(finish(value), step), row.read(step as usize)) };
            value = if self.lane > step { (-element).mul_add(x, value) } else { value };
        }
        finish(value)
    }

    /// The same with the upper triangle.
    #[inline(always)]
    unsafe fn backward(&self, row: Shared<T>, mut value: T, finish: impl Fn(T) -> T) -> T {
        for step in (0..self.side).rev() {
            // SAFETY: the caller's promise.
            let (x, element) =
                unsafe { (self.of_lane(finish(value), step), row.read(step as usize)) };
            value = if self.lane < step { (-element).mul_add(x, value) } else { value };
        }
        finish(value)
    }
}

/// Visits the places of a line, in order, until at least `live` are done.
#[inline(always)]
fn each_live(live: u32, mut visit: impl FnMut(usize)) {
    for run in 0..SIDE / RUN {
        for i in 0..RUN {
            visit(run * RUN + i);
        }
        if live as usize <= (run + 1) * RUN {
            break;
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SmallLu {
    pub a: Matrix,
    pub status: StatusWords,
    /// If it has columns, it gets L and U, and `order` what [`Swaps`](super::swaps::Swaps) says.
    pub factors: Matrix,
    pub order: Matrix,
    /// Each column of `x`, if it has any, gets the solution for that of `b`.
    pub b: Matrix,
    pub x: Matrix,
}

#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
pub unsafe fn small_lu<T: Float>(job: SmallLu) {
    // SAFETY: the job's promise. A lane writes only its own row, and the warp meets before it reads others.
    unsafe {
        let group = Group::<T>::load(&job.a);
        let Group { side, lane, batch, .. } = group;
        let (mut line, own) = (group.own_line(), group.row(lane));
        // The rows that have not been a pivot's; the one of this lane's step;
        // and those that were passed over an odd number of times.
        let (mut left, mut origin, mut passed) = (u32::MAX >> (32 - side), lane, 0);
        for step in 0..side {
            let head = line[0];
            let holders = greatest(merit(head, left >> lane & 1 == 1), group.lanes).1;
            let holders = holders >> group.first;
            let before = !holders & holders.wrapping_sub(1);
            let winner = before.count_ones();
            passed ^= left & before;
            left ^= before + 1;
            origin = if lane == step { winner } else { origin };

            let is_below = left >> lane & 1 == 1;
            let factor = divide(if is_below { head } else { T::ZERO }, group.of_lane(head, winner));
            own.write(step as usize, if is_below { factor } else { head });
            each_live(side - step, |i| {
                if i > 0 {
                    line[i - 1] = (-factor).mul_add(group.of_lane(line[i], winner), line[i]);
                }
            });
        }
        warp::sync_warp(FULL_MASK);

        let row = group.row(origin);
        let pivot = if lane < side { row.read(lane as usize) } else { T::ONE };
        if let Some(failure) = lu_failure(pivot).filter(|_| group.stores()) {
            job.status.report(batch, lane as usize, failure);
        }
        for i in 0..job.factors.columns {
            let value = group.row(group.of_lane(origin, i as u32)).read(lane as usize);
            if group.stores() {
                *job.factors.at(batch, i, lane as usize) = value;
            }
        }
        if job.factors.columns > 0 && group.stores() {
            *job.order.at(batch, lane as usize, 0) = origin;
            if lane == 0 {
                *job.order.at(batch, side as usize, 0) = passed.count_ones();
            }
        }
        let pivot = Reciprocal::of(pivot);
        for column in 0..job.x.columns {
            let b = if lane < side { *job.b.at(batch, origin as usize, column) } else { T::ZERO };
            let x = group.backward(row, group.forward(row, b, |y| y), |x| pivot.times(x));
            if group.stores() {
                *job.x.at(batch, lane as usize, column) = x;
            }
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SmallCholesky {
    pub a: Matrix,
    pub status: StatusWords,
    /// It may be `a`.
    pub l: Matrix,
}

/// The steps are those of [`cholesky_panel`](super::cholesky::cholesky_panel).
#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
pub unsafe fn small_cholesky<T: Float>(job: SmallCholesky) {
    // SAFETY: as in `small_lu`.
    unsafe {
        let group = Group::<T>::load(&job.a);
        let Group { side, lane, batch, .. } = group;
        let (mut line, own, mut own_pivot) = (group.own_line(), group.row(lane), T::ONE);
        for step in 0..side {
            let (head, pivot) = (line[0], group.of_lane(line[0], step));
            own_pivot = if lane == step { pivot } else { own_pivot };
            let factor = divide(if lane < step { T::ZERO } else { head }, pivot);
            own.write(step as usize, factor);
            each_live(side - step, |i| {
                if i > 0 {
                    line[i - 1] = (-factor).mul_add(group.of_lane(head, step + i as u32), line[i]);
                }
            });
        }
        warp::sync_warp(FULL_MASK);

        if group.stores() {
            if let Some(failure) = cholesky_failure(own_pivot) {
                job.status.report(batch, lane as usize, failure);
            }
            let root = own_pivot.sqrt();
            for row in 0..side {
                *job.l.at(batch, row as usize, lane as usize) =
                    group.row(row).read(lane as usize) * root;
            }
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SmallTriangular {
    pub triangle: Triangle,
    /// Each column is a right-hand side, and becomes its solution.
    pub b: Matrix,
}

#[kernel(T = [f32, f64], max_threads = THREADS as u32)]
pub unsafe fn small_triangular<T: Float>(job: SmallTriangular) {
    // SAFETY: the job's promise; the tile does not change.
    unsafe {
        let group = Group::<T>::load(&job.triangle.matrix);
        let (row, lane) = (group.row(group.lane), group.lane as usize);
        let has_pivot = group.stores() & !job.triangle.is_unit;
        let pivot = Reciprocal::of(if has_pivot { row.read(lane) } else { T::ONE });
        for column in 0..job.b.columns {
            let at = job.b.at::<T>(group.batch, lane, column);
            let x =
                group.forward(row, if group.stores() { *at } else { T::ZERO }, |x| pivot.times(x));
            if group.stores() {
                *at = x;
            }
        }
    }
}
