//! `cargo xtask ptx`: refreshes or checks the shipped archives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuda_builder::shipped::{self, FINGERPRINTS, Fingerprints};
use cuprum_archive::Archive;

use crate::{root, target_dir};

/// The bytes of each archive, by its path.
type Archives = BTreeMap<PathBuf, Vec<u8>>;

const REMEDY: &str = "run `cargo xtask ptx` and commit the result";

pub fn refresh() -> Result<()> {
    let (old, new) = (committed()?, compile(false)?);
    for path in old.keys().filter(|path| !new.contains_key(*path)) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        println!("{}: removed", name(path));
    }
    for (path, bytes) in &new {
        let state = if update(path, bytes)? { "written" } else { "unchanged" };
        let kernels = Archive::parse(bytes)?.entries().len();
        println!("{}: {kernels} kernels in {} KiB, {state}", name(path), bytes.len() >> 10);
    }
    update(&root().join(FINGERPRINTS), Fingerprints::of(&root())?.to_string().as_bytes())?;
    Ok(())
}

pub fn check() -> Result<()> {
    let (old, new) = (committed()?, compile(true)?);
    for path in old.keys().chain(new.keys()) {
        ensure!(
            old.get(path) == new.get(path),
            "{} is not what the sources compile to: {}; {REMEDY}",
            name(path),
            difference(old.get(path), new.get(path))?
        );
    }
    ensure!(
        is_current()?,
        "the kernels are the same, but {FINGERPRINTS} is out of date, so users would compile them; {REMEDY}"
    );
    println!("the {} archives are reproduced", new.len());
    Ok(())
}

/// The kernels that a build would embed now: the shipped ones, unless the sources have changed since.
pub fn current() -> Result<Archives> {
    if is_current()? {
        return committed();
    }
    eprintln!("{FINGERPRINTS} is out of date, so the kernels are compiled from their sources");
    compile(false)
}

fn is_current() -> Result<bool> {
    Ok(Fingerprints::of(&root())?.are_recorded(&root()))
}

fn committed() -> Result<Archives> {
    let read = |path: PathBuf| {
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok((path, bytes))
    };
    shipped::archives(&root()).into_iter().map(read).collect()
}

fn compile(afresh: bool) -> Result<Archives> {
    Ok(shipped::compile(&root(), &target_dir()?, afresh)?)
}

/// Writes a file if it differs, and says whether it did. A new date alone would rebuild the library.
fn update(path: &Path, bytes: &[u8]) -> Result<bool> {
    let differs = !fs::read(path).is_ok_and(|old| old == bytes);
    if differs {
        fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(differs)
}

fn name(path: &Path) -> String {
    path.strip_prefix(root()).unwrap_or(path).display().to_string()
}

fn difference(old: Option<&Vec<u8>>, new: Option<&Vec<u8>>) -> Result<String> {
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) => (Archive::parse(old)?, Archive::parse(new)?),
        (None, _) => return Ok("it is missing".into()),
        (_, None) => return Ok("no family has that name".into()),
    };
    let all: BTreeSet<_> = old.entries().chain(new.entries()).collect();
    let mut changed = all
        .into_iter()
        .filter(|(package, entry)| old.kernel(package, entry) != new.kernel(package, entry));
    Ok(match changed.next() {
        Some((_, first)) => format!("`{first}` and {} other kernels differ", changed.count()),
        None => "the kernels are the same, but compressed differently".into(),
    })
}
