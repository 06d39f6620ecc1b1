use cuda_std::prelude::*;
use cuda_std::row::Row;

#[address_space(shared)]
static mut UNWRITTEN: &u32 = &0;

#[rowwise]
pub fn peek(x: Row<u32>) -> u32 {
    x.get(0) + **UNWRITTEN
}
