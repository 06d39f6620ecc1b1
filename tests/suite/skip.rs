//! Saying that a test cannot run. With `CUPRUM_REQUIRE_TOOLS=1` only a GPU may be missing.

use std::io::Write;

/// Skips the running test for want of something that CI installs.
#[track_caller]
pub fn skip(reason: &str) {
    let required = std::env::var_os("CUPRUM_REQUIRE_TOOLS").is_some_and(|value| value == "1");
    assert!(!required, "CUPRUM_REQUIRE_TOOLS=1, so this test may not be skipped: {reason}");
    skip_for_gpu(reason);
}

/// Skips the running test for want of a GPU, or of a larger or newer one.
pub fn skip_for_gpu(reason: &str) {
    let thread = std::thread::current();
    // The harness would swallow `eprintln!`.
    writeln!(std::io::stderr().lock(), "SKIPPED {}: {reason}", thread.name().unwrap_or("a test"))
        .unwrap();
}
