use core::cell::Cell;

use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};

thread_local! {
    static ROW: Cell<Option<Row<'static, f32>>> = const { Cell::new(None) };
    static SLICE: Cell<&'static [f32]> = const { Cell::new(&[]) };
}

#[rowwise]
pub fn keeps_a_row(x: Row<f32>) -> f32 {
    ROW.set(Some(x)); //~ borrowed data escapes
    0.0
}

#[rowwise]
pub fn keeps_a_slice(x: Row<f32>, table: &[f32]) -> f32 {
    SLICE.set(table); //~ borrowed data escapes
    0.0
}

#[rowwise] //~ borrowed data escapes
pub fn asks_for_ever(x: Row<'static, f32>) -> f32 {
    ROW.set(Some(x));
    0.0
}

#[rowwise]
pub fn gives_a_row_to_a_thread(x: Row<f32>) -> f32 {
    std::thread::scope(|scope| scope.spawn(move || x.get(0)).join().unwrap()) //~ between threads
}

#[rowwise]
pub fn returns_a_borrow(x: Row<f32>) -> impl Values<f32> {
    let first = x.get(0);
    x.map(|a| a - first) //~ may outlive
}
