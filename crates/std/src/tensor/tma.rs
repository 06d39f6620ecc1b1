//! TMA, the tensor memory accelerator, which moves whole boxes of a matrix. From sm_90.
//!
//! A box's rows are 128 bytes, and lie in shared memory as [`swizzle`](super::swizzle) says. What a
//! load finds outside the matrix is zero, and what a store has outside it is dropped, except
//! that a store writes whole pieces of 16 bytes, even past the end of a row.

use super::barrier::Barrier;
#[cfg(not(target_arch = "nvptx64"))]
use crate::cpu::{self, Access};
use crate::shared::Shared;

/// The bytes in a row of a box.
pub const ROW_BYTES: usize = 128;

/// A stack of matrices, as the driver encodes it. The GPU needs it aligned to 64 bytes, which the
/// builder does for a `#[grid_constant]` parameter.
#[repr(C, align(16))]
#[derive(Clone, Copy, Default)]
pub struct TensorMap([u64; 16]);

/// What a [`TensorMap`] describes. Sizes and coordinates are innermost first.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    pub address: u64,
    pub element_bytes: u64,
    pub sizes: [u64; 3],
    /// The bytes between rows, and between matrices: multiples of 16.
    pub strides: [u64; 2],
    pub box_rows: u64,
}

#[cfg(not(target_arch = "nvptx64"))]
impl TensorMap {
    /// The form that the CPU's bodies read.
    pub fn for_cpu(tensor: Tensor) -> Self {
        assert!(
            (tensor.address | tensor.strides[0] | tensor.strides[1]).is_multiple_of(16),
            "misaligned {tensor:?}"
        );
        let mut map = Self::default();
        // SAFETY: it fits, and has no padding.
        unsafe { map.0.as_mut_ptr().cast::<Tensor>().write(tensor) };
        map
    }

    /// Moves a box between `shared` and the matrix, and returns its size.
    unsafe fn emulate(&self, shared: u32, [x, y, z]: [u32; 3], kind: Access) -> i64 {
        // SAFETY: made by `for_cpu`.
        let Tensor { address, element_bytes, sizes, strides, box_rows } =
            unsafe { *self.0.as_ptr().cast() };
        let (x, y, z, bytes) =
            (u64::from(x), u64::from(y), u64::from(z), box_rows as usize * ROW_BYTES);
        let tile = cpu::access(shared, bytes, 1024, kind);
        for offset in (0..bytes).step_by(16) {
            let (row, column) =
                (y + (offset / ROW_BYTES) as u64, x * element_bytes + (offset % ROW_BYTES) as u64);
            let row_bytes =
                if row < sizes[1] && z < sizes[2] { sizes[0] * element_bytes } else { 0 };
            let valid = row_bytes.saturating_sub(column).min(16) as usize;
            let global = (address + z * strides[1] + row * strides[0] + column) as *mut u8;
            // SAFETY: inside the checked tile, and inside the matrix.
            unsafe {
                let piece = tile.add(super::swizzle(offset));
                if kind == Access::Write {
                    piece.write_bytes(0, 16);
                    piece.copy_from(global, valid);
                } else {
                    piece.copy_to(global, valid.next_multiple_of(16));
                }
            }
        }
        bytes as i64
    }
}

impl TensorMap {
    /// Fetches the map ahead of its first use.
    #[inline(always)]
    pub unsafe fn prefetch(&self) {
        instruction!(gpu: ("prefetch.tensormap [{}];", in(reg64) self, options(nostack)), cpu: ())
    }

    /// Loads the box at `at` into each of the cluster's `blocks`, and counts its bytes on `done` in
    /// each of them.
    #[inline(always)]
    pub unsafe fn load(&self, to: Shared<u8>, at: [u32; 3], done: Barrier, blocks: u32) {
        let to = to.address_of(0, to.len());
        if blocks > 1 {
            return instruction! {
                gpu: (
                    "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [{}], [{}, {{{}, {}, {}}}], [{}], {};",
                    in(reg32) to, in(reg64) self, in(reg32) at[0], in(reg32) at[1], in(reg32) at[2], in(reg32) done.0,
                    in(reg16) (1u16 << blocks) - 1, options(nostack),
                ),
                cpu: assert_eq!(blocks, 1, "a cluster on the CPU is one block"),
            };
        }
        instruction! {
            gpu: (
                "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}, {{{}, {}, {}}}], [{}];",
                in(reg32) to, in(reg64) self, in(reg32) at[0], in(reg32) at[1], in(reg32) at[2], in(reg32) done.0, options(nostack),
            ),
            // SAFETY: the caller's promise.
            cpu: cpu::asynchronous::signal_barrier(done.0, 0, -unsafe { self.emulate(to, at, Access::Write) }),
        }
    }

    /// Starts storing a box at `at`, as a group of its own. Its writers must have called
    /// [`fence`].
    #[inline(always)]
    pub unsafe fn store(&self, from: Shared<u8>, at: [u32; 3]) {
        let from = from.address_of(0, from.len());
        instruction! {
            gpu: (
                "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [{}, {{{}, {}, {}}}], [{}];",
                "cp.async.bulk.commit_group;",
                in(reg64) self, in(reg32) at[0], in(reg32) at[1], in(reg32) at[2], in(reg32) from, options(nostack),
            ),
            // SAFETY: the caller's promise.
            cpu: _ = unsafe { self.emulate(from, at, Access::Read) },
        }
    }
}

/// Orders this thread's ordinary reads and writes of shared memory before TMA's: a proxy fence.
#[inline(always)]
pub unsafe fn fence() {
    instruction!(gpu: ("fence.proxy.async.shared::cta;", options(nostack)), cpu: ())
}

/// Waits until all but the last `PENDING` of this thread's stores have read their boxes.
#[inline(always)]
pub unsafe fn wait_for_stores<const PENDING: usize>() {
    instruction!(gpu: ("cp.async.bulk.wait_group.read {};", const PENDING, options(nostack)), cpu: ())
}
