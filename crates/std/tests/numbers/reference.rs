//! The functions that `std` lacks or computes by a rough formula, from the platform's C library.

use std::f64::consts::FRAC_2_SQRT_PI;

macro_rules! from_c {
    ($($name:ident = $symbol:literal),*) => {$(
        pub fn $name(x: f64) -> f64 {
            // SAFETY: this is its signature in C99, and it is defined for every input.
            unsafe extern "C" {
                #[link_name = $symbol]
                safe fn function(x: f64) -> f64;
            }
            function(x)
        }
    )*};
}

from_c!(asinh = "asinh", acosh = "acosh", atanh = "atanh");
from_c!(erf = "erf", erfc = "erfc", ln_gamma = "lgamma");

pub fn rsqrt(x: f64) -> f64 {
    if x.is_finite() && x != 0.0 { x.powf(std::hint::black_box(-0.5)) } else { x.sqrt().recip() }
}

pub fn sigmoid(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

/// By Newton's method, from a closed form that is within 20%.
pub fn erf_inv(x: f64) -> f64 {
    let magnitude = x.abs();
    if magnitude < 1e-9 {
        return x / FRAC_2_SQRT_PI;
    }
    let mut y = (-(-x * x).ln_1p()).sqrt();
    if y.is_finite() {
        for _ in 0..8 {
            // The logarithm of the tail is nearly a parabola, on which the steps converge quickly.
            let excess = match magnitude < 0.5 {
                true => erf(y) - magnitude,
                false => -erfc(y) * ((erfc(y) - (1.0 - magnitude)) / (1.0 - magnitude)).ln_1p(),
            };
            y -= excess / (FRAC_2_SQRT_PI * (-y * y).exp());
        }
    }
    y.copysign(x)
}
