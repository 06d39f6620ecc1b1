use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs, io};

use cuprum_archive::Writer;

use crate::compile::{self, Options, Toolchain};
use crate::error::{CudaBuilderError, Result};
use crate::ptx::Module;
use crate::source::Source;
use crate::{NvvmArch, arch, files, hash};

/// Compiles a file or a crate of kernels for the GPU. Use it in a build script.
///
/// A build script may use several builders; the program then has the kernels of all of them.
#[derive(Clone, Debug)]
#[must_use = "nothing is compiled until `build` is called"]
pub struct CudaBuilder {
    path: PathBuf,
    copy_to: Option<PathBuf>,
    final_module_path: Option<PathBuf>,
    emit_llvm_ir: bool,
    stack_size: Option<usize>,
    pub(crate) options: Options,
}

impl CudaBuilder {
    /// A builder for the kernels at `path`, which is relative to the package's `Cargo.toml` and is one of:
    ///
    /// - a `.rs` file that the package also has as a module. It may have submodules, and use those of the package's
    ///   dependencies that are `no_std`;
    /// - the folder of a library crate.
    ///
    /// Every crate of the GPU build is `no_std` whether or not it says so. The kernels' own has the `abi_ptx`
    /// feature, which it must not enable again.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            copy_to: None,
            final_module_path: None,
            emit_llvm_ir: false,
            stack_size: None,
            options: Options::default(),
        }
    }

    /// Sets the oldest architecture that the kernels are to run on, which lets inline assembly use its instructions.
    /// The default is compute capability 7.0.
    ///
    /// As in Rust-CUDA, `cfg(target_feature = "compute_70")` and its kin then hold for this architecture and for
    /// those that it includes.
    pub fn arch(mut self, arch: NvvmArch) -> Self {
        self.options.arch = arch;
        self
    }

    /// Also writes the PTX file to `path`, for a program that loads it by itself.
    pub fn copy_to(mut self, path: impl AsRef<Path>) -> Self {
        self.copy_to = Some(path.as_ref().to_owned());
        self
    }

    /// Also writes the LLVM IR that the PTX is generated from to `path`, for debugging.
    pub fn final_module_path(mut self, path: impl AsRef<Path>) -> Self {
        self.final_module_path = Some(path.as_ref().to_owned());
        self
    }

    /// Also writes the LLVM IR beside the PTX file that [`build`](Self::build) returns, with the extension `ll`.
    pub fn emit_llvm_ir(mut self, enabled: bool) -> Self {
        self.emit_llvm_ir = enabled;
        self
    }

    /// Sets the bytes of stack for each GPU thread of the kernels that recurse or call through pointers. Other
    /// kernels get exactly what they need.
    ///
    /// By default recursion gets 32 KiB, or down to 8 KiB where that would take over an eighth of the card's memory
    /// or half of what is free. The driver sets a stack aside for each thread that the card can hold, which on an
    /// H100 is 270,336.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Adds arguments for the cargo that compiles the kernels, such as `--features`.
    pub fn build_args(mut self, args: &[impl AsRef<str>]) -> Self {
        self.options.cargo_args.extend(args.iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Makes a panic on the GPU report its file, line, block and thread. This is off by default, as it costs
    /// kernels that can panic some stack.
    pub fn panic_locations(mut self, enabled: bool) -> Self {
        self.options.panic_locations = enabled;
        self
    }

    /// Compiles the kernels and makes them available to the package, and returns the path of a PTX file that holds
    /// them all.
    ///
    /// Without `rust-src` this warns and returns a file with no kernels in it; they still run on the CPU.
    ///
    /// # Errors
    ///
    /// If the kernels do not compile, share a name or do what they cannot do on a GPU, and if `rust-src` is
    /// missing though [`copy_to`](Self::copy_to) asks for the PTX.
    pub fn build(self) -> Result<PathBuf> {
        let out_dir = PathBuf::from(cargo_variable("OUT_DIR")?);
        let package_dir = PathBuf::from(cargo_variable("CARGO_MANIFEST_DIR")?);
        let path = package_dir.join(&self.path);
        let name = hash::key([format!("{self:?}")]);
        let ptx_file = out_dir.join(format!("kernels-{name}.ptx"));
        // A crate that builds itself runs its build script again inside the GPU build.
        if cargo_variable("TARGET")? == compile::TARGET {
            return Ok(self.copy_to.unwrap_or(ptx_file));
        }

        let source = Source::open(&path, &package_dir)?;
        let toolchain = Toolchain::find()?;
        println!("cargo:rerun-if-env-changed={}", compile::RUST_SRC_VARIABLE);
        // The host's build would otherwise warn of a `cfg` that only the GPU's sets.
        let features = arch::all_features().join("\",\"");
        println!("cargo:rustc-check-cfg=cfg(target_feature,values(\"{features}\"))");
        let mut collected = COLLECTED.lock().unwrap_or_else(PoisonError::into_inner);
        let whole =
            match compile::compile(&source, &toolchain, &self.options, &target_dir(&out_dir)) {
                Ok(output) => {
                    output.inputs.iter().for_each(|input| rerun_if_changed(input));
                    let returned = self.copy_to.as_ref().unwrap_or(&ptx_file);
                    let beside = self.emit_llvm_ir.then(|| returned.with_extension("ll"));
                    for path in self.final_module_path.iter().chain(&beside) {
                        files::update(path, &output.ir)?;
                    }
                    let mut module =
                        Module::parse(&output.ptx, &output.ir, self.options.arch.target())
                            .map_err(|error| toolchain.suspect(error))?;
                    module.stack_size = self.stack_size.map(|bytes| bytes as u64);
                    collected.add(&source, &module)?;
                    module.whole()?
                }
                Err(missing @ CudaBuilderError::RustSrcMissing) if self.copy_to.is_none() => {
                    toolchain.component_list().iter().for_each(|list| rerun_if_changed(list));
                    println!("cargo:warning={missing}; until then they run on the CPU only");
                    collected.archive.set_unavailable(missing.to_string());
                    format!("// {missing}\n")
                }
                Err(error) => return Err(toolchain.suspect(error)),
            };

        let archive_file = out_dir.join("kernels.bin");
        files::update(&archive_file, collected.archive.to_bytes())?;
        println!("cargo:rustc-env=CUPRUM_KERNEL_ARCHIVE={}", archive_file.display());
        files::update(&ptx_file, whole)?;
        match self.copy_to {
            Some(copy) => copy_file(&ptx_file, &copy).map(|()| copy),
            None => Ok(ptx_file),
        }
    }
}

/// The kernels of every builder that this build script has run.
static COLLECTED: LazyLock<Mutex<Collected>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Collected {
    archive: Writer,
    /// Where each kernel comes from, by package and name.
    origins: BTreeMap<(String, String), PathBuf>,
}

impl Collected {
    fn add(&mut self, source: &Source, module: &Module) -> Result<()> {
        for (kernel, compiled) in module.split()? {
            let key = (source.package().to_owned(), kernel.to_owned());
            // One source may be built twice, for instance to get a PTX file for each of two architectures.
            let origin = self.origins.entry(key).or_insert_with(|| source.path().to_owned());
            if origin != source.path() {
                let sources = [origin.clone(), source.path().to_owned()];
                return Err(CudaBuilderError::DuplicateKernel {
                    kernel: kernel.to_owned(),
                    sources,
                });
            }
            self.archive.insert(source.package(), kernel, compiled);
        }
        Ok(())
    }
}

fn cargo_variable(name: &str) -> Result<std::ffi::OsString> {
    env::var_os(name).ok_or_else(|| {
        CudaBuilderError::Invalid(format!(
            "{name} is not set; call CudaBuilder::build from a build script"
        ))
    })
}

fn rerun_if_changed(path: &Path) {
    println!("cargo:rerun-if-changed={}", path.display());
}

/// Cargo's target directory, given a build script's `<target>/<profile>/build/…/out`.
fn target_dir(out_dir: &Path) -> PathBuf {
    let build = out_dir.ancestors().take(4).find(|dir| dir.ends_with("build"));
    build.and_then(|build| build.ancestors().nth(2)).unwrap_or(out_dir).to_owned()
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copied = to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::copy(from, to));
    copied.map(drop).map_err(|error| {
        CudaBuilderError::FailedToCopyPtxFile(io::Error::new(
            error.kind(),
            format!("{}: {error}", to.display()),
        ))
    })
}
