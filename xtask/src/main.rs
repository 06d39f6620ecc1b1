//! Maintenance tasks of the Cuprum repository.

mod api;
mod assemble;
mod bundle;
mod listing;
mod ptx;
mod ptxas;
mod tuned;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use pico_args::Arguments;

const USAGE: &str = "\
Usage: cargo xtask <TASK>

  ptx                 Compile the built-in kernels and refresh the archives in ptx/
      --check         Compile them afresh, and fail unless that reproduces the files

  assemble [FILTER]   Run ptxas on every kernel whose name contains FILTER, and check ptx/tuned.tsv
      --stats         Print each kernel's registers, stack and spills
      --keep DIR      Write each kernel's PTX and SASS into DIR/<package>
      --arch sm_NN    Assemble for this card, not for the oldest that each kernel runs on
      --archive FILE  Take the kernels from another crate's archive

  api                 Fail if a public interface has lost anything that xtask/api lists
      --record        List the interfaces as they are now, for a release

  bundle              Put the program, tests and examples into ./bundle, for a GPU machine without Rust
      --release       Build them with the release profile

CUPRUM_RUST_SRC names rust-src's `library` folder, and CUPRUM_CUDA_BIN the folder of ptxas and nvdisasm.";

fn main() -> ExitCode {
    match run(Arguments::from_env()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut args: Arguments) -> Result<()> {
    let task = if args.contains(["-h", "--help"]) { None } else { args.subcommand()? };
    match task.as_deref() {
        Some("ptx") => {
            let check = args.contains("--check");
            operands(args, 0)?;
            if check { ptx::check() } else { ptx::refresh() }
        }
        Some("assemble") => assemble::run(&assemble::Options {
            stats: args.contains("--stats"),
            keep: args.opt_value_from_str("--keep")?,
            arch: args.opt_value_from_str("--arch")?,
            archive: args.opt_value_from_str("--archive")?,
            filter: operands(args, 1)?.pop().unwrap_or_default(),
        }),
        Some("api") => {
            let record = args.contains("--record");
            operands(args, 0)?;
            if record { api::record() } else { api::check() }
        }
        Some("bundle") => {
            let release = args.contains("--release");
            operands(args, 0)?;
            bundle::run(release)
        }
        Some(other) => bail!("there is no task `{other}`\n\n{USAGE}"),
        None => {
            println!("{USAGE}");
            Ok(())
        }
    }
}

/// What is left after the options, of which a task takes at most `most`.
fn operands(args: Arguments, most: usize) -> Result<Vec<String>> {
    let rest: Vec<_> = args.finish().iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    if let Some(extra) = rest.iter().find(|arg| arg.starts_with('-')).or(rest.get(most)) {
        bail!("unexpected argument `{extra}`\n\n{USAGE}");
    }
    Ok(rest)
}

/// A cargo command that runs in the repository's root.
fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root());
    cargo
}

/// Cargo's target directory.
fn target_dir() -> std::io::Result<PathBuf> {
    env::var_os("CARGO_TARGET_DIR").map_or(Ok(root().join("target")), std::path::absolute)
}

/// The repository's root. Cargo's word at run time comes first, as a target directory can be copied elsewhere.
fn root() -> PathBuf {
    let own =
        env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&own).parent().expect("xtask is inside the repository").to_owned()
}
