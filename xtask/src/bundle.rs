//! `cargo xtask bundle`: a folder that tests Cuprum on a GPU machine with no Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{cargo, root};

const MOST_BYTES: u64 = 50 << 20;

/// The name under which any Python finds examples/python's library.
const EXTENSION: &str = "cuprum_example.abi3.so";

pub fn run(release: bool) -> Result<()> {
    let executables = build(release)?;
    for needed in ["cuprum", "suite", EXTENSION] {
        ensure!(
            executables.iter().any(|(_, name)| name == Path::new(needed)),
            "cargo built no `{needed}`"
        );
    }

    let bundle = root().join("bundle");
    if bundle.exists() {
        fs::remove_dir_all(&bundle).context("cannot remove the old bundle")?;
    }
    fs::create_dir_all(&bundle)?;
    let stripped = tempfile::tempdir()?;
    for (built, name) in &executables {
        tool(Command::new("strip").arg("-o").arg(stripped.path().join(name)).arg(built))?;
    }
    let archive = bundle.join("programs.tar.gz");
    let names = executables.iter().map(|(_, name)| name);
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(&archive).args(names).current_dir(&stripped);
    tool(tar.arg("-C").arg(root().join("examples/python")).arg("check"))?;
    let bytes = fs::copy(root().join("xtask/bundle-run.sh"), bundle.join("run"))?
        + archive.metadata()?.len();
    fs::copy(root().join("xtask/ranks.sh"), bundle.join("ranks"))?;
    let mebibytes = bytes as f64 / f64::from(1 << 20);
    ensure!(
        bytes < MOST_BYTES,
        "the bundle takes {mebibytes:.1} MiB, and must stay under {} MiB",
        MOST_BYTES >> 20
    );
    println!("bundle: {mebibytes:.1} MiB; on the GPU machine, start bundle/run");
    Ok(())
}

fn tool(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Builds the executables, and returns where each is and its place in the bundle.
fn build(release: bool) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut cargo = cargo();
    // The whole workspace, so that features are those of `cargo test` and its build is reused.
    cargo.args(["build", "--workspace", "--lib", "--bins", "--examples", "--test", "suite"]);
    cargo.arg("--message-format=json-render-diagnostics").args(release.then_some("--release"));
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the build failed");
    let messages = String::from_utf8(output.stdout)?;
    Ok(messages.lines().filter_map(|line| place(&serde_json::from_str(line).ok()?)).collect())
}

fn place(message: &Value) -> Option<(PathBuf, PathBuf)> {
    let target = &message["target"];
    let (kind, name) = (target["kind"][0].as_str()?, target["name"].as_str()?);
    if (kind, name) == ("cdylib", "cuprum_example") {
        return Some((message["filenames"][0].as_str()?.into(), EXTENSION.into()));
    }
    let executable = message["executable"].as_str()?;
    let bundled = matches!(
        (kind, name),
        ("bin", "cuprum") | ("test", "suite") | ("example", "tour" | "distributed-cg")
    );
    bundled.then(|| (executable.into(), name.into()))
}
