//! Runs cargo for the GPU target.

mod supplement;
mod sysroot;
mod toolchain;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

pub(crate) use toolchain::{RUST_SRC_VARIABLE, Toolchain};

use crate::error::{CudaBuilderError, Result};
use crate::source::{Crate, Source};
use crate::{NvvmArch, files, hash};

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";

/// For every crate of the GPU build, `core` included.
const CODEGEN_FLAGS: &[&str] = &[
    // Newer instructions are inline assembly, so one compilation serves every architecture.
    "-Ctarget-cpu=sm_70",
    // sm_70 alone selects PTX 6.0, which lacks `activemask`.
    "-Ctarget-feature=+ptx80",
    // Without these two, a barrier or shuffle between two branches on one condition is copied into each arm.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-force-attribute=convergent",
    // An array stays in registers only if the loops that index it are unrolled completely.
    "-Cllvm-args=-unroll-threshold=20000",
    "-Cllvm-args=-unroll-full-max-count=128",
    // Converting between floats and 128-bit integers would otherwise call a library that the GPU lacks.
    "-Cllvm-args=-expand-fp-convert-bits=64",
];

/// Fat LTO in one unit leaves a single self-contained PTX file, so no linker is needed.
const PROFILE: &[(&str, &str)] = &[
    ("OPT_LEVEL", "3"),
    ("LTO", "fat"),
    ("CODEGEN_UNITS", "1"),
    ("PANIC", "abort"),
    ("DEBUG", "false"),
    ("DEBUG_ASSERTIONS", "false"),
    ("OVERFLOW_CHECKS", "false"),
    ("INCREMENTAL", "false"),
];

/// For every crate but `core`. As in Rust-CUDA, none has to say `no_std` itself. Lints are left to the host's build,
/// where the user sees them once; but with a cap of `allow`, cargo cannot learn the target's crate types.
const CRATE_FLAGS: &[&str] = &["-Zcrate-attr=no_std", "--cap-lints=warn", "-Awarnings"];

/// For the kernel crate alone. Asking for its IR would make rustc name every value, which takes time.
const KERNEL_CRATE_FLAGS: &[&str] = &["-Zcrate-attr=feature(abi_ptx)", "-Zfewer-names=yes"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) arch: NvvmArch,
    pub(crate) cargo_args: Vec<String>,
    pub(crate) panic_locations: bool,
    /// Keeps this machine's paths out of the PTX.
    pub(crate) reproducible: bool,
    /// Compiles the kernel crate even if cargo finds it up to date.
    pub(crate) afresh: bool,
}

pub(crate) struct Output {
    pub(crate) ptx: String,
    /// The LLVM IR that the PTX was generated from.
    pub(crate) ir: String,
    /// The files that the PTX depends on.
    pub(crate) inputs: BTreeSet<PathBuf>,
}

/// Compiles `source` in a folder under `target_dir` that all builders share.
pub(crate) fn compile(
    source: &Source,
    toolchain: &Toolchain,
    options: &Options,
    target_dir: &Path,
) -> Result<Output> {
    let rust_src = toolchain.rust_src()?;
    let work_dir = target_dir.join("cuprum-gpu");
    let _lock = files::lock(&work_dir)?;
    let sysroot = sysroot::ensure(toolchain, &rust_src, &work_dir)?;
    let krate = source.to_crate(toolchain, &work_dir)?;
    let ptx_file = ptx_file(&krate, options, &work_dir)?;
    let ir_file = ptx_file.with_extension("ll");
    let mut flags = rustflags(options, &sysroot);
    flags.extend(supplement::renaming_flags(&work_dir)?);

    let mut cargo = toolchain.cargo();
    cargo.current_dir(&krate.config_dir);
    // RUSTFLAGS would lose to the encoded form that a build script inherits.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    cargo.env("CARGO_TARGET_DIR", &work_dir).env("CARGO_BUILD_BUILD_DIR", &work_dir);
    cargo.envs(PROFILE.iter().map(|(key, value)| (format!("CARGO_PROFILE_RELEASE_{key}"), value)));
    cargo.args([
        "rustc",
        "--quiet",
        "--release",
        "--lib",
        "--crate-type=staticlib",
        "--target",
        TARGET,
    ]);
    cargo.arg("--manifest-path").arg(&krate.manifest).args(&options.cargo_args);
    cargo.arg("--").args(KERNEL_CRATE_FLAGS).args(&krate.rustc_args);
    cargo.arg(format!("--emit=asm={}", ptx_file.display()));
    cargo.arg(format!("--emit=llvm-ir={}", ir_file.display()));
    run_offline_first(&mut cargo)?;

    let dep_info = work_dir.join(TARGET).join(format!("release/lib{}.d", krate.lib_name));
    let mut inputs = BTreeSet::from_iter(krate.inputs);
    for file in prerequisites(&files::read(&dep_info)?) {
        // The dep-info lists the sources of path dependencies, but not their manifests.
        inputs.extend(
            file.ancestors().map(|dir| dir.join("Cargo.toml")).find(|manifest| manifest.is_file()),
        );
        inputs.insert(file);
    }
    inputs.retain(|file| !file.starts_with(target_dir) && file.exists());
    Ok(Output { ptx: files::read(&ptx_file)?, ir: files::read(&ir_file)?, inputs })
}

fn rustflags(options: &Options, sysroot: &Path) -> Vec<String> {
    let mut flags: Vec<String> =
        CODEGEN_FLAGS.iter().chain(CRATE_FLAGS).map(|&flag| flag.to_owned()).collect();
    flags.push(format!("--sysroot={}", sysroot.display()));
    flags.extend(options.arch.features().map(|name| format!("--cfg=target_feature={name:?}")));
    if options.panic_locations {
        flags.push("--cfg=cuprum_panic_locations".to_owned());
    }
    if options.reproducible {
        // Cargo names the workspace's own files by relative paths already.
        let home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cargo")));
        let registries =
            home.iter().flat_map(|home| files::list(&home.join("registry").join("src")));
        flags.extend(
            registries.map(|dir| format!("--remap-path-prefix={}=/registry", dir.display())),
        );
    }
    flags
}

/// Where rustc is to write the PTX, and beside it the IR.
///
/// Cargo does not know of this file, and would not notice that it is gone. It does notice a new argument, so a
/// missing file is replaced by one with a new name.
fn ptx_file(krate: &Crate, options: &Options, work_dir: &Path) -> Result<PathBuf> {
    let variant = format!("{:?}", (&krate.manifest, &krate.rustc_args, &options.cargo_args));
    let dir = work_dir.join("ptx").join(hash::key([
        variant,
        format!("{:?}", (options.arch, options.panic_locations, options.reproducible)),
    ]));
    files::create_dir(&dir)?;
    match &files::list(&dir)[..] {
        [_ir, ptx] if !options.afresh => return Ok(ptx.clone()),
        old => {
            for file in old {
                fs::remove_file(file).map_err(CudaBuilderError::io(file))?;
            }
        }
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(dir.join(format!("{}.ptx", now.as_nanos())))
}

/// A build script cannot tell whether its cargo was told `--offline`. That cargo has usually fetched all that the
/// kernels need, so the network is tried only when something is missing.
fn run_offline_first(cargo: &mut Command) -> Result<()> {
    let mut output = toolchain::output(cargo.env("CARGO_NET_OFFLINE", "true"))?;
    let blames_network = String::from_utf8_lossy(&output.stderr)
        .lines()
        .any(|line| line.contains("--offline") || line.contains("offline mode"));
    if !output.status.success() && blames_network && env::var_os("CARGO_NET_OFFLINE").is_none() {
        output = toolchain::output(cargo.env_remove("CARGO_NET_OFFLINE"))?;
    }
    toolchain::checked(output).map(drop)
}

/// The files after the colon of a Makefile rule, in which a backslash escapes a space.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list =
        rule.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, list)| list);
    list.replace("\\ ", "\0").split(' ').map(|path| path.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dep_info_paths_may_hold_spaces() {
        let found = prerequisites("/my\\ app/lib.a: /my\\ app/src/a.rs C:\\src\\b.rs\n");
        assert_eq!(found, [Path::new("/my app/src/a.rs"), Path::new("C:\\src\\b.rs")]);
    }
}
