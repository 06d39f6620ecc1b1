//! Pieces: a function's body on its own, for the runtime to paste into a fused kernel.
//!
//! A piece is an entry with no parameters. It takes word `W` of argument `A` from the register
//! `%inA_W`, and leaves its results in `%outA_W`; the runtime renames those. It takes everything
//! before it leaves anything, so a result may replace an argument. Parameters would not do: LLVM
//! turns a choice between two of them into a choice between their addresses.

use core::arch::asm;
use core::mem::MaybeUninit;

use super::operand::{Inputs, Outputs};
use super::{Map, Reduce, TOTAL_ARGUMENT as TOTAL};

#[repr(C)]
union Words<T: Copy> {
    value: T,
    words: [MaybeUninit<u32>; 32],
}

/// Repeats a statement for each word of a `T`, whose number must be a constant.
macro_rules! each_word {
    ($type:ty, $word:ident => $statement:expr) => {
        each_word!(@ $type, $word, $statement, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    (@ $type:ty, $word:ident, $statement:expr, $($number:literal)*) => {{$(
        if const { size_of::<$type>() > 4 * $number } {
            const $word: usize = $number;
            $statement
        }
    )*}};
}

/// # Safety
///
/// The argument must be a `T`.
#[inline(always)]
pub(super) unsafe fn take<T: Copy, const ARGUMENT: usize>() -> T {
    let mut bits = Words::<T> { words: [MaybeUninit::uninit(); 32] };
    // SAFETY: the caller's promise. The declaration keeps the piece valid PTX by itself.
    unsafe {
        each_word!(T, WORD => asm!(
            "{{ .reg .b32 %in{a}_{w}; mov.b32 {}, %in{a}_{w}; }}",
            out(reg32) bits.words[WORD], a = const ARGUMENT, w = const WORD,
            options(nomem, nostack),
        ));
        bits.value
    }
}

#[inline(always)]
pub(super) fn leave<T: Copy, const RESULT: usize>(value: T) {
    let mut bits = Words::<T> { words: [MaybeUninit::new(0); 32] };
    bits.value = value;
    // SAFETY: moves between registers.
    unsafe {
        each_word!(T, WORD => asm!(
            "{{ .reg .b32 %out{r}_{w}; mov.b32 %out{r}_{w}, {}; }}",
            in(reg32) bits.words[WORD], r = const RESULT, w = const WORD,
            options(nomem, nostack),
        ));
    }
}

// SAFETY, in all of these: the runtime passes arguments of the types in the descriptor.

#[inline(always)]
pub unsafe fn map<M: Map>() {
    // SAFETY: see above.
    M::apply(unsafe { M::In::take() }).leave();
}

#[inline(always)]
pub unsafe fn identity<R: Reduce>() {
    leave::<_, 0>(R::identity());
}

#[inline(always)]
pub unsafe fn absorb<R: Reduce>() {
    // SAFETY: see above.
    let (total, inputs) = unsafe { (take::<_, TOTAL>(), R::In::take()) };
    leave::<_, 0>(R::reduce(total, R::map(inputs)));
}

#[inline(always)]
pub unsafe fn merge<R: Reduce>() {
    // SAFETY: see above.
    leave::<_, 0>(unsafe { R::reduce(take::<_, TOTAL>(), take::<_, 0>()) });
}

#[inline(always)]
pub unsafe fn finish<R: Reduce>() {
    // SAFETY: see above.
    leave::<_, 0>(unsafe { R::finish(take::<_, TOTAL>(), take::<_, 0>()) });
}
