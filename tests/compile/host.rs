//! Errors of the host's compilation.
//!
//! rustc checks each case against the libraries that cargo built for this test. `trybuild` would
//! build them all again in a folder of its own.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

use super::{assert_errors_are_marked, case};

struct Libraries {
    cuprum: PathBuf,
    cuda_std: PathBuf,
}

impl Libraries {
    /// The folder may hold several builds of each: this finds the newest that work together.
    fn find() -> Self {
        let pairs = builds_of("cuprum").into_iter().flat_map(|cuprum| {
            builds_of("cuprum_std")
                .into_iter()
                .map(move |cuda_std| Self { cuprum: cuprum.clone(), cuda_std })
        });
        let mut errors = String::new();
        for libraries in pairs {
            let output = libraries.check(&case("accepted"));
            if output.status.success() {
                return libraries;
            }
            errors += &String::from_utf8_lossy(&output.stderr);
        }
        panic!("the correct case does not compile:\n{errors}");
    }

    fn check(&self, file: &Path) -> Output {
        Command::new(env!("TESTS_RUSTC"))
            .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=short"])
            .args(["--out-dir", env!("CARGO_TARGET_TMPDIR"), "-Awarnings"])
            .arg(format!("-Ldependency={}", dependencies().display()))
            .arg(format!("--extern=cuprum={}", self.cuprum.display()))
            .arg(format!("--extern=cuda_std={}", self.cuda_std.display()))
            .arg(file)
            .output()
            .unwrap()
    }
}

fn dependencies() -> PathBuf {
    env::current_exe().unwrap().with_file_name("")
}

fn builds_of(name: &str) -> Vec<PathBuf> {
    let prefix = format!("lib{name}-");
    let mut builds: Vec<_> = fs::read_dir(dependencies()).unwrap().map(Result::unwrap).collect();
    builds.retain(|file| {
        file.file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(&prefix) && name.ends_with(".rlib"))
    });
    builds.sort_by_key(|file| Reverse(file.metadata().unwrap().modified().unwrap()));
    builds.iter().map(fs::DirEntry::path).collect()
}

#[track_caller]
pub fn assert_refused(name: &str) {
    static LIBRARIES: LazyLock<Libraries> = LazyLock::new(Libraries::find);
    let file = case(name);
    let report = String::from_utf8(LIBRARIES.check(&file).stderr).unwrap();
    let errors = report.lines().filter_map(|line| {
        let (number, message) = line.split_once(&format!("{name}.rs:"))?.1.split_once(':')?;
        Some((number.parse().ok()?, message))
    });
    assert_errors_are_marked(&file, &errors.collect::<Vec<_>>());
}

#[test]
fn wrong_arguments_do_not_compile() {
    assert_refused("arguments");
}

#[test]
fn misuses_of_buffers_do_not_compile() {
    assert_refused("buffers");
}

#[test]
fn unsupported_signatures_do_not_compile() {
    assert_refused("signatures");
}

#[test]
fn unsupported_types_do_not_compile() {
    assert_refused("types");
}
