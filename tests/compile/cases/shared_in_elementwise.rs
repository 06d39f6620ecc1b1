#![forbid(unsafe_code)]

use cuda_std::prelude::*;

#[address_space(shared)]
static mut NEVER_WRITTEN: &u32 = &0;

#[elementwise]
pub fn peek(x: u32) -> u32 {
    x + **NEVER_WRITTEN
}
