//! An elementwise loop on the CPU. The kernel's own loop takes contiguous runs; whatever is not
//! contiguous goes through a buffer.

use std::cell::Cell;

use cuda_std::__private::{Cursor, Fault, Kind, MapKernel};
use smallvec::SmallVec;

use super::buffer::{Buffer, Strided, copy};
use super::tiles::Tiled;
use super::{fault_in, workers};
use crate::Result;
use crate::backend::plan::{MapPlan, volume};

/// The elements of a run: the buffers of all operands stay in the first-level cache.
const RUN: u64 = 1024;

/// The elements of a task: enough to outweigh waking a thread.
const TASK: u64 = 128 * RUN;

/// Rows at least this long are never joined into one run, so they need no buffer.
const LONG_ROW: u64 = 64;

/// # Safety
///
/// The plan must describe live memory that nothing else uses meanwhile, of the kernel's types.
pub unsafe fn map(kernel: &MapKernel, plan: &MapPlan) -> Result<()> {
    if let Some(body) = kernel.entry.thread {
        let (dimensions, params) = plan.clone().launch(kernel);
        // SAFETY: the caller's promise.
        return unsafe { super::launch(kernel.name, body, dimensions, &params) };
    }
    // SAFETY: the cursors describe that many contiguous elements of each port.
    let run = |cursors: &[Cursor], len, _: &Cell<_>| unsafe { (kernel.run)(cursors, len) };
    // SAFETY: the caller's promise.
    unsafe { walk(kernel.name, plan, |_| run) }
}

/// Hands every run of the loop to a function that `prepare` makes on each thread, given the length
/// of the longest run. The function gets a cursor for each port, the run's length, and the name
/// that a panic is blamed on, which it may change.
///
/// # Safety
///
/// The plan must describe live memory that nothing else uses meanwhile.
pub(super) unsafe fn walk<F: FnMut(&[Cursor], usize, &Cell<&'static str>)>(
    name: &'static str,
    plan: &MapPlan,
    prepare: impl Fn(usize) -> F + Sync,
) -> Result<()> {
    let total = volume(&plan.axes);
    let longest = total.min(RUN) as usize;
    let (tiled, threads) = (Tiled::new(plan), total.div_ceil(TASK));
    workers::spread(tiled.as_ref().map_or(threads, Tiled::count), threads as usize, &|tasks| {
        let mut tile = tiled.as_ref().map(Tiled::tile);
        let walker = Walker::new(tile.as_ref().map_or(plan, |tile| &tile.plan), longest);
        let (name, mut prepared) = (Cell::new(name), prepare(longest));
        let mut run = |cursors: &[Cursor], len| prepared(cursors, len, &name);
        // SAFETY: the caller's promise; tasks do not overlap.
        let walk = |task| unsafe {
            match &mut tile {
                None => walker.walk(plan, task * TASK, total.min((task + 1) * TASK), &mut run),
                Some(tile) => {
                    tile.load(task);
                    walker.walk(&tile.plan, 0, volume(&tile.plan.axes), &mut run);
                }
            }
        };
        Fault::catch(|| tasks.for_each(walk)).map_err(|fault| fault_in(name.get(), fault))
    })
}

/// It walks the plan that it was made for, or a tile with that plan's strides.
struct Walker {
    /// Whether a run may cross from one row into the next.
    joins_rows: bool,
    buffers: SmallVec<[Option<Buffer>; 4]>,
}

impl Walker {
    fn new(plan: &MapPlan, len: usize) -> Self {
        let &MapPlan { ref ports, inputs, ref axes } = plan;
        let joins_rows =
            axes[0].len < LONG_ROW && ports.iter().all(|port| port.kind != Kind::Index);
        let crossed = if joins_rows { &axes[..] } else { &axes[..1] };
        let buffer = |i: usize| {
            let mut stride = ports[i].kind.bytes() as i64;
            let contiguous = crossed.iter().all(|axis| {
                let expected = stride;
                stride *= axis.len as i64;
                axis.strides[i] == expected
            });
            // The vectorised loop steps aside when an input is the output, so that gets a copy too.
            let outputs = &ports[inputs..];
            let in_place =
                i < inputs && outputs.iter().any(|output| output.address == ports[i].address);
            (ports[i].kind.bytes() > 0 && (!contiguous || in_place))
                .then(|| Buffer::for_port(&ports[i], len))
        };
        Self { joins_rows, buffers: (0..ports.len()).map(buffer).collect() }
    }

    unsafe fn walk(
        &self,
        plan: &MapPlan,
        mut position: u64,
        end: u64,
        run: &mut dyn FnMut(&[Cursor], usize),
    ) {
        let &MapPlan { ref ports, inputs, ref axes } = plan;
        let mut cursors: SmallVec<[_; 12]> = ports.iter().map(|_| Cursor::default()).collect();
        while position < end {
            let row_left = if self.joins_rows { RUN } else { axes[0].len - position % axes[0].len };
            let len = RUN.min(row_left).min(end - position);
            let addresses = plan.addresses(position);
            for (i, (port, buffer)) in ports.iter().zip(&self.buffers).enumerate() {
                let address = buffer.as_ref().map_or(addresses[i], Buffer::address);
                cursors[i] = Cursor {
                    address,
                    extra: port.extra,
                    step: axes[0].strides[i],
                    ..Cursor::default()
                };
            }
            // SAFETY: each cursor now describes `len` contiguous elements, of memory or of a buffer.
            unsafe {
                (0..inputs).for_each(|i| self.exchange(plan, i, addresses[i], position, len));
                run(&cursors, len as usize);
                (inputs..ports.len())
                    .for_each(|i| self.exchange(plan, i, addresses[i], position, len));
            }
            position += len;
        }
    }

    /// Fills an input's buffer, or empties an output's, if the operand has one.
    unsafe fn exchange(&self, plan: &MapPlan, i: usize, mut address: u64, position: u64, len: u64) {
        let &MapPlan { ref ports, inputs, ref axes } = plan;
        let Some(buffer) = self.buffers[i].as_ref().filter(|_| !ports[i].scalar) else { return };
        let (bytes, step, row) = (ports[i].kind.bytes(), axes[0].strides[i], axes[0].len);
        let rows = axes.get(1).map_or((1, 0), |axis| (axis.len, axis.strides[i]));
        let (mut column, mut line, mut done) = (position % row, position / row % rows.0, 0);
        loop {
            let piece = (row - column).min(len - done);
            let (near, far) = (
                Strided(buffer.address() + done * bytes as u64, bytes as i64),
                Strided(address, step),
            );
            let (to, from) = if i < inputs { (near, far) } else { (far, near) };
            // SAFETY: the piece lies within one row, and within the buffer.
            unsafe { copy(to, from, bytes, piece as usize) };
            done += piece;
            if done == len {
                return;
            }
            (address, line) = match line + 1 < rows.0 {
                true => (address.wrapping_add_signed(rows.1 - step * column as i64), line + 1),
                false => (plan.addresses(position + done)[i], 0),
            };
            column = 0;
        }
    }
}
