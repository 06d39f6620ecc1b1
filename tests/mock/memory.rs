//! Allocations and copies.

use std::collections::BTreeMap;

use crate::devices::memory_size;
use crate::machine::{Context, Handle, Machine, OUT_OF_MEMORY, Status};
use crate::ptx::Region;
use crate::streams::Work;
use crate::{Out, give};

/// A card's addresses lie where the host has none, and are never used twice.
const DEVICE_ADDRESSES: usize = 1 << 62;

/// What memory holds until something writes it.
const GARBAGE: u128 = u128::from_ne_bytes([0xCD; 16]);

pub struct Allocation {
    /// `None` for page-locked host memory.
    owner: Option<Context>,
    bytes: usize,
    contents: Vec<u128>,
}

/// Bytes that are allocated.
#[derive(Default)]
pub struct Usage {
    pub now: usize,
    pub peak: usize,
}

impl Allocation {
    fn new(owner: Option<Context>, bytes: usize) -> Status<Self> {
        if bytes == 0 {
            return Err(1);
        }
        Ok(Self { owner, bytes, contents: vec![GARBAGE; bytes.div_ceil(size_of::<u128>())] })
    }
}

/// The last allocation that starts at or before `address`, if a kernel in `context` can reach it.
pub fn region(
    allocations: &mut BTreeMap<usize, Allocation>,
    context: Context,
    address: u64,
) -> Option<Region> {
    let (&start, found) = allocations.range_mut(..=address as usize).next_back()?;
    let (bytes, contents) = (found.bytes, found.contents.as_mut_ptr().cast());
    found.owner.is_none_or(|owner| owner == context).then_some(Region {
        address: start as u64,
        bytes,
        contents,
    })
}

impl Machine {
    /// Whose memory these bytes are, and where the mock keeps them.
    pub fn locate(&mut self, address: usize, bytes: usize) -> (Option<Context>, *mut u8) {
        match self.allocations.range_mut(..=address).next_back() {
            Some((start, found)) if address.saturating_add(bytes) <= start + found.bytes => (
                found.owner,
                found.contents.as_mut_ptr().cast::<u8>().wrapping_add(address - start),
            ),
            _ => misuse!("{bytes} bytes at {address:#x} are freed, or were never allocated"),
        }
    }

    /// [`locate`](Self::locate) for a kernel, which cannot reach another card's memory.
    pub fn reach(&mut self, context: Context, address: usize, bytes: usize) -> *mut u8 {
        let (owner, pointer) = self.locate(address, bytes);
        if owner.is_some_and(|owner| owner != context) {
            misuse!("a kernel in context {context} touches another card's memory");
        }
        pointer
    }

    pub fn copy(&mut self, to: usize, from: usize, bytes: usize) {
        // SAFETY: `locate` has checked both ranges.
        unsafe { self.locate(to, bytes).1.copy_from(self.locate(from, bytes).1, bytes) };
    }

    pub fn fill(&mut self, to: usize, byte: u8, bytes: usize) {
        // SAFETY: `locate` has checked the range.
        unsafe { self.locate(to, bytes).1.write_bytes(byte, bytes) };
    }

    fn free_bytes(&self) -> Status<usize> {
        Ok(memory_size() - self.usage.get(&Some(self.context()?)).map_or(0, |usage| usage.now))
    }

    /// Sets aside memory of the current card, or with no `owner` of the host.
    pub fn reserve(&mut self, owner: Option<Context>, bytes: usize) -> Status {
        if owner.is_some() && bytes > self.free_bytes()? {
            return Err(OUT_OF_MEMORY);
        }
        let usage = self.usage.entry(owner).or_default();
        usage.now += bytes;
        usage.peak = usage.peak.max(usage.now);
        Ok(())
    }

    pub fn release(&mut self, owner: Option<Context>, bytes: usize) {
        self.usage.entry(owner).or_default().now -= bytes;
    }

    /// Unlike the driver it waits for nothing, which the manual does not promise.
    fn free(&mut self, address: usize, owner: Option<Context>) -> Status {
        match self.allocations.remove(&address) {
            Some(freed) if freed.owner == owner => self.release(owner, freed.bytes),
            _ => misuse!("{address:#x} is freed twice, or in the wrong way or context"),
        }
        Ok(())
    }
}

export! {
    fn cuMemGetInfo_v2(machine, free: Out<usize>, total: Out<usize>) {
        give(free, machine.free_bytes()?).and(give(total, memory_size()))
    }

    fn cuMemAlloc_v2(machine, address: Out<usize>, bytes: usize) {
        machine.reserve(Some(machine.context()?), bytes)?;
        let start = DEVICE_ADDRESSES + (machine.new_handle() << 32);
        machine.allocations.insert(start, Allocation::new(Some(machine.context()?), bytes)?);
        give(address, start)
    }

    fn cuMemHostAlloc(machine, address: Out<usize>, bytes: usize, flags: u32) {
        machine.context()?;
        if flags != 3 {
            misuse!("host memory with flags {flags} is not portable, mapped and cached");
        }
        let mut allocation = Allocation::new(None, bytes)?;
        machine.reserve(None, bytes)?;
        let start = allocation.contents.as_mut_ptr() as usize;
        machine.allocations.insert(start, allocation);
        give(address, start)
    }

    fn cuMemHostGetDevicePointer_v2(machine, address: Out<usize>, host: usize, _flags: u32) {
        machine.context().and_then(|_| give(address, host))
    }

    fn cuMemFree_v2(machine, address: usize) {
        machine.free(address, Some(machine.context()?))
    }

    fn cuMemFreeHost(machine, address: usize) {
        machine.context().and_then(|_| machine.free(address, None))
    }

    fn cuMemcpyAsync(machine, to: usize, from: usize, bytes: usize, stream: Handle) {
        if machine.locate(to, bytes).0.or(machine.locate(from, bytes).0).is_none() {
            misuse!("a copy within host memory would block the caller");
        }
        machine.submit(stream, Work::Copy { to, from, bytes })
    }

    // It runs on the legacy default stream, which waits for none of the others.
    fn cuMemcpyDtoH_v2(machine, to: *mut u8, from: usize, bytes: usize) {
        let from = machine.reach(machine.context()?, from, bytes);
        // SAFETY: `reach` has checked one range, and the caller vouches for the other.
        unsafe { to.copy_from(from, bytes) };
        Ok(())
    }

    fn cuMemcpyPeerAsync(machine, to: usize, ours: Context, from: usize, theirs: Context, bytes: usize, stream: Handle) {
        if [machine.locate(to, bytes).0, machine.locate(from, bytes).0] != [Some(ours), Some(theirs)] {
            misuse!("a peer copy names the wrong contexts");
        }
        machine.submit(stream, Work::Copy { to, from, bytes })
    }

    fn cuMemsetD8Async(machine, to: usize, byte: u8, bytes: usize, stream: Handle) {
        machine.submit(stream, Work::Fill { to, byte, bytes })
    }
}
