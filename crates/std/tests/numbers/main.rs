//! The number traits and `math`, against `std`, `half` and exact arithmetic.

mod accuracy;
mod casts;
mod float_ext;
mod floats;
mod integers;
mod reference;

use cuprum_std::number::Element;

/// A fixed, well-mixed sequence of 64-bit patterns.
fn patterns(count: u64) -> impl Iterator<Item = u64> + Clone {
    (0..count).map(|i| {
        let spread = i.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (spread ^ (spread >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    })
}

/// Equality that tells the zeros apart and takes all NaNs as one.
fn same<T: Element>(x: T, y: T) -> bool {
    let (wide_x, wide_y) = (x.cast::<f64>(), y.cast::<f64>());
    (wide_x.is_nan() && wide_y.is_nan()) || (x == y && wide_x.to_bits() == wide_y.to_bits())
}

macro_rules! assert_same {
    ($actual:expr, $expected:expr, $input:expr) => {{
        let (actual, expected) = ($actual, $expected);
        assert!(crate::same(actual, expected), "{:?} gave {actual:?}, not {expected:?}", $input);
    }};
}
use assert_same;
