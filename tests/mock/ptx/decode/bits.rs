//! Logic, shifts and bit fields.

use super::{Calculation, Modifiers};
use crate::ptx::types::{Type, U32};

/// For each mode of `prmt`, the plain selector that each value of its own stands for.
const PERMUTATIONS: [(&str, [u64; 4]); 6] = [
    (".f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    (".b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    (".rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    (".ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    (".ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    (".rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn join(low: u64, high: u64) -> u64 {
    high << 32 | U32.cut(low)
}

fn permute(bytes: u64, selector: u64) -> u64 {
    (0..4).fold(0, |result, i| {
        let choice = selector >> (4 * i);
        let byte = (bytes >> (8 * (choice & 7))) as i8;
        let byte = if choice & 8 == 0 { byte } else { byte >> 7 };
        result | u64::from(byte as u8) << (8 * i)
    })
}

/// The lowest bits, as many as the low byte of `len` says.
fn ones(len: u64) -> u64 {
    !u64::MAX.unbounded_shl(len as u8 as u32)
}

fn extract(of: Type, a: u64, start: u64, len: u64) -> u64 {
    let field = (of.value(a) >> (start as u8).min(64)) as u64;
    match (len as u8).min(64) {
        0 => 0,
        len => Type { bits: len.into(), ..of }.value(field) as u64,
    }
}

fn look_up(a: u64, b: u64, c: u64, table: u64) -> u64 {
    let term = |row: u64| {
        let literal = |x: u64, bit: u64| if row & bit == 0 { !x } else { x };
        literal(a, 4) & literal(b, 2) & literal(c, 1)
    };
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |result, row| result | term(row))
}

pub fn calculation(name: &str, of: Type, modifiers: &mut Modifiers<'_>) -> Option<Calculation> {
    Some(match name {
        "and" => (2, formula!(|a, b| a & b)),
        "or" => (2, formula!(|a, b| a | b)),
        "xor" => (2, formula!(|a, b| a ^ b)),
        "not" => (1, formula!(|a| !a)),
        "cnot" => (1, formula!(|a| (of.cut(a) == 0).into())),
        "lop3" => (4, formula!(|a, b, c, table| look_up(a, b, c, table))),
        "shl" => (2, formula!(|a, b| a.unbounded_shl(b as u32))),
        "shr" => (2, formula!(|a, b| (of.value(a) >> (b as u32).min(64)) as u64)),
        "shf" => {
            let left = modifiers.choose(&[(".l", true), (".r", false)])?;
            let wraps = modifiers.choose(&[(".wrap", true), (".clamp", false)])?;
            (
                3,
                formula!(|a, b, c| {
                    let bits = if wraps { c & 31 } else { U32.cut(c).min(32) };
                    join(a, b) >> if left { 32 - bits } else { bits }
                }),
            )
        }
        "prmt" => match modifiers.choose(&PERMUTATIONS) {
            Some(selectors) => {
                (3, formula!(|a, b, c| permute(join(a, b), selectors[c as usize & 3])))
            }
            None => (3, formula!(|a, b, c| permute(join(a, b), c))),
        },
        "bfe" => (3, formula!(|a, start, len| extract(of, a, start, len))),
        "bfi" => (
            4,
            formula!(|a, b, start, len| {
                let placed = |bits: u64| bits.unbounded_shl(start as u8 as u32);
                b & !placed(ones(len)) | placed(a & ones(len))
            }),
        ),
        "popc" => (1, formula!(|a| of.cut(a).count_ones().into())),
        "clz" => (1, formula!(|a| (of.cut(a).leading_zeros() + of.bits - 64).into())),
        "brev" => (1, formula!(|a| a.reverse_bits() >> (64 - of.bits))),
        "bfind" => {
            let as_shift = modifiers.take(".shiftamt");
            (
                1,
                formula!(|a| match of.value(a).max(!of.value(a)).checked_ilog2() {
                    Some(bit) if as_shift => (of.bits - 1 - bit).into(),
                    bit => bit.unwrap_or(u32::MAX).into(),
                }),
            )
        }
        _ => return None,
    })
}
