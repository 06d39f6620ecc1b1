//! What the macros assert about the signature of a kernel, and what they derive from it.

#![doc(hidden)]

mod fingerprint;
mod parameter;

pub use fingerprint::{Fingerprint, NotAllDeviceCopy, Probe, Types};
pub use parameter::{Parameter, Value, chunks_of, is_over_aligned};

/// What a kernel may declare by value. A launch asks for `DeviceCopy`, but a Rust-CUDA kernel
/// that only `cust` launches need not have it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}` by value",
    note = "it takes `&[T]`, `*const T`, `*mut T`, numbers, and `#[repr(C)]` types that derive `Clone`, `Copy` and `DeviceCopy`"
)]
pub trait ByValue {}

#[diagnostic::do_not_recommend]
impl<T: Copy> ByValue for T {}

pub const fn assert_by_value<T: ByValue>() {
    assert!(size_of::<T>() > 0, "a kernel cannot take a parameter of no size");
}

#[diagnostic::on_unimplemented(
    message = "a reduction's accumulator passes between threads, and `{Self}` is not `Send`",
    note = "accumulate plain values, such as numbers or a struct of them"
)]
pub trait Accumulator {}

#[diagnostic::do_not_recommend]
impl<T: Send> Accumulator for T {}

pub const fn assert_accumulator<T: Accumulator>() {}

#[diagnostic::on_unimplemented(
    message = "a parameter whose type is named `Index` must be `cuda_std::Index`, and this is `{Self}`",
    note = "call that type by another name here"
)]
pub trait IsIndex {}

impl IsIndex for crate::Index {}

pub const fn assert_index<T: IsIndex>() {}
