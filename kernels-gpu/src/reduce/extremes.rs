//! The least and the greatest element, and where they are.
//!
//! The half types are widened once, as they are read, rather than for each comparison.

use cuda_std::prelude::*;

#[reduction(
    T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64],
    _others = [Bool],
    identity = Element::HIGHEST,
    reduce = Element::minimum,
    finish = |least| least.cast(),
    output = T,
)]
pub fn min<T: Number>(x: T) -> T::Wide {
    x.cast()
}

#[reduction(
    T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64],
    _others = [Bool],
    identity = Element::LOWEST,
    reduce = Element::maximum,
    finish = |greatest| greatest.cast(),
    output = T,
)]
pub fn max<T: Number>(x: T) -> T::Wide {
    x.cast()
}

/// The better of two values with their positions, or the earlier if neither is. NaN is better than
/// any number.
#[inline(always)]
fn winner<T: Element, P: Copy + Ord>(
    a: (T, P),
    b: (T, P),
    no_better: impl Fn(T, T) -> bool,
) -> (T, P) {
    let holds_against = |x: T, y: T| no_better(y, x) | x.is_nan();
    let keep = holds_against(a.0, b.0) & (!holds_against(b.0, a.0) | (a.1 < b.1));
    (if keep { a.0 } else { b.0 }, if keep { a.1 } else { b.1 })
}

macro_rules! positions {
    ($($name:ident: $position:ty, $worst:ident, $no_better:tt;)*) => {$(
        #[reduction(
            T = numbers,
            _others = [Bool, Widened],
            identity = (Element::$worst, <$position>::MAX),
            reduce = |a, b| winner(a, b, |x, y| x $no_better y),
            finish = |(_, position)| position.cast(),
            output = u64,
        )]
        pub fn $name<T: Number>(x: T, index: Index) -> (T::Wide, $position) {
            (x.cast(), index.get() as $position)
        }
    )*};
}

// With 64-bit positions the comparisons, not memory, set the pace.
positions! {
    argmin: u32, HIGHEST, >=;
    argmax: u32, LOWEST, <=;
    long_argmin: u64, HIGHEST, >=;
    long_argmax: u64, LOWEST, <=;
}
