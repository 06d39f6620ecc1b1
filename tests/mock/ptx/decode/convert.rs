//! `cvt`.

use super::float::{ROUNDINGS, limited};
use super::{Modifiers, UNKNOWN, calculate};
use crate::ptx::Result;
use crate::ptx::assembler::Assembler;
use crate::ptx::program::Formula;
use crate::ptx::rounding::{F32, F64, Format, Rounding, TF32};
use crate::ptx::types::{Kind, Type};

type ToWhole = fn(f64) -> f64;

const TO_WHOLE: [(&str, ToWhole); 4] = [
    (".rni", f64::round_ties_even),
    (".rzi", f64::trunc),
    (".rmi", f64::floor),
    (".rpi", f64::ceil),
];

pub fn cvt(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    if modifiers.take(".tf32") {
        let from = modifiers.take_type()?;
        let formula = to_float(TF32, from, modifiers);
        return calculate(code, from, (1, formula!(|a| formula(a, 0, 0, 0) << 13)));
    }
    let (to, from) = (modifiers.take_type()?, modifiers.take_type()?);
    let calculation = match (to.kind, from.format()) {
        (Kind::Float(format), _) => (1, to_float(format, from, modifiers)),
        (Kind::Pair(format), _) => {
            let half = to_float(format, from, modifiers);
            (2, formula!(|a, b| half(a, 0, 0, 0) << 16 | half(b, 0, 0, 0)))
        }
        (_, Some(format)) => (1, float_to_integer(to, format, modifiers).ok_or(UNKNOWN)?),
        (_, None) if modifiers.take(".sat") => (1, formula!(|a| to.saturate(from.value(a)))),
        // The destination may be wider than its type.
        (_, None) => (1, formula!(|a| to.value(from.value(a) as u64) as u64)),
    };
    calculate(code, from, calculation)
}

/// `.ftz` concerns only `f32`.
fn flush(format: Format, flushes: bool, bits: u64) -> u64 {
    if flushes && format == F32 { format.flush(bits) } else { bits }
}

fn to_float(to: Format, from: Type, modifiers: &mut Modifiers<'_>) -> Formula {
    let rounding =
        modifiers.choose(&ROUNDINGS).or(modifiers.choose(&[(".rna", Rounding::NearestAway)]));
    let (rounding, flushes) = (rounding.unwrap_or(Rounding::NearestEven), modifiers.take(".ftz"));
    let formula = match from.format() {
        Some(from) => {
            let whole = modifiers.choose(&TO_WHOLE).unwrap_or(|x| x);
            formula!(|a| flush(
                to,
                flushes,
                to.narrow(whole(from.widen(flush(from, flushes, a))), rounding)
            ))
        }
        None => formula!(|a| to.round(from.value(a).into(), rounding)),
    };
    limited(formula, to, modifiers)
}

fn float_to_integer(to: Type, from: Format, modifiers: &mut Modifiers<'_>) -> Option<Formula> {
    let (whole, flushes) = (modifiers.choose(&TO_WHOLE)?, modifiers.take(".ftz"));
    // It saturates either way.
    modifiers.take(".sat");
    let of_nan = if from == F64 || to.bits == 64 { to.value(1 << (to.bits - 1)) as u64 } else { 0 };
    Some(formula!(|a| match from.widen(flush(from, flushes, a)) {
        x if x.is_nan() => of_nan,
        x => to.saturate(whole(x) as i128),
    }))
}
