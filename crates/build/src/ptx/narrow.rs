//! Steers around two miscompiles of narrow integers in NVIDIA's assembler.
//!
//! - It takes the result of `neg.s16` and `abs.s16` for sign-extended, which that of -32768 is not.
//! - Told to store the low bits of a register that holds a float, it converts the float's value.

use super::Item;
use super::instruction::{Instruction, rewritten};

pub(super) fn mend(item: &mut Item) {
    item.body = rewritten(&item.body, |_, it| mended(&it));
}

fn mended(it: &Instruction<'_>) -> Option<String> {
    let (opcode, name) = (it.opcode, it.name());
    match (name, it.kind(), &it.operands[..]) {
        ("neg" | "abs", "s16", [to, from]) => Some(format!(
            "{{\n.reg .b32 %wide;\ncvt.s32.s16 %wide,{from};\n{name}.s32 %wide,%wide;\ncvt.u16.u32 {to},%wide;\n}}"
        )),
        ("st", kind, [address, from]) => {
            let bits = match from.trim_end_matches(|c: char| c.is_ascii_digit()) {
                "%r" => 32,
                "%rd" => 64,
                _ => return None,
            };
            let stored =
                kind.strip_prefix(['b', 'u', 's'])?.parse::<u32>().ok().filter(|&it| it < bits)?;
            let mask = (1u64 << stored) - 1;
            Some(format!(
                "{{\n.reg .b{bits} %low;\nand.b{bits} %low,{from},{mask};\n{opcode} {address},%low;\n}}"
            ))
        }
        _ => None,
    }
}
