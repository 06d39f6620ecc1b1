//! Sorting and selecting on the CPU. A key and its index together are unique, so an unstable sort
//! gives the kernels' results.

use std::ops::Range;

use cuprum_kernels::sort::key::Order;
use rayon::slice::ParallelSliceMut;

use super::rows::{Outputs, Rows};
use crate::Result;
use crate::array::Untyped;
use crate::backend::cpu::memory::vec_with_capacity;
use crate::backend::cpu::workers;
use crate::runtime::work::{self, Work};

/// The elements that are worth a task, and that are worth sharing one row among threads for.
const TASK: usize = 1 << 14;

/// A key above its element's index.
type Entry = u128;

/// Rows of elements, as work can hold them.
#[derive(Clone, Copy)]
struct Table {
    address: u64,
    count: usize,
    len: usize,
    width: usize,
    order: Order,
}

impl Table {
    fn of(rows: &Rows) -> Self {
        let (address, width) = (rows.elements.address(), rows.dtype().size());
        Self { address, count: rows.count(), len: rows.len(), width, order: rows.order }
    }

    /// Evaluates `visit` for each row, with its entries in the order of their indices.
    ///
    /// # Safety
    ///
    /// The elements must be readable.
    unsafe fn each_row(self, visit: &(dyn Fn(usize, &mut [Entry]) + Sync)) -> Result<()> {
        let per_task = TASK.div_ceil(self.len);
        let rows_of = |task: u64| -> Range<usize> {
            task as usize * per_task..self.count.min((task as usize + 1) * per_task)
        };
        workers::spread(self.count.div_ceil(per_task) as u64, usize::MAX, &|tasks| {
            let mut entries = vec_with_capacity(self.len)?;
            for row in tasks.flat_map(rows_of) {
                // SAFETY: the caller's promise.
                let key = |index| unsafe { self.key(row * self.len + index) };
                entries.clear();
                entries.extend((0..self.len).map(|i| Entry::from(key(i)) << 64 | i as Entry));
                visit(row, &mut entries);
            }
            Ok(())
        })
    }

    /// # Safety
    ///
    /// The element must be readable.
    unsafe fn key(self, at: usize) -> u64 {
        let Self { address, order, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            match self.width {
                1 => order.key(*(address as *const u8).add(at)).into(),
                2 => order.key(*(address as *const u16).add(at)).into(),
                4 => order.key(*(address as *const u32).add(at)).into(),
                _ => order.key(*(address as *const u64).add(at)),
            }
        }
    }

    /// Copies the element of `row` that `entry` stands for to position `at` of another array.
    ///
    /// # Safety
    ///
    /// Both elements must exist, and nothing else may use the second.
    unsafe fn copy(self, row: usize, entry: Entry, to: u64, at: usize) {
        let from = row * self.len + entry as u64 as usize;
        macro_rules! copy {
            ($word:ty) => {
                *(to as *mut $word).add(at) = *(self.address as *const $word).add(from)
            };
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self.width {
                1 => copy!(u8),
                2 => copy!(u16),
                4 => copy!(u32),
                _ => copy!(u64),
            }
        }
    }
}

impl Rows {
    pub fn sort_on_cpu(&self, outputs: Outputs<'_>) -> Result<()> {
        let (table, [values, indices]) = (Table::of(self), outputs.addresses());
        let sort_row = move |row: usize, entries: &mut [Entry]| {
            match (table.count == 1 && table.len > TASK).then(workers::pool).flatten() {
                Some(pool) => pool.install(|| entries.par_sort_unstable()),
                None => entries.sort_unstable(),
            }
            for (at, &entry) in (row * table.len..).zip(&*entries) {
                if values != 0 {
                    // SAFETY: the outputs have the rows' shape, and each row has one thread.
                    unsafe { table.copy(row, entry, values, at) };
                }
                if indices != 0 {
                    // SAFETY: likewise.
                    unsafe { *(indices as *mut u64).add(at) = entry as u64 };
                }
            }
        };
        // SAFETY: work runs only while its memory is held.
        let work = Work::cpu("sort", move || unsafe { table.each_row(&sort_row) });
        // SAFETY: it uses exactly those arrays, and the outputs are new.
        unsafe { work::submit(self.device(), &outputs.accesses(&self.elements), work) }
    }

    /// Fills `picks` as [`Select`](cuprum_kernels::sort::select::Select) describes them.
    pub fn select_on_cpu(&self, rank: usize, picks: &Untyped) -> Result<()> {
        let (table, to) = (Table::of(self), picks.address());
        let select = move |row: usize, entries: &mut [Entry]| {
            let (_, &mut ranked, later) = entries.select_nth_unstable(rank);
            let (next, last) = (later.iter().min(), later.iter().max());
            for (which, entry) in [None, next, last].into_iter().enumerate() {
                // SAFETY: there are three picks for each row, which has one thread.
                unsafe { table.copy(row, *entry.unwrap_or(&ranked), to, 3 * row + which) };
            }
        };
        // SAFETY: work runs only while its memory is held.
        let work = Work::cpu("select", move || unsafe { table.each_row(&select) });
        // SAFETY: it uses exactly those arrays, and the picks are new.
        unsafe { work::submit(self.device(), &[self.elements.read(), picks.overwrite()], work) }
    }
}
