//! The element types, and the traits that generic kernels are written against.
//!
//! | Trait | Types |
//! |---|---|
//! | [`Element`] | `bool`, the integers of 8 to 64 bits, `f16`, `bf16`, `f32`, `f64` |
//! | [`Number`] | all but `bool` |
//! | [`Bits`] | `bool` and the integers |
//! | [`Integer`] | the integers |
//! | [`Float`] | `f16`, `bf16`, `f32`, `f64` |
//! | [`Component`] | `f32`, `f64` |
//! | [`AnyElement`], [`AnyNumber`], [`AnyFloat`] | those of the trait without `Any`, and [`Complex`](crate::Complex) of a component |
//!
//! Every method of these traits gives the same bits on the CPU and on the GPU, NaN payloads aside.
//! On a concrete type, Rust prefers that type's own method of the same name; the functions of
//! [`math`](crate::math) always call the one defined here.

mod arithmetic;
mod complex;
mod convert;
mod dtype;
mod element;
mod float;
mod integer;
mod portable;

pub use arithmetic::Number;
pub use complex::{AnyElement, AnyFloat, AnyNumber, Component};
pub use dtype::DType;
pub use element::Element;
pub use float::Float;
pub use integer::{Bits, Integer};
#[doc(hidden)]
pub use portable::Portable;
