//! Compiles `core` for the GPU.
//!
//! This calls rustc directly. Cargo's `-Zbuild-std` would resolve all of `std`'s dependencies in the registry, which
//! fails offline and with vendored sources, and would hash the location of rust-src into every symbol.

use std::fs;
use std::path::{Path, PathBuf};

use super::toolchain::{Toolchain, run};
use super::{CODEGEN_FLAGS, TARGET, supplement};
use crate::error::{CudaBuilderError, Result};
use crate::{files, hash};

/// rustc insists on this crate, but leaves it out of LTO, so nothing in it could reach the PTX.
const COMPILER_BUILTINS: &str =
    "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

const LIBRARY_FLAGS: &[&str] = &[
    "--crate-type=rlib",
    "--cap-lints=allow",
    // Generic and inline functions are compiled with the kernels, at their level. What is left is cold, and
    // unrolled at level 3 the formatting of floats takes the driver ten times as long to compile.
    "-Copt-level=z",
    "-Zinline-mir=yes",
    "-Zshare-generics=no",
    "-Ccodegen-units=1",
    "-Cpanic=abort",
    "-Zforce-unstable-if-unmarked",
];

/// A sysroot under `work_dir` with `core` for the GPU in it, compiled now if need be.
pub(super) fn ensure(toolchain: &Toolchain, rust_src: &Path, work_dir: &Path) -> Result<PathBuf> {
    let identity = [toolchain.version(), &rust_src.to_string_lossy(), &supplement::key()];
    let key = hash::key(identity.iter().chain(CODEGEN_FLAGS).chain(LIBRARY_FLAGS));
    let sysroot = work_dir.join("sysroot").join(key);
    let complete = sysroot.join("complete");
    if complete.exists() {
        return Ok(sysroot);
    }

    let manifest = files::read_toml(&rust_src.join("core/Cargo.toml"))?;
    let edition = manifest
        .get("package")
        .and_then(|package| package.get("edition")?.as_str())
        .unwrap_or("2024");
    let builtins = sysroot.join("compiler_builtins.rs");
    files::update(&builtins, COMPILER_BUILTINS)?;
    let library = sysroot.join("library");
    let core = supplement::mended_core(rust_src, &library)?;
    for (name, root) in [("core", core), ("compiler_builtins", builtins)] {
        let mut rustc = toolchain.rustc();
        rustc.arg(root).args(["--crate-name", name, "--edition", edition, "--target", TARGET]);
        rustc.args(LIBRARY_FLAGS).args(CODEGEN_FLAGS).arg("--sysroot").arg(&sysroot);
        rustc.arg(format!("--remap-path-prefix={}=/sysroot", sysroot.display()));
        for folder in [rust_src, &library] {
            rustc.arg(format!("--remap-path-prefix={}=/library", folder.display()));
        }
        run(rustc.arg("--out-dir").arg(sysroot.join("lib/rustlib").join(TARGET).join("lib")))?;
    }
    fs::remove_dir_all(&library).map_err(CudaBuilderError::io(&library))?;
    files::update(&complete, "")?;
    Ok(sysroot)
}
