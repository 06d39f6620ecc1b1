//! Parameters and names that are awkward for the macros.

use cuda_std::prelude::*;

/// It could borrow, as a scene in Rust-CUDA does.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct View<'a> {
    pub value: u32,
    pub rest: core::marker::PhantomData<&'a [u32]>,
}

// SAFETY: one number.
unsafe impl DeviceCopy for View<'static> {}

#[kernel]
pub unsafe fn add_views(
    one: &View,
    many: &[View<'_>],
    by_value: View,
    #[grid_constant] in_place: &View,
    pointer: *const View,
    out: *mut View,
) {
    let total = one.value + many[1].value + by_value.value + in_place.value;
    // SAFETY: each pointer has a value.
    unsafe { (*out).value = total + (*pointer).value }
}

#[elementwise]
pub fn value_of_view(views: &[View], at: Index) -> u32 {
    views[at.get()].value
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C, align(32))]
pub struct Aligned(pub [u32; 9]);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C, align(256))]
pub struct VeryAligned(pub u8, pub u64);

#[kernel]
pub unsafe fn echo_aligned(byte: u8, first: Aligned, second: VeryAligned, out: *mut [u64; 5]) {
    let entry = first.0[thread::block_dim_x() as usize];
    let misalignment = core::hint::black_box(&raw const second).addr() % 256;
    // SAFETY: `out` has a value.
    unsafe { *out = [byte.into(), entry.into(), second.0.into(), second.1, misalignment as u64] }
}

/// As in many Rust-CUDA crates, the GPU's compilation does not see the trait.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "cuda"), derive(DeviceCopy))]
#[repr(C)]
pub struct HostOnly(pub u32);

#[kernel]
pub unsafe fn unwrap_host_only(value: HostOnly, out: *mut u32) {
    // SAFETY: `out` has an element.
    unsafe { *out = value.0 }
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Record(pub f32);

pub type Number = f32;
pub type Entry = Record;

/// Other modules define the same functions, for other types.
#[macro_export]
macro_rules! aliased_kernels {
    () => {
        #[cuda_std::kernel]
        pub unsafe fn double_number(x: *mut Number) {
            // SAFETY: `x` has an element.
            unsafe { *x += *x }
        }

        #[cuda_std::kernel]
        pub unsafe fn double_entry(x: *mut Entry) {
            // SAFETY: `x` has a value.
            unsafe { (*x).0 += (*x).0 }
        }

        #[cuda_std::elementwise]
        pub fn first_entry(entries: &[Entry]) -> f64 {
            entries[0].0.into()
        }
    };
}

aliased_kernels!();

pub mod halve {
    #[cuda_std::elementwise(T = [f32, i32])]
    pub fn halve<T: cuda_std::Number>(x: T) -> T {
        x / (T::ONE + T::ONE)
    }
}

pub use halve::halve;

/// No import clashes with this one, so its name is a type everywhere.
pub mod quarter {
    use super::halve;

    #[cuda_std::elementwise]
    pub fn quarter(x: f32) -> f32 {
        halve::call(halve::call(x))
    }
}
