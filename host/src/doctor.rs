//! `cuprum doctor`: what is installed, and how to mend what is missing.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use cuprum::{Array, Communicator, Device, ErrorKind, Module};
use serde::Serialize;

use crate::baseline::Cublas;
use crate::device::{Description, dotted};
use crate::output::{self, Validation};

#[derive(clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Cuprum works without it.
    Missing,
    /// It is there, and fails.
    Broken,
}

#[derive(Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    remedy: Option<&'static str>,
}

impl Check {
    fn ok(name: impl Display, detail: impl Display) -> Self {
        Self {
            name: name.to_string(),
            status: Status::Ok,
            detail: detail.to_string(),
            remedy: None,
        }
    }

    fn missing(name: impl Display, detail: impl Display, remedy: &'static str) -> Self {
        Self { status: Status::Missing, remedy: Some(remedy), ..Self::ok(name, detail) }
    }

    fn broken(name: impl Display, detail: impl Display, remedy: &'static str) -> Self {
        Self { status: Status::Broken, ..Self::missing(name, detail, remedy) }
    }
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    checks: Vec<Check>,
}

pub fn run(args: &Args) -> Result<Validation> {
    let mut checks = gpus();
    checks.push(device(Device::cpu()));
    checks.extend(chosen_device());
    checks.extend([nvrtc(), nccl(), cublas(), rust_src()]);
    let sound = checks.iter().all(|check| check.status != Status::Broken);
    output::report(&Report { version: env!("CARGO_PKG_VERSION"), checks }, args.json)?;
    Ok(Validation::of(sound))
}

/// The driver, and then each card.
fn gpus() -> Vec<Check> {
    if let Err(cause) = Device::all() {
        let remedy = "check that `nvidia-smi` works; CUPRUM_DEVICE=cpu runs without the driver";
        return vec![Check::broken("driver", cause, remedy)];
    }
    let (mut checks, mut version) = (Vec::new(), None);
    for ordinal in 0.. {
        match Device::cuda(ordinal) {
            Ok(gpu) => {
                version = gpu.properties().cuda_version;
                checks.push(device(gpu));
            }
            Err(cause) if cause.kind() != ErrorKind::NoDevice => {
                let remedy = "choose another device with --device or CUPRUM_DEVICE";
                checks.push(Check::missing(format!("cuda:{ordinal}"), cause, remedy));
            }
            Err(cause) if ordinal == 0 => {
                let remedy = "to use a GPU, install NVIDIA's driver 525 or newer and make the card visible (in Docker: --gpus all); until then everything runs on the CPU";
                return vec![Check::missing("driver", cause, remedy)];
            }
            Err(_) => break,
        }
    }
    let detail = version.map_or("found".into(), |it| format!("supports CUDA {}", dotted(it)));
    checks.insert(0, Check::ok("driver", detail));
    checks
}

/// Runs a kernel on the device.
fn device(device: Device) -> Check {
    let trial = device.scope(|| {
        let sum = Array::from_slice(&[1.0f32, 2.0])?.try_add(0.5)?.to_vec()?;
        ensure!(sum == [1.5, 2.5], "a test kernel computed {sum:?} instead of [1.5, 2.5]");
        Ok(())
    });
    let Description { name, compute_capability, kernel_target, multiprocessors, .. } =
        Description::of(device);
    let what = match compute_capability.zip(kernel_target) {
        Some((capability, target)) => {
            format!("{name}, compute capability {capability}, {target} kernels")
        }
        None => format!("threads: {multiprocessors}"),
    };
    match trial {
        Ok(()) => Check::ok(device, format!("{what}; a test kernel runs")),
        Err(cause) => {
            let remedy = "mend that cause, or choose another device with CUPRUM_DEVICE";
            Check::broken(device, format!("{what}; {cause}"), remedy)
        }
    }
}

fn chosen_device() -> Option<Check> {
    const NAME: &str = "CUPRUM_DEVICE";
    std::env::var_os(NAME).filter(|value| !value.is_empty())?;
    Some(match Device::current() {
        Ok(device) => Check::ok(NAME, format!("chooses {device}")),
        Err(cause) => Check::broken(NAME, cause, "unset it, or name a device that is listed above"),
    })
}

fn nvrtc() -> Check {
    match Module::nvrtc_version() {
        Ok(version) => Check::ok("nvrtc", format!("version {}", dotted(version))),
        Err(_) => Check::missing(
            "nvrtc",
            "not found; only kernels written in CUDA C need it",
            "`pip install nvidia-cuda-nvrtc` (`nvidia-cuda-nvrtc-cu12` for a CUDA 12 driver), and set CUPRUM_NVRTC to the path of its libnvrtc",
        ),
    }
}

fn nccl() -> Check {
    match Communicator::nccl_version() {
        Ok(version) => Check::ok("nccl", format!("version {}", dotted(version))),
        Err(cause) => {
            let cause = cause.to_string();
            let what = cause.split(';').next().unwrap_or_default();
            Check::missing(
                "nccl",
                format!("{what}; only ranks on several GPUs need it"),
                "on Linux, `pip install nvidia-nccl-cu13` (`nvidia-nccl-cu12` for a CUDA 12 driver), and set CUPRUM_NCCL to the path of its libnccl.so.2",
            )
        }
    }
}

fn cublas() -> Check {
    match Cublas::probe() {
        Ok(()) => Check::ok("cublas", "found"),
        Err(_) => Check::missing(
            "cublas",
            "not found; only `bench` and `accuracy` use it, as their baseline",
            "`pip install nvidia-cublas`, and set CUPRUM_CUBLAS to the path of its libcublas",
        ),
    }
}

/// Looks where a build in this folder would.
fn rust_src() -> Check {
    const NAME: &str = "rust-src";
    let has_core = |library: &PathBuf| library.join("core/src/lib.rs").is_file();
    if let Some(library) = std::env::var_os("CUPRUM_RUST_SRC").filter(|value| !value.is_empty()) {
        let library = PathBuf::from(library);
        let detail = format!("CUPRUM_RUST_SRC is {}", library.display());
        return match has_core(&library) {
            true => Check::ok(NAME, detail),
            false => Check::broken(
                NAME,
                format!("{detail}, which has no core/src/lib.rs"),
                "unset it, or set it to the `library` folder of rust-src",
            ),
        };
    }
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let sysroot = Command::new(rustc).arg("--print=sysroot").output();
    let Some(sysroot) = sysroot.ok().filter(|output| output.status.success()) else {
        let detail = "rustc does not run here; only compiling your own kernels needs it";
        return Check::missing(NAME, detail, "install Rust, then `rustup component add rust-src`");
    };
    let sysroot = PathBuf::from(String::from_utf8_lossy(&sysroot.stdout).trim_end());
    match Some(sysroot.join("lib/rustlib/src/rust/library")).filter(has_core) {
        Some(library) => Check::ok(NAME, library.display()),
        None => Check::missing(
            NAME,
            "not installed; only compiling your own kernels for the GPU needs it",
            "`rustup component add rust-src`",
        ),
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuprum {}", self.version)?;
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
        for Check { name, status, detail, remedy } in &self.checks {
            let status = match status {
                Status::Ok => "ok",
                Status::Missing => "missing",
                Status::Broken => "BROKEN",
            };
            write!(f, "\n{status:8} {name:width$}  {detail}")?;
            remedy
                .iter()
                .try_for_each(|remedy| write!(f, "\n{:8} {:width$}  fix: {remedy}", "", ""))?;
        }
        Ok(())
    }
}
