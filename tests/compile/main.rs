//! What must not compile. These tests need the source tree and a Rust toolchain.
//!
//! In a case, `//~ text` marks a line at which the compiler must report an error with that text.

mod aborts;
mod builder;
#[path = "../suite/child.rs"]
#[expect(dead_code, reason = "the suite uses the rest")]
mod child;
mod host;
mod rows;
#[path = "../suite/skip.rs"]
mod skip;

use std::fs;
use std::path::{Path, PathBuf};

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("compile/cases/{name}.rs"))
}

/// Checks that `errors`, each a line number and a message, are on the marked lines and no others.
#[track_caller]
fn assert_errors_are_marked(file: &Path, errors: &[(usize, &str)]) {
    let source = fs::read_to_string(file).unwrap();
    let marks =
        (1..).zip(source.lines()).filter_map(|(n, line)| Some((n, line.split_once("//~ ")?.1)));
    let marks: Vec<_> = marks.collect();
    assert!(!marks.is_empty());
    for &(line, text) in &marks {
        let found = errors.iter().any(|error| error.0 == line && error.1.contains(text));
        assert!(found, "no `{text}` at line {line}: {errors:#?}");
    }
    for (line, message) in errors {
        assert!(marks.iter().any(|mark| mark.0 == *line), "unexpected at line {line}: {message}");
    }
}
