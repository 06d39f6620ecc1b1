//! Relaxed atomic loads and stores of one or two 64-bit words of global memory, which reach the L2
//! cache and no further. Each word is atomic by itself; a pair is not.

#[cfg(not(target_arch = "nvptx64"))]
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// # Safety
///
/// The word must be aligned, in global memory, and meanwhile accessed only atomically.
#[inline(always)]
pub unsafe fn load(from: *mut u64) -> u64 {
    let word;
    instruction!(
        gpu: ("ld.relaxed.gpu.global.b64 {}, [{}];", out(reg64) word, in(reg64) from, options(nostack)),
        // SAFETY: the caller's promise.
        cpu: word = unsafe { AtomicU64::from_ptr(from) }.load(Relaxed),
    );
    word
}

/// # Safety
///
/// As for [`load`].
#[inline(always)]
pub unsafe fn store(to: *mut u64, word: u64) {
    instruction!(
        gpu: ("st.relaxed.gpu.global.b64 [{}], {};", in(reg64) to, in(reg64) word, options(nostack)),
        // SAFETY: the caller's promise.
        cpu: unsafe { AtomicU64::from_ptr(to) }.store(word, Relaxed),
    );
}

/// # Safety
///
/// As for [`load`], of two words that are aligned to 16 bytes.
#[inline(always)]
pub unsafe fn load_pair(from: *mut u64) -> [u64; 2] {
    let (first, second);
    instruction!(
        gpu: ("ld.relaxed.gpu.global.v2.b64 {{{}, {}}}, [{}];", out(reg64) first, out(reg64) second, in(reg64) from, options(nostack)),
        // SAFETY: the caller's promise.
        cpu: (first, second) = unsafe { (load(from), load(from.add(1))) },
    );
    [first, second]
}

/// # Safety
///
/// As for [`load_pair`].
#[inline(always)]
pub unsafe fn store_pair(to: *mut u64, [first, second]: [u64; 2]) {
    instruction!(
        gpu: ("st.relaxed.gpu.global.v2.b64 [{}], {{{}, {}}};", in(reg64) to, in(reg64) first, in(reg64) second, options(nostack)),
        // SAFETY: the caller's promise.
        cpu: unsafe { store(to, first); store(to.add(1), second) },
    );
}

/// Goes between two polls of a word. It does nothing on the GPU, where even the shortest sleep
/// outlasts a load, and lets the other threads run on the CPU.
#[inline(always)]
pub fn spin() {
    per_target!(gpu: (), cpu: crate::cpu::pause());
}
