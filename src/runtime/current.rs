//! Each thread's current device, and its current stream on each device.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Device, Stream};

thread_local! {
    /// The thread's number, and in the low half a count of its tickets; 0 until it needs either.
    static TICKET: Cell<u64> = const { Cell::new(0) };
    static DEVICE: Cell<Option<Device>> = const { Cell::new(None) };
    static STREAMS: RefCell<Vec<Stream>> = const { RefCell::new(Vec::new()) };
}

/// A number that no other thread has.
pub fn thread() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(1);
    if TICKET.get() == 0 {
        TICKET.set(THREADS.fetch_add(1, Relaxed) << 32);
    }
    TICKET.get() >> 32
}

/// A number that no other call gets. Threads share no counter, which would slow them all.
pub fn ticket() -> u64 {
    thread();
    let ticket = TICKET.get();
    // A thread that has used up its tickets takes a new number.
    TICKET.set(if ticket as u32 == u32::MAX { 0 } else { ticket + 1 });
    ticket
}

/// `None` leaves the choice to the process's default.
pub fn device() -> Option<Device> {
    DEVICE.get()
}

pub fn replace_device(device: Option<Device>) -> Option<Device> {
    DEVICE.replace(device)
}

/// `None` means the device's default stream, as it does once the thread is shutting down.
pub fn stream(device: Device) -> Option<Stream> {
    let find = |streams: &RefCell<Vec<Stream>>| {
        streams.borrow().iter().find(|stream| stream.device() == device).cloned()
    };
    STREAMS.try_with(find).ok().flatten()
}

pub fn replace_stream(device: Device, stream: Option<Stream>) -> Option<Stream> {
    let replace = |streams: &RefCell<Vec<Stream>>| {
        let mut streams = streams.borrow_mut();
        let old = streams
            .iter()
            .position(|stream| stream.device() == device)
            .map(|at| streams.swap_remove(at));
        streams.extend(stream);
        old
    };
    STREAMS.try_with(replace).ok().flatten()
}

/// Runs `body`, and then `restore`, even if `body` panics.
pub fn restoring<R>(body: impl FnOnce() -> R, restore: impl FnOnce()) -> R {
    struct Guard<F: FnOnce()>(Option<F>);
    impl<F: FnOnce()> Drop for Guard<F> {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|restore| restore());
        }
    }
    let _guard = Guard(Some(restore));
    body()
}
