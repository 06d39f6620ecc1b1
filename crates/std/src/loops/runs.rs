//! The CPU's loops, over contiguous runs.
//!
//! Each takes a cursor for every operand and a length, and is unsafe for one reason: the cursors
//! must describe that many contiguous values of the right types, and be writable where written.

use super::{Cursor, Inputs, MAX_OPERANDS, Map, Outputs, Reduce};

/// Runs `body` with FMA and wide vectors where this processor has them. The bits are the same
/// either way: nothing is fused or reordered that the source does not ask for.
#[inline(always)]
pub(crate) fn widened(body: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(body: impl FnOnce()) {
            body();
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: just detected.
            return unsafe { with_avx2(body) };
        }
    }
    body();
}

/// A copy that the loop's stores cannot alias, so its addresses stay in registers.
#[inline(always)]
fn local(runs: &[Cursor], count: usize) -> [Cursor; MAX_OPERANDS] {
    let mut copy = [Cursor::default(); MAX_OPERANDS];
    copy[..count].copy_from_slice(&runs[..count]);
    copy
}

/// Applies the function: the cursors are the inputs, then the outputs.
pub unsafe fn map<M: Map>(runs: &[Cursor], len: usize) {
    widened(
        #[inline(always)]
        move || {
            let runs = local(runs, M::OPERANDS);
            let (inputs, outputs) = runs.split_at(M::In::KINDS.len());
            for i in 0..len {
                // SAFETY: see the module.
                unsafe { M::apply(M::In::at(inputs, i)).put(outputs, i) };
            }
        },
    );
}

/// Sets each accumulator to the identity.
pub unsafe fn start<R: Reduce>(totals: *mut u8, len: usize) {
    // SAFETY: see the module.
    (0..len).for_each(|i| unsafe { totals.cast::<R::Acc>().add(i).write(R::identity()) });
}

/// Folds element `i` of the inputs into accumulator `i`.
pub unsafe fn absorb<R: Reduce>(totals: *mut u8, runs: &[Cursor], len: usize) {
    widened(
        #[inline(always)]
        move || {
            let (totals, runs) = (totals.cast::<R::Acc>(), local(runs, R::In::KINDS.len()));
            for i in 0..len {
                // SAFETY: see the module.
                unsafe { *totals.add(i) = R::reduce(*totals.add(i), R::map(R::In::at(&runs, i))) };
            }
        },
    );
}

/// Turns each accumulator into an output.
pub unsafe fn finish<R: Reduce>(totals: *const u8, out: *mut u8, len: usize, count: usize) {
    for i in 0..len {
        // SAFETY: see the module.
        unsafe { *out.cast::<R::Out>().add(i) = R::finish(*totals.cast::<R::Acc>().add(i), count) };
    }
}
