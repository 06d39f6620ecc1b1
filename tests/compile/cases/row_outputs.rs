use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};

#[rowwise]
pub fn returns_nothing(x: Row<f32>) {} //~ must return its result

#[rowwise]
pub fn returns_early(x: Row<f32>) -> impl Values<f32> { //~ `(): cuprum_std::row::Values<f32>`
    if x.is_empty() {
        return;
    }
    x //~ mismatched types
}

#[rowwise]
pub fn returns_too_few(x: Row<f32>) -> impl Values<f32> { //~ Values<f32>
    [1.0f32; 3]
}

#[rowwise]
pub fn returns_an_iterator(x: Row<f32>) -> impl Iterator<Item = f32> {} //~ returns `impl Values<T>`

#[rowwise]
pub fn takes_a_slice_to_write(x: Row<f32>, out: &mut [f32]) -> f32 {} //~ cannot take `&mut`

#[rowwise]
pub fn takes_a_pointer(x: Row<f32>, out: *mut f32) -> f32 { 0.0 } //~ Element

#[rowwise]
pub unsafe fn demands_a_promise(x: Row<f32>) -> f32 {} //~ cannot be unsafe

#[rowwise]
pub fn takes_no_row(x: f32) -> f32 {} //~ at least one `Row<T>`
