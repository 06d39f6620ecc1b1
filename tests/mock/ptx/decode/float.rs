//! Floating-point arithmetic. Approximate instructions are as accurate as the host's functions.

use super::{Calculation, Modifiers};
use crate::ptx::program::Formula;
use crate::ptx::rounding::{F32, F64, Format, Rounding};
use crate::ptx::types::{Kind, Type};

pub const ROUNDINGS: [(&str, Rounding); 4] = [
    (".rn", Rounding::NearestEven),
    (".rz", Rounding::Zero),
    (".rm", Rounding::Down),
    (".rp", Rounding::Up),
];

pub fn calculation(name: &str, of: Type, modifiers: &mut Modifiers<'_>) -> Option<Calculation> {
    let format = of.format()?;
    let (count, mut formula) =
        arithmetic(name, format, modifiers).or_else(|| unrounded(name, format, modifiers))?;
    if modifiers.take(".ftz") {
        let flush = move |x| format.flush(x);
        formula = formula!(|a, b, c| flush(formula(flush(a), flush(b), flush(c), 0)));
    }
    formula = limited(formula, format, modifiers);
    if let Kind::Pair(_) = of.kind {
        formula =
            formula!(|a, b, c| formula(a >> 16, b >> 16, c >> 16, 0) << 16
                | formula(a, b, c, 0) & 0xffff);
    }
    Some((count, formula))
}

/// Applies the modifiers that bound a result.
pub fn limited(mut formula: Formula, format: Format, modifiers: &mut Modifiers<'_>) -> Formula {
    let (sign, one) = (format.sign(), format.narrow(1.0, Rounding::Zero));
    let is_nan = move |x: u64| x & (sign - 1) > format.infinity();
    if modifiers.take(".sat") {
        formula = formula!(|a, b, c| match formula(a, b, c, 0) {
            x if is_nan(x) || x & sign != 0 => 0,
            x => (x & (sign - 1)).min(one),
        });
    }
    if modifiers.take(".relu") {
        formula = formula!(|a, b, c| match formula(a, b, c, 0) {
            x if !is_nan(x) && x & sign != 0 => 0,
            x => x,
        });
    }
    if modifiers.take(".satfinite") {
        formula = formula!(|a, b, c| match formula(a, b, c, 0) {
            x if x & (sign - 1) == format.infinity() => x - 1,
            x => x,
        });
    }
    formula
}

/// The host's own arithmetic, which is quicker, and rounds to nearest.
macro_rules! native {
    ($name:expr, $read:expr, $write:expr) => {{
        let (read, write) = ($read, $write);
        match $name {
            "add" => return Some((2, formula!(|a, b| write(read(a) + read(b))))),
            "sub" => return Some((2, formula!(|a, b| write(read(a) - read(b))))),
            "mul" => return Some((2, formula!(|a, b| write(read(a) * read(b))))),
            "div" => return Some((2, formula!(|a, b| write(read(a) / read(b))))),
            "fma" => {
                return Some((3, formula!(|a, b, c| write(read(a).mul_add(read(b), read(c))))));
            }
            _ => {}
        }
    }};
}

fn arithmetic(name: &str, format: Format, modifiers: &mut Modifiers<'_>) -> Option<Calculation> {
    let rounding = modifiers.choose(&ROUNDINGS).unwrap_or(Rounding::NearestEven);
    modifiers.take_any(&[".approx", ".full"]);
    match (format, rounding) {
        (F64, Rounding::NearestEven) => native!(name, f64::from_bits, f64::to_bits),
        (F32, Rounding::NearestEven) => {
            native!(name, |bits| f32::from_bits(bits as u32), |x: f32| {
                if x.is_nan() { F32.nan() } else { x.to_bits().into() }
            })
        }
        _ => {}
    }
    let wide = move |bits| format.widen(bits);
    let function = |f: fn(f64) -> f64| (1, formula!(|a| format.narrow(f(wide(a)), rounding)));
    Some(match name {
        "add" => (2, formula!(|a, b| format.fma([wide(a), 1.0, wide(b)], rounding))),
        "sub" => (2, formula!(|a, b| format.fma([wide(a), 1.0, -wide(b)], rounding))),
        "mul" => (2, formula!(|a, b| format.multiply(wide(a), wide(b), rounding))),
        "fma" | "mad" => (3, formula!(|a, b, c| format.fma([a, b, c].map(wide), rounding))),
        "div" => (2, formula!(|a, b| format.divide(wide(a), wide(b), rounding))),
        "rcp" => (1, formula!(|a| format.divide(1.0, wide(a), rounding))),
        "sqrt" => (1, formula!(|a| format.square_root(wide(a), rounding))),
        "rsqrt" => function(|x| x.sqrt().recip()),
        "sin" => function(f64::sin),
        "cos" => function(f64::cos),
        "tanh" => function(f64::tanh),
        "ex2" => function(f64::exp2),
        "lg2" => function(f64::log2),
        _ => return None,
    })
}

fn unrounded(name: &str, format: Format, modifiers: &mut Modifiers<'_>) -> Option<Calculation> {
    let (sign, infinity) = (format.sign(), format.infinity());
    Some(match name {
        "neg" => (1, formula!(|a| a ^ sign)),
        "abs" => (1, formula!(|a| a & !sign)),
        "copysign" => (2, formula!(|a, b| a & sign | b & !sign)),
        "min" | "max" => {
            let (least, keeps_nan) = (name == "min", modifiers.take(".NaN"));
            (
                2,
                formula!(|a, b| {
                    let (x, y) = (format.widen(a), format.widen(b));
                    match (x.is_nan(), y.is_nan()) {
                        (false, false) if x.total_cmp(&y).is_lt() == least => a,
                        (false, false) => b,
                        (false, true) if !keeps_nan => a,
                        (true, false) if !keeps_nan => b,
                        _ => format.nan(),
                    }
                }),
            )
        }
        "testp" => {
            // Ranges of magnitudes. The manual counts zeros as normal.
            let least_normal = sign - infinity;
            let (start, end, inside) = modifiers.choose(&[
                (".finite", (0, infinity, true)),
                (".infinite", (infinity, infinity + 1, true)),
                (".number", (0, infinity + 1, true)),
                (".notanumber", (0, infinity + 1, false)),
                (".subnormal", (1, least_normal, true)),
                (".normal", (least_normal, infinity, true)),
            ])?;
            (
                1,
                formula!(|a| {
                    let magnitude = a & (sign - 1);
                    ((start..end).contains(&magnitude) == inside
                        || (start, magnitude) == (least_normal, 0))
                        .into()
                }),
            )
        }
        _ => return None,
    })
}
