//! The built-in elementwise operations, reductions and generated arrays.

/// Evaluates a fallible expression once for each type, under the given alias.
macro_rules! for_types {
    ([$($type:ty),*], |$alias:ident| $body:expr) => {$({
        type $alias = $type;
        $body?;
    })*};
    (integers, $($rest:tt)*) => { for_types!([u8, i8, u16, i16, i32, u32, i64, u64], $($rest)*) };
    (floats, $($rest:tt)*) => { for_types!([cuprum::f16, cuprum::bf16, f32, f64], $($rest)*) };
}

mod catalog;
mod create;
mod elementwise;
mod errors;
mod random;
mod reductions;
mod same_bits;
mod standard;
mod value;
