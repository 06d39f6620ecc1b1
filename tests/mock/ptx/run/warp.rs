//! Shuffles, votes and the other instructions that wait for the lanes of a warp.

use super::shared::Shared;
use super::thread::{State, Thread};
use super::{Failure, WARP};
use crate::ptx::program::{Collective, CollectiveKind, Op, Shuffle, Vote};
use crate::ptx::{GARBAGE, Result};

fn collective(thread: &Thread<'_>) -> Option<Collective> {
    match thread.waits_at()? {
        Op::Warp(collective) => Some(*collective),
        _ => None,
    }
}

fn mask_of(lanes: &[Thread<'_>], test: impl Fn(&Thread<'_>) -> bool) -> u32 {
    lanes.iter().rfold(0, |mask, thread| mask << 1 | u32::from(test(thread)))
}

/// The result of any vote but a ballot.
pub fn tally(vote: Vote, ayes: usize, voters: usize) -> u64 {
    match vote {
        Vote::All => (ayes == voters).into(),
        Vote::Any => (ayes > 0).into(),
        Vote::Uniform => (ayes == 0 || ayes == voters).into(),
        Vote::Count | Vote::Ballot => ayes as u64,
    }
}

/// The lane that a shuffle reads, if that is in range.
fn source_lane(mode: Shuffle, lane: usize, b: u64, c: u64) -> Option<usize> {
    let (lane, b, clamp, segment) = (lane as i64, b as i64 & 31, c as i64 & 31, c as i64 >> 8 & 31);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => return (lane - b >= bound).then_some((lane - b) as usize),
        Shuffle::Down => lane + b,
        Shuffle::Butterfly => lane ^ b,
        Shuffle::Index => lane & segment | b & !segment,
    };
    (source <= bound).then_some(source as usize)
}

/// Carries out each instruction that all its lanes have reached, and says whether there was any.
pub fn release(lanes: &mut [Thread<'_>], shared: &mut Shared) -> Result<bool, Failure> {
    let (mut released, mut seen) = (false, 0);
    for lane in 0..lanes.len() {
        let thread = &lanes[lane];
        let Some(Collective { kind, mask, .. }) =
            collective(thread).filter(|_| seen >> lane & 1 == 0)
        else {
            continue;
        };
        let mask = thread.get(mask) as u32;
        let members = mask_of(lanes, |other| match collective(other) {
            Some(_) if kind == CollectiveKind::ActiveMask => other.origin() == thread.origin(),
            Some(theirs) => theirs.kind == kind && other.get(theirs.mask) as u32 == mask,
            None => false,
        });
        seen |= members;
        if kind != CollectiveKind::ActiveMask {
            if members & !mask != 0 {
                let stranger = lanes[(members & !mask).trailing_zeros() as usize].index;
                return Err(Failure::misuse(
                    stranger,
                    format!("the mask {mask:#x} leaves out its own lane"),
                ));
            }
            if members != mask & mask_of(lanes, |other| other.state != State::Exited) {
                continue;
            }
        }
        if kind == CollectiveKind::Sync {
            shared.sync_warp(thread.index / WARP);
        }
        complete(lanes, kind, members);
        released = true;
    }
    Ok(released)
}

fn complete(lanes: &mut [Thread<'_>], kind: CollectiveKind, members: u32) {
    let each = || (0..WARP).filter(|lane| members >> lane & 1 == 1);
    let own = |thread: &Thread<'_>| collective(thread).expect("a member waits at the instruction");
    let mut offers = [GARBAGE; WARP];
    each().for_each(|lane| offers[lane] = lanes[lane].get(own(&lanes[lane]).from[0]));
    let ballot = each().fold(0, |ballot, lane| ballot | (offers[lane] & 1) << lane);
    for lane in each() {
        let thread = &mut lanes[lane];
        let Collective { from: [_, b, c], to, .. } = own(thread);
        let (value, in_range) = match kind {
            CollectiveKind::Sync | CollectiveKind::ActiveMask => (members.into(), true),
            CollectiveKind::MatchAny => {
                let peers = each().filter(|&other| offers[other] as u32 == offers[lane] as u32);
                (peers.map(|other| 1 << other).sum(), true)
            }
            CollectiveKind::Vote(Vote::Ballot) => (ballot, true),
            CollectiveKind::Vote(vote) => {
                (tally(vote, ballot.count_ones() as usize, each().count()), true)
            }
            CollectiveKind::Shuffle(mode) => {
                let source = source_lane(mode, lane, thread.get(b), thread.get(c));
                (offers[source.unwrap_or(lane)], source.is_some())
            }
        };
        thread.set(to[0], value);
        thread.set(to[1], in_range.into());
        thread.state = State::Ready;
    }
}
