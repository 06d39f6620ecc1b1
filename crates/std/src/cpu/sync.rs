//! Where the threads of a block meet: barriers, and exchanges within a warp.

use std::mem::MaybeUninit;
use std::panic::Location;

use super::runner::{note_progress, wait_for};
use super::{position, with_block};

/// The most that a lane hands over at once: the operands of the largest matrix instruction.
type Parcel = MaybeUninit<[u64; 12]>;

#[derive(Default)]
struct Barrier {
    arrived: Vec<usize>,
    votes: u32,
    round: u64,
    /// The votes of the round before.
    result: u32,
    /// The first arrival of this round.
    first: Option<(usize, &'static Location<'static>)>,
}

/// The meeting place of the lanes in `mask`. Rounds alternate between two sets of parcels: a lane
/// can run one round ahead of one that is still reading, and no further.
struct Exchange {
    mask: u32,
    round: usize,
    arrived: [u32; 2],
    parcels: Box<[[Parcel; 32]; 2]>,
}

/// The lanes of a warp that are finding out which of them are active.
#[derive(Default)]
struct Muster {
    /// Counts the times that a lane of the warp has returned or come to a meeting of any kind.
    moves: u64,
    /// Each waiting lane, and its call.
    waiting: Vec<(usize, &'static Location<'static>)>,
    /// The mask that each lane was given last.
    masks: [u32; 32],
}

impl Muster {
    /// Lets the lanes at the first call in the source go on. They may yet join those further down.
    fn dismiss_first(&mut self) {
        let first = self.waiting.iter().map(|&(_, place)| place).min();
        let gathered = self.waiting.extract_if(.., |&mut (_, place)| Some(place) == first);
        let mask: u32 = gathered.map(|(lane, _)| 1 << lane).sum();
        (0..32).filter(|lane| mask >> lane & 1 == 1).for_each(|lane| self.masks[lane] = mask);
        self.moves += 1;
    }
}

pub struct Meetings {
    threads: usize,
    /// For each warp, the lanes that have not returned.
    live: Vec<u32>,
    exchanges: Vec<Vec<Exchange>>,
    musters: Vec<Muster>,
    barrier: Barrier,
}

impl Meetings {
    pub fn new(threads: usize) -> Self {
        let lanes = |first| u32::MAX >> 32usize.saturating_sub(threads - first);
        let live: Vec<u32> = (0..threads).step_by(32).map(lanes).collect();
        let exchanges = live.iter().map(|_| Vec::new()).collect();
        let musters = live.iter().map(|_| Muster::default()).collect();
        Self { threads, live, exchanges, musters, barrier: Barrier::default() }
    }

    pub fn leave(&mut self, thread: usize) {
        self.live[thread / 32] &= !(1 << (thread % 32));
        self.note_move(thread);
    }

    fn note_move(&mut self, thread: usize) {
        self.musters[thread / 32].moves += 1;
        note_progress();
    }

    fn has_left(&self, thread: usize) -> bool {
        self.live[thread / 32] >> (thread % 32) & 1 == 0
    }

    pub fn describe_deadlock(&self) -> String {
        let at_barrier = self.barrier.first.and_then(|(thread, place)| {
            let absent = (0..self.threads).find(|other| !self.barrier.arrived.contains(other))?;
            Some(format!("thread {thread} waits at the barrier at {place}, which thread {absent} never reaches"))
        });
        let detail =
            at_barrier.unwrap_or("a warp or a pipeline waits for a thread that never comes".into());
        format!("deadlock: {detail}")
    }
}

/// The block-wide barrier. Returns how many threads voted. As on a GPU, threads that have returned
/// count as arrived; the checked mode reports that.
#[track_caller]
pub fn sync_block(vote: bool) -> u32 {
    let (thread, place) = (position().thread, Location::caller());
    let (round, checked, (first, first_place)) = with_block(|block| {
        block.meetings.note_move(thread);
        let barrier = &mut block.meetings.barrier;
        barrier.arrived.push(thread);
        barrier.votes += u32::from(vote);
        (
            barrier.round,
            block.shared.checker.is_some(),
            *barrier.first.get_or_insert((thread, place)),
        )
    });
    assert!(
        !checked || first_place == place,
        "thread {thread} waits at this barrier while thread {first} waits at the one at {first_place}"
    );

    let mut absent = None;
    let votes = wait_for(|| {
        with_block(|block| {
            let meetings = &mut block.meetings;
            let live = || meetings.live.iter().map(|lanes| lanes.count_ones() as usize).sum();
            let barrier = &meetings.barrier;
            if barrier.round == round {
                if barrier.arrived.len() < live() {
                    return None;
                }
                if let Some(checker) = &mut block.shared.checker {
                    checker.synchronise(&barrier.arrived);
                    absent = (0..meetings.threads).find(|&other| meetings.has_left(other));
                }
                meetings.barrier =
                    Barrier { round: round + 1, result: barrier.votes, ..Barrier::default() };
            }
            Some(meetings.barrier.result)
        })
    });
    if let Some(absent) = absent {
        panic!("thread {thread} waits at a barrier that thread {absent} returned without reaching");
    }
    votes
}

/// What the lanes of a warp handed over.
pub struct Lanes<'a, T> {
    arrived: u32,
    parcels: &'a [Parcel; 32],
    value: std::marker::PhantomData<T>,
}

impl<T: Copy> Lanes<'_, T> {
    /// The value of `lane`, if it took part.
    #[inline]
    pub fn get(&self, lane: u32) -> Option<T> {
        // SAFETY: a lane that arrived wrote a `T`, since all of them make the same call.
        let read = || unsafe { self.parcels[lane as usize].as_ptr().cast::<T>().read() };
        (self.arrived >> lane & 1 == 1).then(read)
    }

    /// A bit for each lane that handed over `value`.
    pub fn holding(&self, value: T) -> u32
    where
        T: PartialEq,
    {
        (0..32).map(|lane| u32::from(self.get(lane) == Some(value)) << lane).sum()
    }
}

/// Hands `value` to the lanes of `mask`, waits for theirs, and lets `read` look at them all.
pub fn exchange<T: Copy, R>(mask: u32, value: T, read: impl FnOnce(Lanes<'_, T>) -> R) -> R {
    const { assert!(size_of::<T>() <= size_of::<Parcel>() && align_of::<T>() <= 8) };
    let mut parcel = Parcel::uninit();
    // SAFETY: it fits, as just asserted.
    unsafe { parcel.as_mut_ptr().cast::<T>().write(value) };
    let (warp, index, side) = meet(mask, &parcel, false);
    with_block(|block| {
        let Exchange { arrived, parcels, .. } = &block.meetings.exchanges[warp][index];
        read(Lanes {
            arrived: arrived[side],
            parcels: &parcels[side],
            value: std::marker::PhantomData,
        })
    })
}

pub fn sync_warp(mask: u32) {
    meet(mask, &Parcel::uninit(), true);
}

/// The lanes that come to this call, once no lane of the warp can get any further.
#[track_caller]
pub fn active_mask() -> u32 {
    let (thread, place) = (position().thread, Location::caller());
    let (warp, lane) = (thread / 32, thread % 32);
    with_block(|block| {
        block.meetings.note_move(thread);
        block.meetings.musters[warp].waiting.push((lane, place));
    });
    let mut seen = None;
    wait_for(|| {
        // This wait always ends, so it is no part of a deadlock.
        note_progress();
        with_block(|block| {
            let muster = &mut block.meetings.musters[warp];
            let waits = |muster: &Muster| muster.waiting.contains(&(lane, place));
            // Every other thread has had a turn since this one last looked.
            if waits(muster) && seen.replace(muster.moves) == Some(muster.moves) {
                muster.dismiss_first();
            }
            (!waits(muster)).then_some(muster.masks[lane])
        })
    })
}

/// Returns the warp, which of its exchanges was used, and which of that one's two sets of parcels.
fn meet(mask: u32, parcel: &Parcel, orders_memory: bool) -> (usize, usize, usize) {
    let thread = position().thread;
    let (warp, lane) = (thread / 32, thread % 32);
    assert!(mask >> lane & 1 == 1, "lane {lane} is missing from its own mask {mask:#010x}");
    let (index, round) = with_block(|block| {
        block.meetings.note_move(thread);
        let exchanges = &mut block.meetings.exchanges[warp];
        let index =
            exchanges.iter().position(|exchange| exchange.mask == mask).unwrap_or_else(|| {
                let parcels = Box::new([[Parcel::uninit(); 32]; 2]);
                exchanges.push(Exchange { mask, round: 0, arrived: [0; 2], parcels });
                exchanges.len() - 1
            });
        let exchange = &mut exchanges[index];
        exchange.parcels[exchange.round % 2][lane] = *parcel;
        exchange.arrived[exchange.round % 2] |= 1 << lane;
        (index, exchange.round)
    });
    wait_for(|| {
        with_block(|block| {
            let exchange = &mut block.meetings.exchanges[warp][index];
            let arrived = exchange.arrived[round % 2];
            if exchange.round == round && mask & block.meetings.live[warp] & !arrived == 0 {
                exchange.round += 1;
                exchange.arrived[exchange.round % 2] = 0;
                if let (true, Some(checker)) = (orders_memory, &mut block.shared.checker) {
                    let lanes = (0..32).filter(|lane| arrived >> lane & 1 == 1);
                    checker.synchronise(&lanes.map(|lane| warp * 32 + lane).collect::<Vec<_>>());
                }
            }
            (exchange.round != round).then_some((warp, index, round % 2))
        })
    })
}
