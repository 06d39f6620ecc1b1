//! Every operation, by element type. Each entry runs both the method and its write-into form.

use cuprum::{Array, Axes, Bits, Element, Float, Integer, Number, Result, ops};

use super::value::{Outcome, Value};

/// An operation's name, and a call that uses as many of the operands as it takes.
pub type Elementwise<T> = (&'static str, fn(&[Array<T>; 3]) -> Result<Outcome>);
pub type Reduction<T> = (&'static str, fn(&Array<T>, &Axes) -> Result<Outcome>);

/// The operations of one type.
pub struct Catalog<T> {
    pub elementwise: Vec<Elementwise<T>>,
    /// Further elementwise operations, whose only reference is NumPy.
    pub by_numpy: Vec<Elementwise<T>>,
    pub reductions: Vec<Reduction<T>>,
}

#[inline(never)]
pub fn outcome<T: Element>(array: &Array<T>) -> Result<Outcome> {
    let values = array.to_vec()?.into_iter().map(Value::of).collect();
    Ok(Outcome { dtype: T::DTYPE, shape: array.shape().to_vec(), values })
}

#[inline(never)]
fn both_forms<T: Element>(
    name: &str,
    new: Result<Array<T>>,
    write_into: &dyn Fn(&mut Array<T>) -> Result<()>,
) -> Result<Outcome> {
    let new = new?;
    let mut out = Array::ones(new.shape())?;
    write_into(&mut out)?;
    let new = outcome(&new)?;
    outcome(&out)?.assert_identical(&new, &format!("the write-into form of {name}"));
    Ok(new)
}

macro_rules! elementwise {
    ($list:expr; $($name:ident($($operand:literal),*) $into:ident),*) => {$(
        $list.push((stringify!($name), |x| {
            let into = |out: &mut _| ops::$into(out, &x[0] $(, &x[$operand])*);
            both_forms(stringify!($name), x[0].$name($(&x[$operand]),*), &into)
        }));
    )*};
}

macro_rules! reductions {
    ($list:expr; $($name:ident($($ddof:literal)?) $into:ident),*) => {$(
        $list.reductions.push((stringify!($name), |x, axes| {
            let into = |out: &mut _| ops::$into(out, x, axes.clone() $(, $ddof)?);
            both_forms(stringify!($name), x.$name(axes.clone() $(, $ddof)?), &into)
        }));
    )*};
}

fn common<T: Element>() -> Catalog<T> {
    let mut all =
        Catalog::<T> { elementwise: Vec::new(), by_numpy: Vec::new(), reductions: Vec::new() };
    elementwise!(all.elementwise;
        eq(1) eq_into, ne(1) ne_into, lt(1) lt_into, le(1) le_into, gt(1) gt_into,
        ge(1) ge_into, minimum(1) minimum_into, maximum(1) maximum_into, clamp(1, 2) clamp_into);
    all.elementwise.push(("select", |[a, b, c]| {
        let mask = a.lt(b)?;
        both_forms("select", mask.select(b, c), &|out| ops::select_into(out, &mask, b, c))
    }));
    reductions!(all; sum_axis() sum_into, prod_axis() prod_into, mean_axis() mean_into,
        var_axis(0) var_into, std_axis(1) std_into, min_axis() min_into, max_axis() max_into,
        argmin_axis() argmin_into, argmax_axis() argmax_into);
    all
}

fn with_arithmetic<T: Number>(mut all: Catalog<T>) -> Catalog<T> {
    elementwise!(all.elementwise;
        try_add(1) add_into, try_sub(1) sub_into, try_mul(1) mul_into,
        try_div(1) div_into, try_rem(1) rem_into, floor_div(1) floor_div_into, pow(1) pow_into,
        try_neg() neg_into, abs() abs_into);
    elementwise!(all.by_numpy; remainder(1) remainder_into, sign() sign_into, pow2() pow2_into);
    all
}

fn with_logic<T: Bits>(mut all: Catalog<T>) -> Catalog<T> {
    elementwise!(all.elementwise;
        try_bitand(1) bitand_into, try_bitor(1) bitor_into,
        try_bitxor(1) bitxor_into, try_not() not_into);
    all
}

pub fn booleans() -> Catalog<bool> {
    let mut all = with_logic(common::<bool>());
    reductions!(all; any_axis() any_into, all_axis() all_into);
    all
}

pub fn integers<T: Integer>() -> Catalog<T> {
    let mut all = with_logic(with_arithmetic(common::<T>()));
    elementwise!(all.elementwise;
        try_shl(1) shl_into, try_shr(1) shr_into);
    all
}

pub fn floats<T: Float>() -> Catalog<T> {
    let mut all = with_arithmetic(common::<T>());
    elementwise!(all.elementwise;
        sqrt() sqrt_into, exp() exp_into, exp_m1() exp_m1_into, ln() ln_into,
        ln_1p() ln_1p_into, sin() sin_into, cos() cos_into, tanh() tanh_into, floor() floor_into,
        ceil() ceil_into, round() round_into, is_nan() is_nan_into);
    elementwise!(all.by_numpy; trunc() trunc_into, round_ties_even() round_ties_even_into,
        recip() recip_into, rsqrt() rsqrt_into, sigmoid() sigmoid_into, erf() erf_into,
        erfc() erfc_into, erf_inv() erf_inv_into, ln_gamma() ln_gamma_into, log2() log2_into,
        log10() log10_into, tan() tan_into, asin() asin_into, acos() acos_into, atan() atan_into,
        sinh() sinh_into, cosh() cosh_into, asinh() asinh_into, acosh() acosh_into,
        atanh() atanh_into, is_finite() is_finite_into, is_infinite() is_infinite_into,
        is_sign_negative() is_sign_negative_into, copysign(1) copysign_into,
        nextafter(1) nextafter_into, hypot(1) hypot_into, atan2(1) atan2_into,
        logaddexp(1) logaddexp_into);
    all.by_numpy
        .push(("powi", |[x, ..]| both_forms("powi", x.powi(3), &|out| ops::powi_into(out, x, 3))));
    reductions!(all; norm_axis() norm_into);
    all
}
