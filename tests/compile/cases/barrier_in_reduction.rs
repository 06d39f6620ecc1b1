use cuda_std::prelude::*;

#[inline(never)]
fn add(a: u32, b: u32) -> u32 {
    if a > b {
        thread::sync_threads();
    }
    a + b
}

#[reduction(identity = 0, reduce = add)]
pub fn total(x: u32) -> u32 {
    x
}
