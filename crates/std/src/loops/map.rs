//! The GPU's loop around an elementwise function.

use super::constant::Constant;
use super::geometry::{Params, Place, THREADS};
use super::operand::{Inputs, Outputs, hash_of, lanes_for, total_bytes};
use super::packet::{MAX_LANES, Packet};
use crate::thread;

/// An elementwise function, for one choice of its types.
pub trait Map {
    type In: Inputs;
    type Out: Outputs;

    const OPERANDS: usize = Self::In::KINDS.len() + Self::Out::KINDS.len();
    const TYPES: u32 = hash_of(Self::Out::KINDS, hash_of(Self::In::KINDS, Self::In::FINGERPRINT.0));
    /// The elements in a packet.
    const LANES: usize = lanes_for(Self::In::KINDS, lanes_for(Self::Out::KINDS, MAX_LANES));
    /// The packets of each thread. It takes 32 bytes of loads in flight per thread to keep
    /// Hopper's memory busy.
    const PACKETS: usize = if total_bytes(Self::In::KINDS) * Self::LANES < 32 { 2 } else { 1 };

    fn apply(inputs: Self::In) -> Self::Out;
}

/// The work of an elementwise launch, as numbered packets. They lie along axis 0, the columns.
///
/// Where operands disagree on which axis is contiguous, neighbouring packets form tiles over the
/// columns and axis 1, the rows, so that a warp uses whole sectors of them all. The lengths of
/// those two axes then count tiles.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MapShape {
    pub packets: u64,
    /// The length of axis 0, in elements.
    pub columns: u64,
    pub rows: u64,
    pub axis_count: u32,
    /// A tile is 2^this packets wide...
    pub tile_width_bits: u32,
    /// ...and 2^this rows high.
    pub tile_height_bits: u32,
    /// 2^this packets interleave their elements, which coalesces what cannot be a vector.
    pub interleave_bits: u32,
}

#[inline(always)]
fn low_bits(number: u64, bits: u32) -> u64 {
    u64::from(number as u32 & ((1 << bits) - 1))
}

/// Finds a packet, and how many of its lanes exist.
#[inline(always)]
fn locate<const N: usize>(
    params: Constant<'_, Params<MapShape, N>>,
    lanes: usize,
    packet: u64,
) -> (Place<'_, MapShape, N>, usize) {
    let shape = params.shape();
    let mut place = Place::start(params);
    let (mut across, mut exists) = (packet, packet < shape.packets);
    if shape.axis_count > 1 {
        let (width, height, end) =
            (shape.tile_width_bits, shape.tile_height_bits, shape.axis_count as usize);
        let (rest, tile_column) = params.split(0, end, packet >> (width + height));
        let (rest, tile_row) = params.split(1, end, rest);
        let row = tile_row << height | low_bits(packet >> width, height);
        across = tile_column << width | low_bits(packet, width);
        exists &= row < shape.rows;
        place.advance(1, row);
        place.advance_flat(2, end, rest);
    }
    let within = low_bits(across, shape.interleave_bits);
    let column = (across - within) * lanes as u64 + within;
    place.advance(0, column);
    if !exists || column >= shape.columns {
        return (place, 0);
    }
    (
        place,
        (((shape.columns - 1 - column) >> shape.interleave_bits) + 1).min(lanes as u64) as usize,
    )
}

/// One thread's share: all its loads, then the function and the stores.
///
/// # Safety
///
/// `params` must describe live operands of `M`'s types, and no output may overlap anything but an
/// input with the same layout.
#[inline(always)]
pub unsafe fn map_thread<M: Map, const N: usize>(params: Constant<'_, Params<MapShape, N>>) {
    let block = u64::from(thread::block_idx_x()) * u64::from(THREADS) * M::PACKETS as u64;
    let fetch = |turn: u32| {
        let packet = block + u64::from(turn * THREADS + thread::thread_idx_x());
        let (place, valid) = locate(params, M::LANES, packet);
        // SAFETY: `valid` lanes exist.
        (valid > 0)
            .then(|| (place, valid, unsafe { M::In::load(|i| place.cursor(i), M::LANES, valid) }))
    };
    let fetched = [fetch(0), if M::PACKETS > 1 { fetch(1) } else { None }];

    for packet in &fetched[..M::PACKETS] {
        let Some((place, valid, inputs)) = packet else { continue };
        let mut outputs = [Packet::default(); 4];
        // SAFETY: the packets were just loaded, and the outputs have the same `valid` lanes.
        unsafe {
            for lane in 0..M::LANES {
                M::apply(M::In::lane(inputs, lane)).pack(&mut outputs, lane);
            }
            M::Out::store(&outputs, |i| place.cursor(M::In::KINDS.len() + i), M::LANES, *valid);
        }
    }
}
