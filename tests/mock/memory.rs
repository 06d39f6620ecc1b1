//! Allocations and copies.

use crate::devices::memory_size;
use crate::machine::{Context, Handle, Machine, Status};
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

impl Allocation {
    fn new(owner: Option<Context>, bytes: usize) -> Status<Self> {
        if bytes == 0 {
            return Err(1);
        }
        Ok(Self { owner, bytes, contents: vec![GARBAGE; bytes.div_ceil(size_of::<u128>())] })
    }
}

impl Machine {
    /// Whose memory these bytes are, and where the mock keeps them.
    pub fn locate(&mut self, address: usize, bytes: usize) -> (Option<Context>, *mut u8) {
        match self.allocations.range_mut(..=address).next_back() {
            Some((start, found)) if address + bytes <= start + found.bytes => (
                found.owner,
                found.contents.as_mut_ptr().cast::<u8>().wrapping_add(address - start),
            ),
            _ => misuse!("{bytes} bytes at {address:#x} are freed, or were never allocated"),
        }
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
        let owner = Some(self.context()?);
        let owned = self.allocations.values().filter(|allocation| allocation.owner == owner);
        Ok(memory_size() - owned.map(|allocation| allocation.bytes).sum::<usize>())
    }

    /// Unlike the driver it waits for nothing, which the manual does not promise.
    fn free(&mut self, address: usize, owner: Option<Context>) -> Status {
        if self.allocations.remove(&address).is_none_or(|freed| freed.owner != owner) {
            misuse!("{address:#x} is freed twice, or in the wrong way or context");
        }
        Ok(())
    }
}

export! {
    fn cuMemGetInfo_v2(machine, free: Out<usize>, total: Out<usize>) {
        give(free, machine.free_bytes()?).and(give(total, memory_size()))
    }

    fn cuMemAlloc_v2(machine, address: Out<usize>, bytes: usize) {
        if bytes > machine.free_bytes()? {
            return Err(2);
        }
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
