//! Panics on the CPU device that nothing can catch.
//!
//! Building the libraries again for `panic = "abort"` would take minutes, so the case is the code
//! that catches a kernel's panic, on its own.

use std::process::Command;

use super::case;

/// What the case prints before it aborts.
fn last_words(strategy: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("aborts").with_extension(std::env::consts::EXE_EXTENSION);
    let mut rustc = Command::new(env!("TESTS_RUSTC"));
    rustc.args(["--edition=2024", &format!("-Cpanic={strategy}"), "-o"]).arg(&program);
    assert!(rustc.arg(case("aborts")).status().unwrap().success());
    let output = Command::new(program).current_dir(&folder).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_program_that_aborts_on_a_panic_shows_its_message() {
    let printed = last_words("abort");
    assert!(printed.contains("the first panic") && printed.contains("aborts.rs:9"), "{printed}");
}

#[test]
fn a_panic_that_cannot_unwind_shows_its_message() {
    let printed = last_words("unwind");
    assert!(printed.contains("misaligned pointer") && !printed.contains("first"), "{printed}");
}
