//! Ending a process in which NCCL is stuck.
//!
//! The exit handlers of NCCL and the driver wait for queued collectives. After a peer's death those may
//! never end, even once aborted. So a handler that runs before theirs ends the process without them.

use std::sync::{Arc, Mutex, Weak};

use super::watchdog::Watch;
use crate::backend::lock;

static WATCHES: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

/// Cuts the exit short if `watch` is then still [busy](Watch::is_busy). That spares it the handlers
/// that exist by now, so call it again whenever there may be new ones.
pub fn guard_against(watch: &Arc<Watch>) {
    let mut watches = lock(&WATCHES);
    watches.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(watch));
    watches.push(Arc::downgrade(watch));
    drop(watches);
    register();
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        /// Like `atexit`, but the handler is told the status.
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn leave(status: c_int, _: *mut c_void) {
        if lock(&WATCHES).iter().filter_map(Weak::upgrade).any(|watch| watch.is_busy()) {
            // SAFETY: null means all of C's streams. Rust has flushed its own.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status);
            }
        }
    }

    // SAFETY: the handler ignores its argument.
    unsafe { on_exit(leave, std::ptr::null_mut()) };
}

/// There is no NCCL for this system.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register() {}
