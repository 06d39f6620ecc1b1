//! Householder QR of a panel of up to 32 columns.
//!
//! The blocks of a matrix share out its rows, and each block's warps share those. A lane has one
//! column, so no two threads touch the same element. A column costs one pass over the rows and one
//! exchange: the pass applies a reflector, and multiplies the next column with all that follow it,
//! which gives both the next reflector and its weights.

use cuda_std::number::Component;
use cuda_std::prelude::*;
use cuda_std::shared::dynamic_shared_mem;
use cuda_std::warp::{FULL_MASK, WARP_SIZE};

use super::reflector::Reflector;
use super::stride;
use crate::linalg::{Mailbox, Matrix};

pub const WIDTH: usize = WARP_SIZE as usize;
pub const MOST_WARPS: usize = 16;

/// The rows whose loads a thread has in flight.
pub const ROWS_AT_ONCE: usize = 8;
const SENDERS_AT_ONCE: usize = 4;

/// A row for each warp's sums, and one for the pivot's row.
const BOARD: usize = (MOST_WARPS + 1) * WIDTH;
/// The boards, which `ptxas` pads to the alignment of the dynamic array.
pub const STATIC_BYTES: usize = (2 * BOARD * size_of::<f64>()).next_multiple_of(1024);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Panel {
    /// No wider than high. It becomes R, over zeros.
    pub a: Matrix,
    /// Receives the reflectors' vectors, whole. Its rows are contiguous.
    pub v: Matrix,
    /// [`WIDTH`] slots for each block, and as many more for each matrix.
    pub mailbox: Mailbox,
    /// Of each matrix. If there are several, the launch must be cooperative.
    pub blocks: u32,
    /// The rows of a block, at least [`WIDTH`].
    pub share: usize,
    /// Whether dynamic shared memory holds that many rows of [`WIDTH`]. If not, they stay in `v`.
    pub is_on_chip: bool,
}

/// A thread's elements: those of its lane's column in its warp's rows.
struct Strand<T> {
    /// Where the block's first row is.
    column: *mut T,
    pitch: usize,
    /// The block's rows.
    len: u32,
    /// The number of its first row, or any number from [`WIDTH`] up if that is greater.
    first_row: u32,
    lane: u32,
    warp: u32,
    warps: u32,
}

impl<T: Component> Strand<T> {
    #[inline(always)]
    fn at(&self, row: u32) -> *mut T {
        self.column.wrapping_add(row as usize * self.pitch)
    }

    /// Replaces each element by what `change` makes of it and its row. All the lanes call that
    /// together, with zero where a lane is not live or the rows have ended.
    #[inline(always)]
    unsafe fn update(
        &self,
        is_live: bool,
        from: impl Fn(u32) -> *mut T,
        mut change: impl FnMut(T, u32) -> T,
    ) {
        let at_once = ROWS_AT_ONCE as u32;
        stride(
            self.warp * at_once,
            self.len,
            self.warps * at_once,
            #[inline(always)]
            |first| {
                let (mut elements, row) = ([T::ZERO; ROWS_AT_ONCE], |i: usize| first + i as u32);
                for i in 0..ROWS_AT_ONCE {
                    if is_live & (row(i) < self.len) {
                        // SAFETY: the caller's promise.
                        elements[i] = unsafe { *from(row(i)) };
                    }
                }
                for i in 0..ROWS_AT_ONCE {
                    elements[i] = change(elements[i], row(i));
                }
                for i in 0..ROWS_AT_ONCE {
                    if is_live & (row(i) < self.len) {
                        // SAFETY: the element is this thread's own.
                        unsafe { *self.at(row(i)) = elements[i] };
                    }
                }
            },
        );
    }

    /// Leaves this warp's `sum` on the board, and then adds up all the warps'.
    #[inline(always)]
    unsafe fn sum_over_warps(&self, board: Shared<T>, sum: T) -> T {
        let (mut total, place) = (T::ZERO, |warp| (warp * WARP_SIZE + self.lane) as usize);
        // SAFETY: a barrier separates the writes from the reads; the caller's separates the rounds.
        unsafe {
            board.write(place(self.warp), sum);
            thread::sync_threads();
            stride(0, self.warps, 1, |warp| total += board.read(place(warp)));
        }
        total
    }
}

/// Launch it with `blocks` blocks for each matrix, of up to [`MOST_WARPS`] whole warps.
#[kernel(T = [f32, f64], max_threads = MOST_WARPS as u32 * WARP_SIZE)]
pub unsafe fn reflect_panel<T: Component>(job: Panel) {
    let blocks = job.blocks.max(1);
    let (matrix, block) = (thread::block_idx_x() / blocks, thread::block_idx_x() % blocks);
    let (lane, width) = (warp::lane_id(), job.a.columns as u32);
    let start = block as usize * job.share;
    let element =
        |of: &Matrix, row: u32| of.at::<T>(matrix as usize, start + row as usize, lane as usize);
    let (column, pitch) = match job.is_on_chip {
        true => (dynamic_shared_mem::<T>().wrapping_add(lane as usize), WIDTH),
        false => (element(&job.v, 0), job.v.row_stride as usize),
    };
    let strand = Strand {
        column,
        pitch,
        len: job.a.rows.saturating_sub(start).min(job.share) as u32,
        first_row: start.min(WIDTH) as u32,
        lane,
        warp: thread::thread_idx_x() / WARP_SIZE,
        warps: thread::block_dim_x() / WARP_SIZE,
    };
    let boards: [Shared<T>; 2] = [shared![T; BOARD], shared![T; BOARD]];
    let pivot_row = MOST_WARPS * WIDTH + lane as usize;
    let slot = |sender: u32| (matrix * (blocks + 1) + sender) * WARP_SIZE + lane;

    // SAFETY: the job's promise. Every loop with a shuffle or a barrier is the same for all lanes.
    // Each board is written before one of a column's two barriers, and read before the other.
    unsafe {
        let of_lane = |value: T, lane: u32| warp::broadcast(FULL_MASK, value, lane);
        // Notes what a row gives to the reflector of the column `pivot`.
        let gather = |sum: &mut T, a: T, row: u32, pivot: u32| {
            let x = of_lane(a, pivot);
            *sum = if row > pivot { x.mul_add(a, *sum) } else { *sum };
            if row == pivot {
                boards[0].write(pivot_row, a);
            }
        };

        let (mut sum, mut head) = (T::ZERO, T::ZERO);
        strand.update(
            lane < width,
            |row| element(&job.a, row),
            #[inline(always)]
            |a, row| {
                gather(&mut sum, a, strand.first_row + row, 0);
                a
            },
        );
        for pivot in 0..width {
            let mut tails = strand.sum_over_warps(boards[0], sum);
            let mut first = if block == 0 { boards[0].read(pivot_row) } else { T::ZERO };
            if blocks == 1 {
                thread::sync_threads();
            } else {
                if strand.warp == 0 {
                    job.mailbox.post(pivot, slot(block), tails);
                    if block == 0 {
                        job.mailbox.post(pivot, slot(blocks), first);
                    }
                }
                let (mut received, at_once) = (T::ZERO, SENDERS_AT_ONCE as u32);
                stride(
                    strand.warp * at_once,
                    blocks,
                    strand.warps * at_once,
                    #[inline(always)]
                    |sender| {
                        let mut slots = [slot(blocks); SENDERS_AT_ONCE + 1];
                        for i in 0..SENDERS_AT_ONCE {
                            slots[i] = slot((sender + i as u32).min(blocks));
                        }
                        let values: [T; SENDERS_AT_ONCE + 1] = job.mailbox.receive(pivot, slots);
                        warp::sync_warp(FULL_MASK);
                        for i in 0..SENDERS_AT_ONCE {
                            received +=
                                if sender + (i as u32) < blocks { values[i] } else { T::ZERO };
                        }
                        if sender == 0 {
                            boards[1].write(pivot_row, values[SENDERS_AT_ONCE]);
                        }
                    },
                );
                tails = strand.sum_over_warps(boards[1], received);
                first = boards[1].read(pivot_row);
            }

            let reflector = Reflector::new(of_lane(first, pivot), of_lane(tails, pivot));
            let weight = reflector.weight(first, tails);
            head = if lane == pivot { reflector.head } else { head };
            sum = T::ZERO;
            strand.update(
                (lane >= pivot) & (lane < width),
                |row| strand.at(row),
                #[inline(always)]
                |a, row| {
                    let row = strand.first_row + row;
                    let v = of_lane(a, pivot) * reflector.scale;
                    let below = if lane == pivot { v } else { (-v).mul_add(weight, a) };
                    let level = if lane == pivot { reflector.beta } else { a - weight };
                    let new = if row > pivot {
                        below
                    } else if row == pivot {
                        level
                    } else {
                        a
                    };
                    gather(&mut sum, new, row, pivot + 1);
                    new
                },
            );
        }

        let at_once = ROWS_AT_ONCE as u32;
        stride(strand.warp * at_once, strand.len, strand.warps * at_once, |first| {
            for row in first..(first + at_once).min(strand.len) {
                if lane < width {
                    let (found, number) = (*strand.at(row), strand.first_row + row);
                    let above = if number == lane { head } else { T::ZERO };
                    *element(&job.a, row) = if number > lane { T::ZERO } else { found };
                    *element(&job.v, row) = if number > lane { found } else { above };
                }
            }
        });
    }
}
