//! Compiles the suite's own kernels, as a user's build script would, and the mock driver.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use cuda_builder::{CudaBuilder, CudaBuilderError, NvvmArch};

fn main() -> Result<(), Box<dyn Error>> {
    CudaBuilder::new("suite/kernels/mod.rs").build()?;
    CudaBuilder::new("suite/conformance/cases/mod.rs").build()?;
    CudaBuilder::new("suite/own/located.rs").panic_locations(true).build()?;

    println!("cargo:rustc-check-cfg=cfg(rust_src_missing)");
    let ptx = PathBuf::from(env::var("OUT_DIR")?).join("rust_cuda.ptx");
    match CudaBuilder::new("rust-cuda-kernels").arch(NvvmArch::Compute61).copy_to(&ptx).build() {
        Err(CudaBuilderError::RustSrcMissing) => {
            println!("cargo:rustc-cfg=rust_src_missing");
            fs::write(ptx, "")?;
        }
        built => drop(built?),
    }

    println!("cargo:rustc-env=TESTS_RUSTC={}", env::var("RUSTC")?);
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        build_mock()?;
    }
    Ok(())
}

/// The suite embeds the library, so that the test binary needs no other file.
fn build_mock() -> Result<(), Box<dyn Error>> {
    let library = PathBuf::from(env::var("OUT_DIR")?).join("mock.so");
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["mock/lib.rs", "--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols"]);
    rustc.args(["-Copt-level=2", "--target", &env::var("TARGET")?, "-o"]).arg(&library);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if !rustc.status()?.success() {
        return Err("cannot compile the mock driver".into());
    }
    println!("cargo:rerun-if-changed=mock");
    println!("cargo:rustc-env=MOCK_DRIVER={}", library.display());
    Ok(())
}
