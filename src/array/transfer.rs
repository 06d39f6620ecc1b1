//! Moving the bytes of contiguous arrays between the host and the devices.

use super::Untyped;
use crate::backend::cpu::workers;
use crate::backend::cuda::Command;
use crate::runtime::work::{self, Work};
use crate::runtime::{Memory, capture, order};
use crate::{ErrorKind, Result};

/// A transfer up to this size may go through a pinned block and be queued on the stream.
const QUEUED: usize = 256 << 10;

/// One thread's share of a copy within host memory.
const HOST_PIECE: usize = 4 << 20;

fn bytes_of(array: &Untyped) -> usize {
    debug_assert!(array.layout.is_contiguous());
    array.layout.len() * array.dtype.size()
}

fn host_address(array: &Untyped) -> Option<u64> {
    Some(array.storage.host()? + array.byte_offset())
}

/// # Safety
///
/// Both ranges must be valid and apart, and nothing else may use them meanwhile.
unsafe fn copy_on_host(to: u64, from: u64, bytes: usize) -> Result<()> {
    workers::spread(bytes.div_ceil(HOST_PIECE) as u64, usize::MAX, &|pieces| {
        for start in pieces.map(|piece| piece as usize * HOST_PIECE) {
            // SAFETY: the caller's promise.
            unsafe {
                (to as *mut u8).add(start).copy_from_nonoverlapping(
                    (from as *const u8).add(start),
                    HOST_PIECE.min(bytes - start),
                )
            };
        }
        Ok(())
    })
}

/// Copies host memory into an array that the caller holds.
unsafe fn store(to: &Untyped, from: u64) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match (host_address(to), to.device().card()) {
            (None, Some(card)) => card.gpu.upload(to.address(), from as _, bytes_of(to)),
            (host, _) => copy_on_host(host.unwrap_or(to.address()), from, bytes_of(to)),
        }
    }
}

/// Copies an array that the caller holds into host memory.
unsafe fn load(to: u64, from: &Untyped) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match (host_address(from), from.device().card()) {
            (None, Some(card)) => card.gpu.download(to as _, from.address(), bytes_of(from)),
            (host, _) => copy_on_host(to, host.unwrap_or(from.address()), bytes_of(from)),
        }
    }
}

/// Pinned memory for a copy of `array`, unless there is none to spare.
fn pinned_like(array: &Untyped) -> Result<Option<Untyped>> {
    match Untyped::new(array.device(), Memory::Pinned, array.dtype, array.shape()) {
        Err(cause) if cause.kind() == ErrorKind::OutOfMemory => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Fills a contiguous array from host memory, which is free again when this returns.
///
/// # Safety
///
/// `from` must hold the array's number of valid elements.
pub unsafe fn write(to: &Untyped, from: *const u8) -> Result<()> {
    capture::forbid("copy from host memory into an existing array")?;
    // Queued, it does not wait for the GPU.
    if !to.storage.on_host
        && (1..=QUEUED).contains(&bytes_of(to))
        && let Some(pinned) = pinned_like(to)?
    {
        // SAFETY: the caller's promise.
        return unsafe { write(&pinned, from) }.and_then(|()| copy(to, &pinned));
    }
    // SAFETY: the array is held, so only a guard could make `from` alias it, and that is an error.
    order::on_host(&[to.overwrite()], || unsafe { store(to, from as u64) })
}

/// Waits for a contiguous array, and copies it into host memory.
///
/// # Safety
///
/// `to` must have room for the array's elements.
pub unsafe fn read(to: *mut u8, from: &Untyped) -> Result<()> {
    capture::forbid("read an array on the host")?;
    // A small result that the stream is still making follows it at once, which saves a round trip.
    if !from.storage.on_host
        && (1..=QUEUED).contains(&bytes_of(from))
        && from.device().with_stream(|stream| Ok(order::ends_stream(stream, &from.read())))?
        && let Some(pinned) = pinned_like(from)?
    {
        // SAFETY: the caller's promise.
        return copy(&pinned, from).and_then(|()| unsafe { read(to, &pinned) });
    }
    // SAFETY: as in `write`.
    order::on_host(&[from.read()], || unsafe { load(to as u64, from) })
}

/// Copies between contiguous arrays of one size and type that do not overlap, on any devices.
/// It is queued where one memory is a GPU's own and the driver knows the other.
pub fn copy(to: &Untyped, from: &Untyped) -> Result<()> {
    let (bytes, accesses) = (bytes_of(to), [from.read(), to.overwrite()]);
    assert!(bytes == bytes_of(from) && to.dtype == from.dtype && !to.may_overlap(from));
    let (to_host, from_host) = (host_address(to), host_address(from));
    let downloads = to.device().is_cpu() || (to_host.is_some() && from_host.is_none());
    let device = if downloads { from.device() } else { to.device() };
    // The driver would do this one before it returned, and could hold other launches up.
    let within_host = to_host.and(from_host).is_some() && !capture::is_active();
    if bytes == 0 {
        return Ok(());
    }
    if let (true, Some(to), Some(from)) = (device.is_cpu(), to_host, from_host) {
        // SAFETY: work runs only while its memory is held.
        let work = Work::cpu("copy", move || unsafe { copy_on_host(to, from, bytes) });
        // SAFETY: it touches exactly those two ranges.
        return unsafe { work::submit(device, &accesses, work) };
    }
    if let (Some(card), Some(target), Some(source)) =
        (device.card(), to.storage.dma(), from.storage.dma())
        && !within_host
    {
        let between_cards = from.device() != device && to_host.or(from_host).is_none();
        let peer = from.device().card().filter(|_| between_cards).map(|card| card.gpu);
        if let Some(peer) = peer {
            capture::forbid("copy between GPUs")?;
            card.gpu.befriend(peer)?;
        }
        let command = Command::Copy {
            to: target + to.byte_offset(),
            from: source + from.byte_offset(),
            bytes,
            peer,
        };
        // SAFETY: it touches exactly those two ranges.
        return unsafe { work::submit(device, &accesses, Work::Gpu(command)) };
    }
    capture::forbid(
        "copy between a GPU and pageable memory (`Array::pinned` and `Buffer::pinned` work)",
    )?;
    // SAFETY: both arrays are held, and the host can reach one of them.
    order::on_host(&accesses, || unsafe {
        match from_host {
            Some(from) => store(to, from),
            None => load(to_host.expect("the driver knows all other memory"), from),
        }
    })
}
