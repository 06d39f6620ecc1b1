include!("accepted.rs");

use cuprum::Buffer;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Wrapped(f32);

#[derive(Clone, Copy)]
pub struct Address(*mut u8);

unsafe impl DeviceCopy for Address {}

#[elementwise] //~ cannot take a `&'static [Address]`
pub fn follow(addresses: &[Address]) -> u8 { 0 }

unsafe fn wrong(grid: Grid, x: &Buffer<f32>, y: &mut Buffer<f32>, wrapped: &Buffer<Wrapped>) {
    launch(scale, grid, (x, 2.0f32, &mut *y));
    launch(scale, grid, (wrapped, 2.0f32, &mut *y)); //~ error
    launch(scale, grid, (x, 2.0f32, x)); //~ Writes<f32>
    map(diff, (wrapped, wrapped)); //~ is not an #[elementwise] function
    Buffer::full(1, "text"); //~ cannot be copied to a device
}

fn elsewhere(addresses: Buffer<Address>) {
    std::thread::spawn(move || drop(addresses)); //~ between threads
}
