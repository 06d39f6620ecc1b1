//! Rust-CUDA's signatures for the warp's functions.

use half::{bf16, f16};

use super::{FULL_MASK, WARP_SIZE, all, any, ballot, broadcast, lane_id, match_any, reduce};

/// How [`warp_reduce`] joins two values.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpReductionOp {
    /// The sum, which wraps.
    Add,
    /// The lesser.
    Min,
    /// The greater.
    Max,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
}

/// What [`warp_reduce`] takes: `i32` or `u32`.
pub trait WarpReduceValue: Sized {
    /// [`warp_reduce`].
    ///
    /// # Safety
    ///
    /// The same.
    unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self;
}

macro_rules! reduce_values {
    ($($type:ty),*) => {$(
        impl WarpReduceValue for $type {
            #[inline(always)]
            unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self {
                let join = |a: Self, b: Self| match op {
                    WarpReductionOp::Add => a.wrapping_add(b),
                    WarpReductionOp::Min => a.min(b),
                    WarpReductionOp::Max => a.max(b),
                    WarpReductionOp::And => a & b,
                    WarpReductionOp::Or => a | b,
                    WarpReductionOp::Xor => a ^ b,
                };
                // SAFETY: the caller's promise. Lanes that the block lacks cast no vote.
                unsafe {
                    match ballot(mask, true) {
                        FULL_MASK => reduce(FULL_MASK, value, join),
                        present => reduce(present, value, join),
                    }
                }
            }
        }
    )*};
}

reduce_values!(i32, u32);

/// [`reduce`] with one of a fixed set of operators. It runs on every card.
///
/// # Safety
///
/// See the [module's](super) rule on masks.
#[inline(always)]
pub unsafe fn warp_reduce<T: WarpReduceValue>(mask: u32, value: T, op: WarpReductionOp) -> T {
    // SAFETY: the caller's promise.
    unsafe { T::reduce(mask, value, op) }
}

/// What [`warp_match_any`] and [`warp_match_all`] take: a number of 32 or 64 bits.
pub trait WarpMatchValue: Sized {
    /// [`warp_match_any`].
    ///
    /// # Safety
    ///
    /// The same.
    unsafe fn match_any(mask: u32, value: Self) -> u32;

    /// [`warp_match_all`].
    ///
    /// # Safety
    ///
    /// The same.
    unsafe fn match_all(mask: u32, value: Self) -> Option<u32>;
}

macro_rules! match_values {
    ($($type:ty),*) => {$(
        impl WarpMatchValue for $type {
            #[inline(always)]
            unsafe fn match_any(mask: u32, value: Self) -> u32 {
                // SAFETY: the caller's promise.
                unsafe { match_any(mask, value) }
            }

            #[inline(always)]
            unsafe fn match_all(mask: u32, value: Self) -> Option<u32> {
                // SAFETY: the caller's promise.
                let (peers, present) = unsafe { (match_any(mask, value), ballot(mask, true)) };
                (peers == present).then_some(present)
            }
        }
    )*};
}

match_values!(i32, u32, f32, i64, u64, f64);

/// [`match_any`].
///
/// # Safety
///
/// See the [module's](super) rule on masks.
#[inline(always)]
pub unsafe fn warp_match_any<T: WarpMatchValue>(mask: u32, value: T) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { T::match_any(mask, value) }
}

/// The lanes of `mask`, if all their values have the same bits.
///
/// # Safety
///
/// See the [module's](super) rule on masks.
#[inline(always)]
pub unsafe fn warp_match_all<T: WarpMatchValue>(mask: u32, value: T) -> Option<u32> {
    // SAFETY: the caller's promise.
    unsafe { T::match_all(mask, value) }
}

macro_rules! votes {
    ($($name:ident = $ours:ident -> $output:ty;)*) => {$(
        #[doc = concat!("[`", stringify!($ours), "`].")]
        ///
        /// # Safety
        ///
        /// See the [module's](super) rule on masks.
        #[inline(always)]
        pub unsafe fn $name(mask: u32, predicate: bool) -> $output {
            // SAFETY: the caller's promise.
            unsafe { $ours(mask, predicate) }
        }
    )*};
}

votes! {
    warp_vote_all = all -> bool;
    warp_vote_any = any -> bool;
    warp_vote_ballot = ballot -> u32;
}

#[doc(hidden)]
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum WarpShuffleMode {
    Idx,
    Up,
    Down,
    Xor,
}

impl WarpShuffleMode {
    /// The lane that this one reads, if that is in range. As in PTX, five bits of `operand` count.
    #[inline(always)]
    fn source(self, operand: u32, width: u32) -> Option<u32> {
        assert!(
            width.is_power_of_two() && width <= WARP_SIZE,
            "a shuffle's width must be a power of two up to 32, and this is {width}"
        );
        let (lane, operand) = (lane_id(), operand % WARP_SIZE);
        let (first, last) = (lane & !(width - 1), lane | (width - 1));
        match self {
            Self::Idx => Some(first | (operand & (width - 1))),
            Self::Up => (lane >= first + operand).then(|| lane - operand),
            Self::Down => Some(lane + operand).filter(|&source| source <= last),
            Self::Xor => Some(lane ^ operand).filter(|&source| source <= last),
        }
    }
}

/// What the `warp_shuffle_` functions take: an integer of 8 to 128 bits, or a float.
pub trait WarpShuffleValue: Sized {
    /// The shuffle that `mode` names.
    ///
    /// # Safety
    ///
    /// As for [`warp_shuffle_idx`].
    unsafe fn shuffle(
        mode: WarpShuffleMode,
        mask: u32,
        value: Self,
        operand: u32,
        width: u32,
    ) -> (Self, bool);
}

macro_rules! shuffle_values {
    ($($type:ty),*) => {$(
        impl WarpShuffleValue for $type {
            #[inline(always)]
            unsafe fn shuffle(
                mode: WarpShuffleMode,
                mask: u32,
                value: Self,
                operand: u32,
                width: u32,
            ) -> (Self, bool) {
                let source = mode.source(operand, width);
                // SAFETY: the caller's promise; and any bits are a number.
                (unsafe { broadcast(mask, value, source.unwrap_or(lane_id())) }, source.is_some())
            }
        }
    )*};
}

shuffle_values!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f16, bf16, f32, f64);

macro_rules! shuffles {
    ($($name:ident($operand:ident) = $mode:ident, $source:literal;)*) => {$(
        #[doc = concat!("The `value` of ", $source, ", and `true`; or, where that lane is out of")]
        /// range, this lane's own and `false`. The warp is cut into segments of `width` lanes.
        ///
        /// # Safety
        ///
        /// See the [module's](super) rule on masks. A lane that takes no part gives any value.
        ///
        /// # Panics
        ///
        /// Unless `width` is a power of two up to 32.
        #[inline(always)]
        pub unsafe fn $name<T: WarpShuffleValue>(
            mask: u32,
            value: T,
            $operand: u32,
            width: u32,
        ) -> (T, bool) {
            // SAFETY: the caller's promise.
            unsafe { T::shuffle(WarpShuffleMode::$mode, mask, value, $operand, width) }
        }
    )*};
}

shuffles! {
    warp_shuffle_idx(idx) = Idx, "lane `idx % width` of this segment";
    warp_shuffle_up(delta) = Up, "the lane `delta` below in this segment";
    warp_shuffle_down(delta) = Down, "the lane `delta` above in this segment";
    warp_shuffle_xor(lane_mask) = Xor, "lane `lane_id() ^ lane_mask` in this or an earlier segment";
}
