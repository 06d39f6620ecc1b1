//! `cp.async`: copies from global to shared memory that bypass registers. From sm_80.

#[cfg(not(target_arch = "nvptx64"))]
use crate::cpu::asynchronous as cpu;
use crate::shared::Shared;

/// The elements of one copy: 16 bytes where addresses are aligned to that, and else a word.
pub const fn piece<T>(aligned: bool) -> usize {
    if aligned { 16 / size_of::<T>() } else { 4usize.div_ceil(size_of::<T>()) }
}

/// Starts filling the [`piece`] at `to[index]` with `valid` elements from `from`, and then zeros.
/// Both must be aligned to the piece's size.
#[inline(always)]
pub unsafe fn start<T: Copy>(
    to: Shared<T>,
    index: usize,
    from: *const T,
    valid: u32,
    aligned: bool,
) {
    let (to, bytes) = (to.address_of(index, piece::<T>(aligned)), valid * size_of::<T>() as u32);
    per_target! {
        // SAFETY: the caller's promise.
        gpu: unsafe {
            use core::arch::asm;
            if aligned {
                asm!("cp.async.cg.shared.global.L2::128B [{}], [{}], 16, {};", in(reg32) to, in(reg64) from, in(reg32) bytes, options(nostack));
            } else {
                asm!(
                    "cp.async.ca.shared.global.L2::128B [{}], [{}], {}, {};",
                    in(reg32) to, in(reg64) from, const piece::<T>(false) * size_of::<T>(), in(reg32) bytes, options(nostack),
                );
            }
        },
        cpu: {
            let (mut buffer, len) = ([0; 16], piece::<T>(aligned) * size_of::<T>());
            assert!(bytes == 0 || from.addr().is_multiple_of(len), "misaligned copy");
            // SAFETY: the caller's promise.
            unsafe { from.cast::<u8>().copy_to(buffer[..bytes as usize].as_mut_ptr(), bytes as usize) };
            cpu::start_copy(cpu::Piece { to, buffer, len })
        },
    }
}

/// Closes a group of this thread's copies.
#[inline(always)]
pub unsafe fn commit() {
    instruction!(gpu: ("cp.async.commit_group;", options(nostack)), cpu: cpu::commit_copies())
}

/// Waits until at most `pending` of this thread's groups, up to 3, are unfinished.
#[inline(always)]
pub unsafe fn wait(pending: usize) {
    #[inline(always)]
    unsafe fn wait_for<const N: usize>() {
        instruction!(gpu: ("cp.async.wait_group {};", const N, options(nostack)), cpu: cpu::finish_copies(N))
    }
    // SAFETY: the caller's promise.
    unsafe {
        match pending {
            0 => wait_for::<0>(),
            1 => wait_for::<1>(),
            2 => wait_for::<2>(),
            _ => wait_for::<3>(),
        }
    }
}
