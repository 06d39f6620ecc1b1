//! Barriers in shared memory that count arrivals and bytes, and clusters of blocks. From sm_90.

#[cfg(not(target_arch = "nvptx64"))]
use crate::cpu::asynchronous as cpu;
use crate::shared::Shared;

/// An `mbarrier`. A phase ends when its arrivals and its bytes are all in; phases alternate 0, 1.
#[derive(Clone, Copy)]
pub struct Barrier(pub(super) u32);

impl Barrier {
    #[inline(always)]
    pub fn at(slots: Shared<u64>, index: usize) -> Self {
        Self(slots.address_of(index, 1))
    }

    /// One thread does this, before [`sync_cluster`].
    #[inline(always)]
    pub unsafe fn init(self, arrivals: u32) {
        instruction! {
            gpu: ("mbarrier.init.shared::cta.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals, options(nostack)),
            cpu: cpu::init_barrier(self.0, arrivals),
        }
    }

    /// Arrives, and makes the phase wait for this many bytes too.
    #[inline(always)]
    pub unsafe fn arrive_expecting(self, bytes: u32) {
        instruction! {
            gpu: ("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(reg32) self.0, in(reg32) bytes, options(nostack)),
            cpu: cpu::signal_barrier(self.0, 1, bytes.into()),
        }
    }

    /// Arrives at this barrier's twin in the cluster's block `rank`.
    #[inline(always)]
    pub unsafe fn arrive_in(self, rank: u32) {
        instruction! {
            gpu: (
                "{{ .reg .b32 twin; mapa.shared::cluster.u32 twin, {}, {}; mbarrier.arrive.shared::cluster.b64 _, [twin]; }}",
                in(reg32) self.0, in(reg32) rank, options(nostack),
            ),
            cpu: { assert_eq!(rank, 0); cpu::signal_barrier(self.0, 1, 0) },
        }
    }

    /// Waits for the end of `phase`. On a fresh barrier, phase 1 counts as over.
    #[inline(always)]
    pub unsafe fn wait(self, phase: u32) {
        loop {
            let over: u32;
            instruction! {
                gpu: (
                    "{{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [{}], {}; selp.u32 {}, 1, 0, p; }}",
                    in(reg32) self.0, in(reg32) phase, lateout(reg32) over, options(nostack),
                ),
                cpu: { cpu::wait_barrier(self.0, phase); over = 1 },
            };
            if over != 0 {
                return;
            }
        }
    }
}

/// The blocks that really share a cluster, in a kernel that asks for `blocks`.
pub const fn cluster_size(blocks: u32) -> u32 {
    if cfg!(target_arch = "nvptx64") { blocks } else { 1 }
}

/// Waits for every thread of a cluster of `blocks`, and shows them the barriers initialised so far.
#[inline(always)]
pub unsafe fn sync_cluster(blocks: u32) {
    instruction!(gpu: ("fence.mbarrier_init.release.cluster;", options(nostack)), cpu: ());
    if cluster_size(blocks) == 1 {
        return crate::thread::sync_threads();
    }
    super::converge();
    instruction!(gpu: ("barrier.cluster.arrive;", "barrier.cluster.wait;", options(nostack)), cpu: ())
}

/// Programmatic dependent launch: waits until the stream's earlier kernels are done and their
/// writes visible, and lets the next kernel be set up. A kernel that starts with this may be
/// launched before the earlier ones end.
#[inline(always)]
pub unsafe fn follow_earlier_kernels() {
    instruction!(gpu: ("griddepcontrol.wait;", "griddepcontrol.launch_dependents;", options(nostack)), cpu: ())
}
