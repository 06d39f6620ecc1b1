//! What only the GPU compilation has: LLVM's intrinsics and the markers that the builder resolves.

mod runtime;

use core::arch::asm;

pub use runtime::print;

/// Importing an alias brings both traits' methods into scope; `mul_add` belongs to `Number`.
pub trait GpuFloat = crate::number::Float + crate::number::Number;

// Barriers and shuffles are intrinsics, not `asm!`: LLVM knows that it must not duplicate these.
unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.activemask"]
    pub safe fn active_mask() -> u32;
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    pub safe fn barrier(id: u32);
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    pub fn sync_warp(mask: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    pub fn shuffle(mask: u32, value: u32, lane: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    pub fn ballot(mask: u32, predicate: bool) -> u32;
}

/// Goes right before an `asm!` that threads must reach together. `asm!` is never `convergent`, so
/// LLVM would copy it into both arms of a branch; it leaves this call, and so its neighbour, alone.
#[inline(always)]
pub fn converge() {
    active_mask();
}

/// Tells the builder the launch bounds, target, digest and module of the entry that this is in.
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! __mark_entry {
    ($threads:expr, $blocks:expr, $cluster:expr, $arch:expr, $digest:expr) => {
        // SAFETY: a comment.
        unsafe {
            ::core::arch::asm!(
                ::core::concat!(
                    "// cuprum.entry max_threads={} min_blocks={} cluster={} arch={} digest={} module=",
                    ::core::module_path!(),
                ),
                const $threads, const $blocks, const $cluster, const $arch, const $digest,
                options(nomem, nostack),
            )
        }
    };
}

/// The entry's parameter number `N`, in place. Borrowing a by-value parameter would instead copy it
/// to each thread's stack.
///
/// # Safety
///
/// This must be inlined into an entry whose parameter `N` is a `T`.
#[inline(always)]
pub unsafe fn grid_constant<'a, T, const N: usize>() -> &'a T {
    let address: *const T;
    // SAFETY: parameters are constant and live as long as the grid.
    unsafe {
        asm!(
            "cvta.param.u64 {}, __cuprum_param_{};",
            out(reg64) address, const N,
            options(pure, nomem, nostack),
        );
        &*address
    }
}
