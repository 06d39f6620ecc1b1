//! What the macros assert about the signature of a kernel.

/// What a kernel may declare by value. A launch asks for `DeviceCopy`, but a Rust-CUDA kernel
/// that only `cust` launches need not have it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}` by value",
    note = "it takes `&[T]`, `*const T`, `*mut T`, numbers, and `#[repr(C)]` structs that derive `Clone`, `Copy` and `DeviceCopy`"
)]
pub trait ByValue {}

#[diagnostic::do_not_recommend]
impl<T: Copy> ByValue for T {}

pub const fn assert_by_value<T: ByValue>() {
    assert!(size_of::<T>() > 0, "a kernel cannot take a parameter of no size");
}

pub const fn assert_sized<T>() {}

#[diagnostic::on_unimplemented(
    message = "a parameter whose type is named `Index` must be `cuda_std::Index`, and this is `{Self}`",
    note = "call that type by another name here"
)]
pub trait IsIndex {}

impl IsIndex for crate::Index {}

pub const fn assert_index<T: IsIndex>() {}
