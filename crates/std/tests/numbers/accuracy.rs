//! The bounds of docs/accuracy.md.

use cuprum_std::math;
use cuprum_std::number::{DType, Element, Float};
use half::{bf16, f16};

use crate::{patterns, reference};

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
    let thresholds = [
        0.57, 0.6875, 0.75, 0.990_8, 1.5, 10.054_2, 17.32868, 87.33655, 88.72284, 89.415_98,
        103.97208,
    ];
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
    let below_one = patterns(5_000).map(|bits| 1.0 - (bits >> (bits % 56)) as f64 / 2f64.powi(64));
    let limits =
        [27.226, 709.782_712_893_384, 710.475_860_073_943_9, 745.133_219_101_941_1, 5e-324];
    let quarter_turns =
        (0..2000u32).map(|n| f64::from(n * n * 100 + n) * std::f64::consts::FRAC_PI_2);
    let edges = edges.into_iter().chain(limits).chain(below_one).chain(quarter_turns);
    patterns(50_000).map(f64::from_bits).chain(moderate).chain(edges.flat_map(|x| [x, -x]))
}

macro_rules! bounds {
    ($($name:ident $(= $reference:path)?: $single:literal, $double:literal;)*) => {
        $(#[test]
        fn $name() {
            let reference = bounds!(@reference $name $($reference)?);
            check(singles(), math::$name, reference, $single);
            check(doubles(), math::$name, reference, $double);
            let half = f64::min($single, HALF_BOUND);
            check((0..=u16::MAX).map(f16::from_bits), math::$name, reference, half);
            check((0..=u16::MAX).map(bf16::from_bits), math::$name, reference, half);
        })*

        mod every_f32 {
            use super::*;

            $(#[test]
            #[ignore = "takes about a minute"]
            fn $name() {
                let reference = bounds!(@reference $name $($reference)?);
                check((0..=u32::MAX).map(f32::from_bits), math::$name, reference, $single);
            })*
        }
    };
    (@reference $name:ident) => { f64::$name };
    (@reference $name:ident $reference:path) => { $reference };
}

// The f64 bounds are distances from the reference, which has an error of its own.
bounds! {
    abs: 0.0, 0.0;
    floor: 0.0, 0.0;
    ceil: 0.0, 0.0;
    round: 0.0, 0.0;
    round_ties_even: 0.0, 0.0;
    trunc: 0.0, 0.0;
    sqrt: 0.5, 0.0;
    recip: 0.5, 0.0;
    rsqrt = reference::rsqrt: 1.5, 1.0;
    exp: 1.0, 1.0;
    exp2: 1.0, 1.0;
    exp_m1: 1.5, 1.0;
    sigmoid = reference::sigmoid: 2.0, 3.0;
    ln: 1.0, 1.0;
    ln_1p: 1.5, 1.0;
    log2: 1.0, 1.0;
    log10: 1.0, 2.0;
    sin: 1.6, 1.0;
    cos: 1.6, 1.0;
    tan: 2.0, 2.0;
    asin: 2.0, 2.0;
    acos: 1.5, 2.0;
    atan: 2.0, 2.0;
    sinh: 2.0, 2.0;
    cosh: 2.0, 2.0;
    tanh: 1.5, 3.0;
    asinh = reference::asinh: 2.0, 2.0;
    acosh = reference::acosh: 2.5, 2.0;
    atanh = reference::atanh: 2.0, 2.0;
    erf = reference::erf: 1.5, 1.0;
    erfc = reference::erfc: 3.0, 5.0;
    erf_inv = reference::erf_inv: 3.0, 4.0;
}

/// Among the negative numbers it has zeros, near which only the absolute error is small.
#[test]
fn ln_gamma() {
    fn of<T: Float>(inputs: impl Iterator<Item = T>, epsilon: f64, bound: f64) {
        let (near_zeros, others): (Vec<T>, _) =
            inputs.partition(|&x| (-20.0..0.0).contains(&x.cast::<f64>()));
        check(others.into_iter(), math::ln_gamma, reference::ln_gamma, bound);
        for x in near_zeros {
            let (found, exact) = (math::ln_gamma(x).cast::<f64>(), reference::ln_gamma(x.cast()));
            let error = (found - exact).abs() / exact.abs().max(1.0) / epsilon;
            assert!(found == exact || error <= 16.0, "{x} gives {found}, not {exact}");
        }
    }
    of(singles(), f32::EPSILON.into(), 4.0);
    of(doubles(), f64::EPSILON, 4.0);
}

/// Pairs of every size, of like size, and of special values.
fn pairs<T: Float>(from_bits: fn(u64) -> T) -> impl Iterator<Item = (T, T)> {
    let magnitudes = [0.0, 0.5, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN].map(Element::cast::<T>);
    let special = [magnitudes, magnitudes.map(|x| -x)].concat();
    let special: Vec<_> =
        special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).collect();
    let random = patterns(200_000).flat_map(move |bits| {
        let (x, other) =
            (from_bits(bits), bits.rotate_left(29).wrapping_mul(0x2545_f491_4f6c_dd1d));
        [(x, from_bits(other)), (x, x * (other as i64 as f64 / (1u64 << 61) as f64).cast())]
    });
    // Platforms disagree on a signalling NaN.
    random.filter(|(x, y)| !x.is_nan() && !y.is_nan()).chain(special)
}

fn check_pairs<T: Float>(
    inputs: impl Iterator<Item = (T, T)>,
    function: impl Fn(T, T) -> T,
    reference: impl Fn(f64, f64) -> f64,
    bound: f64,
) {
    let errors = inputs.map(|(x, y)| (ulps(function(x, y), reference(x.cast(), y.cast())), x, y));
    let (error, x, y) = errors.reduce(|a, b| if b.0 > a.0 { b } else { a }).expect("no inputs");
    println!("{}: {error:.4} ULP at {x:?}, {y:?}", T::DTYPE);
    assert!(
        error <= bound,
        "{} is {error} ULP off at {x:?}, {y:?}; the bound is {bound}",
        T::DTYPE
    );
}

macro_rules! bounds_of_pairs {
    ($($test:ident: $name:ident = $reference:expr, $single:literal, $double:literal;)*) => {$(
        #[test]
        fn $test() {
            check_pairs(pairs(|bits| f32::from_bits(bits as u32)), math::$name, $reference, $single);
            check_pairs(pairs(f64::from_bits), math::$name, $reference, $double);
        }
    )*};
}

bounds_of_pairs! {
    atan2: atan2 = f64::atan2, 2.0, 2.0;
    hypot: hypot = f64::hypot, 1.2, 1.0;
    fmod: fmod = |x, y| x % y, 0.0, 0.0;
    pow_of_any_pair: pow = f64::powf, 1.0, 1.0;
}

/// Its sum can cancel, so the error is measured against the larger of the result and 1.
#[test]
fn logaddexp() {
    for bits in patterns(200_000) {
        let [x, y] =
            [bits as i32, (bits >> 32) as i32].map(|n| n as f32 / (1 << (25 + bits % 7)) as f32);
        let exact = (f64::from(x).exp() + f64::from(y).exp()).ln();
        let error = |found: f64| (found - exact).abs() / exact.abs().max(1.0);
        assert!(error(math::logaddexp(x, y).into()) <= 1.5 * f64::from(f32::EPSILON), "{x}, {y}");
        assert!(error(math::logaddexp(x.into(), y.into())) <= 2.0 * f64::EPSILON, "{x}, {y}");
    }
}

/// Each squaring doubles the error so far.
#[test]
fn powi() {
    for exponent in [-40, -7, -1, 0, 1, 2, 3, 10, 33] {
        let inputs = || patterns(20_000).map(|bits| (bits as i32 as f32 / 4e8).abs() + 0.2);
        let (reference, bound) = (|x: f64| x.powf(exponent.into()), f64::from(exponent).abs());
        check(inputs(), |x| math::powi(x, exponent), reference, bound);
        check(inputs().map(|x| f64::from(x) / 1.1), |x| math::powi(x, exponent), reference, bound);
    }
}

#[test]
fn exact_results_are_exact() {
    for n in -1074..1024 {
        let power = libm::scalbn(1.0, n);
        assert_eq!((math::exp2(f64::from(n)), math::log2(power)), (power, n.into()));
        assert_eq!(math::pow(2.0, f64::from(n)), power);
        if (-149..128).contains(&n) {
            assert_eq!((math::exp2(n as f32), math::log2(power as f32)), (power as f32, n as f32));
        }
    }
    for n in 0..=22 {
        let power = 10u128.pow(n) as f64;
        assert_eq!((math::log10(power), math::pow(10.0, f64::from(n))), (n.into(), power));
        assert_eq!(math::log10(power as f32), n as f32);
    }
    assert_eq!((math::hypot(3f32, 4.0), math::hypot(5f64, 12.0)), (5.0, 13.0));
}

#[test]
fn pow_of_f64_over_the_whole_range_of_results() {
    let inputs = patterns(400_000).map(|bits| {
        let x = math::exp((bits >> 16) as i32 as f64 / (1u64 << (22 + bits % 16)) as f64);
        (x, f64::from((bits >> 48) as i16) / 43.5 / x.ln())
    });
    check_pairs(inputs, math::pow, f64::powf, 1.0);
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
    compare!(fract(), signum(), copysign(-1.0), cbrt(), log(3.0));
    compare!(div_euclid(2.0), div_euclid(-2.0), rem_euclid(-2.0));
    assert_eq!(Float::sin_cos(0.0f32), (0.0, 1.0));
}

#[test]
fn exp_of_one_is_e() {
    assert_eq!(math::exp(1.0f32), std::f32::consts::E);
}
