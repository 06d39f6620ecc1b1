//! How a value becomes a parameter of a PTX entry, whose alignment rustc limits.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

type Chunk = MaybeUninit<u128>;

pub const fn is_over_aligned<T>() -> bool {
    align_of::<T>() > align_of::<Chunk>()
}

pub const fn chunks_of<T>() -> usize {
    size_of::<T>() / size_of::<Chunk>()
}

/// A `T` by value. The constants are the results of the functions above.
pub struct Value<T, const OVER_ALIGNED: bool, const CHUNKS: usize>(PhantomData<T>);

pub trait Parameter<T> {
    /// What the entry declares. It has the size of `T`.
    type Declared;

    /// # Safety
    ///
    /// The launch must have passed a `T`.
    unsafe fn unpack(declared: Self::Declared) -> T;
}

impl<T, const CHUNKS: usize> Parameter<T> for Value<T, false, CHUNKS> {
    type Declared = T;

    #[inline(always)]
    unsafe fn unpack(declared: T) -> T {
        declared
    }
}

impl<T, const CHUNKS: usize> Parameter<T> for Value<T, true, CHUNKS> {
    type Declared = [Chunk; CHUNKS];

    #[inline(always)]
    unsafe fn unpack(declared: Self::Declared) -> T {
        // SAFETY: the caller's promise.
        unsafe { core::mem::transmute_copy(&declared) }
    }
}
