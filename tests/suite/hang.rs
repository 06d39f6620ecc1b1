//! Turning a hang into a failure. Nothing here measures time: the limit is far beyond any real run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(180);

/// Runs `body`, and ends the process if it hangs. It is for tests in a child process.
pub fn unless_hung<R>(body: impl FnOnce() -> R) -> R {
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            eprintln!("the test hangs");
            std::process::abort();
        }
    });
    body()
}

/// Waits until another thread has made `condition` true.
pub fn until(condition: impl Fn() -> bool) {
    while !condition() {
        thread::sleep(Duration::from_millis(1));
    }
}
