//! Putting off Ctrl-C while a file is being replaced, so that its draft is never left behind.

/// Runs `work` to its end, and only then obeys a signal that came meanwhile. The same signal a
/// second time ends the program at once.
#[cfg(unix)]
pub fn deferred<R>(work: impl FnOnce() -> R) -> R {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

    static RECEIVED: AtomicI32 = AtomicI32::new(0);

    extern "C" fn remember(signal: c_int) {
        RECEIVED.store(signal, SeqCst);
        // SAFETY: a handler may call `signal`.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }

    // SAFETY: the handler does nothing that a handler may not.
    let handlers = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| unsafe {
        (signal, libc::signal(signal, remember as extern "C" fn(c_int) as libc::sighandler_t))
    });
    let restore = |&(signal, handler): &(c_int, libc::sighandler_t)| {
        // SAFETY: it was this signal's handler before.
        unsafe { libc::signal(signal, handler) };
    };
    // A signal that was ignored, as under `nohup`, stays ignored.
    handlers.iter().filter(|(_, handler)| *handler == libc::SIG_IGN).for_each(restore);
    let result = work();
    handlers.iter().for_each(restore);
    if let signal @ 1.. = RECEIVED.swap(0, SeqCst) {
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(signal) };
    }
    result
}

#[cfg(not(unix))]
pub fn deferred<R>(work: impl FnOnce() -> R) -> R {
    work()
}
