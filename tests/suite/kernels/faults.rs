//! Kernels that panic or print, or that break the rules of shared memory and barriers.

use cuda_std::prelude::*;

/// The line on which [`gather`] can panic.
pub const INDEXING_LINE: u32 = line!() + 6;

#[kernel]
pub unsafe fn gather(values: &[f32], indices: &[u32], out: *mut f32) {
    let i = thread::index_1d() as usize;
    // SAFETY: `out` has an element for each thread.
    unsafe { *out.add(i) = values[indices[i] as usize] }
}

#[kernel]
pub fn panic_while_others_wait() {
    thread::sync_threads();
    assert!(thread::thread_idx_y() != 2 || thread::thread_idx_x() != 5, "not {}", "here");
    thread::sync_threads();
}

#[elementwise]
pub fn positive(x: f32) -> f32 {
    assert!(x > 0.0, "{x} is not positive");
    x
}

#[reduction(identity = 0.0, reduce = |a, b| a + b)]
pub fn sum_of_positive(x: f32) -> f32 {
    positive::call(x)
}

/// Fusing it could repeat its line, or lose it.
#[elementwise]
pub fn announce(x: u32) -> u32 {
    println!("an element");
    x
}

/// The faults that [`planted`] can commit.
pub mod fault {
    pub const NONE: u32 = 0;
    pub const READ_AFTER_WRITE: u32 = 1;
    pub const WRITE_AFTER_READ: u32 = 2;
    pub const WRITE_AFTER_WRITE: u32 = 3;
    pub const ACROSS_WARPS: u32 = 4;
    pub const UNWRITTEN: u32 = 5;
    pub const OUT_OF_RANGE: u32 = 6;
    pub const EARLY_RETURN: u32 = 7;
    pub const TWO_BARRIERS: u32 = 8;
    pub const DEADLOCK: u32 = 9;
}

/// For a block of 64 threads on the CPU device, where none of the faults does harm.
#[kernel]
pub unsafe fn planted(fault: u32) {
    let (tile, own) = (shared![u32; 65], thread::thread_idx_x() as usize);
    // SAFETY: the CPU device checks every index, and runs one thread of a block at a time.
    unsafe {
        tile.write(own, 0);
        warp::sync_warp(warp::FULL_MASK);
        tile.read(own ^ if fault == fault::ACROSS_WARPS && own == 40 { 32 } else { 1 });
        thread::sync_threads();
        match (fault, own) {
            (fault::READ_AFTER_WRITE | fault::WRITE_AFTER_WRITE, 3) => tile.write(0, 1),
            (fault::WRITE_AFTER_READ | fault::WRITE_AFTER_WRITE, 9) => tile.write(0, 2),
            (fault::READ_AFTER_WRITE, 9) | (fault::WRITE_AFTER_READ, 3) => _ = tile.read(0),
            (fault::UNWRITTEN, 9) => _ = tile.read(64),
            (fault::OUT_OF_RANGE, 9) => tile.write(65, 1),
            (fault::EARLY_RETURN, 9) => return,
            (fault::TWO_BARRIERS, 9) => return thread::sync_threads(),
            (fault::DEADLOCK, 9) => warp::sync_warp(warp::FULL_MASK),
            _ => {}
        }
        thread::sync_threads();
    }
}
