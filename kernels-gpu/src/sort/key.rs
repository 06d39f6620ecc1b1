//! Keys: unsigned integers that compare as the elements should.

use core::ops::{BitOr, BitXor, Shr};

/// The bits of an element, or its key.
pub trait Word:
    Copy + Ord + BitOr<Output = Self> + BitXor<Output = Self> + Shr<u32, Output = Self> + Into<u64>
{
    const ZERO: Self;
    const MAX: Self;

    /// The low bits of `wide`.
    fn cut(wide: u64) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;

    /// Byte `number`, counted from the least significant.
    #[inline(always)]
    fn byte(self, number: u32) -> u32 {
        (self >> (8 * number)).into() as u8 as u32
    }

    /// A bit for each byte that is not zero.
    #[inline(always)]
    fn nonzero_bytes(self) -> u32 {
        (0..size_of::<Self>() as u32).fold(0, |set, i| set | u32::from(self.byte(i) != 0) << i)
    }
}

macro_rules! words {
    ($($type:ty),*) => {$(
        impl Word for $type {
            const ZERO: Self = 0;
            const MAX: Self = <$type>::MAX;

            #[inline(always)]
            fn cut(wide: u64) -> Self {
                wide as Self
            }

            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}

words!(u8, u16, u32, u64);

/// Turns an element's bits into its key. Both zeros get one key, and every NaN gets the last.
///
/// A float's key is its signed distance, in representable values, from the infinity that comes
/// first. That puts a NaN of one sign above the other infinity, and wraps one of the other sign
/// around to there.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// The bits to invert first.
    flip: u64,
    /// Bits above these are a sign and a magnitude.
    last_positive: u64,
    /// The key of bits that are all zero.
    zero: u64,
    /// The greatest key.
    last: u64,
}

impl Order {
    /// Each word is its own key.
    pub const OF_KEYS: Self = Self { flip: 0, last_positive: u64::MAX, zero: 0, last: u64::MAX };

    pub fn of_integers(bytes: usize, signed: bool, descending: bool) -> Self {
        let sign = u64::from(signed) << (8 * bytes - 1);
        Self { flip: if descending { !sign } else { sign }, ..Self::OF_KEYS }
    }

    /// For the float type whose infinity has these bits.
    pub fn of_floats(infinity: u64, descending: bool) -> Self {
        let sign = infinity.next_power_of_two();
        let flip = if descending { sign } else { 0 };
        Self { flip, last_positive: sign - 1, zero: infinity, last: 2 * infinity + 1 }
    }

    #[inline(always)]
    pub fn key<W: Word>(&self, bits: W) -> W {
        let bits = bits ^ W::cut(self.flip);
        let key = match bits > W::cut(self.last_positive) {
            true => self.mirror::<W>().wrapping_sub(bits),
            false => bits.wrapping_add(W::cut(self.zero)),
        };
        key.min(W::cut(self.last))
    }

    /// The bits of an element that has this key.
    #[inline(always)]
    pub fn bits<W: Word>(&self, key: W) -> W {
        let bits = match key < W::cut(self.zero) {
            true => self.mirror::<W>().wrapping_sub(key),
            false => key.wrapping_sub(W::cut(self.zero)),
        };
        bits ^ W::cut(self.flip)
    }

    #[inline(always)]
    pub fn is_nan<W: Word>(&self, key: W) -> bool {
        self.zero != 0 && key == W::cut(self.last)
    }

    /// Whether elements with different bits have this key.
    #[inline(always)]
    pub fn is_shared<W: Word>(&self, key: W) -> bool {
        (self.zero != 0) & ((key == W::cut(self.zero)) | (key == W::cut(self.last)))
    }

    /// The sum of a negative float's bits and its key.
    #[inline(always)]
    fn mirror<W: Word>(&self) -> W {
        W::cut(self.zero.wrapping_add(self.last_positive).wrapping_add(1))
    }
}
