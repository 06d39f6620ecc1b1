//! Moving data between registers, and to and from memory.

use super::{Modifiers, UNKNOWN, calculate, float};
use crate::ptx::Result;
use crate::ptx::assembler::Assembler;
use crate::ptx::program::addresses::{ARGUMENTS, GENERIC, LOCAL};
use crate::ptx::program::{Access, Formula, Op, SINK, Slot, Space};
use crate::ptx::types::{Type, U64};

const ORDERS: [&str; 5] = [".volatile", ".relaxed", ".acquire", ".release", ".acq_rel"];

/// Scopes and cache hints, which change nothing where one thread runs at a time.
const HINTS: [&str; 21] = [
    ".weak",
    ".cta",
    ".cluster",
    ".gpu",
    ".sys",
    ".nc",
    ".ca",
    ".cg",
    ".cs",
    ".lu",
    ".cv",
    ".wb",
    ".wt",
    ".L1::evict_normal",
    ".L1::evict_unchanged",
    ".L1::evict_first",
    ".L1::evict_last",
    ".L1::no_allocate",
    ".L2::64B",
    ".L2::128B",
    ".L2::256B",
];

pub fn mov(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    let (of, to) = (modifiers.take_type()?, code.vector(Assembler::destination)?);
    code.tokens.expect(",")?;
    let from = code.vector(|code| code.source(of))?;
    let part = Type::unsigned(of.bits / to.len().max(from.len()) as u32);
    match (&to[..], &from[..]) {
        (&[to], &[from]) => code.copy(to, from),
        (&[to], _) => {
            let count = from.len();
            code.compute(
                to,
                &from,
                formula!(|a, b, c, d| {
                    [a, b, c, d][..count]
                        .iter()
                        .rfold(0, |whole, &x| whole << part.bits | part.cut(x))
                }),
            );
        }
        (_, [_]) => {
            for (i, &to) in (0..).zip(&to) {
                code.compute(to, &from, formula!(|whole| whole >> (i * part.bits)));
            }
        }
        _ => return Err(UNKNOWN.into()),
    }
    Ok(())
}

pub fn cvta(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    let (of, window) =
        (modifiers.take_type()?, modifiers.choose(&Space::NAMES).ok_or(UNKNOWN)?.window());
    let step = if modifiers.take(".to") { window.wrapping_neg() } else { window };
    calculate(code, of, (1, formula!(|address| address.wrapping_add(step))))
}

/// `isspacep.local`.
pub fn is_local(code: &mut Assembler<'_>) -> Result {
    let window = GENERIC + LOCAL..GENERIC + ARGUMENTS;
    calculate(code, U64, (1, formula!(|address| window.contains(&address).into())))
}

/// Reads an address in brackets.
fn access(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result<Access> {
    let (element, space) =
        (modifiers.take_type()?, modifiers.choose(&Space::NAMES).unwrap_or(Space::Generic));
    let elements = modifiers.choose(&[(".v2", 2), (".v4", 4)]).unwrap_or(1);
    let strong = modifiers.take_any(&ORDERS);
    modifiers.take_any(&HINTS);
    if !(8..=128).contains(&(element.bits * u32::from(elements))) {
        return Err(UNKNOWN.into());
    }
    let (base, offset) = code.address(space)?;
    Ok(Access { space, base, offset, element, elements, strong })
}

fn registers_of(access: Access, slots: &[Slot]) -> Result<[Slot; 4]> {
    if slots.len() != usize::from(access.elements) {
        return Err(format!("{} registers do not match {} elements", slots.len(), access.elements));
    }
    Ok(std::array::from_fn(|i| slots.get(i).copied().unwrap_or(SINK)))
}

pub fn load(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    let to = code.vector(Assembler::destination)?;
    code.tokens.expect(",")?;
    let access = access(code, modifiers)?;
    code.emit(Op::Load(access, registers_of(access, &to)?));
    Ok(())
}

pub fn store(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    let access = access(code, modifiers)?;
    code.tokens.expect(",")?;
    let from = code.vector(|code| code.source(access.element))?;
    code.emit(Op::Store(access, registers_of(access, &from)?));
    Ok(())
}

/// The new value, from the old one and the operands.
fn update(name: &str, Access { element: of, space, .. }: Access) -> Option<Formula> {
    Some(match name {
        ".add" if of.format().is_some() => {
            // Only `f32` in global memory loses its subnormals.
            let flushes = Some(of) == Type::named(".f32") && space != Space::Shared;
            float::calculation(
                "add",
                of,
                &mut Modifiers(Vec::from_iter(flushes.then_some(".ftz"))),
            )?
            .1
        }
        ".add" => formula!(|old, b| old.wrapping_add(b)),
        ".and" => formula!(|old, b| old & b),
        ".or" => formula!(|old, b| old | b),
        ".xor" => formula!(|old, b| old ^ b),
        ".exch" => formula!(|_, b| b),
        ".cas" => formula!(|old, b, c| if old == of.cut(b) { c } else { old }),
        ".inc" => formula!(|old, b| if old >= of.cut(b) { 0 } else { old + 1 }),
        ".dec" => formula!(|old, b| if old == 0 || old > of.cut(b) { b } else { old - 1 }),
        ".min" if of.format().is_none() => formula!(|old, b| of.value(old).min(of.value(b)) as u64),
        ".max" if of.format().is_none() => formula!(|old, b| of.value(old).max(of.value(b)) as u64),
        _ => return None,
    })
}

/// `atom`, which `returns` the old value, or `red`.
pub fn atomic(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>, returns: bool) -> Result {
    let mut to = SINK;
    if returns {
        to = code.destination()?;
        code.tokens.expect(",")?;
    }
    let access = Access { strong: true, ..access(code, modifiers)? };
    let mut from = [code.next_source(access.element)?, SINK];
    if modifiers.0.contains(&".cas") {
        from[1] = code.next_source(access.element)?;
    }
    modifiers.take(".noftz");
    let formula = modifiers.take_first(|name| update(name, access)).ok_or(UNKNOWN)?;
    code.emit(Op::Atomic { access, to, from, formula });
    Ok(())
}
