//! Ordinary host memory.

use std::alloc::{self, Layout};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::cgroup::{Cgroup, field};
use crate::Result;
use crate::error::{ensure, error};

/// As the driver aligns, so that a layout has the same fast paths on every device.
const ALIGNMENT: usize = 256;

/// From here on it pays to ask the system for huge pages.
const HUGE: usize = 4 << 20;

/// Linux grants more memory than it has, or than a container may use, and then kills the process.
/// Asking what is free takes too long for every allocation, so one answer covers up to this much.
const MOST_UNCHECKED: usize = 256 << 20;

/// The least and the most memory that an allocation must leave free for the rest of the process.
/// Small ones need less, so that results can still be read once large ones are refused.
const HEADROOM: (usize, usize) = (4 << 20, 32 << 20);

static ALLOWANCE: Allowance = Allowance(AtomicUsize::new(0));
static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// Uninitialised memory, freed on drop.
pub struct Allocation {
    address: usize,
    layout: Layout,
}

impl Allocation {
    pub fn new(bytes: usize) -> Result<Self> {
        ensure_available(bytes)?;
        let refused = || error!(OutOfMemory, "out of memory on cpu: asked for {bytes} bytes");
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| refused())?;
        // SAFETY: the size is not zero.
        let pointer = unsafe { alloc::alloc(layout) };
        if pointer.is_null() {
            return Err(refused());
        }
        prefer_huge_pages(pointer, bytes);
        IN_USE.fetch_add(layout.size(), Relaxed);
        Ok(Self { address: pointer.expose_provenance(), layout })
    }

    pub fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.layout.size(), Relaxed);
        // SAFETY: allocated in `new` with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}

/// An empty `Vec` with room for `len` elements.
pub fn vec_with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    ensure_available(bytes)?;
    let mut vec = Vec::<T>::new();
    vec.try_reserve_exact(len)
        .map_err(|_| error!(OutOfMemory, "out of memory on cpu: asked for {bytes} bytes"))?;
    prefer_huge_pages(vec.as_mut_ptr().cast(), bytes);
    Ok(vec)
}

pub fn ensure_available(bytes: usize) -> Result<()> {
    ALLOWANCE.take(bytes, || free_and_total().map(|(free, _)| free))
}

/// The bytes that may be allocated before the system is asked again.
struct Allowance(AtomicUsize);

impl Allowance {
    fn take(&self, bytes: usize, free: impl FnOnce() -> Option<usize>) -> Result<()> {
        if self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok() {
            return Ok(());
        }
        let (free, headroom) = (free().unwrap_or(usize::MAX), bytes.clamp(HEADROOM.0, HEADROOM.1));
        let spare = free.saturating_sub(headroom).checked_sub(bytes);
        // Half, since other code and other processes allocate meanwhile.
        self.0.store((spare.unwrap_or(0) / 2).min(MOST_UNCHECKED), Relaxed);
        ensure!(
            spare.is_some(),
            OutOfMemory,
            "out of memory on cpu: asked for {bytes} bytes, with {free} free, of which {headroom} are kept in reserve"
        );
        Ok(())
    }
}

pub fn in_use() -> usize {
    IN_USE.load(Relaxed)
}

/// The memory in bytes of the machine, or of the process's container, where the system tells.
pub fn free_and_total() -> Option<(usize, usize)> {
    static CGROUPS: LazyLock<Vec<Cgroup>> = LazyLock::new(|| Cgroup::all(Path::new("/")));
    let bytes = |text: &str, name| Some(field(text, name)? << 10);
    let machine = fs::read_to_string("/proc/meminfo").ok()?;
    let machine = (bytes(&machine, "MemAvailable:")?, bytes(&machine, "MemTotal:")?);
    let limits = CGROUPS.iter().filter_map(|cgroup| cgroup.free_and_limit(machine.1));
    let (free, total) = limits.fold(machine, |a, b| (a.0.min(b.0), a.1.min(b.1)));

    // The system counts a page only once it is written, so arrays that are still empty look free.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = bytes(&status, "RssAnon:").or(bytes(&status, "VmRSS:"));
    let written = resident.map(|resident| resident + bytes(&status, "VmSwap:").unwrap_or(0));
    let unwritten = written.map_or(0, |written| (in_use() as u64).saturating_sub(written));
    Some((free.saturating_sub(unwritten).try_into().ok()?, total.try_into().ok()?))
}

/// Faulting in small pages takes longer than filling them.
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    if bytes >= HUGE {
        let skipped = start.align_offset(HUGE / 2);
        let (_start, _bytes) =
            (start.wrapping_add(skipped), (bytes - skipped) / (HUGE / 2) * (HUGE / 2));
        #[cfg(target_os = "linux")]
        // SAFETY: advice about memory that the caller owns; a refusal changes nothing.
        unsafe {
            libc::madvise(_start.cast(), _bytes, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_small_allocations_stop_short_of_the_limit() {
        const LIMIT: usize = 1 << 30;
        for size in [64 << 10, 3 << 20, 200 << 20] {
            let (allowance, mut used, mut questions) = (Allowance(AtomicUsize::new(0)), 0, 0);
            let refusal = loop {
                let free = || {
                    questions += 1;
                    Some(LIMIT - used)
                };
                match allowance.take(size, free) {
                    Ok(()) => used += size,
                    Err(refusal) => break refusal,
                }
            };
            assert_eq!(refusal.kind(), crate::ErrorKind::OutOfMemory);
            assert!((HEADROOM.0..size + HEADROOM.1).contains(&(LIMIT - used)), "{size}: {used}");
            assert!(questions < 20, "{size}: {questions}");
            assert!(allowance.take(size, || Some(LIMIT)).is_ok(), "freed memory counts again");
        }
    }
}
