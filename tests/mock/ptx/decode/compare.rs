//! `setp` and `set`.

use std::cmp::Ordering;

use super::{Modifiers, UNKNOWN};
use crate::ptx::Result;
use crate::ptx::assembler::Assembler;
use crate::ptx::program::{Formula, SINK, Slot};
use crate::ptx::rounding::Rounding;
use crate::ptx::types::{Kind, PREDICATE, Type};

const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

/// The outcomes for which each comparison holds.
const COMPARISONS: [(&str, u64); 18] = [
    (".eq", EQUAL),
    (".ne", LESS | GREATER),
    (".lt", LESS),
    (".le", LESS | EQUAL),
    (".gt", GREATER),
    (".ge", GREATER | EQUAL),
    (".lo", LESS),
    (".ls", LESS | EQUAL),
    (".hi", GREATER),
    (".hs", GREATER | EQUAL),
    (".equ", UNORDERED | EQUAL),
    (".neu", UNORDERED | LESS | GREATER),
    (".ltu", UNORDERED | LESS),
    (".leu", UNORDERED | LESS | EQUAL),
    (".gtu", UNORDERED | GREATER),
    (".geu", UNORDERED | GREATER | EQUAL),
    (".num", LESS | EQUAL | GREATER),
    (".nan", UNORDERED),
];

type Combine = fn(u64, u64) -> u64;

const COMBINATIONS: [(&str, Combine); 3] =
    [(".and", |a, b| a & b), (".or", |a, b| a | b), (".xor", |a, b| a ^ b)];

struct Comparison {
    of: Type,
    outcomes: u64,
    flushes: bool,
    sources: Vec<Slot>,
    /// With a further predicate.
    combine: Option<(Combine, Slot)>,
}

impl Comparison {
    fn read(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result<Self> {
        let (of, outcomes) =
            (modifiers.take_type()?, modifiers.choose(&COMPARISONS).ok_or(UNKNOWN)?);
        let sources = code.next_sources(2, of)?;
        let combine = match modifiers.choose(&COMBINATIONS) {
            Some(combine) => Some((combine, code.next_source(PREDICATE)?)),
            None => None,
        };
        Ok(Self { of, outcomes, flushes: modifiers.take(".ftz"), sources, combine })
    }

    /// Whether the sources' bits from `shift` up compare with one of these outcomes.
    fn test(&self, outcomes: u64, shift: u32) -> Formula {
        let Self { of, flushes, .. } = *self;
        let holds = move |order: Option<Ordering>| {
            u64::from(outcomes & order.map_or(UNORDERED, |order| 1 << (order as i8 + 1)) != 0)
        };
        let Some(format) = of.format() else {
            return formula!(|a, b| holds(Some(of.value(a).cmp(&of.value(b)))));
        };
        let wide =
            move |x: u64| format.widen(if flushes { format.flush(x >> shift) } else { x >> shift });
        formula!(|a, b| holds(wide(a).partial_cmp(&wide(b))))
    }

    fn evaluate(&self, code: &mut Assembler<'_>, outcomes: u64, shift: u32) -> Slot {
        let holds = code.temporary(&self.sources, self.test(outcomes, shift));
        let Some((combine, other)) = self.combine else { return holds };
        code.temporary(&[holds, other], formula!(|a, b| combine(a, b)))
    }
}

pub fn setp(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    let ([p, q], comparison) = (code.destinations()?, Comparison::read(code, modifiers)?);
    let outcomes = comparison.outcomes;
    if q == SINK && comparison.combine.is_none() {
        code.compute(p, &comparison.sources, comparison.test(outcomes, 0));
        return Ok(());
    }
    let first = comparison.evaluate(code, outcomes, 0);
    let second = match comparison.of.kind {
        Kind::Pair(_) => comparison.evaluate(code, outcomes, 16),
        _ => comparison.evaluate(code, !outcomes, 0),
    };
    code.copy(p, first);
    code.copy(q, second);
    Ok(())
}

pub fn set(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>) -> Result {
    let truth = modifiers
        .take_type()?
        .format()
        .map_or(u64::MAX, |format| format.narrow(1.0, Rounding::Zero));
    let (to, comparison) = (code.destination()?, Comparison::read(code, modifiers)?);
    let low = comparison.evaluate(code, comparison.outcomes, 0);
    if let Kind::Pair(_) = comparison.of.kind {
        let high = comparison.evaluate(code, comparison.outcomes, 16);
        code.compute(
            to,
            &[low, high],
            formula!(|low, high| (truth & 0xffff) * ((high & 1) << 16 | low & 1)),
        );
    } else {
        code.compute(to, &[low], formula!(|holds| truth * (holds & 1)));
    }
    Ok(())
}
