//! A pass of a reduction on the CPU, in the order that the GPU's threads would take.
//!
//! Each lane of each sharing thread becomes a *slot* with one accumulator for every output of a
//! strip. The kernel's own loop then runs either over slots, for one output, or over the strip.

use cuda_std::__private::{Cursor, Fault, MAX_OPERANDS};
use smallvec::SmallVec;

use super::buffer::{Buffer, Strided, copy, transpose};
use super::{fault_in, workers};
use crate::Result;
use crate::backend::plan::{Axis, ReducePlan, seek, volume};

/// The accumulators in use at once where a strip is read in place: enough for runs that the
/// processor prefetches, and few enough for the second-level cache.
const ACCUMULATORS: u64 = 16_384;

/// The outputs of a strip that is gathered from short rows. Each row is visited once for every
/// element, so all of them have to stay in the first-level cache.
const GATHERED: u64 = 256;

/// The elements of a task: enough to outweigh waking a thread.
const TASK: u64 = 1 << 17;

/// Runs shorter than this cost more to start than to finish.
const SHORT_RUN: u64 = 64;

/// # Safety
///
/// The plan must describe live memory that nothing else uses meanwhile.
pub unsafe fn reduce(plan: &ReducePlan) -> Result<()> {
    if let Some(body) = plan.pass.entry.thread {
        let (dimensions, params) = plan.launch();
        // SAFETY: the caller's promise.
        return unsafe { super::launch(plan.kernel.name, body, dimensions, &params) };
    }
    let lanes = if plan.along { plan.pass.lanes as u64 } else { 1 };
    let slots = lanes << plan.sharer_bits;
    let outputs = plan.kept[0].len;
    let over_outputs = outputs >= 8 && (!plan.along || slots.min(plan.reduced[0].len) < SHORT_RUN);
    let widest = if plan.along { GATHERED } else { (ACCUMULATORS / slots).max(SHORT_RUN) };
    let width = if over_outputs { outputs.min(widest) } else { 1 };

    let row_strips = outputs.div_ceil(width);
    let strips = row_strips * volume(&plan.kept[1..]);
    let (jobs, task_jobs) = (strips * plan.chunks, TASK.div_ceil(width * lanes * plan.chunk_items));
    workers::spread(jobs.div_ceil(task_jobs), usize::MAX, &|tasks| {
        let folder = Folder::new(plan, lanes, slots, width);
        let jobs = tasks.flat_map(|task| task * task_jobs..jobs.min((task + 1) * task_jobs));
        let fold = || {
            for job in jobs {
                let (chunk, strip) = (job / strips, job % strips);
                let (row, first) = (strip / row_strips, strip % row_strips * width);
                // SAFETY: the caller's promise; jobs write apart.
                unsafe { folder.fold(chunk, row * outputs + first, width.min(outputs - first)) };
            }
        };
        Fault::catch(fold).map_err(|fault| fault_in(plan.kernel.name, fault))
    })
}

type Addresses = [u64; MAX_OPERANDS];

struct Folder<'a> {
    plan: &'a ReducePlan,
    lanes: u64,
    slots: u64,
    totals: Buffer,
    buffers: SmallVec<[Buffer; 4]>,
}

impl<'a> Folder<'a> {
    fn new(plan: &'a ReducePlan, lanes: u64, slots: u64, width: u64) -> Self {
        let totals = Buffer::new((slots * width) as usize * plan.kernel.accumulator_bytes);
        let strips = if plan.along { slots.min(plan.reduced[0].len).max(1) } else { 1 };
        let longest = slots.max(strips * width) as usize;
        let buffers = plan.ports.iter().map(|port| Buffer::for_port(port, longest)).collect();
        Self { plan, lanes, slots, totals, buffers }
    }

    fn total(&self, index: u64) -> *mut u8 {
        (self.totals.address() + index * self.plan.kernel.accumulator_bytes as u64) as *mut u8
    }

    /// Reduces one chunk of the `width` outputs from `first` on.
    unsafe fn fold(&self, chunk: u64, first: u64, width: u64) {
        let (plan, lanes) = (self.plan, self.lanes);
        let (operands, row) = (plan.ports.len(), &plan.reduced[0]);
        let mut origin = [0; MAX_OPERANDS];
        origin.iter_mut().zip(&plan.ports).for_each(|(address, port)| *address = port.address);
        seek(&mut origin[..operands], &plan.kept, first);

        let all_step = |axis: &Axis, elements: u64| {
            let mut inputs = plan.ports[..operands - 1].iter().zip(&axis.strides);
            inputs.all(|(port, &step)| {
                port.is_streamed() && step == port.kind.bytes() as i64 * elements as i64
            })
        };
        // The strips of consecutive slots then form one run, as their accumulators do.
        let strips_adjoin = all_step(&plan.kept[0], 1) && all_step(row, width);
        let rows_are_dense = plan.along && all_step(row, 1);

        let (start, row_items) = (chunk * plan.chunk_items, row.len.div_ceil(lanes));
        let (mut item, end) = (start, plan.items.min(start + plan.chunk_items));
        // SAFETY: every run stays inside its row, its chunk and the slots.
        unsafe {
            (plan.kernel.start)(self.total(0), (self.slots * width) as usize);
            while item < end {
                let (column, slot) = (item % row_items, (item - start) * lanes % self.slots);
                let items = (row_items - column).min((self.slots - slot) / lanes).min(end - item);
                let len = (items * lanes).min(row.len - column * lanes);
                let mut at = origin;
                seek(
                    &mut at[..operands],
                    &plan.reduced,
                    item / row_items * row.len + column * lanes,
                );
                if width == 1 {
                    self.absorb(slot, &at, row, len);
                } else if strips_adjoin {
                    self.absorb(slot * width, &at, &plan.kept[0], len * width);
                } else if rows_are_dense {
                    self.absorb_transposed(slot, &at, len, width);
                } else {
                    for slot in slot..slot + len {
                        self.absorb(slot * width, &at, &plan.kept[0], width);
                        (0..operands)
                            .for_each(|i| at[i] = at[i].wrapping_add_signed(row.strides[i]));
                    }
                }
                item += items;
            }
            for level in (0..self.slots.ilog2()).rev() {
                let upper =
                    Cursor { address: self.total(width << level) as u64, ..Cursor::default() };
                (plan.kernel.combine.absorb)(self.total(0), &[upper], (width << level) as usize);
            }
            self.emit(origin[operands - 1] + chunk * plan.chunk_stride(), width as usize);
        }
    }

    /// Folds `len` elements along `axis` into the accumulators from `first` on.
    unsafe fn absorb(&self, first: u64, at: &Addresses, axis: &Axis, len: u64) {
        let inputs = self.plan.pass.inputs.len();
        let cursor = |i: usize| {
            let (port, step) = (&self.plan.ports[i], axis.strides[i]);
            let (bytes, buffer) = (port.kind.bytes(), self.buffers[i].address());
            let direct = bytes == 0 || step == bytes as i64;
            if !direct && !port.scalar {
                // SAFETY: the run exists, and the buffer holds the longest.
                unsafe {
                    copy(Strided(buffer, bytes as i64), Strided(at[i], step), bytes, len as usize)
                };
            }
            Cursor {
                address: if direct { at[i] } else { buffer },
                extra: port.extra,
                step,
                ..Cursor::default()
            }
        };
        // SAFETY: each cursor describes `len` contiguous elements.
        let run = |cursors: &[Cursor]| unsafe {
            (self.plan.pass.absorb)(self.total(first), cursors, len as usize)
        };
        match inputs {
            1 => run(&[cursor(0)]),
            _ => run(&(0..inputs).map(cursor).collect::<SmallVec<[_; 4]>>()),
        }
    }

    /// Folds `len` adjacent elements for each of `width` outputs into the slots from `slot` on.
    unsafe fn absorb_transposed(&self, slot: u64, at: &Addresses, len: u64, width: u64) {
        let (plan, rows, columns) = (self.plan, width as usize, len as usize);
        let cursor = |i: usize| {
            let (address, bytes) = (self.buffers[i].address(), plan.ports[i].kind.bytes());
            let from = Strided(at[i], plan.kept[0].strides[i]);
            // SAFETY: the rows exist, and the buffer holds a strip for each slot that a row fills.
            // They are elements: partial results run along the rows of a single output only.
            unsafe { transpose(address, from, bytes, rows, columns) };
            Cursor { address, ..Cursor::default() }
        };
        let cursors: SmallVec<[_; 4]> = (0..plan.pass.inputs.len()).map(cursor).collect();
        // SAFETY: each cursor describes that many contiguous elements.
        unsafe { (plan.pass.absorb)(self.total(slot * width), &cursors, rows * columns) };
    }

    /// Writes the first slot's accumulators out, finished unless another pass follows.
    unsafe fn emit(&self, address: u64, width: usize) {
        let (plan, output) = (self.plan, self.plan.ports.len() - 1);
        let (bytes, finished) = (plan.ports[output].kind.bytes(), self.buffers[output].address());
        let from = if plan.chunks > 1 { self.totals.address() } else { finished };
        // SAFETY: both buffers hold `width` values, and as many outputs lie at `address`.
        unsafe {
            if plan.chunks == 1 {
                (plan.kernel.finish)(
                    self.total(0),
                    finished as *mut u8,
                    width,
                    plan.count as usize,
                );
            }
            copy(
                Strided(address, plan.kept[0].strides[output]),
                Strided(from, bytes as i64),
                bytes,
                width,
            );
        }
    }
}
