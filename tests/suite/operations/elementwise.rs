//! Elementwise operations, against plain arithmetic in `i128` and `f64`.

use cuprum::ndarray::ArrayD;
use cuprum::{Array, Device, Element, Result, ops, s};
use fastrand::Rng;

use super::catalog::{self, Catalog};
use super::value::{Outcome, Value};
use crate::support::{on_each_device, random_shape, random_view};

fn whole(name: &str, a: i128, b: i128, width: i128) -> i128 {
    let shift = if (0..width).contains(&b) { b } else { width };
    match name {
        "try_add" => a + b,
        "try_sub" => a - b,
        "try_mul" => a.wrapping_mul(b),
        "try_div" | "try_rem" | "floor_div" if b == 0 => 0,
        "try_div" => a / b,
        "try_rem" => a % b,
        "floor_div" => (a * b.signum()).div_euclid(b.abs()),
        "pow" if b < 0 && a.abs() != 1 => 0,
        "pow" => {
            let (high, low) = ((b.unsigned_abs() >> 32) as u32, b.unsigned_abs() as u32);
            let upper = a.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow(high);
            upper.wrapping_mul(a.wrapping_pow(low))
        }
        "try_neg" => -a,
        "abs" => a.abs(),
        "try_bitand" => a & b,
        "try_bitor" => a | b,
        "try_bitxor" => a ^ b,
        "try_not" => !a,
        "try_shl" => a << shift,
        "try_shr" => a >> shift,
        _ => panic!("no reference for {name}"),
    }
}

fn real(name: &str, a: f64, b: f64) -> f64 {
    match name {
        "try_add" => a + b,
        "try_sub" => a - b,
        "try_mul" => a * b,
        "try_div" => a / b,
        "try_rem" => a % b,
        "floor_div" if a.is_infinite() && b != 0.0 => f64::NAN,
        "floor_div" if b.is_infinite() && a * b < 0.0 => -1.0,
        "floor_div" => (a / b).floor(),
        "pow" => a.powf(b),
        "try_neg" => -a,
        "abs" => a.abs(),
        "sqrt" => a.sqrt(),
        "exp" => a.exp(),
        "exp_m1" => a.exp_m1(),
        "ln" => a.ln(),
        "ln_1p" => a.ln_1p(),
        "sin" => a.sin(),
        "cos" => a.cos(),
        "tanh" => a.tanh(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "round" => a.round(),
        _ => panic!("no reference for {name}"),
    }
}

fn reference(name: &str, [a, b, c]: [Value; 3], width: usize) -> Value {
    let minimum = |a: Value, b| if a.is_nan() || a <= b { a } else { b };
    let maximum = |a: Value, b| if a.is_nan() || a >= b { a } else { b };
    match (name, a, b) {
        ("eq", ..) => (a == b).into(),
        ("ne", ..) => (a != b).into(),
        ("lt", ..) => (a < b).into(),
        ("le", ..) => (a <= b).into(),
        ("gt", ..) => (a > b).into(),
        ("ge", ..) => (a >= b).into(),
        ("is_nan", ..) => a.is_nan().into(),
        ("minimum", ..) => minimum(a, b),
        ("maximum", ..) => maximum(a, b),
        ("clamp", ..) => minimum(maximum(a, b), c),
        ("select", ..) if a < b => b,
        ("select", ..) => c,
        (_, Value::Whole(a), Value::Whole(b)) => Value::Whole(whole(name, a, b, width as i128)),
        _ => Value::Real(real(name, a.real(), b.real())),
    }
}

fn check(name: &str, got: &Outcome, operands: &[ArrayD<Value>; 3], width: usize, what: &str) {
    let shape = operands[0].shape();
    let [a, b, c] = operands.each_ref().map(|operand| operand.broadcast(shape).unwrap());
    let exact = a.iter().zip(b).zip(c).map(|((&a, &b), &c)| reference(name, [a, b, c], width));
    let inexact = ["pow", "exp", "exp_m1", "ln", "ln_1p", "sin", "cos", "tanh"].contains(&name);
    got.assert_near(shape, &exact.collect::<Vec<_>>(), if inexact { 4.0 } else { 0.0 }, what);
}

/// A shape that broadcasts to `shape`.
fn narrower(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
    let dropped = if rng.bool() { 0 } else { rng.usize(..=shape.len()) };
    shape[dropped..].iter().map(|&len| if rng.u8(..4) == 0 { 1 } else { len }).collect()
}

fn integer<T: Element>(rng: &mut Rng) -> T {
    match rng.u8(..8) {
        0 => [T::LOWEST, T::HIGHEST, T::ZERO][rng.usize(..3)],
        1 | 2 => rng.u64(..).cast(),
        3 | 4 => rng.i64(0..70).cast(),
        _ => rng.i64(-3..4).cast(),
    }
}

/// Mostly quarters, which every type holds and whose results are never subnormal.
fn float<T: Element>(rng: &mut Rng) -> T {
    match rng.u8(..16) {
        0 => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0][rng.usize(..4)],
        _ => f64::from(rng.i32(-16..=16)) / 4.0,
    }
    .cast()
}

fn agrees<T: Element>(catalog: Catalog<T>, value: fn(&mut Rng) -> T) -> Result<()> {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed << 8 | T::DTYPE as u64);
        let shape = random_shape(rng, 5, 3000);
        let shapes = [shape.clone(), narrower(rng, &shape), narrower(rng, &shape)];
        let [a, b, c] = shapes.each_ref().map(|shape| random_view(rng, shape, value));
        let (a, b, c) = (a?, b?, c?);
        let host = [&a.1, &b.1, &c.1].map(|operand| operand.mapv(Value::of));
        let operands = [a.0, b.0, c.0];
        for (name, run) in &catalog.elementwise {
            let what = format!("{name} of {} {shapes:?}, seed {seed}", T::DTYPE);
            check(name, &run(&operands)?, &host, 8 * size_of::<T>(), &what);
        }
    }
    Ok(())
}

#[test]
fn integer_and_bool_operations_match_the_reference() {
    on_each_device(|| {
        for_types!(integers, |T| agrees(catalog::integers::<T>(), integer));
        agrees(catalog::booleans(), Rng::bool)
    });
}

#[test]
fn float_operations_match_the_reference() {
    on_each_device(|| {
        for_types!(floats, |T| agrees(catalog::floats::<T>(), float));
        Ok(())
    });
}

#[test]
fn operators_take_scalars_on_either_side_and_assign() {
    macro_rules! operators {
        ($x:ident; $($operator:tt $assign:tt),*) => {$(
            let host = [1, 2, 3, 11];
            assert_eq!((&$x $operator 3).to_vec()?, host.map(|x| x $operator 3));
            assert_eq!((-7 $operator &$x).to_vec()?, host.map(|x| -7 $operator x));
            let mut y = $x.copy()?;
            y $assign 3;
            assert_eq!(y.to_vec()?, host.map(|x| x $operator 3));
        )*};
    }
    on_each_device(|| {
        let x = Array::from_slice(&[1i32, 2, 3, 11])?;
        operators!(x; + +=, - -=, * *=, / /=, % %=, & &=, | |=, ^ ^=, << <<=, >> >>=);
        assert_eq!((-&x).to_vec()?, [-1, -2, -3, -11]);
        assert_eq!((true ^ !x.gt(2)?).to_vec()?, [false, false, true, true]);
        assert_eq!(x.le(2)?.select(-1, &x)?.to_vec()?, [-1, -1, 3, 11]);
        assert_eq!(ops::pow(2, &x)?.to_vec()?, [2, 4, 8, 2048]);
        assert_eq!(ops::floor_div(-7, &x)?.to_vec()?, [-7, -4, -3, -1]);
        Ok(())
    });
}

#[test]
fn operations_compose_sanitize() {
    on_each_device(|| {
        let x = Array::<f32>::arange(10)?.reshape([2, 5])?;
        let row = Array::from_slice(&[1.0f32, 2.0, 3.0, 4.0, 5.0])?;
        let y = (&x + &row) * 2.0;
        let soft = (-y.abs()?).exp()?.ln_1p()?;
        let sums: Vec<f32> = soft.sum_axis(1)?.to_vec()?;
        let total: f32 = soft.sum()?.item()?;
        let back = x.slice(s![.., ..;-1])?.cast::<f64>()?.to(&Device::cpu())?;

        let expected = [[2.0f32, 6.0, 10.0, 14.0, 18.0], [12.0, 16.0, 20.0, 24.0, 28.0]]
            .map(|row| row.iter().map(|y| (-y).exp().ln_1p()).sum::<f32>());
        approx::assert_relative_eq!(sums[..], expected[..], epsilon = 0.0, max_relative = 1e-6);
        approx::assert_relative_eq!(total, expected[0] + expected[1], max_relative = 1e-6);
        assert_eq!(back.get([1, 0])?, 9.0);
        Ok(())
    });
}

#[test]
fn empty_arrays_compare() {
    on_each_device(|| {
        let x = Array::<f32>::zeros([2, 1, 1, 0])?;
        let equal = x.eq(&x)?;
        assert_eq!((equal.shape(), equal.to_vec()?), (&[2, 1, 1, 0][..], vec![]));
        Ok(())
    });
}

#[test]
fn an_array_adds_its_own_transpose() {
    on_each_device(|| {
        let mut x = Array::<i32>::arange(10_000)?.reshape([100, 100])?;
        x += x.t();
        assert_eq!(x.sum()?.item()?, 99_990_000);
        Ok(())
    });
}

#[test]
fn a_view_may_start_at_any_element_sanitize() {
    on_each_device(|| {
        let x = Array::<f32>::arange(1025)?.slice(s![1..])? + 1.0;
        assert_eq!(x.to_vec()?, (2..=1025).map(|i| i as f32).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn floor_division_never_traps() {
    on_each_device(|| {
        let (a, b) =
            (Array::from_slice(&[-7, 7, 5, i32::MIN])?, Array::from_slice(&[2, -2, 0, -1])?);
        assert_eq!(a.floor_div(&b)?.to_vec()?, [-4, -4, 0, i32::MIN]);
        Ok(())
    });
}

#[test]
fn a_mutable_borrow_a_literal_and_a_view_are_operands() {
    on_each_device(|| {
        let mut x = Array::from_slice(&[1.0f32, 2.0, 4.0])?.cast::<cuprum::f16>()?;
        x.slice(cuprum::s![1..])?.try_add_assign(cuprum::literal(0.5))?;
        let (ones, borrowed) = (x.ones_like()?, &mut x);
        let sum = &ones + &mut *borrowed;
        assert_eq!((borrowed * sum).cast::<f32>()?.to_vec()?, [2.0, 8.75, 24.75]);
        Ok(())
    });
}
