use cuda_std::prelude::*;
use cuda_std::row::Row;

#[rowwise]
pub fn stall(x: Row<u32>) -> u32 {
    if x.get(0) > 0 {
        thread::sync_threads();
    }
    0
}
