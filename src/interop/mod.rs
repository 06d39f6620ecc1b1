//! Raw pointers and streams, both ways, so that other CUDA libraries can work on Cuprum's arrays
//! with no copy. Everything lives in each device's primary context, as the CUDA runtime's does.
//! [`dlpack`] exchanges whole arrays with libraries such as Python's.

pub mod dlpack;
mod ndarray;

use std::any::Any;
use std::ffi::c_void;

use crate::array::{Layout, Untyped};
use crate::backend::cuda::Queue;
use crate::error::{ensure, error};
use crate::runtime::lending::PER_THREAD_STREAM;
use crate::runtime::{Access, Storage, backlog, capture, order, restoring, work};
use crate::{AnyElement, Array, Device, Graph, Result, Stream};

/// An array that foreign work uses, for [`with_stream`].
#[derive(Clone)]
pub struct Lent<'a>(Access<'a>);

impl<'a> Lent<'a> {
    /// The work reads `array`.
    pub fn read<T: AnyElement>(array: &'a Array<T>) -> Self {
        Self(array.raw.read())
    }

    /// The work may read and write `array`.
    pub fn write<T: AnyElement>(array: &'a Array<T>) -> Self {
        Self(array.raw.update())
    }
}

impl std::fmt::Debug for Lent<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Lent").field("bytes", &self.0.bytes).field("how", &self.0.how).finish()
    }
}

fn needs_gpu(device: Device) -> crate::Error {
    error!(Unsupported, "{device} has no CUDA streams or graphs")
}

/// The address of the array's first element, as its device sees it. Use it inside [`with_stream`].
///
/// From then on, operations on this array's memory start at once, and so are not fused, except for
/// reads in a capture. A [`dlpack`] import of the memory is ordered like a view of the array.
pub fn as_ptr<T: AnyElement>(array: &Array<T>) -> *mut T {
    array.raw.storage.expose();
    backlog::settle(&[array.raw.update()]);
    let address = array.raw.address();
    array.raw.storage.share();
    address as _
}

/// Lets `enqueue` put foreign work on the current stream, whose `CUstream` it gets, with that GPU's
/// context current. The work is ordered against all other uses of `arrays`, as Cuprum's own is.
///
/// # Safety
///
/// The work must use Cuprum's memory only as `arrays` says, only on that stream, and leave valid
/// elements in it. Nothing else may use those arrays until this returns.
pub unsafe fn with_stream<R>(
    arrays: &[Lent<'_>],
    enqueue: impl FnOnce(*mut c_void) -> R,
) -> Result<R> {
    capture::forbid("run foreign work")?;
    let stream = Stream::current()?;
    let timeline = stream.timeline().ok_or_else(|| needs_gpu(stream.device()))?;
    let accesses: Vec<_> = arrays.iter().map(|lent| lent.0.clone()).collect();
    for Access { storage, .. } in &accesses {
        let reachable =
            storage.device == stream.device() || (storage.on_host && storage.dma().is_some());
        ensure!(
            reachable,
            DeviceMismatch,
            "cannot lend an array on {} to a stream on {}; move it with `to` first",
            storage.device,
            stream.device()
        );
    }
    work::prepare(&stream, &accesses)?;
    order::enqueue(timeline, &accesses, |_| Ok(()))?;
    // Only now: ordering can drop another card's last stream, which selects that card's context.
    timeline.queue.gpu.bind()?;
    // What `enqueue` queued before a panic still runs.
    let mut recorded = Ok(());
    let result = restoring(
        || backlog::eagerly(|| enqueue(timeline.queue.raw().cast())),
        || recorded = order::enqueue(timeline, &accesses, |_| Ok(())),
    );
    recorded.map(|()| result)
}

/// A contiguous array in someone else's memory. `owner` is dropped when the last handle is gone and
/// the work on it is done. The address must be a multiple of the element's size, also if that is
/// complex.
///
/// # Safety
///
/// `pointer` must address that many valid elements on `device` for as long as `owner` lives, and
/// no other array may share them. Work that uses them must be done, and later foreign work must go
/// through [`with_stream`].
pub unsafe fn array_from_ptr<T: AnyElement>(
    device: &Device,
    pointer: *mut T,
    shape: impl AsRef<[usize]>,
    owner: impl Any + Send + Sync,
) -> Result<Array<T>> {
    let layout = Layout::contiguous(shape.as_ref())?;
    ensure!(
        !pointer.is_null() && pointer.addr().is_multiple_of(size_of::<T>()),
        InvalidInput,
        "{pointer:p} is not a valid address for {}: it must be a multiple of {}, and not null",
        T::ELEMENT_TYPE,
        size_of::<T>()
    );
    let storage =
        Storage::foreign(*device, pointer as u64, layout.len() * size_of::<T>(), Box::new(owner));
    Ok(Array::from_raw(Untyped { storage, layout, dtype: T::ELEMENT_TYPE }))
}

/// Someone else's `CUstream` as a [`Stream`]. Dropping the last clone waits for it, and does not
/// destroy it.
///
/// # Safety
///
/// `raw` must be a stream of `device`'s primary context that outlives every clone, and that is not
/// being captured.
pub unsafe fn stream_from_raw(device: &Device, raw: *mut c_void) -> Result<Stream> {
    let card = device.card().ok_or_else(|| needs_gpu(*device))?;
    ensure!(
        raw.addr() != PER_THREAD_STREAM,
        InvalidInput,
        "cannot borrow CU_STREAM_PER_THREAD, which is another stream on each thread; create a stream instead"
    );
    // SAFETY: the caller's promise; once the clones are gone nothing is pending on the queue.
    Ok(Stream::around(*device, Some(unsafe { Queue::borrowed(card.gpu, raw) }), true))
}

/// For Cuprum's own benchmark and tests: a graph's `CUgraph` and `CUgraphExec`, which stay its own.
#[doc(hidden)]
pub fn __raw_graph(graph: &Graph) -> Result<(*mut c_void, *mut c_void)> {
    graph.executable().map(|executable| executable.raw()).ok_or_else(|| needs_gpu(graph.device()))
}
