use core::cell::Cell;

use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};

#[rowwise]
pub fn reference_to_the_stack(x: Row<f32>) -> f32 {
    let own = x.get(0);
    *x.map(|_| &0.0).reduce(&own, |a, _| a) //~ `own` does not live long enough
}

#[rowwise]
pub fn reference_into_an_argument(x: Row<u32>, table: &[f32]) -> f32 {
    *x.map(|i| &table[i as usize]).reduce(&0.0, |a, _| a) //~ must outlive `'static`
}

#[rowwise]
pub fn pointer(x: Row<u32>) -> u64 {
    x.map(|a| &raw const a).reduce(core::ptr::null(), |_, b| b) as u64 //~ cannot be sent between threads
}

#[rowwise]
pub fn cell(x: Row<u32>) -> u32 {
    let cells = x.map(|_| None::<&'static Cell<u32>>);
    cells.inclusive_scan(None, |a, _| a); //~ cannot be shared between threads
    0
}

#[rowwise]
pub fn owner(x: Row<u32>) -> u32 {
    x.map(Box::new); //~ `Box<u32>: Copy` is not satisfied
    0
}
