//! Functions of one floating-point number.

use cuprum_kernels::float;

use super::forms::methods;
use crate::Float;

methods! { Float:
    /// The square roots, correctly rounded.
    sqrt() -> T, sqrt_into = float::sqrt;
    /// e to the power of each element; within 1 ULP in `f32`.
    exp() -> T, exp_into = float::exp;
    /// `exp(x) - 1`, accurate near zero; within 1.5 ULP in `f32`.
    exp_m1() -> T, exp_m1_into = float::exp_m1;
    /// The natural logarithms; within 1 ULP in `f32`.
    ln() -> T, ln_into = float::ln;
    /// `ln(1 + x)`, accurate near zero; within 1.5 ULP in `f32`.
    ln_1p() -> T, ln_1p_into = float::ln_1p;
    /// The sines of angles in radians; within 1.6 ULP in `f32`.
    sin() -> T, sin_into = float::sin;
    /// The cosines of angles in radians; within 1.6 ULP in `f32`.
    cos() -> T, cos_into = float::cos;
    /// The hyperbolic tangents; within 1.5 ULP in `f32`.
    tanh() -> T, tanh_into = float::tanh;
    /// Each element rounded down to an integer.
    floor() -> T, floor_into = float::floor;
    /// Each element rounded up to an integer.
    ceil() -> T, ceil_into = float::ceil;
    /// The nearest integers. Halfway cases round away from zero, as in Rust; NumPy's round to even.
    round() -> T, round_into = float::round;
    /// Whether each element is NaN.
    is_nan() -> bool, is_nan_into = float::is_nan;
}
