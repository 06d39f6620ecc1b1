//! Errors that only the GPU's compilation finds.

use std::fs;
use std::path::Path;
use std::process::Command;

use cuda_builder::{CudaBuilder, CudaBuilderError};

use super::child::in_child;
use super::skip::skip;
use super::{assert_errors_are_marked, case};

/// Builds a case in a child process that stands in for a build script, and returns what it said.
/// That is `None` in the child, and where rust-src is missing.
fn build(name: &str) -> Option<String> {
    // Inside the real one, so that `core` and the dependencies are not compiled again.
    let out_dir = Path::new(env!("OUT_DIR")).join(name);
    let prepare = |command: &mut Command| {
        fs::create_dir_all(&out_dir).unwrap();
        command
            .envs([("TARGET", "host"), ("RUSTC", env!("TESTS_RUSTC"))])
            .envs([
                ("CARGO_MANIFEST_DIR", env!("CARGO_MANIFEST_DIR")),
                ("CARGO_TERM_COLOR", "never"),
            ])
            .env("OUT_DIR", &out_dir);
    };
    let report = in_child(name, prepare, || {
        match CudaBuilder::new(case(name)).copy_to(out_dir.join("out.ptx")).build().unwrap_err() {
            CudaBuilderError::RustSrcMissing => skip("rust-src is missing"),
            error => eprintln!("{error}"),
        }
    });
    report.filter(|report| !report.contains("SKIPPED"))
}

#[test]
fn an_undefined_function_is_named() {
    let Some(report) = build("undefined") else { return };
    assert!(report.contains("`call_it`: it needs `nowhere_defined`"), "{report}");
}

#[test]
fn too_much_static_shared_memory_names_the_limit() {
    let Some(report) = build("static_shared") else { return };
    assert!(
        report.contains("`hoard` declares 102400 bytes") && report.contains("49152"),
        "{report}"
    );
}

#[test]
fn the_compilers_errors_point_at_the_users_line() {
    let Some(report) = build("needs_std") else { return };
    let lines: Vec<_> = report.lines().collect();
    let errors = lines.windows(2).filter(|pair| pair[0].starts_with("error")).filter_map(|pair| {
        let (number, _) = pair[1].split_once("needs_std.rs:")?.1.split_once(':')?;
        Some((number.parse().ok()?, pair[0]))
    });
    assert_errors_are_marked(&case("needs_std"), &errors.collect::<Vec<_>>());
}
