//! Integer arithmetic.

use super::{Calculation, Modifiers, UNKNOWN};
use crate::ptx::assembler::Assembler;
use crate::ptx::program::CARRY;
use crate::ptx::types::Type;
use crate::ptx::{GARBAGE, Result};

/// The part of the whole product that the modifiers ask for.
fn product(
    of: Type,
    modifiers: &mut Modifiers<'_>,
) -> Option<impl Fn(u64, u64) -> u64 + Copy + use<>> {
    let shift = modifiers.choose(&[(".lo", 0), (".wide", 0), (".hi", of.bits)])?;
    Some(move |a, b| (of.value(a).wrapping_mul(of.value(b)) >> shift) as u64)
}

pub fn calculation(name: &str, of: Type, modifiers: &mut Modifiers<'_>) -> Option<Calculation> {
    let value = move |register| of.value(register);
    Some(match name {
        "add" if modifiers.take(".sat") => (2, formula!(|a, b| of.saturate(value(a) + value(b)))),
        "sub" if modifiers.take(".sat") => (2, formula!(|a, b| of.saturate(value(a) - value(b)))),
        "add" => (2, formula!(|a, b| a.wrapping_add(b))),
        "sub" => (2, formula!(|a, b| a.wrapping_sub(b))),
        "mul" => {
            let product = product(of, modifiers)?;
            (2, formula!(|a, b| product(a, b)))
        }
        "mad" => match (product(of, modifiers)?, modifiers.take(".sat")) {
            (product, true) => {
                (3, formula!(|a, b, c| of.saturate(value(product(a, b)) + value(c))))
            }
            (product, false) => (3, formula!(|a, b, c| product(a, b).wrapping_add(c))),
        },
        "mul24" | "mad24" => {
            let shift = modifiers.choose(&[(".lo", 0), (".hi", 16)])?;
            let short = Type { bits: 24, ..of };
            let product = move |a, b| ((short.value(a) * short.value(b)) >> shift) as u64;
            match name {
                "mul24" => (2, formula!(|a, b| product(a, b))),
                _ => (3, formula!(|a, b, c| product(a, b).wrapping_add(c))),
            }
        }
        "div" => {
            (2, formula!(|a, b| value(a).checked_div(value(b)).map_or(GARBAGE, |it| it as u64)))
        }
        "rem" => {
            (2, formula!(|a, b| value(a).checked_rem(value(b)).map_or(GARBAGE, |it| it as u64)))
        }
        "sad" => (3, formula!(|a, b, c| c.wrapping_add(value(a).abs_diff(value(b)) as u64))),
        "abs" => (1, formula!(|a| value(a).unsigned_abs() as u64)),
        "neg" => (1, formula!(|a| a.wrapping_neg())),
        "min" => (2, formula!(|a, b| value(a).min(value(b)) as u64)),
        "max" => (2, formula!(|a, b| value(a).max(value(b)) as u64)),
        _ => return None,
    })
}

/// The instructions that read the carry flag, or with `.cc` write it.
pub fn with_carry(code: &mut Assembler<'_>, name: &str, modifiers: &mut Modifiers<'_>) -> Result {
    let (of, plain) = (modifiers.take_type()?, name.trim_end_matches('c'));
    let (to, mut a, mut b) = (code.destination()?, code.next_source(of)?, code.next_source(of)?);
    let sign = match plain {
        "add" => 1,
        "sub" => -1,
        "mad" => {
            let product = product(of, modifiers).ok_or(UNKNOWN)?;
            (a, b) =
                (code.temporary(&[a, b], formula!(|a, b| product(a, b))), code.next_source(of)?);
            1
        }
        _ => return Err(UNKNOWN.into()),
    };
    let from = [a, b, if plain == name { code.constant(0) } else { CARRY }];
    let total = move |a, b, carry: u64| {
        i128::from(of.cut(a)) + sign * (i128::from(of.cut(b)) + i128::from(carry & 1))
    };
    let sum = code.temporary(&from, formula!(|a, b, carry| total(a, b, carry) as u64));
    if modifiers.take(".cc") {
        code.compute(CARRY, &from, formula!(|a, b, carry| (total(a, b, carry) >> of.bits) as u64));
    }
    code.copy(to, sum);
    Ok(())
}
