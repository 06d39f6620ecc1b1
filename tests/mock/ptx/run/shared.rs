//! Shared memory, which remembers who touched each byte, and when.

use super::WARP;
use super::memory::Request;
use crate::ptx::Result;
use crate::ptx::program::addresses::SHARED_STEP;

#[derive(Clone, Copy, Default)]
struct Touch {
    time: u32,
    thread: u16,
    strong: bool,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    value: u8,
    write: Touch,
    /// The first read since the threads last met.
    read: Touch,
}

/// Time passes only when threads meet.
#[derive(Default)]
struct Clock {
    now: u32,
    block_started: u32,
    block_met: u32,
    warp_met: [u32; 1024 / WARP],
}

pub struct Shared {
    arrays: Vec<Vec<Byte>>,
    clock: Clock,
}

impl Clock {
    fn touch(&self, request: Request) -> Touch {
        Touch { time: self.now, thread: request.thread as u16, strong: request.strong }
    }

    /// Whether the two threads have met since the earlier access.
    fn separates(&self, earlier: Touch, request: Request) -> bool {
        let warp = request.thread / WARP;
        earlier.time < self.block_met
            || usize::from(earlier.thread) / WARP == warp && earlier.time < self.warp_met[warp]
    }

    fn check(&self, earlier: Touch, what: &str, request: Request) -> Result {
        let other = usize::from(earlier.thread);
        if other == request.thread
            || earlier.strong && request.strong
            || self.separates(earlier, request)
        {
            return Ok(());
        }
        Err(request.refused(&format!("races with a {what} by thread {other}")))
    }
}

fn locate(arrays: &mut [Vec<Byte>], offset: u64, request: Request) -> Result<&mut [Byte]> {
    let (array, start) =
        (arrays.get_mut((offset / SHARED_STEP) as usize), (offset % SHARED_STEP) as usize);
    array
        .and_then(|array| array.get_mut(start..start + request.bytes))
        .ok_or_else(|| request.out_of_bounds())
}

impl Shared {
    pub fn new(sizes: &[usize]) -> Self {
        let arrays = sizes.iter().map(|&bytes| vec![Byte::default(); bytes]).collect();
        Self { arrays, clock: Clock::default() }
    }

    pub fn start_block(&mut self) {
        self.sync_block();
        self.clock.block_started = self.clock.now;
    }

    pub fn sync_block(&mut self) {
        self.clock.now += 1;
        self.clock.block_met = self.clock.now;
    }

    pub fn sync_warp(&mut self, warp: usize) {
        self.clock.now += 1;
        self.clock.warp_met[warp] = self.clock.now;
    }

    pub fn read(&mut self, offset: u64, request: Request) -> Result<u128> {
        let (clock, mut bits) = (&self.clock, 0);
        for byte in locate(&mut self.arrays, offset, request)?.iter_mut().rev() {
            if byte.write.time < clock.block_started {
                return Err(request.refused("reads shared memory that nothing wrote"));
            }
            clock.check(byte.write, "write", request)?;
            if clock.separates(byte.read, request) {
                byte.read = clock.touch(request);
            }
            bits = bits << 8 | u128::from(byte.value);
        }
        Ok(bits)
    }

    pub fn write(&mut self, offset: u64, request: Request, bits: u128) -> Result {
        let clock = &self.clock;
        for (byte, value) in
            locate(&mut self.arrays, offset, request)?.iter_mut().zip(bits.to_le_bytes())
        {
            clock.check(byte.read, "read", request)?;
            // Threads that all write one value get the same result in any order.
            if byte.value != value {
                clock.check(byte.write, "write", request)?;
            }
            (byte.value, byte.write) = (value, clock.touch(request));
        }
        Ok(())
    }
}
