//! Copies between pageable memory and a card.
//!
//! The driver does these on one thread, at a fraction of the link's speed. Here several threads
//! each pass pieces through two pinned buffers, filling one while the card takes the other.

use super::{Block, Command, Gpu, Marker, Queue, Space, driver};
use crate::backend::cpu::workers::{self, Tasks};
use crate::backend::lock;
use crate::{ErrorKind, Result};

/// Small enough to stay in cache between the two copies, large enough to hide a call's cost.
const PIECE: usize = 2 << 20;

/// Eight threads fill a PCIe 5 link. Each keeps two pieces of pinned memory.
const THREADS: usize = 8;

/// One thread's stream and buffers.
pub(super) struct Stager {
    queue: Queue,
    block: Block,
    done: [Marker; 2],
}

/// A transfer's two ends and length.
#[derive(Clone, Copy)]
struct Route {
    host: usize,
    device: u64,
    bytes: usize,
}

impl Route {
    fn piece(self, number: u64) -> Self {
        let start = number as usize * PIECE;
        Self {
            host: self.host + start,
            device: self.device + start as u64,
            bytes: PIECE.min(self.bytes - start),
        }
    }
}

impl Stager {
    fn new(gpu: &'static Gpu) -> Result<Self> {
        let done = [Marker::new(gpu, false)?, Marker::new(gpu, false)?];
        Ok(Self {
            queue: Queue::new(gpu, 0)?,
            block: Block::new(gpu, Space::Host, 2 * PIECE)?,
            done,
        })
    }

    /// A buffer's address for the host and for the card.
    fn buffer(&self, side: usize) -> (*mut u8, u64) {
        let offset = (side * PIECE) as u64;
        (
            (self.block.host.expect("the block is in host memory") + offset) as _,
            self.block.address + offset,
        )
    }

    unsafe fn start(&self, side: usize, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Command::Copy { to, from, bytes, peer: None }.enqueue(&self.queue) }?;
        self.done[side].record(&self.queue)
    }

    unsafe fn upload(&self, route: Route, pieces: &Tasks) -> Result<()> {
        for (turn, piece) in pieces.map(|number| route.piece(number)).enumerate() {
            let (side, (buffer, address)) = (turn % 2, self.buffer(turn % 2));
            self.done[side].synchronize()?;
            // SAFETY: the card is done with this buffer; the caller vouches for the route.
            unsafe {
                buffer.copy_from_nonoverlapping(piece.host as _, piece.bytes);
                self.start(side, piece.device, address, piece.bytes)?;
            }
        }
        Ok(())
    }

    unsafe fn download(&self, route: Route, pieces: &Tasks) -> Result<()> {
        let mut arriving: Option<(usize, Route)> = None;
        for next in pieces
            .enumerate()
            .map(|(turn, number)| Some((turn % 2, route.piece(number))))
            .chain([None])
        {
            if let Some((side, piece)) = next {
                // SAFETY: this buffer was emptied a turn ago; the caller vouches for the route.
                unsafe { self.start(side, self.buffer(side).1, piece.device, piece.bytes) }?;
            }
            if let Some((side, piece)) = std::mem::replace(&mut arriving, next) {
                self.done[side].synchronize()?;
                // SAFETY: the piece has arrived.
                unsafe { self.buffer(side).0.copy_to_nonoverlapping(piece.host as _, piece.bytes) };
            }
        }
        Ok(())
    }
}

impl Gpu {
    /// Copies to the card, and returns when that is done.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid, and nothing else may use them meanwhile.
    pub unsafe fn upload(&'static self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        let route = Route { host: from as usize, device: to, bytes };
        // SAFETY: the caller's promise.
        self.stage(bytes, |stager, pieces| unsafe { stager.upload(route, pieces) })
    }

    /// Copies from the card, and returns when that is done.
    ///
    /// # Safety
    ///
    /// As for [`Self::upload`].
    pub unsafe fn download(&'static self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        let route = Route { host: to as usize, device: from, bytes };
        // SAFETY: the caller's promise.
        match self.stage(bytes, |stager, pieces| unsafe { stager.download(route, pieces) }) {
            // A full card has no room for a stager's stream, and results must still be rescued.
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                // SAFETY: the caller's promise. This copy is done when it returns.
                self.call("copying memory", || unsafe {
                    driver::cuMemcpyDtoH_v2(to.cast(), from, bytes)
                })
            }
            outcome => outcome,
        }
    }

    fn stage(
        &'static self,
        bytes: usize,
        transfer: impl Fn(&Stager, &Tasks) -> Result<()> + Sync,
    ) -> Result<()> {
        workers::spread(bytes.div_ceil(PIECE) as u64, THREADS, &|pieces| {
            let spare = lock(&self.stagers).pop();
            let stager = spare.map_or_else(|| Stager::new(self), Ok)?;
            transfer(&stager, pieces).and(stager.queue.synchronize())?;
            // Many callers at once get extra stagers, which are not kept.
            let mut stagers = lock(&self.stagers);
            if stagers.len() < 2 * THREADS {
                stagers.push(stager);
            }
            Ok(())
        })
    }
}
