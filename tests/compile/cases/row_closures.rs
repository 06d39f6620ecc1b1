use core::cell::Cell;

use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};

#[rowwise]
pub fn reduces_in_a_closure(x: Row<f32>) -> impl Values<f32> {
    x.map(move |a| if a > 0.0 { x.reduce(a, f32::max) } else { a }) //~ cannot be shared between threads
}

#[rowwise]
pub fn reduces_in_an_operator(x: Row<f32>) -> f32 {
    let doubled = x.map(|a| a * 2.0);
    x.reduce(0.0, |a, _| doubled.reduce(a, f32::max)) //~ cannot be shared between threads
}

#[rowwise]
pub fn hides_a_row(x: Row<f32>) -> f32 {
    let hidden: &dyn Fn() -> f32 = &|| x.reduce(0.0, f32::max);
    x.map(|a| a + hidden()).reduce(0.0, f32::max) //~ cannot be shared between threads
}

#[rowwise]
pub fn locks_a_row(x: Row<f32>) -> f32 {
    let locked = std::sync::Mutex::new(x);
    x.map(|_| locked.lock().unwrap().get(0)).reduce(0.0, f32::max) //~ between threads
}

pub fn in_generic_code(x: impl Values<f32>) -> f32 {
    x.map(|a| x.reduce(a, f32::max)).reduce(0.0, f32::max) //~ cannot be shared between threads
}

#[rowwise]
pub fn leaks_through_a_cell(x: Row<f32>) -> f32 {
    let last = Cell::new(0.0);
    x.map(|a| last.replace(a)).reduce(0.0, f32::max); //~ cannot be shared between threads
    last.get()
}

#[rowwise]
pub fn leaks_through_a_variable(x: Row<f32>) -> f32 {
    let mut last = 0.0;
    x.map(|a| core::mem::replace(&mut last, a)).reduce(0.0, f32::max); //~ `&mut f32: Copy` is not satisfied
    last
}
