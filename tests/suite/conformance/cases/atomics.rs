//! The values that atomics of each width and ordering give, in each kind of memory.

use core::hint::black_box;
use core::sync::atomic::Ordering::{self, *};
use core::sync::atomic::*;

use cuda_std::{shared_array, thread};

use super::record::{Operands, Record};

kernel_of_cases!(atomic_cases);

macro_rules! updates {
    ($operands:ident, $record:ident, $order:ident, $cell:ident: $($atomic:ident $type:ident),*) => {$({
        let (a, b) = $operands.pair::<$type>();
        // SAFETY: the cell is aligned, and this thread's own. Narrow atomics get a place inside a word.
        let x = unsafe { $atomic::from_ptr($cell.cast::<$type>().add(1)) };
        let reading = if matches!($order, Release | AcqRel) { Acquire } else { $order };
        x.store(a, if matches!($order, Acquire | AcqRel) { Release } else { $order });
        cases!($record, (a, b, $order):
            x.fetch_add(b, $order), x.fetch_sub(a, $order), x.fetch_max(a, $order), x.fetch_xor(b, $order),
            x.fetch_min(b, $order), x.fetch_nand(a, $order), x.fetch_and(b, $order), x.fetch_or(a, $order),
            x.swap(b, $order), x.compare_exchange(a, 7, $order, reading), x.compare_exchange(b, a, $order, Relaxed),
            x.fetch_update($order, reading, |old| old.checked_add(b)), x.load(reading),
            // SAFETY: as above.
            unsafe { $cell.cast::<[u64; 2]>().read() },
        );
    })*};
}

#[inline(never)]
fn each_width(operands: &Operands, record: &mut Record, order: Ordering, cell: *mut u128) {
    // SAFETY: the cell is this thread's own.
    unsafe { cell.write(u128::MAX / 3) };
    updates!(operands, record, order, cell:
        AtomicU8 u8, AtomicI8 i8, AtomicU16 u16, AtomicI16 i16, AtomicU32 u32, AtomicI32 i32,
        AtomicU64 u64, AtomicI64 i64, AtomicUsize usize);
}

pub fn cases(operands: &Operands, record: &mut Record) {
    let mut on_stack = 0;
    let in_block = match cfg!(target_os = "cuda") {
        true => shared_array![u128; 32].wrapping_add(thread::thread_idx_x() as usize),
        false => &raw mut on_stack,
    };
    for cell in [record.scratch(), in_block, &raw mut on_stack] {
        for order in [Relaxed, Acquire, Release, AcqRel, SeqCst] {
            each_width(operands, record, black_box(order), black_box(cell));
        }
    }

    // The compiler knows that these are on the stack.
    let (a, b) = operands.pair::<u32>();
    let both = [AtomicU32::new(a), AtomicU32::new(b)];
    let (x, flag) = (&both[a as usize % 2], AtomicBool::new(a < b));
    let mut words = [a, b];
    let (first, pointer) = (words.as_mut_ptr(), AtomicPtr::new(words.as_mut_ptr()));
    cases!(record, (a, b):
        x.compare_exchange(a, 3, SeqCst, SeqCst), x.fetch_add(b, Relaxed), both[0].load(Acquire),
        flag.fetch_not(AcqRel), flag.fetch_nand(b > 9, SeqCst), flag.compare_exchange(true, false, Acquire, Relaxed),
        pointer.fetch_ptr_add(1, AcqRel) == first, pointer.swap(first, Release).addr() - first.addr(),
    );
    for order in [Acquire, Release, AcqRel, SeqCst] {
        fence(order);
        compiler_fence(order);
    }
}
