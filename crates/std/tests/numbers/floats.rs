//! Float arithmetic and ordering.

use cuprum_std::float::GpuFloat;
use cuprum_std::math;
use cuprum_std::number::{Element, Float, Number, Portable};
use half::{bf16, f16};

use crate::{assert_same, patterns};

/// The reference is the type's own operators, which come from `std` or from `half`.
fn operators_match<T: Float>(from_bits: impl Fn(u64) -> T) {
    let edges = [T::ZERO, -T::ZERO, T::ONE, T::LOWEST, T::HIGHEST, f32::NAN.cast()];
    let values: Vec<T> = patterns(300).map(from_bits).chain(edges).collect();
    for (&x, &y) in values.iter().flat_map(|x| values.iter().map(move |y| (x, y))) {
        let (a, b) = (Portable(x), Portable(y));
        let results =
            [(a + b, x + y), (a - b, x - y), (a * b, x * y), (a / b, x / y), (a % b, x % y)];
        for (actual, expected) in results {
            assert_same!(actual.0, expected, (x, y));
        }
        assert_same!((-a).0, -x, x);
        assert_eq!((a.partial_cmp(&b), a == b, a < b), (x.partial_cmp(&y), x == y, x < y));
        assert_eq!(a.is_nan(), x.cast::<f64>().is_nan());
        assert_eq!(a.is_finite(), x.cast::<f64>().is_finite());
    }
}

#[test]
fn portable_operators_are_correctly_rounded() {
    operators_match(|bits| f16::from_bits(bits as u16));
    operators_match(|bits| bf16::from_bits(bits as u16));
    operators_match(|bits| f32::from_bits(bits as u32));
    operators_match(f64::from_bits);
}

#[test]
fn floor_division_is_that_of_numpy() {
    const INFINITY: f64 = f64::INFINITY;
    let rows = [
        (7.0, 2.0, 3.0),
        (-7.0, 2.0, -4.0),
        (7.0, -2.0, -4.0),
        (1.0, 0.1, 9.0),
        (-0.0, 3.0, -0.0),
        (-1.0, -3.0, 0.0),
        (-1.0, 0.0, -INFINITY),
        (0.0, 0.0, f64::NAN),
        (1.0, INFINITY, 0.0),
        (-1.0, INFINITY, -1.0),
        (INFINITY, 2.0, f64::NAN),
    ];
    for (x, y, expected) in rows {
        assert_same!(math::floor_div(x, y), expected, (x, y));
        assert_same!(math::floor_div(x as f32, y as f32), expected as f32, (x, y));
    }
}

#[test]
fn minimum_and_maximum_keep_nan_and_the_first_of_a_tie() {
    let nan = f32::NAN;
    let rows = [
        (1.0, 2.0, 1.0, 2.0),
        (2.0, 1.0, 1.0, 2.0),
        (nan, 1.0, nan, nan),
        (1.0, nan, nan, nan),
        (0.0, -0.0, 0.0, 0.0),
        (-0.0, 0.0, -0.0, -0.0),
    ];
    for (x, y, least, greatest) in rows {
        assert_same!(math::minimum(x, y), least, (x, y));
        assert_same!(math::maximum(x, y), greatest, (x, y));
        assert_same!(math::maximum(x.cast::<f16>(), y.cast()), f16::from_f32(greatest), (x, y));
    }
}

#[test]
fn mul_add_rounds_once() {
    let epsilon = f32::EPSILON;
    assert_eq!(math::mul_add(1.0 + epsilon, 1.0 - epsilon, -1.0), -epsilon * epsilon);
}

/// `f16` has none of these methods itself, which is where `f32` stands on the GPU.
#[test]
fn methods_are_unambiguous_with_every_trait_in_scope() {
    fn generic<T: Float + GpuFloat>(x: T) -> T {
        x.abs().sqrt().mul_add(x, T::ZERO.exp())
    }
    let x = f16::from_f32(-4.0);
    assert_eq!(x.abs().sqrt().mul_add(x, f16::ZERO.exp()).to_f32(), -7.0);
    assert_eq!(generic(-4.0f32), -7.0);
}

/// The special cases that the Python array API standard lists.
#[test]
fn remainder_has_the_sign_of_the_divisor() {
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    let rows = [
        (-7.0, 2.0, 1.0),
        (7.0, -2.0, -1.0),
        (-0.0, 3.0, 0.0),
        (0.0, -3.0, -0.0),
        (-6.0, 3.0, 0.0),
        (1.0, 0.0, nan),
        (infinity, 2.0, nan),
        (1.0, infinity, 1.0),
        (1.0, -infinity, -infinity),
        (-1.0, infinity, infinity),
        (1.0, nan, nan),
    ];
    for (x, y, expected) in rows {
        assert_same!(math::remainder(x, y), expected, (x, y));
        assert_same!(math::remainder(x.cast::<bf16>(), y.cast()), expected.cast(), (x, y));
    }
}

#[test]
fn nextafter_steps_through_every_value() {
    for x in patterns(1000).map(f64::from_bits).chain([0.0, -0.0, f64::MAX, 5e-324, -5e-324]) {
        assert_same!(math::nextafter(x, f64::INFINITY), x.next_up(), x);
        assert_same!(math::nextafter(x, f64::NEG_INFINITY), x.next_down(), x);
        assert_same!(math::nextafter(x, f64::NAN), f64::NAN, x);
    }
    assert_same!(math::nextafter(0f32, -0.0), -0.0, "zeros");
    assert_same!(math::nextafter(bf16::INFINITY, bf16::ZERO), bf16::MAX, "infinity");
}

#[test]
fn a_half_nan_keeps_its_sign() {
    assert!(math::is_sign_negative(math::copysign(f16::NAN, f16::NEG_ONE)));
    assert_eq!(math::copysign(bf16::ONE, -bf16::NAN), bf16::NEG_ONE);
}

/// A released program may have such a trait.
#[test]
fn the_functions_of_math_leave_a_program_its_own_methods() {
    trait Special: Sized {
        fn erf(self) -> i32 {
            7
        }
    }
    impl<T: Float> Special for T {}
    fn generic<T: Float>(x: T) -> i32 {
        x.erf()
    }
    assert_eq!((generic(1f32), f16::ONE.erf()), (7, 7));
}
