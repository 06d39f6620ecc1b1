use cuda_std::prelude::*;

#[kernel]
pub fn owning(x: Vec<f32>) {} //~ cannot take `Vec<f32>` by value

#[kernel]
pub fn text(x: &str) {} //~ `str`

#[kernel] //~ a parameter of no size
pub fn empty(x: ()) {}

#[elementwise]
pub fn mistyped(x: f32) -> f32 {
    x + 1 //~ cannot add
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C, align(32))]
pub struct Aligned(u8);

#[kernel] //~ `in_place` cannot read a #[grid_constant] that is aligned to more than 16
pub fn in_place(#[grid_constant] x: &Aligned) {}

#[derive(Clone, Copy, DeviceCopy)] //~ `&'static u8` cannot be copied to a device
#[repr(u8)]
pub enum Borrowing { Byte(&'static u8) }

#[reduction(identity = None, reduce = |a, b| a.or(b), finish = |_| 0, output = u8)]
pub fn racy(x: u8) -> Option<&'static core::cell::RefCell<u8>> { None } //~ is not `Send`

#[reduction(T = [u8], identity = None, reduce = |a, b| a.or(b), finish = |_| 0, output = u8)]
pub fn pointing<T: Number>(x: T) -> Option<*mut T> { None } //~ is not `Send`

mod shadowed {
    type Index = u32;

    #[cuda_std::elementwise]
    pub fn offset(x: u32, i: Index) -> u32 { x + i } //~ must be `cuda_std::Index`

    #[cuda_std::reduction(identity = 0, reduce = |a, b| a + b)]
    pub fn total(x: u32, i: Index) -> u32 { x + i } //~ must be `cuda_std::Index`
}
