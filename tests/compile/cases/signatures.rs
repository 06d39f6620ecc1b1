use cuda_std::prelude::*;

#[kernel]
pub unsafe fn returns() -> f32 { 1.0 } //~ a kernel returns nothing

#[kernel]
pub unsafe fn exclusive(x: &mut [f32]) {} //~ cannot take `&mut`

#[kernel]
pub unsafe fn forever(x: &'static [f32]) {} //~ cannot name the lifetime

#[kernel]
pub async fn later() {} //~ cannot be async

#[kernel]
pub fn sized<const N: usize>() {} //~ const parameters

#[kernel]
pub fn unlisted<T: Number>(x: T) {} //~ list the types of `T`

#[kernel]
pub fn opaque(x: impl Copy) {} //~ cannot take `impl Trait`

#[kernel(threads = 3)] //~ unknown option `threads`
pub fn misspelt() {}

#[elementwise]
pub unsafe fn risky(x: f32) -> f32 { x } //~ cannot be unsafe

#[elementwise]
pub fn silent(x: f32) {} //~ must return its result

#[reduction(reduce = |a, b| a + b)] //~ needs `identity`
pub fn total(x: f32) -> f32 { x }

#[derive(Clone, Copy, DeviceCopy)]
pub struct Loose(u8, f64); //~ add `#[repr(C)]`

#[derive(Clone, Copy, DeviceCopy)]
pub enum Untagged { Byte(u8), Wide(f64) } //~ or `#[repr(u8)]`

#[address_space(shared)]
static TILE: [f32; 4] = [0.0; 4]; //~ must be a `static mut`
