//! Sharing arrays, streams and graphs with code that calls the driver itself.

use std::ffi::c_void;
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::Arc;

use cuprum::ErrorKind::{DeviceMismatch, InvalidInput, Unsupported};
use cuprum::interop::{self, Lent};
use cuprum::{Array, Device, Graph, Result, Stream};

use super::{SLOW, copied, driver, fill, filled};
use crate::refusal::assert_fails;
use crate::support::on_each_gpu;

pub(super) type Raw = *mut c_void;

/// Declares the driver's functions, each of which must succeed.
macro_rules! foreign {
    ($($name:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub(super) unsafe fn $name($($argument: $type),*) {
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            // SAFETY: the driver's signature; the caller keeps its contract.
            assert_eq!(unsafe { driver::<Function>(stringify!($symbol))($($argument),*) }, 0);
        }
    )*};
}

foreign! {
    allocate = cuMemAlloc_v2(address: &mut *mut u32, bytes: usize);
    free = cuMemFree_v2(address: usize);
    set_bytes = cuMemsetD8Async(to: *mut u32, byte: u8, bytes: usize, stream: Raw);
    copy_bytes = cuMemcpyAsync(to: *mut u32, from: *mut u32, bytes: usize, stream: Raw);
    await_stream = cuStreamSynchronize(stream: Raw);
    create_stream = cuStreamCreateWithPriority(stream: &mut Raw, flags: u32, priority: i32);
    destroy_stream = cuStreamDestroy_v2(stream: Raw);
    stream_priority = cuStreamGetPriority(stream: Raw, priority: &mut i32);
    priority_range = cuCtxGetStreamPriorityRange(least: &mut i32, greatest: &mut i32);
    count_nodes = cuGraphGetNodes(graph: Raw, nodes: Raw, count: &mut usize);
}

/// Runs `call` in the current device's context.
pub(super) fn in_context<R>(call: impl FnOnce(Raw) -> R) -> Result<R> {
    // SAFETY: no array is lent, and none is used.
    unsafe { interop::with_stream(&[], call) }
}

pub fn foreign_work_is_ordered() -> Result<()> {
    let (stream, x) = (Stream::new()?, filled(64, 0, 0)?);
    for (byte, panics) in [(1, false), (2, true)] {
        fill(&x, 7, 0)?;
        let before = copied(&x, SLOW)?;
        // SAFETY: it writes only the array that is lent, on that stream.
        let set = || unsafe {
            interop::with_stream(&[Lent::write(&x)], |raw| {
                set_bytes(interop::as_ptr(&x), byte, 256, raw);
                assert!(!panics, "on purpose");
            })
        };
        assert_eq!(catch_unwind(|| stream.scope(set).unwrap()).is_err(), panics);
        assert_eq!(x.to_vec()?, [u32::from_ne_bytes([byte; 4]); 64]);
        assert_eq!(before.to_vec()?, [7; 64]);
    }
    Ok(())
}

#[test]
fn foreign_work_on_an_array_is_ordered_like_any_other() {
    on_each_gpu(foreign_work_is_ordered);
}

/// Frees device memory when dropped.
struct Owner {
    device: Device,
    address: usize,
    _alive: Arc<()>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: allocated by `allocate`, and freed only here.
        self.device.scope(|| in_context(|_| unsafe { free(self.address) })).unwrap();
    }
}

pub fn foreign_memory_and_streams_are_borrowed() -> Result<()> {
    let (device, alive) = (Device::current()?, Arc::new(()));
    let (mut pointer, mut raw) = (null_mut(), null_mut());
    // SAFETY: the memory and the stream outlive their wrappers, and the memory is filled first.
    let (x, stream) = unsafe {
        in_context(|_| allocate(&mut pointer, 64))?;
        in_context(|_| create_stream(&mut raw, 1, 0))?;
        let stream = interop::stream_from_raw(&device, raw)?;
        set_bytes(pointer, 0, 64, raw);
        stream.synchronize()?;
        let owner = Owner { device, address: pointer as usize, _alive: alive.clone() };
        (interop::array_from_ptr(&device, pointer, [16], owner)?, stream)
    };
    stream.scope(|| fill(&x, 3, SLOW))?;
    drop(stream);
    // SAFETY: the last handle is gone.
    in_context(|_| unsafe { destroy_stream(raw) })?;

    let seen = copied(&x, SLOW)?;
    assert_eq!((interop::as_ptr(&x), Arc::strong_count(&alive)), (pointer, 2));
    drop(x);
    assert_eq!((seen.to_vec()?, Arc::strong_count(&alive)), (vec![3; 16], 1));
    Ok(())
}

#[test]
fn foreign_memory_and_streams_can_be_wrapped() {
    on_each_gpu(foreign_memory_and_streams_are_borrowed);
}

pub fn raw_handles_are_the_real_ones() -> Result<()> {
    let (mut least, mut greatest, mut priority, mut nodes) = (0, 0, 0, 0);
    // SAFETY: writes two integers.
    in_context(|_| unsafe { priority_range(&mut least, &mut greatest) })?;
    for (asked, expected) in [(0, least), (1, (least - 1).max(greatest)), (u32::MAX, greatest)] {
        // SAFETY: a live stream.
        let read = || in_context(|raw| unsafe { stream_priority(raw, &mut priority) });
        Stream::with_priority(asked)?.scope(read)?;
        assert_eq!(priority, expected);
    }
    let x = filled(4, 0, 0)?;
    let (graph, ()) = Graph::capture(|| fill(&x, 1, 0).and_then(|()| fill(&x, 2, 0)))?;
    // SAFETY: a live graph; with no room for the nodes, it only counts them.
    unsafe { count_nodes(interop::__raw_graph(&graph)?.0, null_mut(), &mut nodes) };
    assert_eq!(nodes, 2);

    let on_cpu = Device::cpu().scope(|| filled(4, 0, 0))?;
    // SAFETY: both fail before they use anything.
    unsafe {
        assert_fails(interop::with_stream(&[Lent::read(&on_cpu)], drop), DeviceMismatch, &["cpu"]);
        assert_fails(
            interop::stream_from_raw(&x.device(), 2 as Raw),
            InvalidInput,
            &["PER_THREAD"],
        );
    }
    Ok(())
}

#[test]
fn the_driver_sees_the_priorities_and_nodes_asked_for() {
    on_each_gpu(raw_handles_are_the_real_ones);
}

#[test]
fn the_cpu_wraps_memory_but_has_no_streams() -> Result<()> {
    let (cpu, mut values) = (Device::cpu(), vec![1u32, 2, 3]);
    assert_fails(cpu.scope(|| in_context(drop)), Unsupported, &["cpu"]);
    // SAFETY: the vector owns the elements, and the null pointer is refused.
    let x: Array<u32> = unsafe {
        assert_fails(interop::array_from_ptr(&cpu, null_mut::<u32>(), [1], ()), InvalidInput, &[]);
        interop::array_from_ptr(&cpu, values.as_mut_ptr(), [3], values)?
    };
    assert_eq!((&x + &x).to_vec()?, [2, 4, 6]);
    Ok(())
}
