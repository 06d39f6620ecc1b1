//! Exchanges among the 32 threads of a warp.
//!
//! A `mask` has a bit for each lane that takes part. Every function with a mask is unsafe for one
//! reason: the caller's own lane must be in it, and each lane in it that has not returned must make
//! the same call with the same mask.
//!
//! The functions whose names start with `warp_` have the signatures of Rust-CUDA's.

mod rust_cuda;
mod scan;

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;
use core::mem::MaybeUninit;

pub use self::rust_cuda::*;
pub(crate) use self::scan::preceding;
#[cfg(target_arch = "nvptx64")]
pub(crate) use self::scan::source_in_left_half;
pub use self::scan::{exclusive_scan, inclusive_scan, reduce};
#[cfg(not(target_arch = "nvptx64"))]
use crate::cpu;
#[cfg(target_arch = "nvptx64")]
use crate::gpu;

/// The number of threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// The mask of a whole warp.
pub const FULL_MASK: u32 = u32::MAX;

/// This thread's index in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    per_target! {
        gpu: {
            unsafe extern "unadjusted" {
                #[link_name = "llvm.nvvm.read.ptx.sreg.laneid"]
                safe fn read() -> u32;
            }
            read()
        },
        cpu: cpu::position().thread as u32 % WARP_SIZE,
    }
}

/// The lanes that make this call together with this one.
///
/// Which those are is the scheduler's choice, and may be fewer than take this branch: for a mask that
/// a result depends on, take a [`ballot`] before the branch. The CPU gathers all that it can.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn activemask() -> u32 {
    per_target!(gpu: gpu::active_mask(), cpu: cpu::active_mask())
}

/// A bit for each lane below this one.
#[inline(always)]
pub(crate) fn lanes_below() -> u32 {
    (1 << lane_id()) - 1
}

/// Waits for the lanes of `mask`, and makes their earlier writes visible to each other.
///
/// # Safety
///
/// See the [module's](self) rule on masks.
#[inline(always)]
pub unsafe fn sync_warp(mask: u32) {
    // SAFETY: the caller's promise.
    per_target!(gpu: unsafe { gpu::sync_warp(mask) }, cpu: cpu::sync_warp(mask))
}

/// The `value` of lane `lane % 32`, for any `Copy` type. Lanes may name different lanes.
///
/// # Safety
///
/// See the [module's](self) rule on masks. The lane that is read must take part.
#[inline(always)]
pub unsafe fn broadcast<T: Copy>(mask: u32, value: T, lane: u32) -> T {
    let mut result = MaybeUninit::new(value);
    for i in 0..size_of::<T>().div_ceil(size_of::<Word>()) {
        let start = i * size_of::<Word>();
        let (mut word, len) = (Word::zeroed(), size_of::<Word>().min(size_of::<T>() - start));
        // SAFETY: both hold `len` bytes there, and the caller vouches for the lanes.
        unsafe {
            let part = result.as_mut_ptr().cast::<u8>().add(start);
            part.copy_to_nonoverlapping(word.as_mut_ptr().cast(), len);
            word = shuffle_word(mask, word, lane);
            part.copy_from_nonoverlapping(word.as_ptr().cast(), len);
        }
    }
    // SAFETY: all its bytes are those of one lane's value.
    unsafe { result.assume_init() }
}

/// What one exchange moves. It may hold padding.
type Word = MaybeUninit<[u32; if cfg!(target_arch = "nvptx64") { 1 } else { 16 }]>;

#[inline(always)]
unsafe fn shuffle_word(mask: u32, word: Word, lane: u32) -> Word {
    per_target! {
        // SAFETY: the caller's promise. The move gives padding a value, which the intrinsic needs.
        gpu: unsafe {
            let word: MaybeUninit<u32> = core::mem::transmute(word);
            let bits;
            asm!("mov.b32 {}, {};", lateout(reg32) bits, in(reg32) word, options(pure, nomem, nostack));
            Word::new([gpu::shuffle(mask, bits, lane, WARP_SIZE - 1)])
        },
        cpu: cpu::exchange(mask, word, |lanes| lanes.get(lane % WARP_SIZE).unwrap_or(word)),
    }
}

/// [`broadcast`], under CUDA's name.
///
/// # Safety
///
/// See the [module's](self) rule on masks. The lane that is read must take part.
#[inline(always)]
pub unsafe fn shuffle<T: bytemuck::Pod>(mask: u32, value: T, lane: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { broadcast(mask, value, lane) }
}

/// The `value` of the lane `delta` below this one, or this lane's own where there is none.
///
/// # Safety
///
/// As for [`shuffle`].
#[inline(always)]
pub unsafe fn shuffle_up<T: bytemuck::Pod>(mask: u32, value: T, delta: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { shuffle(mask, value, lane_id().checked_sub(delta).unwrap_or(lane_id())) }
}

/// The `value` of the lane `delta` above this one, or this lane's own where there is none.
///
/// # Safety
///
/// As for [`shuffle`].
#[inline(always)]
pub unsafe fn shuffle_down<T: bytemuck::Pod>(mask: u32, value: T, delta: u32) -> T {
    let lane = if delta < WARP_SIZE - lane_id() { lane_id() + delta } else { lane_id() };
    // SAFETY: the caller's promise.
    unsafe { shuffle(mask, value, lane) }
}

/// The `value` of lane `lane_id() ^ bits`.
///
/// # Safety
///
/// As for [`shuffle`].
#[inline(always)]
pub unsafe fn shuffle_xor<T: bytemuck::Pod>(mask: u32, value: T, bits: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { shuffle(mask, value, lane_id() ^ bits) }
}

/// A bit for each lane of `mask` whose `predicate` holds.
///
/// # Safety
///
/// See the [module's](self) rule on masks.
#[inline(always)]
pub unsafe fn ballot(mask: u32, predicate: bool) -> u32 {
    per_target! {
        // SAFETY: the caller's promise.
        gpu: unsafe { gpu::ballot(mask, predicate) },
        cpu: cpu::exchange(mask, predicate, |lanes| lanes.holding(true)),
    }
}

/// Whether `predicate` holds in any lane of `mask`.
///
/// # Safety
///
/// See the [module's](self) rule on masks.
#[inline(always)]
pub unsafe fn any(mask: u32, predicate: bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe { ballot(mask, predicate) != 0 }
}

/// Whether `predicate` holds in every lane of `mask`.
///
/// # Safety
///
/// See the [module's](self) rule on masks.
#[inline(always)]
pub unsafe fn all(mask: u32, predicate: bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe { !any(mask, !predicate) }
}

/// A bit for each lane of `mask` whose `value` has the same bits as this one's.
///
/// # Safety
///
/// See the [module's](self) rule on masks.
#[inline(always)]
pub unsafe fn match_any<T: bytemuck::Pod>(mask: u32, value: T) -> u32 {
    let mut peers = mask;
    for part in bytemuck::bytes_of(&value).chunks(4) {
        let mut word = [0; 4];
        word[..part.len()].copy_from_slice(part);
        let word = u32::from_ne_bytes(word);
        peers &= per_target! {
            gpu: {
                unsafe extern "unadjusted" {
                    #[link_name = "llvm.nvvm.match.any.sync.i32"]
                    fn match_any(mask: u32, word: u32) -> u32;
                }
                // SAFETY: the caller's promise.
                unsafe { match_any(mask, word) }
            },
            cpu: cpu::exchange(mask, word, |lanes| lanes.holding(word)),
        };
    }
    peers
}
