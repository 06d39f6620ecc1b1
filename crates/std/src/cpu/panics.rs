//! Catching a kernel's panic without printing it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `body`. An error is a panic's message, and its file and line.
pub fn catch<R>(body: impl FnOnce() -> R) -> Result<R, (String, Option<String>)> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = IN_KERNEL.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    IN_KERNEL.set(outer);
    result.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        let place = PLACE.try_with(Cell::take).ok().flatten();
        (text.unwrap_or("a panic without a message").to_owned(), place)
    })
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IN_KERNEL.get() || aborts(info) {
            return previous(info);
        }
        let place = info.location().map(|at| format!("{}:{}", at.file(), at.line()));
        _ = PLACE.try_with(|cell| cell.set(place));
    }));
}

/// Whether nothing will catch this panic. Even where others unwind, a debug build's checks of
/// pointers do not, and stable Rust says so only in this text.
fn aborts(info: &PanicHookInfo<'_>) -> bool {
    cfg!(panic = "abort") || format!("{info:?}").contains("can_unwind: false")
}
