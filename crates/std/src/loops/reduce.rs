//! The GPU's loop around a reduction.
//!
//! The order of a reduction is part of its result, and the CPU backend follows the same one. The
//! reduced elements of an output form *items*, and the items form *chunks*. Within a chunk,
//! `sharers` threads take the items in turn, each with an accumulator for every lane. Then the
//! accumulators are folded in halves: first over the threads, then, if packets run along the
//! reduced axes, over the lanes. Several chunks leave partial results for a further pass.

use core::marker::PhantomData;
use core::ops::Range;

use super::constant::Constant;
use super::divisor::Divisor;
use super::geometry::{Mode, Params, Place, THREADS};
use super::operand::{Cursor, Input, Inputs, Kind, hash_of, lanes_for};
use super::packet::{MAX_LANES, Packet};
use crate::number::AnyElement;
use crate::shared::Shared;
use crate::thread;

/// A reduction, for one choice of its types.
pub trait Reduce {
    type In: Inputs;
    type Acc: Copy;
    type Out: AnyElement;

    const OPERANDS: usize = Self::In::KINDS.len() + 1;
    const TYPES: u32 = hash_of(
        &[Kind::Partial(size_of::<Self::Acc>()), Kind::Element(Self::Out::ELEMENT_TYPE)],
        hash_of(Self::In::KINDS, Self::In::FINGERPRINT.0),
    );
    /// The elements in a packet. A thread's accumulators stay within 64 bytes, so that shared
    /// memory does not limit the blocks on a multiprocessor.
    const LANES: usize = {
        assert!(
            size_of::<Self::Acc>() <= 128,
            "a reduction's accumulator may take up to 128 bytes"
        );
        let room = 64usize.div_ceil(size_of::<Self::Acc>().next_power_of_two());
        lanes_for(Self::In::KINDS, room)
    };

    fn identity() -> Self::Acc;
    fn map(inputs: Self::In) -> Self::Acc;
    fn reduce(a: Self::Acc, b: Self::Acc) -> Self::Acc;
    fn finish(total: Self::Acc, count: usize) -> Self::Out;
}

/// The later passes of `R`, over partial results.
pub struct Combine<R>(PhantomData<R>);

#[derive(Clone, Copy)]
pub struct Partial<A>(A);

impl<A: Copy> Input for Partial<A> {
    const KIND: Kind = Kind::Partial(size_of::<A>());
    type Packet = Self;

    #[inline(always)]
    unsafe fn load(from: Cursor, _: usize, _: usize) -> Self {
        // SAFETY: the caller's promise; `Combine` has one lane.
        unsafe { Self::at(from, 0) }
    }

    #[inline(always)]
    unsafe fn lane(packet: &Self, _: usize) -> Self {
        *packet
    }

    #[inline(always)]
    unsafe fn at(run: Cursor, i: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { *(run.address as *const A).add(i) })
    }
}

impl<R: Reduce> Reduce for Combine<R> {
    type In = (Partial<R::Acc>,);
    type Acc = R::Acc;
    type Out = R::Out;
    const LANES: usize = 1;

    #[inline(always)]
    fn identity() -> R::Acc {
        R::identity()
    }

    #[inline(always)]
    fn map((partial,): Self::In) -> R::Acc {
        partial.0
    }

    #[inline(always)]
    fn reduce(a: R::Acc, b: R::Acc) -> R::Acc {
        R::reduce(a, b)
    }

    #[inline(always)]
    fn finish(total: R::Acc, count: usize) -> R::Out {
        R::finish(total, count)
    }
}

/// One pass of a reduction. The length and the strides of the packed axis count packets.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ReduceShape {
    /// The outputs, or the packets of them if packets run across the outputs.
    pub groups: u64,
    /// The items of each output.
    pub items: u64,
    pub chunk_items: u64,
    /// The blocks that one chunk of every output takes.
    pub chunk_blocks: Divisor,
    /// The bytes between two chunks' partial results; 0 if this pass finishes.
    pub chunk_stride: u64,
    /// The length in elements of the axis that packets run along.
    pub packed_len: u64,
    /// The elements of each output, over all passes.
    pub count: u64,
    /// The kept axes come first; there is at least one of each kind.
    pub kept_axes: u32,
    pub axis_count: u32,
    pub sharer_bits: u32,
    /// Whether packets run along the first reduced axis, rather than across the first kept one.
    pub along: bool,
    /// Whether there is one reduced axis, and every input in memory has `Mode::Vector`; the last
    /// of several may have `Mode::Repeat` instead.
    pub dense: bool,
}

/// The packets that a thread loads before it uses any, on the dense path.
const BATCH: usize = 4;

struct Accumulators<R: Reduce>([R::Acc; MAX_LANES]);

impl<R: Reduce> Accumulators<R> {
    /// # Safety
    ///
    /// The packets must come from `load`.
    #[inline(always)]
    unsafe fn absorb(&mut self, packets: &<R::In as Inputs>::Packets, valid: usize) {
        for lane in 0..R::LANES {
            if lane < valid {
                // SAFETY: the caller's promise.
                self.0[lane] =
                    R::reduce(self.0[lane], R::map(unsafe { R::In::lane(packets, lane) }));
            }
        }
    }

    /// Takes every `turn`th of `items` along `axis` for as long as they make up a batch, and returns
    /// the next one. The last input has `last_mode`, and the others are vectors.
    ///
    /// # Safety
    ///
    /// `place` must be at the first item, and all of them must be whole packets.
    #[inline(always)]
    unsafe fn absorb_batches<const N: usize>(
        &mut self,
        mut place: Place<'_, ReduceShape, N>,
        axis: usize,
        mut items: Range<u64>,
        turn: u64,
        last_mode: Mode,
    ) -> u64 {
        while items.start + (BATCH as u64 - 1) * turn < items.end {
            let batch: [_; BATCH] = core::array::from_fn(
                #[inline(always)]
                |_| {
                    let mode = |i| if i + 2 == N { last_mode } else { Mode::Vector };
                    let cursor = |i| Cursor { mode: mode(i), ..place.cursor(i) };
                    // SAFETY: the caller's promise.
                    let packets = unsafe { R::In::load(cursor, R::LANES, R::LANES) };
                    place.advance(axis, turn);
                    packets
                },
            );
            // SAFETY: just loaded.
            batch.iter().for_each(|packets| unsafe { self.absorb(packets, R::LANES) });
            items.start += BATCH as u64 * turn;
        }
        items.start
    }

    /// Folds in halves over the threads that share an output, which are `spacing` apart.
    #[inline(always)]
    fn fold_threads(&mut self, sharer: u32, sharers: u32, spacing: u32) {
        let slots = Shared::<R::Acc>::dynamic();
        let slot = |lane: usize, offset: u32| {
            lane * THREADS as usize + (thread::thread_idx_x() + offset) as usize
        };
        let mut half = sharers / 2;
        while half > 0 {
            if (half..2 * half).contains(&sharer) {
                // SAFETY: each thread writes its own slots, once; the launch provides them.
                (0..R::LANES).for_each(|lane| unsafe { slots.write(slot(lane, 0), self.0[lane]) });
            }
            thread::sync_threads();
            if sharer < half {
                for lane in 0..R::LANES {
                    // SAFETY: written before the barrier.
                    let other = unsafe { slots.read(slot(lane, half * spacing)) };
                    self.0[lane] = R::reduce(self.0[lane], other);
                }
            }
            half /= 2;
        }
    }

    #[inline(always)]
    fn fold_lanes(&mut self) {
        for level in (0..R::LANES.ilog2()).rev() {
            for lane in 0..1 << level {
                self.0[lane] = R::reduce(self.0[lane], self.0[lane + (1 << level)]);
            }
        }
    }
}

/// Moves to position `number` among the axes `first..end`, and returns the lanes that exist there
/// if `first` is the packed axis.
#[inline(always)]
fn seek<const N: usize>(
    place: &mut Place<'_, ReduceShape, N>,
    params: Constant<'_, Params<ReduceShape, N>>,
    (first, end): (usize, usize),
    number: u64,
    lanes: usize,
) -> usize {
    let (rest, coordinate) = params.split(first, end, number);
    place.advance(first, coordinate);
    place.advance_flat(first + 1, end, rest);
    params.shape().packed_len.wrapping_sub(coordinate * lanes as u64).min(lanes as u64) as usize
}

/// One thread's share of a pass.
///
/// # Safety
///
/// `params` must describe live operands of `R`'s types, the output must overlap no input, and the
/// launch must provide shared memory for `R::LANES` accumulators of each thread.
#[inline(always)]
pub unsafe fn reduce_thread<R: Reduce, const N: usize>(
    params: Constant<'_, Params<ReduceShape, N>>,
) {
    let shape = params.shape();
    let (kept, end) = (shape.kept_axes as usize, shape.axis_count as usize);

    // Neighbouring threads go along whichever direction the packets do.
    let id = thread::thread_idx_x();
    let group_bits = THREADS.ilog2() - shape.sharer_bits;
    let (sharers, block_groups) = (1 << shape.sharer_bits, 1 << group_bits);
    let (sharer, member, spacing) = match shape.along {
        true => (id & (sharers - 1), id >> shape.sharer_bits, 1),
        false => (id >> group_bits, id & (block_groups - 1), block_groups),
    };
    let (chunk, block) = shape.chunk_blocks.divide(thread::block_idx_x().into());
    let group = block << group_bits | u64::from(member);

    let mut origin = Place::start(params);
    let outputs = seek(&mut origin, params, (0, kept), group, R::LANES);
    let mut item = chunk * shape.chunk_items + u64::from(sharer);
    let last =
        if group < shape.groups { shape.items.min((chunk + 1) * shape.chunk_items) } else { 0 };
    let turn = u64::from(sharers);
    let mut totals = Accumulators::<R>([R::identity(); MAX_LANES]);

    if shape.dense && (shape.along || outputs == R::LANES) {
        let whole = if shape.along { last.min(shape.packed_len / R::LANES as u64) } else { last };
        let mut place = origin;
        place.advance(kept, item);
        // A mode chosen inside the loop would make each load wait for the one before.
        let repeats = N > 2 && place.cursor(N - 2).mode == Mode::Repeat;
        // SAFETY: the items below `whole` are whole packets inside the chunk.
        item = unsafe {
            match repeats {
                true => totals.absorb_batches(place, kept, item..whole, turn, Mode::Repeat),
                false => totals.absorb_batches(place, kept, item..whole, turn, Mode::Vector),
            }
        };
    }
    while item < last {
        let mut place = origin;
        let elements = seek(&mut place, params, (kept, end), item, R::LANES);
        let valid = if shape.along { elements } else { outputs };
        // SAFETY: `valid` lanes exist.
        unsafe { totals.absorb(&R::In::load(|i| place.cursor(i), R::LANES, valid), valid) };
        item += turn;
    }

    totals.fold_threads(sharer, sharers, spacing);
    if sharer != 0 || group >= shape.groups {
        return;
    }
    if shape.along {
        totals.fold_lanes();
    }
    let valid = if shape.along { 1 } else { outputs };
    let mut out = origin.cursor(N - 1);
    out.address += chunk * shape.chunk_stride;
    let packed = shape.chunk_stride == 0 && R::LANES * size_of::<R::Out>() <= size_of::<Packet>();
    let mut results = Packet::default();
    // SAFETY: `valid` outputs exist here, and no other thread writes them. If another pass follows,
    // the output operand is the array of partial results.
    unsafe {
        for lane in 0..R::LANES {
            if lane >= valid {
                continue;
            }
            let result = || R::finish(totals.0[lane], shape.count as usize);
            match (shape.chunk_stride, packed) {
                (0, true) => results.set(lane, result()),
                (0, false) => *out.element(lane) = result(),
                _ => *out.element(lane) = totals.0[lane],
            }
        }
        if packed {
            results.store::<R::Out>(out, R::LANES, valid);
        }
    }
}
