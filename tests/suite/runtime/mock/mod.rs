//! Tests against the mock driver (`tests/mock`), each in a child process that loads it.

mod driver_calls;
mod failures;
mod full_card;
mod hopper;
mod independence;
mod instructions;
mod interpreter;
mod loading;
mod ordering;
mod pool;
mod probes;
mod two_gpus;

use std::process::Command;
use std::{env, fs};

use cuprum::Result;
use tempfile::TempDir;

pub(crate) use self::probes::*;
use crate::child::in_child;
use crate::support::{rust_src_was_missing, skip};

const LIBRARY: &[u8] = include_bytes!(env!("MOCK_DRIVER"));

/// The setting that makes the mock interpret kernels, and so compute their real results.
pub(crate) const EXECUTE: (&str, &str) = ("MOCK_EXECUTE", "1");

/// Makes the mock the command's driver, for as long as the returned folder lives.
fn install(command: &mut Command, settings: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("libcuda.so.1"), LIBRARY).unwrap();
    for name in ["CUDA_VISIBLE_DEVICES", "CUPRUM_ARCH", "CUPRUM_DEVICE"] {
        command.env_remove(name);
    }
    let others = env::var_os("LD_LIBRARY_PATH");
    let paths =
        [folder.path().to_owned()].into_iter().chain(others.iter().flat_map(env::split_paths));
    command.env("LD_LIBRARY_PATH", env::join_paths(paths).unwrap()).envs(settings.iter().copied());
    folder
}

/// Runs `test` on the mock, with these environment variables. Returns what [`in_child`] does.
pub(crate) fn with_mock(
    settings: &[(&str, &str)],
    test: impl FnOnce() -> Result<()>,
) -> Option<String> {
    if env::var_os("CUPRUM_TEST_SANITIZER").is_some() {
        skip(
            "compute-sanitizer crashes a process whose driver is the mock; real devices are tested",
        );
        return None;
    }
    // Only the parent makes it: a child that the mock ends would leave its own behind.
    let mut folder = None;
    let prepare = |command: &mut Command| folder = Some(install(command, settings));
    in_child(&format!("{settings:?}"), prepare, || match test() {
        Err(error) if rust_src_was_missing() && error.to_string().contains("rust-src") => {
            skip(&error.to_string());
        }
        result => result.unwrap(),
    })
}
