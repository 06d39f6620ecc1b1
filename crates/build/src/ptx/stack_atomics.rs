//! Lets an atomic live on a thread's stack, as one inside a local `Mutex` or `OnceCell` does.
//!
//! PTX has no atomic instructions for local memory: the assembler refuses them, and through a generic address they
//! fault. No other thread can reach that memory, so plain accesses do.

use super::Item;
use super::instruction::{Instruction, rewritten};

const UPDATES: [&str; 8] = ["add", "and", "cas", "exch", "max", "min", "or", "xor"];

/// Whether `item` makes a generic pointer into its stack.
pub(super) fn exposes_stack(item: &Item) -> bool {
    item.body.contains("cvta.local.")
}

/// Mends the accesses to local memory in `item`, and if `exposed` those through generic addresses too.
pub(super) fn mend(item: &mut Item, exposed: bool) {
    if !(item.body.contains("atom.") || exposed && item.body.contains(".sys.")) {
        return;
    }
    item.body = rewritten(&item.body, |line, it| match it.name() {
        "atom" if it.has("local") => Some(format!("{{\n{}}}", plain(&it, "", ".local")?)),
        "atom" | "ld" | "st" if exposed && is_generic_atomic(&it) => either(line, &it),
        _ => None,
    });
}

fn is_generic_atomic(it: &Instruction<'_>) -> bool {
    (it.name() == "atom" || it.has("sys")) && !it.opcode.contains(".shared") && !it.has("global")
}

/// Chooses between the atomic and the plain form by the address.
fn either(line: &str, it: &Instruction<'_>) -> Option<String> {
    let address = it.operands.iter().find_map(|operand| operand.strip_prefix("[%"))?;
    let address = address.strip_suffix(']')?;
    let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
    Some(format!(
        "{{\n.reg .pred %own;\n.reg .b64 %address;\nadd.s64 %address,%{base},{offset};\n\
         isspacep.local %own,%address;\n@!%own {line}\n{}}}",
        plain(it, "@%own ", "")?
    ))
}

/// What `it` does, for a single thread and with each instruction under `guard`.
fn plain(it: &Instruction<'_>, guard: &str, space: &str) -> Option<String> {
    let kind = it.kind();
    if it.name() != "atom" {
        let is_scalar = it.operands.len() == 2;
        return is_scalar
            .then(|| format!("{guard}{}.{kind} {};\n", it.name(), it.operands.join(",")));
    }
    let bits = Some(&kind[1..]).filter(|bits| ["32", "64"].contains(bits))?;
    let [to, address, values @ ..] = &it.operands[..] else { return None };
    let update = match (UPDATES.into_iter().find(|update| it.has(update))?, values) {
        ("exch", [new]) => format!("mov.{kind} %new,{new}"),
        ("cas", [expected, new]) => format!(
            ".reg .pred %same;\nsetp.eq.{kind} %same,%old,{expected};\nselp.{kind} %new,{new},%old,%same"
        ),
        (update, [value]) => format!("{update}.{kind} %new,%old,{value}"),
        _ => return None,
    };
    Some(format!(
        ".reg .b{bits} %old,%new;\n{guard}ld{space}.b{bits} %old,{address};\n{update};\n\
         {guard}st{space}.b{bits} {address},%new;\n{guard}mov.b{bits} {to},%old;\n"
    ))
}
