//! Barriers, and what the lanes of a warp do together.

use super::{Modifiers, UNKNOWN};
use crate::ptx::Result;
use crate::ptx::assembler::Assembler;
use crate::ptx::program::{Barrier, Collective, CollectiveKind, Op, SINK, Shuffle, Vote};
use crate::ptx::types::U32;

const SHUFFLES: [(&str, Shuffle); 4] = [
    (".up", Shuffle::Up),
    (".down", Shuffle::Down),
    (".bfly", Shuffle::Butterfly),
    (".idx", Shuffle::Index),
];
const VOTES: [(&str, Vote); 4] =
    [(".all", Vote::All), (".any", Vote::Any), (".uni", Vote::Uniform), (".ballot", Vote::Ballot)];
const REDUCTIONS: [(&str, Vote); 3] =
    [(".and", Vote::All), (".or", Vote::Any), (".popc", Vote::Count)];

pub fn barrier(code: &mut Assembler<'_>, modifiers: &mut Modifiers<'_>, aligned: bool) -> Result {
    if modifiers.take(".warp") && modifiers.take(".sync") {
        let (kind, mask) = (CollectiveKind::Sync, code.source(U32)?);
        code.emit(Op::Warp(Collective { kind, mask, from: [SINK; 3], to: [SINK; 2] }));
        return Ok(());
    }
    modifiers.take(".cta");
    let (aligned, mut reduction) = (modifiers.take(".aligned") || aligned, None);
    let waits = if modifiers.take(".red") {
        modifiers.take_type()?;
        reduction = Some((modifiers.choose(&REDUCTIONS).ok_or(UNKNOWN)?, code.destination()?));
        code.tokens.expect(",")?;
        true
    } else {
        modifiers.choose(&[(".sync", true), (".arrive", false)]).ok_or(UNKNOWN)?
    };
    let (number, mut others) = (code.source(U32)?, Vec::new());
    while code.tokens.peek() == "," {
        others.push(code.next_source(U32)?);
    }
    let vote = match reduction {
        Some((vote, to)) => Some((vote, others.pop().ok_or("a reduction needs a predicate")?, to)),
        None => None,
    };
    code.emit(Op::Barrier(Barrier { number, threads: others.pop(), aligned, waits, vote }));
    Ok(())
}

pub fn collective(code: &mut Assembler<'_>, name: &str, modifiers: &mut Modifiers<'_>) -> Result {
    let of = modifiers.take_type()?;
    let (to, mut from) = (code.destinations()?, [SINK; 3]);
    let (kind, sources) = match (name, modifiers.take(".sync")) {
        ("shfl", true) => (CollectiveKind::Shuffle(modifiers.choose(&SHUFFLES).ok_or(UNKNOWN)?), 3),
        ("vote", true) => (CollectiveKind::Vote(modifiers.choose(&VOTES).ok_or(UNKNOWN)?), 1),
        ("match", true) if of.bits == 32 && modifiers.take(".any") => (CollectiveKind::MatchAny, 1),
        ("activemask", false) => (CollectiveKind::ActiveMask, 0),
        _ => return Err(UNKNOWN.into()),
    };
    from[..sources].copy_from_slice(&code.next_sources(sources, U32)?);
    let mask = if sources == 0 { SINK } else { code.next_source(U32)? };
    code.emit(Op::Warp(Collective { kind, mask, from, to }));
    Ok(())
}
