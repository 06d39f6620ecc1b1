//! `cargo xtask api`: checks that the public interfaces keep all that the last release had.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::{cargo, listing, root, target_dir};

/// The packages whose interface is promised.
const PACKAGES: [&str; 3] = ["cuprum", "cuprum-std", "cuprum-build"];

pub fn check() -> Result<()> {
    let mut lost = 0;
    for (package, now) in listings()? {
        let file = file_of(package);
        let released =
            fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        for line in released.lines().filter(|&line| !now.contains(line)) {
            eprintln!("{package} has lost: {line}");
            lost += 1;
        }
    }
    ensure!(
        lost == 0,
        "{lost} released items are gone or changed; restore them, or, if every program that used them still \
         compiles, run `cargo xtask api --record` and commit the changes to those lines alone"
    );
    println!("the released interfaces are intact");
    Ok(())
}

pub fn record() -> Result<()> {
    for (package, lines) in listings()? {
        let file = file_of(package);
        let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        println!("{package}: {} items", lines.len());
    }
    Ok(())
}

fn file_of(package: &str) -> PathBuf {
    root().join(format!("xtask/api/{package}.txt"))
}

/// Each package's interface as it is now.
fn listings() -> Result<Vec<(&'static str, BTreeSet<String>)>> {
    let status = cargo()
        // The whole workspace, so that features are those of CI's `cargo doc` and its build is reused.
        .args(["doc", "--quiet", "--workspace", "--no-deps", "--lib"])
        .env("RUSTDOC", root().join("xtask/rustdoc.sh"))
        .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "rustdoc failed");
    let read = |package: &'static str| {
        let json = target_dir()?.join(format!("doc/{}.json", package.replace('-', "_")));
        let lines = listing::read(&json).with_context(|| {
            format!("cannot read {}; xtask's public-api must match this rustdoc", json.display())
        })?;
        Ok((package, lines))
    };
    PACKAGES.into_iter().map(read).collect()
}
