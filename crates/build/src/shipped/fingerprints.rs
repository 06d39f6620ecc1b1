//! Tells, without compiling them, whether the shipped archives match their sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use toml::{Table, Value};

use super::{FINGERPRINTS, KERNELS, archives};
use crate::error::{CudaBuilderError, Result};
use crate::files;
use crate::hash::StableHash;

const SUPPORT_CRATES: [&str; 2] = ["crates/macros", "crates/std"];
const BUILDER_CRATE: &str = "crates/build";

/// A hash of each archive, and of each part of what the archives are compiled from. The hashes depend neither on
/// where the repository is nor on its line endings. They display as the text of [`FINGERPRINTS`].
#[derive(Debug, Default)]
pub struct Fingerprints {
    parts: Vec<(String, u64)>,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
}

impl Fingerprints {
    /// The fingerprints of the repository at `root`.
    pub fn of(root: &Path) -> Result<Self> {
        let mut all = Self::default();
        all.add_dependencies(root)?;
        for name in SUPPORT_CRATES.into_iter().chain([BUILDER_CRATE]) {
            all.add_sources(root, &root.join(name).join("src"))?;
        }
        for module in files::list(&root.join(KERNELS).join("src")) {
            all.add_sources(root, &module)?;
        }
        for archive in archives(root) {
            let mut hash = StableHash::new();
            hash.add(fs::read(&archive).map_err(CudaBuilderError::io(&archive))?);
            all.parts.push((relative(root, &archive), hash.finish()));
            all.inputs.push(archive);
        }
        Ok(all)
    }

    /// Whether these are the fingerprints that were recorded when the archives were last refreshed.
    pub fn are_recorded(&self, root: &Path) -> bool {
        files::read(&root.join(FINGERPRINTS))
            .is_ok_and(|recorded| recorded.lines().eq(self.to_string().lines()))
    }

    /// Adds one part: the Rust files at or under `path`, if there are any.
    fn add_sources(&mut self, root: &Path, path: &Path) -> Result<()> {
        let (mut hash, found) = (StableHash::new(), sources(path));
        for file in &found {
            hash.add(relative(root, file));
            files::read(file)?.lines().for_each(|line| hash.add(line));
        }
        if !found.is_empty() {
            self.parts.push((relative(root, path), hash.finish()));
        }
        self.inputs.extend(found);
        Ok(())
    }

    fn add_dependencies(&mut self, root: &Path) -> Result<()> {
        let mut hash = StableHash::new();
        let mut read = |path: PathBuf| files::read_toml(&path).inspect(|_| self.inputs.push(path));
        let workspace = read(root.join("Cargo.toml"))?;
        let lock = read(root.join("Cargo.lock"))?;
        let mut direct = Vec::new();
        for name in SUPPORT_CRATES.into_iter().chain([KERNELS]) {
            let manifest = read(root.join(name).join("Cargo.toml"))?;
            for (key, spec) in
                manifest.get("dependencies").and_then(Value::as_table).into_iter().flatten()
            {
                let inherited = || workspace.get("workspace")?.get("dependencies")?.get(key);
                let resolved = spec.get("workspace").and_then(|_| inherited()).unwrap_or(spec);
                hash.add(format!("{key} {spec} {resolved}"));
                direct.push(
                    resolved.get("package").and_then(Value::as_str).unwrap_or(key).to_owned(),
                );
            }
        }
        locked_versions(&lock, direct).iter().for_each(|package| hash.add(package));
        self.parts.push(("dependencies".to_owned(), hash.finish()));
        Ok(())
    }
}

impl fmt::Display for Fingerprints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Git takes changes to adjacent lines for a conflict, hence the blank lines.
        writeln!(f, "# Written by `cargo xtask ptx`. After a conflict, run that again.")?;
        self.parts.iter().try_for_each(|(name, hash)| writeln!(f, "\n{hash:016x} {name}"))
    }
}

/// The same text on every system.
fn relative(root: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}

/// The Rust files at or under `path`, tests aside, in sorted order.
fn sources(path: &Path) -> Vec<PathBuf> {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        Vec::new()
    } else if path.is_dir() {
        files::list(path).iter().flat_map(|inner| sources(inner)).collect()
    } else {
        path.extension()
            .filter(|&extension| extension == "rs")
            .map(|_| path.to_owned())
            .into_iter()
            .collect()
    }
}

/// The `name version` of the `wanted` packages and of all that they depend on. The workspace's own are left out,
/// because the lock file does not tell their dependencies from their tests'.
fn locked_versions(lock: &Table, mut wanted: Vec<String>) -> BTreeSet<String> {
    let packages = list(lock.get("package"));
    let mut found = BTreeSet::new();
    while let Some(reference) = wanted.pop() {
        // The version follows the name only where the name is ambiguous.
        let mut words = reference.split(' ');
        let (name, version) = (words.next(), words.next());
        for package in packages.iter().filter(|package| package.get("source").is_some()) {
            let field = |key| package.get(key).and_then(Value::as_str);
            if field("name") == name
                && (version.is_none() || field("version") == version)
                && found.insert(format!(
                    "{} {}",
                    name.unwrap_or_default(),
                    field("version").unwrap_or_default()
                ))
            {
                wanted.extend(
                    list(package.get("dependencies"))
                        .iter()
                        .filter_map(Value::as_str)
                        .map(str::to_owned),
                );
            }
        }
    }
    found
}

fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
