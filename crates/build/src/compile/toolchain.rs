//! The cargo and rustc that run the build script, cut loose from the host's build.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::error::{CudaBuilderError, Result};

pub(crate) const RUST_SRC_VARIABLE: &str = "CUPRUM_RUST_SRC";

/// Variables that describe the host's build. The build scripts of the GPU's crates would take them for their own.
const HOST_VARIABLES: &[&str] =
    &["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PROFILE_", "CARGO_INCREMENTAL", "DEP_"];

/// The releases of Rust that the GPU build is known to work with, the one to recommend first.
const TESTED: [&str; 2] = ["1.95", "1.96"];

pub(crate) struct Toolchain {
    sysroot: PathBuf,
    /// What `rustc -vV` prints.
    version: String,
}

impl Toolchain {
    pub(crate) fn find() -> Result<Self> {
        let sysroot = run(tool("RUSTC", "rustc").arg("--print=sysroot"))?;
        Ok(Self { sysroot: sysroot.into(), version: run(tool("RUSTC", "rustc").arg("-vV"))? })
    }

    pub(crate) fn version(&self) -> &str {
        &self.version
    }

    /// Where the compiler is untested and could be to blame for `error`, adds a version that works.
    pub(crate) fn suspect(&self, error: CudaBuilderError) -> CudaBuilderError {
        let release = self.version.lines().find_map(|line| line.strip_prefix("release: "));
        let release = release.unwrap_or("of unknown version");
        let tested = release
            .rsplit_once('.')
            .is_some_and(|(minor, patch)| TESTED.contains(&minor) && patch.parse::<u32>().is_ok());
        let cause = match &error {
            CudaBuilderError::BuildFailed if !tested => "see the compiler's errors above",
            CudaBuilderError::Invalid(reason) if !tested => reason,
            _ => return error,
        };
        CudaBuilderError::Invalid(format!(
            "{cause}. The GPU build uses unstable options, and is tested with Rust {}, not {release}; \
             unless the kernels are at fault, build with `cargo +{}`",
            TESTED.join(" and "),
            TESTED[0]
        ))
    }

    pub(crate) fn cargo(&self) -> Command {
        tool("CARGO", "cargo")
    }

    pub(crate) fn rustc(&self) -> Command {
        tool("RUSTC", "rustc")
    }

    /// The `library` folder of Rust's source.
    pub(crate) fn rust_src(&self) -> Result<PathBuf> {
        let has_core = |library: &Path| library.join("core/src/lib.rs").is_file();
        match env::var_os(RUST_SRC_VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from) {
            Some(library) if has_core(&library) => {
                std::path::absolute(&library).map_err(CudaBuilderError::io(&library))
            }
            Some(library) => Err(CudaBuilderError::Invalid(format!(
                "{RUST_SRC_VARIABLE} is {}, which has no core/src/lib.rs; set it to the `library` folder of rust-src",
                library.display()
            ))),
            None => Some(self.sysroot.join("lib/rustlib/src/rust/library"))
                .filter(|library| has_core(library))
                .ok_or(CudaBuilderError::RustSrcMissing),
        }
    }

    /// The file that rustup changes when it installs a component.
    pub(crate) fn component_list(&self) -> Option<PathBuf> {
        Some(self.sysroot.join("lib/rustlib/components")).filter(|list| list.is_file())
    }

    /// The root manifest of the workspace that the package in `dir` belongs to.
    pub(crate) fn workspace_manifest(&self, dir: &Path) -> Result<PathBuf> {
        run(self.cargo().current_dir(dir).args([
            "locate-project",
            "--workspace",
            "--message-format=plain",
        ]))
        .map(PathBuf::from)
    }
}

fn tool(variable: &str, default: &str) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default.into()));
    for (name, _) in env::vars_os() {
        if HOST_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    // Clippy and rust-analyzer are wrappers. An empty value also overrides one from a configuration file.
    command.env("RUSTC_WRAPPER", "").env("RUSTC_WORKSPACE_WRAPPER", "").env("RUSTC_BOOTSTRAP", "1");
    command
}

/// Runs a tool that must succeed, and returns what it printed.
pub(super) fn run(command: &mut Command) -> Result<String> {
    checked(output(command)?)
}

pub(super) fn output(command: &mut Command) -> Result<Output> {
    command.output().map_err(CudaBuilderError::io(command.get_program().as_ref()))
}

/// What a tool printed. If it failed, its messages go to standard error, where cargo shows them.
pub(super) fn checked(output: Output) -> Result<String> {
    if !output.status.success() {
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        return Err(CudaBuilderError::BuildFailed);
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure_on(release: &str, error: CudaBuilderError) -> CudaBuilderError {
        let version = format!("rustc {release}\nrelease: {release}\nLLVM version: 22");
        Toolchain { sysroot: PathBuf::new(), version }.suspect(error)
    }

    #[test]
    fn a_failure_on_an_untested_compiler_names_one_that_works() {
        for release in ["1.97.0", "1.96.0-nightly", "1.96.0-beta.2", "1.950.0"] {
            let text = failure_on(release, CudaBuilderError::BuildFailed).to_string();
            assert!(text.contains(release) && text.contains("cargo +1.95"), "{text}");
        }
        let failure = failure_on("1.95.1", CudaBuilderError::BuildFailed);
        assert!(matches!(failure, CudaBuilderError::BuildFailed));
        let failure = failure_on("1.97.0", CudaBuilderError::RustSrcMissing);
        assert!(matches!(failure, CudaBuilderError::RustSrcMissing));
    }

    #[test]
    fn the_packages_own_compiler_is_tested() {
        assert_eq!(TESTED[0], env!("CARGO_PKG_RUST_VERSION"));
    }
}
