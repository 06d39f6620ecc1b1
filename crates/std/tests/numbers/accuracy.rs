//! The bounds of docs/accuracy.md.

use cuprum_std::math;
use cuprum_std::number::{DType, Element, Float};
use half::{bf16, f16};

use crate::patterns;

/// Half a unit for rounding to a half type, and a little for the error of the f32 function.
const HALF_BOUND: f64 = 0.501;

/// The error of `actual` in units of the last place of `exact` as a `T`. A wrong zero, infinity,
/// NaN or sign is an infinite error.
fn ulps<T: Float>(actual: T, exact: f64) -> f64 {
    let (digits, least_normal) = match T::DTYPE {
        DType::F16 => (f16::MANTISSA_DIGITS, f16::MIN_POSITIVE.to_f64()),
        DType::BF16 => (bf16::MANTISSA_DIGITS, bf16::MIN_POSITIVE.to_f64()),
        DType::F32 => (f32::MANTISSA_DIGITS, f32::MIN_POSITIVE.into()),
        _ => (f64::MANTISSA_DIGITS, f64::MIN_POSITIVE),
    };
    let rounded = exact.cast::<T>();
    if exact == 0.0 || !rounded.is_finite() || !actual.is_finite() {
        return if crate::same(actual, rounded) { 0.0 } else { f64::INFINITY };
    }
    let actual = actual.cast::<f64>();
    if actual.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    let binade = f64::from_bits(exact.abs().max(least_normal).to_bits() >> 52 << 52);
    (actual - exact).abs() / binade * (1u64 << (digits - 1)) as f64
}

fn check<T: Float>(
    inputs: impl Iterator<Item = T>,
    function: impl Fn(T) -> T,
    reference: impl Fn(f64) -> f64,
    bound: f64,
) {
    let errors = inputs.map(|x| (ulps(function(x), reference(x.cast())), x));
    let (error, x) = errors.reduce(|a, b| if b.0 > a.0 { b } else { a }).expect("no inputs");
    println!("{}: {error:.4} ULP at {x:?}", T::DTYPE);
    assert!(error <= bound, "{} is {error} ULP off at {x:?}; the bound is {bound}", T::DTYPE);
}

/// A stride through all bit patterns, and the neighbours of the places where a function overflows,
/// underflows, cancels or changes method.
fn singles() -> impl Iterator<Item = f32> {
    let powers_of_two = (0..=255).map(|exponent| f32::from_bits(exponent << 23));
    let thresholds = [0.6875, 0.75, 1.5, 17.32868, 87.33655, 88.72284, 103.97208];
    let quarter_turns = (1..2000).map(|n| (f64::from(n) * std::f64::consts::FRAC_PI_2) as f32);
    let edges = powers_of_two.chain(thresholds).chain(quarter_turns).flat_map(|edge| {
        (-8..=8).map(move |step| f32::from_bits(edge.to_bits().wrapping_add_signed(step)))
    });
    (0..=u32::MAX).step_by(2039).map(f32::from_bits).chain(edges.flat_map(|x| [x, -x]))
}

fn doubles() -> impl Iterator<Item = f64> {
    let moderate =
        patterns(50_000).map(|bits| bits as i64 as f64 / (1u64 << (53 + bits % 11)) as f64);
    let edges = [0.0, 0.5, 0.5f64.next_down(), 1.0, 2.5, f64::MAX, f64::INFINITY, f64::NAN];
    patterns(50_000).map(f64::from_bits).chain(moderate).chain(edges).chain(edges.map(|x| -x))
}

macro_rules! bounds {
    ($($name:ident: $single:literal, $double:literal;)*) => {
        $(#[test]
        fn $name() {
            check(singles(), math::$name, f64::$name, $single);
            check(doubles(), math::$name, f64::$name, $double);
            let half = f64::min($single, HALF_BOUND);
            check((0..=u16::MAX).map(f16::from_bits), math::$name, f64::$name, half);
            check((0..=u16::MAX).map(bf16::from_bits), math::$name, f64::$name, half);
        })*

        mod every_f32 {
            use super::*;

            $(#[test]
            #[ignore = "takes about a minute"]
            fn $name() {
                check((0..=u32::MAX).map(f32::from_bits), math::$name, f64::$name, $single);
            })*
        }
    };
}

// The f64 bounds are distances from `std`, which has an error of its own.
bounds! {
    abs: 0.0, 0.0;
    floor: 0.0, 0.0;
    ceil: 0.0, 0.0;
    round: 0.0, 0.0;
    trunc: 0.0, 0.0;
    sqrt: 0.5, 0.0;
    exp: 1.0, 1.0;
    exp_m1: 1.5, 1.0;
    ln: 1.0, 1.0;
    ln_1p: 1.5, 1.0;
    sin: 1.6, 1.0;
    cos: 1.6, 1.0;
    tanh: 1.5, 4.0;
}

/// The logarithm's error counts most where the result is huge or tiny.
#[test]
fn pow_of_f32_over_the_whole_range_of_results() {
    for bits in patterns(2_000_000) {
        let spread = if bits % 4 == 0 { 0x7f80_0000 } else { 0x0100_0000 >> (bits % 64 / 4) };
        let x = f32::from_bits(
            (1f32.to_bits() + (bits >> 32) as u32 % spread).wrapping_sub(spread / 2) % 0x7f80_0000,
        );
        let y = (f64::from((bits >> 8) as i16) / 320.0 / f64::from(x).ln()) as f32;
        let error = ulps(math::pow(x, y), f64::from(x).powf(y.into()));
        assert!(error <= 1.0, "{x} to the power {y} is {error} ULP off");
    }
    for (x, y, exact) in [
        (2.0f32, 10.0, 1024.0),
        (9.0, 0.5, 3.0),
        (10.0, 6.0, 1e6),
        (7.0, 1.0, 7.0),
        (3.0, 15.0, 14_348_907.0),
    ] {
        assert_eq!(math::pow(x, y), exact);
    }
}

#[test]
fn pow_of_f32_near_one_with_a_huge_exponent() {
    for step in -40..40 {
        let x = f32::from_bits(1f32.to_bits().wrapping_add_signed(step));
        for y in (0..200).map(|i| (1 << 27) as f32 * (1.0 + i as f32 / 16.0)) {
            for (x, y) in [(x, y), (-x, y), (x, -y), (-x, -y)] {
                let error = ulps(math::pow(x, y), f64::from(x).powf(y.into()));
                assert!(error <= 1.0, "{x} to the power {y} is {error} ULP off");
            }
        }
    }
}

#[test]
fn pow() {
    for exponent in [-2.5, -1.0, 0.0, 0.5, 3.0, 17.25, f64::INFINITY, f64::NAN] {
        let reference = |x: f64| x.powf(std::hint::black_box(exponent));
        // Platforms disagree on a signalling NaN to the power 0.
        let inputs = singles().step_by(31).filter(|x| !x.is_nan());
        check(inputs, |x| math::pow(x, exponent as f32), reference, 1.0);
        check(doubles().filter(|x| !x.is_nan()), |x| math::pow(x, exponent), reference, 1.0);
    }
}

/// These only forward to `libm` or combine other methods, so a loose bound shows a wrong wiring.
#[test]
fn the_other_methods_are_those_of_std() {
    macro_rules! compare {
        ($($name:ident($($argument:expr)?)),*) => {$(
            let inputs = [-7.25, -0.625, 0.375, 1.0, 2.5, 11.0];
            let reference = |x: f64| x.$name($($argument)?);
            check(inputs.into_iter(), |x: f64| Float::$name(x $(, $argument)?), reference, 4.0);
            let inputs = inputs.into_iter().map(|x| x as f32);
            check(inputs, |x| Float::$name(x $(, $argument)?), reference, 4.0);
        )*};
    }
    compare!(fract(), signum(), copysign(-1.0), cbrt(), hypot(3.0), powi(5), powi(-3), exp2());
    compare!(log2(), log10(), log(3.0), tan(), asin(), acos(), atan(), atan2(-2.0), sinh(), cosh());
    compare!(asinh(), acosh(), atanh(), div_euclid(2.0), div_euclid(-2.0), rem_euclid(-2.0));
    assert_eq!(Float::sin_cos(0.0f32), (0.0, 1.0));
}

#[test]
fn exp_of_one_is_e() {
    assert_eq!(math::exp(1.0f32), std::f32::consts::E);
}
