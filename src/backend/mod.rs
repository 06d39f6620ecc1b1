//! The two ways of running a kernel, and what they share.

pub mod collective;
pub mod cpu;
pub mod cuda;
mod params;
pub mod plan;

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub use cuda_std::__private::Dimensions;
pub use params::Params;

/// No critical section here leaves its data half changed, so a panic elsewhere poisons nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Comes between two polls of a wait that began at `start`. It adds at most a sixteenth to the wait.
pub fn pause(start: Instant) {
    const NAP: Duration = Duration::from_micros(200);
    if start.elapsed() < 16 * NAP { std::thread::yield_now() } else { std::thread::sleep(NAP) }
}

/// A failure is not kept, since memory that ran out may come back. Of threads that race, all but
/// one drop what they made.
#[inline]
pub fn get_or_try_init<T>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> crate::Result<T>,
) -> crate::Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// Has `handler` run when the process exits, before the handlers that were registered earlier. The
/// driver's are among those, and would crash a thread that is still inside it.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    // Windows ends other threads before it unloads any library, so there a DLL's handler could wait for ever.
    if !cfg!(windows) {
        atexit(handler);
    }
}
