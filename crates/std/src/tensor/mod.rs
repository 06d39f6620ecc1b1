//! Tensor cores, and the copy engines that feed them. These serve Cuprum's own matmul kernels, and
//! are not yet an interface.
//!
//! Each function is one PTX instruction, and is unsafe under that instruction's rules in the PTX
//! manual. The CPU bodies are synchronous and give results only; a cluster there is one block.

/// Runs an instruction on the GPU, and `cpu` on the CPU.
macro_rules! instruction {
    (gpu: ($($asm:tt)*), cpu: $cpu:expr $(,)?) => {
        // SAFETY: the caller keeps the instruction's rules.
        per_target!(gpu: unsafe { core::arch::asm!($($asm)*) }, cpu: $cpu)
    };
}

/// Goes before an instruction that a whole warp must reach together.
#[inline(always)]
fn converge() {
    #[cfg(target_arch = "nvptx64")]
    crate::gpu::converge();
}

pub mod barrier;
pub mod copy;
pub mod mma;
pub mod relaxed;
pub mod tma;
pub mod wgmma;

use crate::shared::Shared;
use crate::warp;

/// Hides how an address was computed. LLVM would otherwise work out every address derived from it
/// ahead of the loop, each in a register of its own, where an instruction's offset would do.
#[inline(always)]
pub fn opaque<T: Copy>(array: Shared<T>) -> Shared<T> {
    array.moved_to(opaque_word(array.address_of(0, 0)))
}

/// Like [`opaque`], for a number. On a loop's counter it stops the unrolling.
#[inline(always)]
pub fn opaque_word(word: u32) -> u32 {
    let same;
    instruction!(gpu: ("mov.b32 {}, {};", out(reg32) same, in(reg32) word, options(nomem, nostack)), cpu: same = word);
    same
}

/// Like [`opaque`], for global memory.
#[inline(always)]
pub fn opaque_pointer<T>(pointer: *const T) -> *const T {
    let same;
    instruction!(gpu: ("mov.b64 {}, {};", out(reg64) same, in(reg64) pointer, options(nomem, nostack)), cpu: same = pointer);
    same
}

/// The array whose address differs in the bits that an offset of `elements` has: a step within a
/// [`swizzle`]d row.
#[inline(always)]
pub fn toggled<T: Copy>(array: Shared<T>, elements: usize) -> Shared<T> {
    array.moved_to(array.address_of(0, 0) ^ (elements * size_of::<T>()) as u32)
}

/// Starts bringing an element of global memory, and its neighbours, into the L2 cache.
#[inline(always)]
pub unsafe fn prefetch<T>(element: *const T) {
    instruction!(gpu: ("prefetch.global.L2 [{}];", in(reg64) element, options(nostack)), cpu: _ = element)
}

/// A lane's place in a matrix fragment: its group of four lanes, and its place in that group.
#[inline(always)]
pub fn quad() -> (usize, usize) {
    (warp::lane_id() as usize / 4, warp::lane_id() as usize % 4)
}

/// Where the byte at `offset` of a box with 128-byte rows lies. Each row's 16-byte pieces are
/// permuted by its number, so that a column is spread over all banks.
#[inline(always)]
pub const fn swizzle(offset: usize) -> usize {
    offset ^ (offset >> 7 & 7) << 4
}
